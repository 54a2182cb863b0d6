"""Reads a filed file's values, and a report's lines from a table."""
