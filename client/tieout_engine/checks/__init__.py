"""Holds the checks that a hop or a source has to pass."""
