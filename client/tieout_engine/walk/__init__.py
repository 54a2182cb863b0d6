"""Walks along a trace, from its cells back to their sources, a table at a time."""
