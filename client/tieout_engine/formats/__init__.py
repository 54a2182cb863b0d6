"""Reads the files that a proof rests on: CSV snapshots and item records."""
