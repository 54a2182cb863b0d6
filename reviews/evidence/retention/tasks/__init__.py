"""The background work of retention."""
