"""Records runs without ever waiting for the server: client → outbox → spool → sender → delivery."""
