"""Errors that are found after filing: what they reached, by how much, and whether to amend."""
