"""Tests one hop: by its SQL, by its key or by its item records."""
