"""Real pipelines and doctored records, proved with no database and compared with plain Python."""

import json
from collections import Counter
from decimal import Decimal
from operator import itemgetter
from random import Random

import pytest
from msgspec import structs

from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from tests.support import proofs, tables
from tieout_client.items import Options, Outcome, Pipeline, Tracker
from tieout_engine.formats.items import read_report
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Carried, ItemRecords

ID = itemgetter("id")
MONEY = "DECIMAL(18,2)"


def entries(*amounts, kind=Decimal):
    return [
        {"id": f"e{n}", "account": "ab"[n // 2 % 2], "amount": None if amount is None else kind(amount)}
        for n, amount in enumerate(amounts)
    ]


def pipeline(kind=Pipeline):
    return kind("Load", items=Options.complete(), report_sinks=[])


def totalled(stream, by="account", zero=Decimal):
    return stream.aggregate(
        "total",
        by=itemgetter(by),
        initial=zero,
        add=lambda total, row: total + (row["amount"] or 0),
        finish=lambda name, total: {"name": name, "amount": total},
    )


@pytest.fixture
def crossed(tmp_path):
    """The outcome for the amount in each of the first rows that `flow` wrote. A table's key is its first column."""

    def table(name, rows, kind):
        columns = ", ".join(f"{each} {kind if each == 'amount' else 'TEXT'}" for each in rows[0])
        tags = {"row_key": next(iter(rows[0]))}
        return tables.from_rows(tmp_path, name, columns, [each.values() for each in rows], tags=tags)

    def cross(flow, written, *, kind=MONEY, carried=(), edit=lambda records: records, **inputs):
        given = [table(name, rows, kind) for name, rows in inputs.items()]
        trace = proofs.one_hop(tmp_path, "", given, output=table("result", written, kind))
        records = edit([each.as_json(bodies=False) for each in flow.collector.records()])
        name, _ = store.add(json.dumps(each).encode() + b"\n" for each in records)
        report = read_report(flow.report.as_json())
        ends = ({node.id: node.dataset for node in report.ends(side)} for side in ("source", "sink"))
        items = ItemRecords(1, report.pipeline_id, [name], *ends, len(report.nodes), True, "")
        result = trace.tables["result"]
        result.hop = structs.replace(result.hop, items=items, carried=[Carried(0, c, c, "identity") for c in carried])
        # A cell is chosen by its amount, so that it depends on no other column.
        once = [amount for amount, count in Counter(row["amount"] for row in written).items() if count == 1]
        cells = [Cell("result", "amount", {"amount": str(each)}) for each in once if each is not None]
        with workspace() as space:
            return {each.proof.computed: each for each in map(proofs.outcome, prove(trace, cells, space))}

    return cross


@pytest.mark.parametrize("seed", range(3))
def test_a_random_pipeline_is_proven_with_the_rows_that_plain_python_finds(crossed, seed):
    random, flow, written = Random(seed), pipeline(), []
    rows = entries(*(random.choice([None, "0", "5", "-5", f"{random.randrange(9999)}.25"]) for _ in range(12)))
    owners = [{"owner": f"o{n}", "account": random.choice("aac")} for n in range(3)]
    steps = {
        "filter": lambda s: s.filter("filter", lambda row: random.random() < 0.8),
        "flat_map": lambda s: s.flat_map("flat_map", lambda row: [row] * random.randrange(3)),
        "batch": lambda s: s.batch(
            "batch", lambda some: some[::-1], size=3, mapper=lambda a, b: [[n] for n in reversed(range(len(a)))]
        ),
        "join": lambda s: s.join(
            "join",
            flow.source("owners", owners, key=itemgetter("owner")),
            on=itemgetter("account"),
            combine=lambda left, right: left,
            keep_unmatched=True,
        ),
    }
    stream, expected = flow.source("entries", rows, key=ID), {}
    for name in random.sample(sorted(steps), len(steps)):
        stream = steps[name](stream)

    def grouped(row):
        name = f"g{random.randrange(5)}"
        expected.setdefault(name, Counter())["entries", row["id"]] += row["amount"] or 0
        return row | {"group": name}

    totalled(stream.map("group", grouped), "group").sink("result", written.append).run()
    found = crossed(flow, written, carried=["amount"], entries=rows, owners=owners)
    moved = {sum(each.values()): {key: n for key, n in each.items() if n} for each in expected.values()}
    assert found
    assert {n: (each.status, each.moved or {}) for n, each in found.items()} == {n: ("proven", moved[n]) for n in found}


def test_a_group_of_blanks_may_add_up_to_zero(crossed):
    rows, flow, written = entries("1", "2", None, None), pipeline(), []
    totalled(flow.source("entries", rows, key=ID)).sink("result", written.append).run()
    assert crossed(flow, written, carried=["amount"], entries=rows)[3].status == "proven"


@pytest.mark.parametrize(("error", "status"), [(0, "proven"), (0.01, "broken")])
def test_a_sum_in_floating_point_may_lose_what_floating_point_does(crossed, error, status):
    rows, flow, written = entries("123456789.1", "234567890.2", kind=float), pipeline(), []
    totalled(flow.source("entries", rows, key=ID), zero=lambda: error).sink("result", written.append).run()
    [found] = crossed(flow, written, kind="DOUBLE", carried=["amount"], entries=rows).values()
    assert found.status == status


def test_an_input_that_no_source_reads_is_not_accounted_for(crossed):
    rows, flow, written = entries("1", "2"), pipeline(), []
    flow.source("entries", rows, key=ID).sink("result", written.append).run()
    found = crossed(flow, written, entries=rows, late=entries("7"))[1]
    assert (found.status, "late" in found.why) == ("recorded", True)


def test_items_that_share_an_id_do_not_share_their_rows(crossed):
    rows, flow, written = entries("5", "0", "7"), pipeline(), []
    copies = flow.source("entries", rows, key=ID).flat_map("copy", lambda row: [row], key=itemgetter("account"))
    totalled(copies.filter("some", lambda row: row["id"] != "e1")).sink("result", written.append).run()
    found = crossed(flow, written, entries=rows)[5]
    assert (found.status, found.rows) == ("recorded", None)


def test_a_row_is_not_credited_to_another_of_the_same_amount(crossed):
    rows, flow, written = entries("5", "5"), pipeline(), []
    last = flow.source("entries", rows, key=ID).batch("last", lambda some: [*some][1:], mapper=lambda *_: [[0]], key=ID)
    last.sink("result", written.append).run()
    found = crossed(flow, written, entries=rows)[5]
    assert (found.status, found.rows) == ("recorded", None)


def test_rows_that_went_to_another_sink_are_shown(crossed):
    rows = entries("1", "2")
    with pipeline(Tracker) as flow:
        for row, sink in zip(rows, ("result", "elsewhere"), strict=True):
            flow.sink(sink, flow.source("entries", key=row["id"]))
    found = crossed(flow, rows[:1], entries=rows)[1]
    assert (found.status, "elsewhere" in " ".join(found.hop.notes)) == ("proven", True)


def test_a_row_cannot_vanish_into_items_that_are_made_from_each_other(crossed):
    rows = entries("1", "2")
    with pipeline(Tracker) as flow:
        flow.sink("result", flow.source("entries", key="e0"))
        first = flow.merge("first", [flow.source("entries", key="e1")], key="x")
        flow.end("first", flow.merge("second", [first], key="y"), Outcome.AGGREGATED)

    def looped(records):
        [born] = (each for each in records if each.get("contributor_correlation_ids") == ["e1"])
        born |= {"contributor_correlation_ids": ["e1", "y"], "contributor_origins": ["entries", "second"]}
        return records

    assert crossed(flow, rows[:1], edit=looped, entries=rows)[1].status == "broken"


def test_contributors_that_are_repeated_on_later_records_count_once(crossed):
    rows, flow, written = entries("1", "2"), pipeline(), []
    totalled(flow.source("entries", rows, key=ID)).sink("result", written.append).run()

    def without_origins(records):
        records[-1]["contributor_correlation_ids"] = ["e0", "e1"]
        return [{name: value for name, value in each.items() if "origin" not in name} for each in records]

    found = crossed(flow, written, edit=without_origins, entries=rows)[3]
    assert (found.status, found.rows) == ("proven", {("entries", "e0"): 1, ("entries", "e1"): 2})
