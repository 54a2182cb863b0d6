"""Validating a change: its four checks, and its impact on the latest filings."""
