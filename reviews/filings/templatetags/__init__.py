"""Template tags for filings."""
