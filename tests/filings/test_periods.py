"""Every hop has a period and an entity. The rule is tested on plain traces, and then through the product."""

from datetime import date

import pytest

from tests.support.bank import PERIOD
from tests.support.desk import TOTAL
from tieout_engine.checks.periods import Relation, find_mismatches
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Declared, Hop, Read, Table, Trace

JUNE, COPY = "2026-06-30", "SELECT * FROM {}"


def run(*reads, period=None, entity=None, dataset=None, declares=(), **more):
    """`declares` has a kind, an input and a value for each declaration."""
    parameters = {name: value for name, value in {"reporting_date": period, "entity": entity}.items() if value}
    declared = [Declared(*each, "Meant.", 1, "officer") for each in declares]
    hop = Hop(1, "run", 1, "jobs", "", "v1", "f", parameters, "", "", None, None, 1, list(map(Read, reads)), **more)
    hop.declared = declared
    return dataset, hop


def mismatches(**runs):
    """Of a filing for September by "bank", whose line is in the last of the runs' tables."""
    trace = Trace({key: Table(1, name or key, "w", key, "", True, [], [], hop) for key, (name, hop) in runs.items()})
    found = find_mismatches(trace, Cell(list(runs)[-1], "value", {}, date.fromisoformat(PERIOD), "bank"))
    return [(each.table, each.reader, each.declarable) for each in found]


@pytest.mark.parametrize(
    ("relation", "period", "days"),
    [
        ("prior_day", "2026-03-01", ["2026-02-28"]),
        ("prior_month_end", "2026-01-15", ["2025-12-31"]),
        ("prior_quarter_end", "2026-09-30", [JUNE]),
        ("prior_quarter_end", "2026-07-01", [JUNE]),
        ("last_year_end", "2026-12-31", ["2025-12-31"]),
        ("year_earlier", "2026-09-30", ["2025-09-30"]),
        ("year_earlier", "2028-02-29", ["2027-02-28"]),
        ("year_earlier", "2029-02-28", ["2028-02-28", "2028-02-29"]),
        ("earlier_in_quarter", "2026-07-03", ["2026-07-01", "2026-07-02"]),
        *((each, "0001-01-01", []) for each in Relation),
    ],
)
def test_the_days_that_a_relation_gives(relation, period, days):
    assert sorted(map(str, Relation(relation).days(date.fromisoformat(period)))) == days


def test_a_run_that_names_neither_passes_on_what_is_expected():
    assert mismatches(a=run(period=f"{PERIOD}T00:00:00", entity="bank"), b=run("a"), c=run("b", period=PERIOD)) == []
    assert mismatches(a=run(period=JUNE, entity="sub"), b=run("a"), c=run("b", period=PERIOD)) == [
        ("a", "b", "prior_quarter_end"),
        ("a", "b", "sub"),
    ]


def test_one_wrong_read_is_reported_once():
    assert mismatches(a=run(period=JUNE), b=run("a", period=JUNE), c=run("b")) == [("b", "c", "prior_quarter_end")]


@pytest.mark.parametrize("period", ["2026-12-31", "2026-05-05", "Q3", "2026-09-301"])
def test_some_periods_cannot_be_declared(period):
    assert mismatches(a=run(period=period), b=run("a")) == [("a", "b", "")]


def test_what_lies_behind_a_declared_read_is_judged_by_that_period():
    report = run("b", period=PERIOD, declares=[("period", "b", "prior_quarter_end")])
    assert mismatches(a=run(period=JUNE), b=run("a"), c=report) == []
    assert mismatches(a=run(period=PERIOD), b=run("a"), c=report) == [("a", "b", "")]
    assert mismatches(b=run(period=PERIOD), c=report) == [("b", "c", "")]
    assert mismatches(b=run(period=JUNE, entity="sub"), c=report) == [("b", "c", "sub")]


def test_a_declaration_covers_one_path_to_a_table_and_not_another():
    declared = run("a", declares=[("entity", "a", "sub")])
    assert mismatches(a=run(entity="sub"), b=declared, c=run("a"), d=run("b", "c")) == [("a", "c", "sub")]


def test_a_range_of_days_narrows_to_the_one_that_a_run_names():
    report = run("b", declares=[("period", "b", "earlier_in_quarter")])
    assert mismatches(a=run(period="2026-08-03"), b=run("a"), c=report) == []
    assert mismatches(a=run(period="2026-08-03"), b=run("a", period="2026-08-05"), c=report) == [
        ("a", "b", "earlier_in_quarter")
    ]


def test_an_incremental_table_reads_its_own_earlier_state():
    def history(*, loaded=JUNE, state=JUNE, entity=None):
        old = run("load", period=state, entity=entity, dataset="t")
        return mismatches(load=run(period=loaded), old=old, new=run("old", period=PERIOD, dataset="t"))

    assert history() == history(state=None) == []
    assert history(loaded=PERIOD) == [("load", "old", "")]
    assert history(loaded="2026-12-31", state="2026-12-31") == [("old", "new", "")]
    assert history(entity="sub") == [("old", "new", "sub")]


def test_a_run_without_an_entity_is_refused_where_its_job_names_them():
    assert mismatches(a=run(job_names_entities=True), b=run("a")) == [("a", "b", "")]


def test_an_upstream_run_of_another_period_breaks_the_line_and_names_both_hops(bank, desk):
    staged = bank.sql("staged", COPY.format("entries"), bank.source(), parameters={"reporting_date": JUNE})
    june = bank.last_run
    bank.sql("report", TOTAL.replace("entries", "staged"), staged)
    line = bank.file("1136.75")
    assert [hop["status"] for hop in line["hops"]] == ["broken", "proven"]
    for words in ("“make_report” read “staged” from a run of “make_staged”", JUNE, "for the prior quarter-end"):
        assert words in line["reason"]
    [finding] = desk.open_findings("period_mismatch")
    assert (finding["run_id"], finding["blocking"], [finding["declaration"]]) == (june, True, line["declarable"])


@pytest.mark.slow
def test_a_run_without_an_entity_serves_only_until_its_job_names_one(bank):
    source, anonymous = bank.source(), {"reporting_date": PERIOD}
    bank.sql("report", TOTAL, source, parameters=anonymous)
    run_id, first = bank.last_run, bank.file("1136.75")
    bank.sql("report", TOTAL, source, parameters=anonymous | {"entity": "sub"})
    assert first["status"] == "proven"
    assert "No successful run wrote" in bank.file("1136.75")["reason"]
    assert "named no entity" in bank.file("1136.75", runs=[run_id])["reason"]
