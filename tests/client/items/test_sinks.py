import json
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal

import pytest

from tests.client.items.support import discard, pipeline, refusing
from tieout_client import context
from tieout_client.items import (
    Collector,
    JsonLines,
    Options,
    Pipeline,
    log_record,
    log_report,
    set_default_report_sinks,
)
from tieout_client.items.bodies import json_copy


def built(items=(1, 2), write=discard, **arguments):
    return Pipeline("fees", **arguments).source("read", items, key=str, dataset="bank.fees").sink("load", write)


def test_the_report_is_made_with_items_off():
    flow = built(run_id="r1")
    report = flow.run()
    assert flow.collector is None
    assert report.as_json() == {
        "pipeline": "fees",
        "pipelineId": report.pipeline_id,
        "runId": "r1",
        "nodes": [
            {
                "id": "read",
                "kind": "source",
                "type": "tuple",
                "inputType": None,
                "outputType": "int",
                "dataset": "bank.fees",
            },
            {
                "id": "load",
                "kind": "sink",
                "type": f"{discard.__module__}.discard",
                "inputType": "int",
                "outputType": None,
                "dataset": None,
            },
        ],
        "edges": [{"from": "read", "to": "load"}],
        "sampleEvery": None,
        "recordCount": 0,
        "failed": False,
    }


def test_each_execution_has_its_own_ids_and_records():
    flow = built(items=[1])
    first, second = flow.run(), flow.run()
    assert len({first.pipeline_id, first.run_id, second.pipeline_id, second.run_id}) == 4
    tracked = pipeline().source("read", [1]).sink("load", discard)
    tracked.run()
    last = tracked.run()
    assert [record.pipeline_id for record in tracked.collector.records()] == [last.pipeline_id] * 2


def test_the_run_id_is_that_of_the_surrounding_run(run):
    flow, token = built(), context.run_id.set("outer")
    try:
        assert run(flow).run_id == "outer"
    finally:
        context.run_id.reset(token)


def test_a_pipelines_report_sinks_override_the_applications(caplog):
    caplog.set_level(logging.INFO)
    assert built().run().pipeline_id in caplog.text
    everywhere, own = [], []
    set_default_report_sinks([everywhere.append])
    try:
        reports = [built().run(), built(report_sinks=[own.append]).run(), built(report_sinks=[]).run()]
    finally:
        set_default_report_sinks([log_report])
    assert (everywhere, own) == (reports[:1], reports[1:2])


def tracking(*sinks, write=discard, **arguments):
    flow = Pipeline("fees", items=Options.complete(), item_sinks=sinks, **arguments)
    return flow.source("read", ["secret"], key=len).sink("load", write)


def test_a_failed_run_flushes_and_then_reports():
    class Listener(list):
        def __call__(self, record):
            self.append("record")

        def flush(self):
            self.append("flush")

        def on_report(self, report):
            self.append((report.failed, report.record_count, report.sample_every))

    calls = Listener()
    with pytest.raises(ValueError, match="closed"):
        tracking(calls, write=refusing("secret"), report_sinks=[lambda _: calls.append("report")]).run()
    assert calls == ["record", "record", "flush", (True, 2, 1), "report"]


def test_a_broken_sink_stops_neither_the_pipeline_nor_other_sinks(tmp_path, caplog):
    seen, reports = [], []
    flow = tracking(JsonLines(tmp_path / "no" / "folder"), seen.append, report_sinks=[lambda _: 1 / 0, reports.append])
    assert [flow.run()] == reports
    assert (seen, len(seen)) == (flow.collector.records(), 2)
    assert caplog.text.count("Item sink") == 1


def test_the_collector_can_be_turned_off():
    seen = []
    flow = tracking(seen.append, collect=False)
    assert (flow.run().record_count, len(seen), flow.collector) == (2, 2, None)


def test_an_item_sink_without_items_draws_a_warning():
    with pytest.warns(UserWarning, match="will get no records"):
        Pipeline("fees", item_sinks=[log_record])


def test_json_lines_appends_and_the_log_has_no_bodies(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    whole, bare = tmp_path / "whole.jsonl", tmp_path / "bare.jsonl"
    flow = tracking(JsonLines(whole), JsonLines(bare, bodies=False), log_record)
    report = flow.run()
    flow.run()
    first, *rest = map(json.loads, whole.read_text().splitlines())
    assert datetime.fromisoformat(first.pop("timestamp")).tzinfo
    assert first == {
        "correlation_id": "6",
        "origin": "read",
        "node_id": "read",
        "pipeline_id": report.pipeline_id,
        "traversal_path": ["read"],
        "outcome": 0,
        "cardinality": 2,
        "input_contributor_count": 0,
        "output_emission_count": 1,
        "output_snapshot": "secret",
        "data": "secret",
    }
    assert (len(rest), bare.read_text().count("\n"), caplog.text.count("Item record")) == (3, 4, 4)
    assert "secret" not in bare.read_text() + caplog.text


def test_bodies_keep_cents_and_survive_odd_values():
    @dataclass
    class Fee:
        amount: Decimal
        due: date

    class Unprintable:
        def __str__(self):
            raise RuntimeError

    item = [Fee(Decimal("0.10"), date(2026, 1, 2)), {1: float("nan")}]
    item.append(item)
    assert json_copy(item) == [{"amount": "0.10", "due": "2026-01-02"}, {"1": "nan"}, "<cycle>"]
    assert json_copy(Unprintable()) == "<Unprintable>"


def test_the_collector_can_be_filled_and_read_from_many_threads():
    flow, collector = tracking(), Collector()
    flow.run()
    first, last = flow.collector.records()

    def journey(number):
        for record in (first, last):
            collector(replace(record, correlation_id=str(number)))
        return str(number) in collector.unresolved()

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(journey, range(100)))
    assert len(collector.records()) == 200
