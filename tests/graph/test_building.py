import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from lineage_app.graph import models
from lineage_app.ingest import actions
from lineage_app.ingest.tasks import graph_builds
from tests.support.bank import settle
from tests.support.events import dataset, declaration, event
from tests.support.sharing import shared


def at(minute):
    return f"2026-10-01T12:{minute:02}:00Z"


SNOW = "snowflake://bank"
SQL = "SELECT * FROM a WHERE y > 0"
HISTORY = [
    event("START", "one", "r1", at(1), inputs=[dataset("a", fields=["X", "y"], tags={"row_key": "X"})], sql=SQL),
    event("COMPLETE", "one", "r1", at(2), outputs=[dataset("b", fields=["x", "y"]), dataset("c")], sql=SQL),
    event(
        "START",
        "one",
        "r2",
        at(3),
        inputs=[dataset("a", tags={"row_key": "y", "pii": "y"})],
        outputs=[dataset("b")],
        sql=SQL,
    ),
    event("RUNNING", "one", "r2", at(3), inputs=[dataset("a", fields=["X", "y", "z"])], sql=SQL),
    event("COMPLETE", "one", "r2", at(3), outputs=[dataset("b", fields=["x", "y", "z"])], sql=SQL),
    event("START", "two", "r3", at(5), inputs=[dataset("b")], outputs=[dataset("d", lineage={"early": "ghost.x"})]),
    event("COMPLETE", "two", "r3", at(6), outputs=[dataset("d", lineage={"v": "b.x"})], version="v2"),
    event("COMPLETE", "two", "r4", at(7), outputs=[dataset("d", lineage={"v": "b.y"})]),
    event("FAIL", "two", "r4", at(7)),
    event("COMPLETE", "three", "r5", at(8), inputs=[dataset("/d", also=["d"])], outputs=[dataset("E", namespace=SNOW)]),
    {"eventTime": at(9), "dataset": dataset("e", namespace=SNOW, also=["f"])},
    declaration("four", at(1), dataset("g", lineage={"old": "gone.x"})),
    declaration("four", at(2), dataset("g", lineage={"v": "d.v"})),
]


def whole_graph():
    """Everything derived, without ids."""
    port = ["run__run_id", "dataset__name", "version", "description__key"]
    tables = {
        models.Dataset: ["key", "group"],
        models.Job: ["key"],
        models.Column: ["key", "is_declared"],
        models.StatedFact: ["dataset__key", "topic", "description__key", "stated_at"],
        models.TransformVersion: ["key"],
        models.ColumnMap: ["key", "unknown"],
        models.ColumnEdge: ["column_map__key", "source__key", "target__key", "is_direct", "origin", "expression"],
        models.Run: ["run_id", "state", "started_at", "ended_at", "version__key", "declared_version"],
        models.RunInput: port,
        models.RunOutput: [*port, "column_map__key", "state"],
        models.Writer: ["job__key", "dataset__key", "column_map__key"],
    }
    return {model.__name__: sorted(map(str, model.objects.values_list(*fields))) for model, fields in tables.items()}


def graph_after(engineer, batches):
    with transaction.atomic():
        for batch in batches:
            engineer.api("POST", "/lineage/batch", batch)
            graph_builds.build_graph()
        graph = whole_graph()
        transaction.set_rollback(True)
    return graph


@pytest.mark.slow
def test_any_order_and_any_duplicates_give_the_same_graph(people):
    expected = graph_after(people.engineer, [HISTORY])

    @settings(max_examples=15)
    @given(st.permutations(HISTORY + HISTORY[::3]), st.integers(1, 3))
    def check(events, size):
        assert graph_after(people.engineer, [events[n : n + size] for n in range(0, len(events), size)]) == expected

    check()


@pytest.mark.slow
def test_a_stream_is_folded_from_few_of_its_repeats_and_comes_out_the_same(people):
    reports = [
        event("RUNNING", "flow", "stream", at(minute), outputs=[dataset("out", lineage={"v": f"in.{column}"})])
        for minute, column in enumerate("aaaabaaaabbbbaaaac" + "b" * 12)
    ]
    expected = graph_after(people.engineer, [reports])

    @settings(max_examples=6)
    @given(st.permutations(reports))
    def check(events):
        assert graph_after(people.engineer, [events[n : n + 5] for n in range(0, len(events), 5)]) == expected

    check()
    for report in reports:
        people.engineer.api("POST", "/lineage", report)
        graph_builds.build_graph()
    run = models.Run.objects.get()
    assert [each.event_time.minute for each in run.intakes.filter(is_repeat=False).order_by("pk")] == [0, 4, 16, 17, 29]
    assert (run.first_event_at.minute, run.last_event_at.minute, whole_graph()) == (0, 29, expected)


@pytest.mark.parametrize(
    ("kinds", "state"),
    [
        ("START", "RUNNING"),
        ("COMPLETE START", "COMPLETE"),
        ("FAIL COMPLETE", "FAIL"),
        ("ABORT COMPLETE OTHER", "ABORT"),
    ],
)
def test_an_end_outranks_a_start_and_a_failure_outranks_success(bank, people, kinds, state):
    bank.send(*(event(kind, "job", "run", at(minute)) for minute, kind in enumerate(kinds.split())))
    assert people.auditor.get("/runs/run")["state"] == state


def test_edges_from_the_event_and_from_the_sql_are_both_kept(bank, people):
    output = dataset("b", lineage={"x": "a.claimed"})
    bank.send(
        event("COMPLETE", "job", "run", at(0), inputs=[dataset("a")], outputs=[output], sql="SELECT actual AS x FROM a")
    )
    edges = people.auditor.get("/runs/run")["column_edges"]
    assert {(edge["from"]["field"], edge["origin"]) for edge in edges} == {("claimed", "event"), ("actual", "sql")}


def repeat_runs(numbers):
    inputs, outputs = [dataset("a", fields=["x", "y"])], [dataset("b", fields=["x", "y"])]
    return [event("COMPLETE", "job", f"run{n}", at(n), inputs=inputs, outputs=outputs, sql=SQL) for n in numbers]


def test_a_repeat_run_adds_no_edges_and_no_statements(bank, people):
    bank.send(*repeat_runs([0]))
    edges, statements = models.ColumnEdge.objects.count(), []
    for numbers in (range(1, 3), range(3, 30)):
        people.engineer.api("POST", "/lineage/batch", repeat_runs(numbers))
        with CaptureQueriesContext(connection) as captured:
            graph_builds.build_graph()
        statements.append(len(captured))
    assert (models.ColumnEdge.objects.count(), models.TransformVersion.objects.count()) == (edges, 1)
    assert statements[0] == statements[1]


def test_a_rebuild_repairs_the_graph_and_keeps_its_ids_and_filings(bank):
    line = shared(bank.simple_line)
    bank.send(*HISTORY)
    graph, addresses = whole_graph(), [run.get_absolute_url() for run in models.Run.objects.order_by("key")]
    models.ColumnEdge.objects.all().delete()
    models.RunInput.objects.all().delete()
    models.Run.objects.update(state="FAIL")
    actions.queue_everything_again()
    settle()
    assert (whole_graph(), [run.get_absolute_url() for run in models.Run.objects.order_by("key")]) == (graph, addresses)
    assert line["status"] == "proven"


@pytest.mark.parametrize(("side", "name", "minute"), [("inputs", "a", 0), ("outputs", "b", 9)])
def test_no_other_event_quietly_replaces_the_snapshots_of_a_start_or_an_end(bank, side, name, minute):
    bank.send(
        event("START", "job", "run", at(1), inputs=[dataset("a", snapshot="1")], outputs=[dataset("b", snapshot="0")]),
        event("COMPLETE", "job", "run", at(2), outputs=[dataset("b", snapshot="2")]),
    )
    assert models.Run.objects.get().conflicts == []
    bank.send(event("OTHER", "job", "run", at(minute), **{side: [dataset(name, snapshot="3")]}))
    assert f"different {side}" in "".join(models.Run.objects.get().conflicts)
