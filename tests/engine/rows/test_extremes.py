"""What the events do not say is tried at its extremes, and costs only the columns that it changes."""

from datetime import timedelta

import pytest

from lineage_app.proofs.rows.engine import workspace
from tests.support.proofs import rows_in
from tieout_engine.hops.replay import Replay
from tieout_engine.hops.single_hop import check_hop
from tieout_engine.hops.sql import SqlHop

pytestmark = pytest.mark.many_cases

FIRST_THREE = {("entries", "1"), ("entries", "2"), ("entries", "3")}
# Each column, what the pipeline really wrote where that is not the same, and how a line that uses it is refused.
UNSTEADY = {
    "a tied running balance": ("sum(amount) OVER (ORDER BY day ROWS UNBOUNDED PRECEDING)", None, "A tie in “SUM(entries.amount) OVER"),
    "a tied row number": ("row_number() OVER (ORDER BY kind)", None, "A tie in “ROW_NUMBER()"),
    "the clock": ("epoch(now())", "1790920830", "reads the clock in"),
    "the clock in a macro": ("epoch(ago(INTERVAL 0 DAY))", "1790920830", "reads the clock in"),
    "today, in an unknown zone": ("current_date - day", "DATE '2026-10-02' - day", "follows the time zone"),
    "chance": ("random()", None, "another answer each time"),
    "a function of the bank's own": ("risk.grade(kind, amount)", "1", "the function “grade”"),
    "a function that only sqlglot knows": ("length(soundex(kind))", "4", "the function “soundex”"),
    "a window that is not followed": ("ntile(2) OVER (ORDER BY id)", None, "NTILE"),
    "an aggregate in no order": ("(SELECT length(string_agg(kind)) FROM entries)", None, "follows the order of the rows"),
}  # fmt: skip


@pytest.mark.parametrize(("column", "really", "reason"), UNSTEADY.values(), ids=UNSTEADY)
def test_an_unsteady_column_weakens_only_a_line_that_uses_it(chain, entries, column, really, reason):
    sql = "SELECT *, {} AS extra FROM entries"
    ledger = chain.run("ledger", sql.format(column), entries, really=sql.format(really or column))
    apart = chain.line("SELECT sum(amount) AS value FROM ledger WHERE id < 4", ledger)
    using = chain.line("SELECT sum(amount) AS value FROM ledger WHERE id < 4 AND extra >= 0", ledger)
    assert (apart.status, set(apart.rows or ())) == ("proven", FIRST_THREE), apart.why
    assert list(apart.proof.hops["ledger"].doubts) == ["extra"]
    assert using.status == "recorded"
    assert using.why.startswith("In “ledger”, the line depends on “extra”.")
    assert reason in using.why


def test_a_steady_column_beside_one_still_has_to_match(chain, entries):
    sql = "SELECT id, {} AS kind, amount, random() AS extra FROM entries"
    ledger = chain.run("ledger", sql.format("kind"), entries, really=sql.format("upper(kind)"))
    found = chain.line("SELECT sum(amount) AS value FROM ledger", ledger)
    assert (found.status, "They differ in “kind”" in found.why) == ("broken", True)


def test_the_hop_says_what_differed(chain, entries):
    found = chain.line("SELECT sum(amount) AS value, random() AS extra FROM entries", entries)
    assert (found.status, found.hop.notes) == ("proven", ["Run again, “extra” differs in 1 row."])


@pytest.mark.slow
def test_a_tie_among_the_rows_of_a_table_that_only_labels_is_harmless(chain, entries):
    names = chain.source("names", "id INT, account TEXT, name TEXT", [(1, "a", "Ann"), (2, "a", "Anne")])
    latest = "SELECT * FROM names QUALIFY row_number() OVER (PARTITION BY account) = 1"
    named = chain.run(
        "named", f"SELECT e.id, amount, name FROM entries e JOIN ({latest}) USING (account)", entries, names
    )
    total, of_ann = (
        chain.line(f"SELECT sum(amount) AS value FROM named{w}", named) for w in ("", " WHERE name <> 'Bo'")
    )
    assert (total.status, set(total.rows or ()), of_ann.status) == ("proven", FIRST_THREE, "recorded"), total.why


@pytest.mark.parametrize(
    ("hour", "stated", "status"),
    [("07-01 02", {}, "recorded"), ("07-01 02", {"time_zone": "UTC"}, "proven"), ("08-15 02", {}, "proven")],
)
def test_an_unknown_time_zone_must_not_choose_the_rows(chain, hour, stated, status):
    later = "10-01 02" if hour == "07-01 02" else "11-15 02"
    t = chain.source(
        "t", "id INT, ts TIMESTAMPTZ, amount INT", [(1, f"2026-{hour}:00:00+00", 5), (2, f"2026-{later}:00:00+00", 5)]
    )
    staged = chain.run("staged", "SELECT * FROM t", t)
    found = chain.line(
        "SELECT sum(amount) AS value FROM staged WHERE ts::DATE BETWEEN '2026-07-01' AND '2026-09-30'", staged, **stated
    )
    assert (found.status, "`time_zone`" in found.why) == (status, status == "recorded")
    assert any("−12 to +14" in each for each in found.proof.assumptions) == (status == "proven" and not stated)


@pytest.mark.parametrize(("hours", "status"), [(1, "proven"), (20, "recorded")])
def test_the_clock_is_the_runs_own_and_must_not_choose_the_rows(chain, entries, hours, status):
    sql = "SELECT sum(amount) AS value FROM entries WHERE day >= {} - 1"
    really = sql.format("DATE '2026-10-02'")
    found = chain.line(
        sql.format("current_date"), entries, really=really, lasting=timedelta(hours=hours), time_zone="UTC"
    )
    assert found.status == status, found.why


@pytest.mark.parametrize(
    ("names", "stated", "status"), [("aB", {}, "recorded"), ("aB", {"collation": "C"}, "proven"), ("ab", {}, "proven")]
)
@pytest.mark.parametrize(
    "rows",
    [
        "(SELECT * FROM t ORDER BY name LIMIT 1) s",
        "t WHERE name = (SELECT min(name) FROM t)",
        "t WHERE name >= ALL (SELECT name FROM t)",
    ],
)
def test_an_unknown_collation_must_not_choose_the_rows(chain, names, stated, status, rows):
    t = chain.source("t", "id INT, name TEXT, amount INT", [(n, name, 5) for n, name in enumerate(names)])
    found = chain.line(f"SELECT sum(amount) AS value FROM {rows}", t, dialect="postgres", **stated)
    assert (found.status, "`collation`" in found.why) == (status, status == "recorded"), found.why


@pytest.mark.parametrize(
    "calendar",
    [
        "FROM (VALUES (DATE '2026-07-01'), (DATE '2026-08-01')) m(day)",
        "SELECT d::DATE AS day FROM generate_series(DATE '2026-07-01', DATE '2026-08-01', INTERVAL 1 DAY) g(d)",
        "SELECT unnest(range(DATE '2026-07-01', DATE '2026-08-02', INTERVAL 1 DAY))::DATE AS day",
        "WITH RECURSIVE d(day) AS (SELECT DATE '2026-07-01' UNION ALL SELECT day + 1 FROM d WHERE day < '2026-08-01') FROM d",
        "SELECT DATE '2026-06-30' + (row_number() OVER (ORDER BY 1))::INT AS day FROM range(8) a, range(4) b",
        "SELECT DATE '2026-07-01' + n::INT AS day FROM range(400) r(n) WHERE day <= {} - 61",
    ],
    ids=["values", "a series", "unnest", "recursion", "numbered in no order", "up to today"],
)
def test_a_hop_without_inputs_is_replayed(chain, entries, calendar):
    days = chain.run("days", calendar.format("current_date"), really=calendar.format("DATE '2026-10-01'"))
    found = chain.line("SELECT sum(amount) AS value FROM entries JOIN days USING (day)", entries, days)
    assert (found.status, set(found.rows or ())) == ("proven", FIRST_THREE), found.why


@pytest.mark.slow
def test_a_hop_without_inputs_can_be_contradicted_and_carries_no_money(chain, entries):
    sql = "SELECT * FROM (VALUES ('a', {})) m(account, amount)"
    total = "SELECT sum(m.amount) AS value FROM entries JOIN m USING (account)"
    typed = chain.line(total, entries, chain.run("m", sql.format(50)))
    doctored = chain.line(total, entries, chain.run("m", sql.format(50), really=sql.format(60)))
    assert (typed.status, [each.amount for each in typed.proof.hops["m"].constants]) == ("recorded", [150])
    assert doctored.status == "broken"


def test_rows_are_shown_as_far_back_as_they_can_be_followed(chain, ledger, entries):
    odd = chain.run("odd", "SELECT id, amount FROM entries NATURAL JOIN (SELECT 2 AS id)", entries)
    found = chain.line("SELECT (SELECT sum(amount) FROM odd) + sum(amount) AS value FROM fees", odd, ledger[1])
    assert (found.status, found.proof.answer, found.why.startswith("In “odd”, the SQL uses NATURAL JOIN")) == (
        "recorded",
        None,
        True,
    )
    rows = rows_in(found.proof.partial_answer)
    assert (set(rows), sum(rows.values())) == ({("odd", "1"), ("fees", "1"), ("fees", "2")}, found.proof.computed)


@pytest.mark.slow
def test_a_hop_that_was_tested_on_the_same_evidence_is_not_replayed(chain, entries, monkeypatch):
    chain.run("result", "SELECT sum(amount) AS value, random() AS extra FROM entries WHERE id < 4", entries)
    with workspace() as space:
        tested = {"result": check_hop(chain.trace, "result", space)}
    afresh = chain.prove()
    monkeypatch.setattr(Replay, "run", None)
    assert (afresh.status, chain.prove(tested=tested).proof) == ("proven", afresh.proof)
    assert chain.prove("extra", tested=tested).status == "recorded"


@pytest.mark.parametrize(("last", "status"), [("2026-09-20", "proven"), ("2026-10-01", "recorded")])
def test_a_calendars_last_day_matters_only_if_it_reaches_the_line(chain, last, status):
    t = chain.source("t", "id INT, day DATE, amount INT", [(1, "2026-09-15", 100), (2, last, 1_000_000)])
    sql = "SELECT range::DATE AS day FROM range(DATE '2026-09-01', {}, INTERVAL 1 DAY)"
    days = chain.run("days", sql.format("current_date"), really=sql.format("DATE '2026-10-02'"))
    found = chain.line("SELECT sum(amount) AS value FROM t JOIN days USING (day)", t, days)
    assert (found.status, "`time_zone`" in found.why) == (status, status == "recorded"), found.why


@pytest.mark.parametrize(("size", "odd"), [(3, 1), (6, 3), (20, 11), (20, None)])
def test_any_one_of_the_tied_rows_can_differ(chain, entries, size, odd):
    rates = chain.source(
        "rates", "id INT, day INT, rate DECIMAL(9, 4)", [(n, 1, 1.9 if n == odd else 1.1) for n in range(size)]
    )
    latest = chain.run("latest", "SELECT rate FROM rates QUALIFY row_number() OVER (ORDER BY day) = 1", rates)
    found = chain.line("SELECT sum(amount * rate) AS value FROM entries, latest", entries, latest)
    assert (found.status, "a tie in" in found.why) == (("recorded", True) if odd else ("proven", False)), found.why


def test_bigquery_reads_a_shadowed_name_as_the_alias(chain):
    t = chain.source("t", "id INT, day INT, rn INT, amount INT", [(1, 1, 1, 500), (2, 2, 2, 500)])
    latest = "SELECT amount, row_number() OVER (ORDER BY day DESC) AS rn FROM t QUALIFY rn = 1"
    found = chain.line(f"SELECT sum(amount) AS value FROM ({latest})", t, dialect="bigquery")
    assert (found.status, found.rows) == ("proven", {("t", "2"): 500}), found.why


@pytest.mark.parametrize(("order", "row"), [("id", "3"), ("id + 0", "1")])
def test_order_by_reads_a_bare_name_as_the_alias_and_any_other_as_the_column(chain, order, row):
    t = chain.source("t", "id INT, amount INT", [(n, 500) for n in (1, 2, 3)])
    found = chain.line(
        f"SELECT sum(amount) AS value FROM (SELECT -id AS id, amount FROM t ORDER BY {order} LIMIT 1)", t
    )
    assert (found.status, found.rows) == ("proven", {("t", row): 500}), found.why


@pytest.mark.parametrize("today", ["2026-10-01", "2026-10-02"])
def test_a_tested_calendar_is_resumed_under_the_setting_that_it_ran_under(chain, entries, monkeypatch, today):
    sql = "SELECT range::DATE AS day FROM range(DATE '2026-07-01', {}, INTERVAL 1 DAY)"
    days = chain.run("days", sql.format("current_date"), really=sql.format(f"DATE '{today}'"))
    afresh = chain.line("SELECT sum(amount) AS value FROM entries JOIN days USING (day) WHERE id < 4", entries, days)
    with workspace() as space:
        tested = {"days": check_hop(chain.trace, "days", space)}
    test = SqlHop.test
    # The hop is still run, under its other settings, to see whether those would change the line.
    monkeypatch.setattr(
        SqlHop, "test", lambda hop, space: test(hop, space) if hop.inputs or hop.replay.time_zone else 1 / 0
    )
    assert (afresh.status, chain.prove(tested=tested).proof) == ("proven", afresh.proof)


def test_having_reads_a_shadowed_name_as_the_column_that_is_grouped(chain):
    t = chain.source("t", "id INT, k TEXT, amount INT", [(1, "a", 5), (2, "b", 7)])
    grouped = "SELECT replace(k, 'b', 'a') AS k, sum(amount) AS value FROM s GROUP BY k HAVING k = 'a'"
    found = chain.line(f"WITH s AS (SELECT * FROM t) {grouped}", t)
    assert (found.status, found.rows) == ("proven", {("t", "1"): 5}), found.why
