"""Pipelines rely on these. A name can be added, and none can go."""

from importlib import import_module

import pytest

PUBLIC = {
    "tieout_client": "Client Query Run Snapshot Stream",
    "tieout_client.items": "Cardinality Collector JsonLines Node Options Outcome Overflow Pipeline Record Report "
    "Stream TieoutSink Tracked Tracker log_record log_report set_default_report_sinks",
    "tieout_client.testing": "Dataset Edge Lineage ServerRefused ServerUnreachable assert_approved assert_provenance "
    "assert_reproducible get_lineage",
    "tieout_client.replay.content_hash": "Family content_hash",
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_module_exports_what_was_released(name):
    module = import_module(name)
    assert {each for each in module.__all__ if hasattr(module, each)} == set(PUBLIC[name].split())
