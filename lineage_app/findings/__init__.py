"""What is missing or contradicted."""
