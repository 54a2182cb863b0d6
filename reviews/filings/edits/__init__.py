"""Tests a filing against its report's edits, and keeps the explanations of those that fail."""
