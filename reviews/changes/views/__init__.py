"""The pages of change control."""
