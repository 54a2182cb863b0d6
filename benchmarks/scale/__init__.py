"""A large bank through the real HTTP API, on PostgreSQL and Redis. See __main__.py."""
