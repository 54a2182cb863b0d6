"""Proves that two snapshots hold the same rows."""
