"""What people attest."""
