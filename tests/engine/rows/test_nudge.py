"""The nudge check catches a tracer that is wrong in step with itself, and lets honest kinks through."""

from dataclasses import replace

import pytest

from tieout_engine.sql import parser
from tieout_engine.sql.terms import splitter
from tieout_engine.sql.terms.term import TermKind
from tieout_engine.trace import backward, forward
from tieout_engine.trace.weights import BackwardPass
from tieout_engine.verdicts import Check
from tieout_engine.workspace import Workspace

pytestmark = pytest.mark.many_cases

TOTAL = "SELECT sum(CASE kind WHEN 'debit' THEN -amount ELSE amount END) AS value FROM entries"


def rewriting(old, new):
    def plant(monkeypatch):
        original = Workspace.rows
        monkeypatch.setattr(Workspace, "rows", lambda self, sql, given=(): original(self, sql.replace(old, new), given))

    return plant


def with_terms(change):
    def plant(monkeypatch):
        monkeypatch.setattr(backward, "terms_of", lambda *given: change(splitter.terms_of(*given)))

    return plant


def swapping(monkeypatch):
    def select(self, block, original=forward.Evaluation._select):
        return original(self, block).replace('"entries"._tieout_row AS', '2 - "entries"._tieout_row AS')

    monkeypatch.setattr(forward.Evaluation, "_select", select)


def taking_the_alias(monkeypatch):
    monkeypatch.setattr(parser, "hide_shadowed", lambda query: False)


SHADOWED = "SELECT sum(amount) AS value FROM (SELECT amount, row_number() OVER (ORDER BY -id) AS id FROM entries WHERE id IN (1, 3) QUALIFY id = 1)"
FAULTS = {
    "loses an offsetting pair": (rewriting(" m ON TRUE", " m ON m._row NOT IN (0, 5)"), TOTAL),
    "loses a zero": (rewriting(" m ON TRUE", " m ON m._row <> 8"), TOTAL),
    "loses a row of an average": (rewriting(" m ON TRUE", " m ON m._row <> 3"), "SELECT avg(amount) AS value FROM entries"),
    "adds a zero": (with_terms(lambda found: [replace(each, guards=()) for each in found]), "SELECT sum(CASE WHEN id = 1 THEN amount ELSE 0 END) AS value FROM entries WHERE id IN (1, 9)"),
    "swaps equal rows": (swapping, f"{TOTAL} WHERE id = 1"),
    "swaps equal rows in floating point": (swapping, "SELECT sum(amount / 3) AS value FROM entries WHERE id = 1"),
    "swaps equal rows under a maximum": (swapping, "SELECT max(round(amount, 2)) AS value FROM entries WHERE id IN (1, 2)"),
    "gets a sign wrong": (lambda patch: patch.setattr(splitter, "_negated", lambda term: term), TOTAL),
    "drops a factor": (with_terms(lambda found: [replace(each, factors=()) for each in found]), "SELECT sum(amount * 2) AS value FROM entries WHERE id IN (1, 6)"),
    "overlooks a typed amount": (with_terms(lambda found: [each for each in found if each.kind is not TermKind.CONSTANT]), "SELECT sum(amount) + 5000 AS value FROM entries"),
    "calls a typed amount rounding": (with_terms(lambda found: [replace(each, kind=TermKind.ROUNDING) if each.kind is TermKind.CONSTANT else each for each in found]), "SELECT sum(amount) + 5000 AS value FROM entries"),
    "finds no rows at all": (with_terms(lambda found: []), f"{TOTAL} WHERE id IN (1, 6)"),
    "misreads a frame": (lambda patch: patch.setattr(backward, "sort_order", lambda window: []), "SELECT sum(amount) OVER (ORDER BY id) AS value FROM entries WHERE id < 4 QUALIFY id = 2"),
    "takes an alias for its column": (taking_the_alias, SHADOWED),
}  # fmt: skip


@pytest.mark.parametrize(("plant", "sql"), FAULTS.values(), ids=FAULTS)
def test_it_alone_catches_a_fault_in_the_tracer(chain, entries, monkeypatch, plant, sql):
    def fail(self, check, cells, original=BackwardPass.fail):
        original(self, check, [] if check in (Check.MEMBERS, Check.SUM) else cells)

    monkeypatch.setattr(BackwardPass, "fail", fail)
    sound = chain.line(sql, entries)
    plant(monkeypatch)
    faulty = chain.prove()
    assert (sound.hop.checks["nudge"], faulty.hop.checks["nudge"]) == (True, False), (sound.why, faulty.why)
    assert (faulty.status, faulty.rows) == ("recorded", None)


PAID = [
    (1, "a", "100"),
    (2, "a", "-60"),
    (3, "a", "-40"),
    (4, "b", "250"),
    (5, "c", "-7"),
    (6, "d", "250"),
    (7, "e", "0"),
]
BALANCES = "(SELECT account, sum(amount) AS b FROM t GROUP BY account{})"
KINKS = {
    "a balance of zero under HAVING": (f"sum(b) FROM {BALANCES.format(' HAVING sum(amount) <> 0')}", "456"),
    "a balance of zero under CASE": (f"sum(CASE WHEN b > 0 THEN b ELSE 0 END) FROM {BALANCES.format('')}", "46"),
    "a balance of zero under GREATEST": (f"sum(greatest(b, 0)) FROM {BALANCES.format('')}", "123467"),
    "a balance of zero under ABS and NULLIF": (f"sum(abs(b) + nullif(b, 0)) FROM {BALANCES.format('')}", "456"),
    "rows at both ends of a band": ("sum(amount) FROM t WHERE amount BETWEEN 100 AND 250", "146"),
    "rows at a strict threshold": ("sum(amount) FROM t WHERE amount > 100 OR amount < -40", "246"),
    "equal amounts that a key puts in order": ("sum(amount) FROM (FROM t ORDER BY amount DESC, id LIMIT 1)", "4"),
    "a join on the amount": ("sum(x.amount) FROM t x JOIN t y ON x.amount = y.amount AND x.id < y.id", "4"),
    "bands by FLOOR": ("sum(b) FROM (SELECT floor(amount / 50) AS band, sum(amount) AS b FROM t GROUP BY 1) WHERE band = 5", "46"),
    "a share of a total": ("sum(amount * share) FROM t, (SELECT max(amount) / sum(amount) AS share FROM t) WHERE id < 3", "12"),
    "rounding at each step": ("round(sum(round(amount * 1.0837, 2))::DECIMAL(12, 1)) FROM t WHERE id < 3", "12"),
}  # fmt: skip


@pytest.mark.parametrize("kind", ["DECIMAL(18,2)", "DOUBLE", "BIGINT"])
@pytest.mark.parametrize(("sql", "keys"), KINKS.values(), ids=KINKS)
def test_an_honest_kink_is_proven(chain, kind, sql, keys):
    t = chain.source("t", f"id INT, account TEXT, amount {kind}", PAID)
    found = chain.line(f"SELECT {sql.replace(' FROM ', ' AS value FROM ', 1)}", t)
    assert (found.status, found.hop.checks.get("nudge")) == ("proven", True), found.why
    assert sorted(key for _, key in found.rows) == list(keys)


@pytest.mark.slow
def test_one_row_cannot_stand_for_its_equals_once_a_count_multiplies_it(chain):
    t = chain.source("t", "id INT, amount INT", [(1, 100), (2, 100)])
    grouped = chain.run("grouped", "SELECT amount, count(*) AS n FROM t GROUP BY amount", t)
    once, counted = (
        chain.line(f"SELECT sum({each}) AS value FROM grouped", grouped) for each in ("amount", "amount * n")
    )
    assert (once.status, counted.status, counted.proof.hops["grouped"].checks["nudge"]) == ("proven", "recorded", False)


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        ("SELECT amount, row_number() OVER (ORDER BY -id) AS id FROM entries WHERE id IN (1, 3) QUALIFY id = 1", "1"),
        ("SELECT amount, row_number() OVER (ORDER BY -id) AS n FROM entries WHERE id IN (1, 3) QUALIFY n = 1", "3"),
        ("SELECT upper(kind) AS kind, sum(amount) AS amount FROM entries GROUP BY kind HAVING kind = 'debit'", "2"),
        ("SELECT upper(kind) AS kind, sum(amount) AS amount FROM entries GROUP BY 1 HAVING kind = 'DEBIT'", "2"),
        ("SELECT sum(amount) AS amount FROM entries GROUP BY account HAVING amount > 200 AND max(amount) = 100", "123"),
    ],
)
def test_a_name_that_is_both_a_column_and_an_alias_is_read_as_duckdb_reads_it(chain, entries, rows, keys):
    found = chain.line(f"SELECT sum(amount) AS value FROM ({rows})", entries)
    assert (found.status, sorted(key for _, key in found.rows)) == ("proven", list(keys)), found.why


EXPOSURES = [(1, "a", "100.37"), (2, "b", "33.33"), (3, "c", "7.01"), (4, "a", "12.32"), (5, "a", "0.02")]
WEIGHTED = "CASE WHEN account = 'a' THEN amount * 0.2 WHEN account = 'b' THEN amount * 0.5 ELSE amount END"


@pytest.mark.parametrize(
    "weighted",
    [
        WEIGHTED,
        "if(account = 'c', amount, amount * CASE account WHEN 'a' THEN 0.2 ELSE 0.5 END)",
        "coalesce(CASE account WHEN 'a' THEN amount * 0.2 WHEN 'b' THEN 0.5 * amount END, amount)",
        "least(amount, amount * CASE account WHEN 'a' THEN 0.2 WHEN 'b' THEN 0.5 ELSE 1.5 END)",
    ],
)
def test_risk_weights_are_proven_where_the_widest_decimal_rounds_each_row(chain, weighted):
    t = chain.source("t", "id INT, account TEXT, amount DECIMAL(38,2)", EXPOSURES)
    found = chain.line(f"SELECT sum({weighted}) AS value FROM t", t)
    assert (found.status, found.hop.checks.get("nudge")) == ("proven", True), found.why
    assert [float(found.rows["t", key]) for key in "12345"] == [20.074, 16.665, 7.01, 2.464, 0.004]
    assert (float(found.proof.computed), float(found.hop.rounding)) == (46.21, -0.007)


def test_rounding_by_the_widest_decimal_covers_no_other_weight(chain):
    t = chain.source("t", "id INT, account TEXT, amount DECIMAL(38,2)", EXPOSURES)
    sql = f"SELECT sum({WEIGHTED}) AS value FROM t"
    assert chain.line(sql, t, really=sql.replace("0.2", "0.2001")).status == "broken"


@pytest.mark.parametrize("otherwise", ["0", "CAST(0 AS DECIMAL(38,2))", "CAST(NULL AS DECIMAL(38,2))"])
def test_one_risk_weight_is_proven_whatever_the_type_of_its_zero(chain, otherwise):
    t = chain.source("t", "id INT, account TEXT, amount DECIMAL(38,2)", EXPOSURES)
    found = chain.line(f"SELECT sum(CASE WHEN account = 'a' THEN amount * 0.2 ELSE {otherwise} END) AS value FROM t", t)
    assert found.status == "proven", found.why
    assert [float(found.rows["t", key]) for key in "145"] == [20.074, 2.464, 0.004]


def test_a_union_that_rounds_each_row_is_proven(chain):
    t = chain.source("t", "id INT, account TEXT, amount DECIMAL(38,2)", EXPOSURES)
    rows = "SELECT amount * 0.2 AS x FROM t WHERE account = 'a' UNION ALL SELECT amount FROM t WHERE account <> 'a'"
    found = chain.line(f"SELECT sum(x) AS value FROM ({rows})", t)
    assert (found.status, float(found.hop.rounding)) == ("proven", -0.012), found.why


def test_large_risk_weighted_amounts_are_nudged_exactly(chain):
    rows = [(n, "abc"[n % 3], f"{n * 987_654_321_987}.{n % 97:02}") for n in range(1, 300)]
    t = chain.source("t", "id INT, account TEXT, amount DECIMAL(38,2)", rows)
    found = chain.line(f"SELECT sum({WEIGHTED}) AS value FROM t WHERE amount > 0", t)
    assert (found.status, found.hop.assumptions, bool(found.hop.rounding)) == ("proven", [], True), found.why
