"""Reads trial balances, and mappings of their accounts to a report's lines."""
