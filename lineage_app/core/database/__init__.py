"""What the ORM lacks for work in bulk, on both databases."""
