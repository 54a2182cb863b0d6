"""The pages that define reports and create filings."""
