"""The background work of change control."""
