"""Records runs without ever waiting for the server: client → outbox → spool → sender → delivery.

Nothing is public under this name. `tieout_client` exports what a pipeline uses.
"""
