"""A small bank whose pipeline really runs."""
