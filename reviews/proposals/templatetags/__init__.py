"""Template tags for proposals."""
