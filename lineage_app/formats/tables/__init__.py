"""Reads CSV files and workbooks, as people save them, into rows and cells."""
