"""Lets a preparer record a workbook as a run, with no code, and shows its cells."""
