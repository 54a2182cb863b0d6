"""Runs the engine and keeps its answers: rows, replays, reconciliations and item records."""
