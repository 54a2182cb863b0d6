"""Datasets' contents, each a file named by the SHA-256 of its bytes."""
