"""Validating a change: its four checks, and its impact in dollars on the latest filings."""
