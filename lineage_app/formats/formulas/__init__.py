"""The language in which regulators publish their edits: its syntax, its functions and its evaluation."""
