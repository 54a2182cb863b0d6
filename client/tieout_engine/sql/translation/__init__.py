"""Rewrites another engine's SQL so that DuckDB gives that engine's answers. What is not listed is declined."""
