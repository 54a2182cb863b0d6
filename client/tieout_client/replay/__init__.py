"""Provides a digest of a table's rows that anyone can work out again."""
