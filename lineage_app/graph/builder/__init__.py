"""Writes events into the graph. `batch.GraphBatch` is the entry point."""
