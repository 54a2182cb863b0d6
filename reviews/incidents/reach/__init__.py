"""Finds the filings and lines that a fault reached, and by how much."""
