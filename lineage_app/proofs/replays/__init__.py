"""Runs every in-scope run again: when it arrives, on a schedule and on request."""
