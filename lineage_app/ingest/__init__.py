"""Takes events and run logs into the journal, and from there into the graph."""
