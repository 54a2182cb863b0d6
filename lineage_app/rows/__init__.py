"""Tests each hop of a trace against its snapshots, and follows a cell to its source rows."""
