import random
from dataclasses import FrozenInstanceError
from operator import add
from uuid import UUID
from zlib import crc32

import pytest

from tests.client.items.support import births, discard, fates, flaky, pipeline, refusing
from tieout_client.items import Cardinality, Options, Outcome, Pipeline


def records(**options):
    flow = pipeline(**options)
    stream = (
        flow.source("read", [1, 2, 3], key=str).map("retry", flaky(1), retries=1).map("check", refusing(2), skip=True)
    )
    stream.aggregate("sum", by=bool, initial=int, add=add).sink("load", discard)
    flow.run()
    return flow.collector.records()


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"redact_data": True}, {"data", "input_snapshot", "output_snapshot"}),
        ({"capture_hop_snapshots": False}, {"input_snapshot", "output_snapshot"}),
        ({"capture_hop_timestamps": False}, {"timestamp"}),
        ({"capture_decisions": False}, {"retry_count", "error"}),
        ({"capture_observed_cardinality": False}, {"input_contributor_count", "output_emission_count"}),
        ({"capture_ancestry_mapping": False}, {"contributor_input_indices"}),
        ({"include_contributor_correlation_ids": False}, {"contributor_correlation_ids", "contributor_origins"}),
    ],
)
def test_an_option_removes_its_own_fields_and_no_others(change, lost):
    def filled(**options):
        return {name for record in records(**options) for name in record.as_json()}

    assert filled() - filled(**change) == lost


def test_cardinality_is_unknown_unless_observed():
    assert {record.cardinality for record in records(capture_observed_cardinality=False)} == {Cardinality.UNKNOWN}


def test_the_ancestry_mapping_gives_positions_in_the_nodes_input():
    assert [each.contributor_input_indices for each in records() if each.contributor_origins] == [(0, 1)]


def test_without_intermediate_records_an_item_has_its_first_its_retries_and_its_last():
    kept = records(emit_intermediate_node_records=False)
    nodes = {name: [each.node_id for each in kept if each.correlation_id == name] for name in ("1", "3", "True")}
    assert nodes == {"1": ["read", "retry", "sum"], "3": ["read", "sum"], "True": ["sum", "load"]}
    assert kept[-1].traversal_path == ("read", "retry", "check", "sum", "load")


def test_without_a_terminal_record_for_each_input_only_sinks_end_items():
    assert [each.node_id for each in records(ensure_per_input_terminal_record=False) if each.is_terminal] == ["load"]


@pytest.mark.parametrize(
    ("limit", "nodes", "truncated"),
    [(2, ["read", "retry", "sum"], True), (3, ["read", "retry", "check", "sum"], False)],
)
def test_the_hop_limit_drops_later_hops_but_not_the_end(limit, nodes, truncated):
    kept = records(max_hop_records_per_item=limit)
    history = [each for each in kept if each.correlation_id == "3"]
    assert [each.node_id for each in history] == nodes
    assert (history[-1].is_terminal, history[-1].truncated, kept[-1].truncated) == (True, truncated, truncated)


def sampled(key=str, **options):
    flow, written = pipeline(sample_every=10, **options), []
    flow.source("read", range(2000), key=key).sink("load", written.append)
    flow.run()
    assert len(written) == 2000
    assert 100 < len(fates(flow)) < 320
    return set(fates(flow))


def test_deterministic_sampling_depends_on_the_id_alone():
    assert sampled() == {str(n) for n in range(2000) if crc32(str(n).encode()) % 10 == 0}


def test_random_sampling_differs_between_runs_and_leaves_the_pipelines_own_numbers_alone():
    state = random.getstate()
    assert sampled(deterministic_sampling=False) != sampled(deterministic_sampling=False)
    assert random.getstate() == state


def test_an_item_without_a_key_gets_a_uuid():
    assert {UUID(name).version for name in sampled(key=None)} == {4}


def test_snapshots_show_an_item_that_is_changed_in_place():
    flow = pipeline()
    flow.source("read", [{"fee": 1}], key=len).map("waive", lambda row: row.update(fee=0) or row).sink(
        "load", dict.clear
    )
    flow.run()
    hop = flow.collector.history("1")[1]
    assert (hop.input_snapshot, hop.output_snapshot, hop.outcome) == ({"fee": 1}, {"fee": 0}, Outcome.EMITTED)
    assert births(flow, "read")["1"].data == {"fee": 1}


def test_options_are_changed_by_copying():
    fast = Pipeline("fees", items=True).options
    assert fast == Options(include_contributor_correlation_ids=False, emit_intermediate_node_records=False)
    assert (fast.replace(sample_every=2).sample_every, fast.sample_every) == (2, 100)
    with pytest.raises(FrozenInstanceError):
        fast.sample_every = 1


@pytest.mark.parametrize(
    "name",
    ["sample_every", "max_hop_records_per_item", "materialization_cap", "adapter_buffer_size", "overflow_policy"],
)
def test_a_senseless_option_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} is 0"):
        Options(**{name: 0})
