"""Parses amounts, days, times and units as people write them, giving every reading that each allows."""
