"""SQL that is beyond tracing is `recorded`, with the reason and without rows."""

import pytest

from tests.support.proofs import prove_sql
from tests.support.tables import from_query

pytestmark = pytest.mark.many_cases

DECLINED = [
    ("SELECT sum(n) AS value FROM (SELECT ntile(2) OVER (ORDER BY id) AS n FROM entries)", "window function NTILE"),
    ("SELECT sum(n) AS value FROM (SELECT last_value(amount) OVER (ORDER BY id) AS n FROM entries)", "LAST_VALUE in this form"),
    ("SELECT sum(n) AS value FROM (SELECT lag(amount, 1, 0 IGNORE NULLS) OVER (ORDER BY id) AS n FROM entries)", "LAG in this form"),
    ("SELECT sum(n) AS value FROM (SELECT first_value(amount ORDER BY id) OVER () AS n FROM entries)", "FIRST_VALUE in this form"),
    ("SELECT count(e.*) AS value FROM entries e", "COUNT of a table's star"),
    ("SELECT sum(amount) AS value FROM entries NATURAL JOIN accounts", "NATURAL JOIN"),
    ("SELECT sum(amount) AS value FROM entries USING SAMPLE 100%", "SAMPLE"),
    ("SELECT first(amount) AS value FROM entries", "aggregate FIRST"),
    ("SELECT arg_max(amount, id) AS value FROM entries", "aggregate ARG_MAX"),
    ("SELECT sum(amount) AS value FROM entries WHERE day < current_date + 9999", "CURRENT_DATE"),
    ("SELECT sum(amount) AS value FROM entries WHERE random() < 2", "another answer each time"),
    ("SELECT sum(amount) AS value FROM entries, duckdb_settings()", "table function"),
    ("WITH RECURSIVE r(n) AS (SELECT id FROM fees UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT sum(n) AS value FROM r", "RECURSIVE"),
    ("SELECT credit AS value FROM (SELECT kind, amount FROM entries) PIVOT (sum(amount) FOR kind IN ('credit'))", "PIVOT"),
    ("SELECT sum((SELECT sum(amount) FROM fees f WHERE f.id < e.id)) AS value FROM entries e", "cannot be joined in"),
    (f"SELECT sum({' + '.join(['amount'] * 400)}) AS value FROM entries", "nested"),
    ("SELECT sum(e.amount) AS value FROM entries e, fees RIGHT JOIN owners ON fees.account = owners.account", "comma"),
    ("SELECT sum(amount) AS value FROM entries WHERE kind.upper() = 'DEBIT'", "UPPER after a dot"),
    ("SELECT sum(amount) AS value FROM entries WHERE age(day) < INTERVAL 999 YEAR", "AGE"),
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
        ("SELECT no_such_function(sum(amount)) AS value FROM entries", "which DuckDB does not have"),
        ("SELECT sum(amount) AS value, 1 AS extra FROM entries", "“extra”"),
        ("SELECT " + "(" * 3000 + "1" + ")" * 3000 + " AS value", "could not be parsed"),
    ],
    ids=lambda value: value[:40],
)
def test_sql_that_cannot_have_made_the_output_is_not_proven(tmp_path, ledger, sql, reason):
    [cell] = prove_sql(tmp_path, sql, ledger, output=from_query(tmp_path, "result", "SELECT 1 AS value"))
    assert (cell.status, cell.rows) == ("recorded", None)
    assert reason in cell.why


def test_the_age_between_two_dates_does_not_read_the_clock(tmp_path, ledger):
    sql = "SELECT sum(amount) AS value FROM entries WHERE age(DATE '2026-09-30', day) > INTERVAL 100 DAY"
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert (cell.status, sorted(cell.rows)) == ("proven", [("entries", "7"), ("entries", "9")])


def test_another_dialect_is_not_run_as_if_it_were_duckdb(tmp_path, ledger):
    [cell] = prove_sql(tmp_path, "SELECT sum(amount) AS value FROM entries", ledger, dialect="oracle")
    assert (cell.status, cell.rows) == ("recorded", None)
    assert "“oracle”" in cell.why


@pytest.mark.parametrize("fails", ["CAST(kind AS INT) = 1", "strptime(kind, '%Y') > day", "error(kind)"])
def test_a_failure_does_not_quote_the_data(tmp_path, ledger, fails):
    sql = f"SELECT sum(amount) AS value FROM entries WHERE {fails}"
    [cell] = prove_sql(tmp_path, sql, ledger, output=from_query(tmp_path, "result", "SELECT 1 AS value"))
    assert (cell.status, "Error:" in cell.why, "credit" in cell.why) == ("recorded", True, False)
