"""Events that have broken other lineage servers."""

import pytest

from lineage_app.graph.models import Column, Dataset, Run
from tests.support.events import dataset, declaration, event, upstream

TIME = "2026-10-01T12:00:00Z"


def edges_of(sql, bank, people, inputs, output):
    read = [dataset(name, fields=fields) for name, fields in inputs.items()]
    bank.send(event("COMPLETE", "job", "r", TIME, inputs=read, outputs=[dataset("out", fields=output)], sql=sql))
    found = people.auditor.get("/runs/r")["column_edges"]
    return {(each["from"]["name"], each["from"]["field"], each["to"]["field"]) for each in found if each["is_direct"]}


def test_a_hand_written_event_is_a_run_whose_page_says_what_was_assumed(bank, people):
    written = {
        "eventType": "COMPLETE",
        "eventTime": "2026-10-01 12:00:00",
        "job": {"namespace": "jobs", "name": "by_hand"},
        "inputs": [dataset("ledger", lineage={"deposits": "ledger.amount"})],
        "outputs": [dataset("form")],
    }
    bank.send(written, written)
    page = people.auditor.page(Run.objects.get().get_absolute_url())
    assert ("ledger", "amount") in upstream(people, "form", "deposits")
    assert all(words in page for words in ("id was derived", "UTC was assumed", "given on an input"))


def test_any_run_id_and_any_spelling_of_a_time_are_accepted(bank, people):
    times = {
        "run_2026Q3/close #1": "2026-10-01T12:00:00.25Z",
        "0f1e2d3c4b5a69788796a5b4c3d2e1f0": "2026-10-01T12:00:00.250000999+00:00",
        "zoned": "2026-10-01T14:00:00.250+02:00[Europe/Berlin]",
        "zoneless": "2026-10-01T12:00:00.250",
    }
    bank.send(*(event("START", "job", run_id, time) for run_id, time in times.items()))
    runs = {run.run_id: (run.started_at.isoformat(), bool(run.assumptions)) for run in Run.objects.all()}
    assert runs == {run_id: ("2026-10-01T12:00:00.250000+00:00", run_id == "zoneless") for run_id in times}


def test_a_stream_has_its_edges_drawn_and_claims_no_finished_snapshot(bank, people):
    output = dataset("report", snapshot=bank.source().snapshot, lineage={"value": "topic.amount"})
    stream = event(
        "RUNNING", "stream", "r", TIME, inputs=[dataset("topic")], outputs=[output], parameters=bank.parameters
    )
    stream["job"]["facets"]["jobType"] = {"processingType": "STREAMING"}
    bank.send(stream)
    line = bank.file("1")
    assert (("topic", "amount") in upstream(people, "report", "value"), line["status"], line.runs) == (
        True,
        "broken",
        [],
    )


@pytest.mark.slow
def test_an_event_of_15_mb_is_accepted(bank, people):
    wide = dataset("wide", lineage={f"c{n}": f"source.c{n}" for n in range(50)})
    wide["facets"]["plan"] = {"text": "x" * 15 * 1024 * 1024}
    bank.send(event("COMPLETE", "job", "r", TIME, outputs=[wide]))
    assert len(people.auditor.get("/runs/r")["column_edges"]) == 50


def test_there_is_one_column_for_each_name_and_those_in_no_schema_are_marked(bank, people):
    typed = dataset("b", fields={"id": "INT"}, lineage={"party.city": "a.town", "extra": "a.x"})
    typed["facets"]["schema"]["fields"] += [{"name": "id"}, {"name": "party", "fields": [{"name": "city"}]}]
    again = dataset("b", fields=["id", "party"])
    bank.send(
        event("COMPLETE", "job", "1", TIME, outputs=[typed]), event("COMPLETE", "job", "2", TIME, outputs=[again])
    )
    columns = Column.objects.filter(dataset__name="b").values_list("name", "is_declared")
    assert sorted(columns) == [("extra", False), ("id", True), ("party", True), ("party.city", True)]
    assert people.auditor.page(Dataset.objects.get(name="b").get_absolute_url()).count("In no schema") == 1


def test_a_script_is_traced_through_its_temporary_table(bank, people):
    sql = "CREATE TEMP TABLE work AS SELECT x AS y FROM a; INSERT INTO out SELECT y AS z FROM work"
    assert edges_of(sql, bank, people, {"a": ["x"]}, ["z"]) == {("a", "x", "z")}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "SELECT x, y FROM a UNION ALL BY NAME SELECT y, x FROM b",
            {(table, column, column) for table in "ab" for column in "xy"},
        ),
        ("SELECT count(*) AS n FROM a, b", set()),
    ],
)
def test_sql_that_misleads_other_tools_gets_no_wrong_edge(bank, people, sql, expected):
    assert edges_of(sql, bank, people, {"a": ["x", "y"], "b": ["x", "y"]}, None) == expected


def test_a_run_can_cite_an_input_that_it_does_not_list(bank, people):
    bank.send(
        event("START", "job", "r", TIME),
        event("RUNNING", "job", "r", TIME, outputs=[dataset("b", lineage={"x": "a.x"})]),
    )
    assert upstream(people, "b", "x") == {("b", "x"), ("a", "x")}


def test_a_job_event_draws_edges_until_a_run_says_otherwise(bank, people):
    bank.send(declaration("job", TIME, dataset("b", lineage={"x": "planned.x"})))
    assert upstream(people, "b", "x") == {("b", "x"), ("planned", "x")}
    assert upstream(people, "b", "x", as_of="2026-09-30") == {("b", "x")}
    bank.send(event("COMPLETE", "job", "r", TIME, outputs=[dataset("b", lineage={"x": "actual.x"})]))
    assert upstream(people, "b", "x") == {("b", "x"), ("actual", "x")}


def test_a_job_event_can_put_its_job_in_scope(bank, people):
    declared = declaration("job", TIME)
    declared["job"]["facets"] = {"tags": {"tags": [{"key": "regulatory_scope", "value": "true"}]}}
    bank.send(declared)
    assert people.auditor.get("/scope?type=job&namespace=jobs&name=job")["in_scope"]
