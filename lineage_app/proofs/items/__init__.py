"""Pipeline reports and item records: what became of each item in a hop that is code."""
