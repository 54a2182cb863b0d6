"""Filings and report definitions from files, previewed first. The bytes that were filed are kept."""
