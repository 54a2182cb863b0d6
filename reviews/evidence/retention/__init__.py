"""How long evidence is kept, legal holds, and expiry under review."""
