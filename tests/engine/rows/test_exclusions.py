import random

import pytest

from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from tests.support.proofs import one_hop, prove_sql
from tests.support.tables import connect
from tieout_engine.trace.exclusions import left_out

pytestmark = pytest.mark.many_cases

EMPTY = "Its amount is empty, or comes from an empty value"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM entries", {}),
        (
            "SELECT amount FROM entries e JOIN accounts a USING (account) WHERE kind = 'credit' AND (rate > 1 OR id = 9)",
            {"No match on e.account = a.account": "7 8", "e.kind = 'credit'": "2 5", "a.rate > 1 OR e.id = 9": "4 6"},
        ),
        (
            "SELECT amount FROM entries e, owners o WHERE e.account = o.account AND share > 0.5 AND id <> 1",
            {"No match on e.account = o.account": "6 7 8 9", "e.id <> 1": "1"},
        ),
        (
            "SELECT account, sum(amount) FROM entries e WHERE id < 8 GROUP BY 1 HAVING sum(amount) > 8 ORDER BY 2 DESC LIMIT 1",
            {"e.id < 8": "8 9", EMPTY: "5", "SUM(e.amount) > 8": "4 6", "LIMIT 1": "7"},
        ),
        (
            "SELECT sum(amount) FILTER (id < 3), sum(CASE WHEN id IN (4, 5) THEN amount ELSE 0 END), max(day) FROM entries e WHERE id < 9",
            {"e.id < 3 OR e.id IN (4, 5)": "3 6 7 8", EMPTY: "5", "e.id < 9": "9"},
        ),
        (
            "SELECT sum(v) FROM (SELECT CASE kind WHEN 'credit' THEN amount ELSE 0 END AS v FROM entries e)",
            {"CASE e.kind WHEN 'credit' THEN e.amount ELSE 0 END": "2 5 8"},
        ),
        ("SELECT count_if(id > 2) FROM entries e", {"e.id > 2": "1 2"}),
        ("SELECT count_if(late) FROM (SELECT coalesce(id > 2) AS late FROM entries) e", {"e.late": "1 2"}),
        ("SELECT sum((id > 2)::INT) FROM entries e", {"e.id > 2": "1 2"}),
        ("SELECT sum(amount) FILTER (id < 3), count(*) FROM entries", {}),
        ("SELECT amount FROM fees", {"The SQL does not read this table": "1 2 3 4 5 6 7 8 9"}),
        ("SELECT id FROM entries e WHERE id < 3 UNION ALL SELECT id FROM entries e WHERE id > 3", {"e.id > 3": "3"}),
        (
            "SELECT id FROM entries e WHERE account NOT IN (SELECT account FROM fees f) OR id > 1",
            {"NOT e.account IN (SELECT f.account AS account FROM fees f) OR e.id > 1": "1"},
        ),
    ],
)
def test_each_row_left_out_has_the_condition_that_excluded_it(tmp_path, ledger, sql, expected):
    with workspace() as space:
        path = store.derived_path(left_out(one_hop(tmp_path, sql, ledger), "result", space))
    found = f"SELECT condition, string_agg(key, ' ' ORDER BY key) FROM '{path}' WHERE source = 'entries' GROUP BY 1"
    assert dict(connect().sql(found).fetchall()) == expected


def any_total(chance):
    """A query of one cell, with a condition in any of the places that can hold one."""

    def condition():
        return chance.choice(
            ["kind = 'credit'", f"id % {chance.randint(2, 4)} > 0", "amount > 0", "day < '2026-09-01'"]
        )

    def value():
        chosen = [
            f"CASE WHEN {condition()} THEN {result} END" for result in ("amount", "amount ELSE 0", "0 ELSE -amount")
        ]
        return chance.choice(["amount", "round(amount * 0.5, 2)", *chosen, f"coalesce({chosen[0]}, 0)"])

    def maybe(clause):
        return chance.choice(["", clause])

    rows = f"SELECT id, kind, day, {value()} AS amount FROM entries {maybe('JOIN owners USING (account)')}"
    rows += maybe(f" WHERE {condition()}")
    total = f"sum({value()}) {maybe(f'FILTER ({condition()})')}"
    groups = f"SELECT {total} AS part FROM ({rows}) GROUP BY kind {maybe('HAVING kind IS NOT NULL')}"
    return f"SELECT coalesce(sum(part), 0) AS value FROM ({groups})"


@pytest.mark.parametrize("seed", range(25))
def test_the_rows_in_and_the_rows_left_out_are_all_the_rows(tmp_path, ledger, seed):
    sql = any_total(random.Random(seed))
    [found] = prove_sql(tmp_path, sql, ledger)
    with workspace() as space:
        path = store.derived_path(left_out(one_hop(tmp_path, sql, ledger), "result", space))
    left = [key for (key,) in connect().sql(f"SELECT key FROM '{path}' WHERE source = 'entries'").fetchall()]
    assert sorted([*left, *(key for _, key in found.rows)]) == list("123456789"), sql
