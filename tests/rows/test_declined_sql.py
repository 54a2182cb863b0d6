"""SQL that is beyond tracing is `recorded`, with the reason and without rows."""

import pytest

from tests.support.proofs import prove_sql
from tests.support.tables import from_query

DECLINED = [
    ("SELECT sum(amount) OVER () AS value FROM entries LIMIT 1", "window function SUM"),
    ("SELECT sum(amount) AS value FROM (SELECT amount FROM entries EXCEPT SELECT amount FROM fees)", "EXCEPT"),
    ("SELECT sum(amount) AS value FROM entries GROUP BY ROLLUP (kind) HAVING grouping(kind) = 1", "ROLLUP"),
    ("SELECT sum(amount) AS value FROM (FROM entries UNION ALL BY NAME FROM fees)", "UNION BY NAME"),
    ("SELECT sum(amount) AS value FROM entries NATURAL JOIN accounts", "NATURAL JOIN"),
    ("SELECT sum(amount) AS value FROM entries USING SAMPLE 100%", "SAMPLE"),
    ("SELECT first(amount) AS value FROM entries", "aggregate FIRST"),
    ("SELECT sum(amount) AS value FROM entries WHERE day < current_date + 9999", "CURRENT_DATE"),
    ("SELECT sum(amount) AS value FROM entries WHERE random() < 2", "another answer each time"),
    ("SELECT sum(amount) AS value FROM entries, range(2)", "table function"),
    ("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT sum(n) AS value FROM r", "RECURSIVE"),
    ("SELECT max(amount) AS value FROM entries", "MAX"),
    ("SELECT count(*) AS value FROM entries", "COUNT"),
    ("SELECT sum(DISTINCT amount) AS value FROM entries", "DISTINCT"),
    ("SELECT sum(amount) AS value FROM (SELECT DISTINCT amount FROM entries)", "DISTINCT"),
    ("SELECT sum(amount) / 4 AS value FROM entries", "division"),
    ("SELECT sum(amount::DOUBLE) AS value FROM entries", "floating point"),
    ("SELECT sum(amount * amount) AS value FROM entries", "product of two amounts"),
    ("SELECT (SELECT sum(amount) FROM fees) AS value", "subquery"),
    ("SELECT rate * total AS value FROM accounts, (SELECT (SELECT sum(amount) FROM fees) total) WHERE rate = 2", "a subquery"),
    ("SELECT sum(amount::BOOLEAN::INT) AS value FROM entries", "CAST"),
    (f"SELECT sum({' + '.join(['amount'] * 400)}) AS value FROM entries", "nested"),
    ("SELECT sum(e.amount) AS value FROM entries e, fees RIGHT JOIN owners ON fees.account = owners.account", "comma"),
]  # fmt: skip


@pytest.mark.parametrize(("sql", "reason"), DECLINED, ids=[reason for _, reason in DECLINED])
def test_it_is_declined_by_name(tmp_path, ledger, sql, reason):
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert (cell.status, cell.rows) == ("recorded", None)
    assert reason in cell.why


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT FROM WHERE (", "could not be parsed"),
        ("SELECT 1 AS value; SELECT 1 AS value", "not a single statement"),
        ("COPY entries TO 'stolen.csv'", "COPY"),
        ("SELECT value FROM result", "not exactly one of the run's inputs"),
        ("SELECT value FROM read_parquet('*/*.parquet')", "table function"),
        ("SELECT sum(balance) AS value FROM entries", "balance"),
        ("SELECT sum(amount) AS value FROM entries WHERE day < $cutoff", "did not record it"),
        ("SELECT no_such_function(sum(amount)) AS value FROM entries", "could not be run again"),
        ("SELECT sum(amount) AS value, 1 AS extra FROM entries", "“extra”"),
        ("SELECT " + "(" * 3000 + "1" + ")" * 3000 + " AS value", "could not be parsed"),
    ],
    ids=lambda value: value[:40],
)
def test_sql_that_cannot_have_made_the_output_is_not_proven(tmp_path, ledger, sql, reason):
    [cell] = prove_sql(tmp_path, sql, ledger, output=from_query(tmp_path, "result", "SELECT 1 AS value"))
    assert (cell.status, cell.rows) == ("recorded", None)
    assert reason in cell.why


def test_another_dialect_is_not_run_as_if_it_were_duckdb(tmp_path, ledger):
    [cell] = prove_sql(tmp_path, "SELECT sum(amount) AS value FROM entries", ledger, dialect="oracle")
    assert (cell.status, cell.rows) == ("recorded", None)
    assert "“oracle”" in cell.why


def test_a_branch_that_is_not_a_sum_affects_only_the_cells_that_take_it(tmp_path, ledger):
    sql = "SELECT kind, CASE kind WHEN 'debit' THEN sum(amount) ELSE max(amount) END AS value FROM entries GROUP BY 1"
    debit, credit = prove_sql(tmp_path, sql, ledger, [{"kind": "debit"}, {"kind": "credit"}])
    assert (debit.status, credit.status) == ("proven", "recorded")
