"""Follows a cell through one query, to the rows that it came from."""
