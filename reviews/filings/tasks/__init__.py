"""The background work on filings."""
