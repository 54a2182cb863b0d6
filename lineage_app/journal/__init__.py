"""The append-only record of everything received and decided."""
