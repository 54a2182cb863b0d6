"""Checks that all that is stored agrees with the sealed journal, and backs it up."""
