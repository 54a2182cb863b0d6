"""Lineage tests for a pipeline's own test suite. They ask the server in TIEOUT_URL about a job's last run."""

from tieout_client.testing.assertions import assert_approved, assert_provenance, assert_reproducible
from tieout_client.testing.lineage import Dataset, Lineage, get_lineage

__all__ = ["Dataset", "Lineage", "assert_approved", "assert_provenance", "assert_reproducible", "get_lineage"]
