"""Opens snapshots as typed rows."""
