"""Runs the engine on the server's store, and reads the rows that it found for those who may see them."""
