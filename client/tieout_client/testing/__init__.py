"""Provides lineage tests for a pipeline's own test suite. They ask the server in TIEOUT_URL about a job's last run."""

from tieout_client.api import ServerRefused, ServerUnreachable
from tieout_client.testing.assertions import assert_approved, assert_provenance, assert_reproducible
from tieout_client.testing.lineage import Dataset, Edge, Lineage, get_lineage

__all__ = [
    "Dataset",
    "Edge",
    "Lineage",
    "ServerRefused",
    "ServerUnreachable",
    "assert_approved",
    "assert_provenance",
    "assert_reproducible",
    "get_lineage",
]
