"""Template tags that show edits."""
