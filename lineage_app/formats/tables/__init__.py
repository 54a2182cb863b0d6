"""CSV files and workbooks as people save them, read into rows and cells."""
