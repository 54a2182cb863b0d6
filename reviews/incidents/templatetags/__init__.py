"""What other pages show of incidents."""
