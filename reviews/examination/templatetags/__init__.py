"""The template tags of the examination app."""
