"""Generates pipelines from seeds, and compares what the engine proves with an oracle that never parses SQL."""
