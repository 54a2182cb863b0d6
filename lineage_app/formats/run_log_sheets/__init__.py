"""Run logs that people keep in a spreadsheet."""
