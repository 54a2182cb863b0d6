"""Owners at work: who gets a finding, and the critical data elements."""
