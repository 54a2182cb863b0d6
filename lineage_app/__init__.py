"""What happened: the journal, the graph derived from it, and the rows behind a cell."""
