"""Datasets, jobs, runs and the edges between columns, derived from the journal."""
