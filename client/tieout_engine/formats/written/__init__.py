"""Amounts, days, times and units as people write them, each with every reading that it allows."""
