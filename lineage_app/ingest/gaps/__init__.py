"""Finds the evidence that should have arrived and has not. Each gap is a finding."""
