"""Additions to the ORM, for SQLite and PostgreSQL: bulk writes, fields, outages, the replica and migrating."""
