"""Decides what is proven: snapshots and SQL in, verdicts and rows out.

The server and `tieout-client verify` both call `prover.prove`, so there is one definition of "proven". Nothing here
knows of Django, and none of it is public interface.
"""
