"""Reads the run logs that people keep in a spreadsheet."""
