"""Which runs a line rests on."""

from datetime import timedelta

import pytest
from django.utils import timezone

from lineage_app.graph import traces
from lineage_app.graph.models import RunOutput
from tests.support.bank import NET, NET_ROWS, PERIOD, settle
from tests.support.events import dataset

JUNE, COPY = "2026-06-30", "SELECT * FROM entries"
OTHER_ROWS = [("x", "a", "credit", "1.00")]


def test_of_several_runs_with_the_same_output_it_is_the_last_before_the_reader(bank):
    entries = bank.source()
    bank.sql("staged", COPY, entries, run_id="earlier")
    staged = bank.sql("staged", COPY, entries, run_id="wanted")
    bank.sql("staged", COPY, entries, run_id="failed", outcome="FAIL")
    bank.sql("staged", COPY, bank.source(rows=OTHER_ROWS), run_id="other data")
    bank.sql("report", NET.format("staged"), staged, run_id="reader")
    bank.sql("staged", COPY, entries, run_id="later")
    line = bank.file("77.25")
    assert (line.runs, line["status"]) == (["wanted", "reader"], "proven")


@pytest.mark.parametrize(
    ("writes", "linked"),
    [
        ([(PERIOD, "bank"), (JUNE, "bank")], 0),
        ([(f"{PERIOD}T00:00:00", "north"), (JUNE, "north")], 0),
        ([(PERIOD, "bank"), (PERIOD, "north")], 0),
        ([(None, "bank"), (None, "north")], 0),
        ([(PERIOD, "bank"), (f"{PERIOD}T00:00:00", "bank")], 1),
        ([(PERIOD, "bank"), (None, None)], 1),
        # Each of these would hide that the reader got June's rows.
        ([(PERIOD, "bank"), (PERIOD, "bank", OTHER_ROWS), (JUNE, "bank")], 2),
        ([(PERIOD, "south"), (JUNE, "north")], 1),
        ([(None, "bank"), (JUNE, "bank")], 1),
        ([(PERIOD, None), (JUNE, "bank")], 1),
    ],
)
@pytest.mark.slow
def test_of_runs_with_the_same_output_the_readers_own_is_preferred_unless_that_hides_a_wrong_read(bank, writes, linked):
    for number, (period, entity, *rows) in enumerate(writes):
        parameters = {name: value for name, value in {"reporting_date": period, "entity": entity}.items() if value}
        source = bank.source(rows=rows[0]) if rows else bank.source()
        staged = bank.sql("staged", COPY, source, run_id=str(number), parameters=parameters)
    bank.sql("report", NET.format("staged"), staged, run_id="reader")
    tracer = traces.Tracer(timezone.now())
    tracer.follow(RunOutput.objects.get(run__run_id="reader"))
    assert [table.hop.run_id for table in tracer.trace.tables.values() if table.hop] == [str(linked), "reader"]


def test_without_snapshots_the_link_is_inferred_and_the_line_only_recorded(bank):
    entries = bank.source()
    staged = bank.upload(bank.compute("staged", COPY, entries))
    bank.send(*bank.events(staged.mention(snapshot=None), entries, sql=COPY, run_id="writer"))
    bank.sql("report", NET.format("staged"), staged, run_id="reader")
    line = bank.file("77.25")
    assert (line.runs, line["status"], line.rows) == (["writer", "reader"], "recorded", {})
    assert "inferred" in line["hops"][1]["reason"]


def test_a_snapshot_that_no_known_writer_produced_is_a_gap_even_if_tagged_a_system_of_record(bank):
    bank.sql("entries", "FROM upstream", bank.source("upstream", rows=OTHER_ROWS))
    bank.sql("report", NET.format("entries"), bank.source())
    line = bank.file("77.25")
    assert (line["status"], line["sources"][0]["ending"], line.rows) == ("broken", "gap", {})


def test_a_lost_event_breaks_the_line_until_it_arrives(bank):
    entries = bank.source()
    staged = bank.upload(bank.compute("staged", COPY, entries))
    start, complete = bank.events(staged, entries, sql=COPY)
    bank.send(start | {"outputs": [staged.mention(snapshot=None)]})
    bank.sql("report", NET.format("staged"), staged)
    line = bank.file("77.25")
    assert line["status"] == "broken"
    bank.send(complete)
    assert (line["status"], line.rows) == ("proven", NET_ROWS)


@pytest.mark.slow
def test_a_run_that_turns_out_to_have_failed_takes_the_proof_with_it(bank):
    entries = bank.source()
    report = bank.sql("report", NET.format("entries"), entries, run_id="pinned")
    line = bank.file("77.25")
    bank.sql("report", NET.format("entries"), entries, run_id="another")
    bank.send(bank.events(report, outcome="FAIL", run_id="pinned")[1])
    assert (line["status"], line.runs) == ("broken", [])


@pytest.mark.slow
def test_two_runs_that_vouch_only_for_each_other_prove_nothing(bank):
    entries = bank.source()
    copy = bank.sql("copy", COPY, entries)
    bank.send(*bank.events(entries, copy, sql="SELECT * FROM copy"))
    bank.sql("report", NET.format("entries"), entries)
    line = bank.file("77.25")
    assert (line["status"], line["sources"][0]["ending"]) == ("broken", "loop")


def test_a_trace_that_is_cut_at_the_limit_is_not_proven(bank, monkeypatch):
    monkeypatch.setattr(traces, "MAX_HOPS", 1)
    line = bank.simple_line()
    assert (line["status"], line["sources"][0]["ending"], line.rows) == ("recorded", "too_long", {})


@pytest.mark.slow
def test_the_run_is_the_last_successful_one_for_the_period_and_entity(bank):
    def run(run_id, **parameters):
        bank.sql("report", NET.format("entries"), bank.source(), run_id=run_id, parameters=bank.parameters | parameters)

    run("first")
    run("wanted")
    run("other period", reporting_date="2026-12-31")
    run("other entity", entity="subsidiary")
    line = bank.file("77.25")
    run("after the filing")
    assert line.runs == ["wanted"]
    assert bank.file("77.25", runs=["first"]).runs == ["first"]
    mismatched = bank.file("77.25", runs=["other period"])
    assert (mismatched["status"], "2026-12-31" in mismatched["reason"]) == ("broken", True)


def test_events_acknowledged_before_the_filing_count_and_later_ones_do_not(bank, people):
    entries = bank.source()
    report = bank.upload(bank.compute("report", NET.format("entries"), entries))

    def send(run_id):
        people.engineer.api(
            "POST", "/lineage/batch", bank.events(report, entries, sql=NET.format("entries"), run_id=run_id)
        )

    send("before")
    line = bank.file("77.25", wait=False)
    send("after")
    settle()
    assert line.runs == ["before"]


def test_a_filing_made_before_its_runs_is_completed_by_them(bank):
    line = bank.file("77.25")
    assert (line["status"], line["reason"]) == ("broken", "No event has named the dataset “report” in “warehouse”.")
    bank.sql("report", NET.format("entries"), bank.source())
    assert line["status"] == "proven"


@pytest.mark.slow
def test_a_filing_keeps_the_definition_that_it_was_made_with(bank):
    line = bank.simple_line()
    bank.define(dataset="staged", column="amount", where={"id": "e1"})
    bank.sql("staged", COPY, bank.source(rows=OTHER_ROWS))
    assert (line["status"], line["computed"]) == ("proven", "77.25")


def test_a_run_reported_twice_with_different_outputs_is_not_believed(bank):
    bank.sql("report", NET.format("entries"), bank.source(), really="SELECT 1 AS value", run_id="reused")
    line = bank.file("77.25")
    bank.sql("report", NET.format("entries"), bank.source(), run_id="reused")
    assert (line["status"], "reported twice with different outputs" in line["reason"]) == ("broken", True)


def test_a_later_run_with_the_same_bytes_does_not_prove_what_was_read_before_it(bank):
    entries = bank.source()
    bank.sql("report", NET.format("staged"), bank.upload(bank.compute("staged", COPY, entries)))
    bank.clock += timedelta(days=90)
    bank.sql("staged", COPY, entries)
    line = bank.file("77.25")
    assert (line["status"], "ran after this one" in line["reason"]) == ("recorded", True)


def test_an_end_that_reports_other_parameters_does_not_drop_the_period(bank):
    entries, sql = bank.source(), NET.format("entries")
    report = bank.upload(bank.compute("report", sql, entries))
    start, _ = bank.events(report, entries, sql=sql, run_id="q2", parameters={"reporting_date": "2026-06-30"})
    _, end = bank.events(report, entries, sql=sql, run_id="q2", parameters={"rows_written": "1"})
    bank.send(start, end)
    assert bank.file("77.25", runs=["q2"])["status"] == "broken"


@pytest.mark.slow
def test_a_job_that_only_declares_an_output_is_its_known_writer(bank):
    line = bank.simple_line()
    bank.send({"job": {"namespace": "jobs", "name": "loader"}, "outputs": [dataset("entries")]})
    assert (line["status"], line["sources"][0]["ending"]) == ("broken", "gap")
