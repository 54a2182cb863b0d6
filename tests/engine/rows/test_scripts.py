"""SQL that writes its output: CREATE, INSERT, temporary tables, and changes to the state that a run started from."""

from decimal import Decimal

import pytest

from tests.support.proofs import prove_sql
from tests.support.tables import Table, connect, from_query, from_rows

pytestmark = pytest.mark.many_cases

BEFORE = [("a", "1.00"), ("b", "2.00"), ("x", "4.00")]
SUMS = "SELECT account, sum(amount) AS amount FROM entries WHERE id < 5 GROUP BY 1"


def prove_script(folder, ledger, script, account, *, incremental=False, recorded=None):
    """The script is really run, on a table `balances` that has rows in it if it is incremental."""
    before = from_rows(folder, "db.balances", "account TEXT, value DECIMAL(18,2)", BEFORE, tags={"row_key": "account"})
    with connect(*ledger) as database:
        if "TABLE balances" not in script:
            database.execute(f"CREATE TABLE balances AS FROM {before.scan} WHERE {incremental}")
        database.execute(script)
        database.execute(f"COPY balances TO '{folder}/after.parquet'")
    output = Table("db.balances", folder / "after.parquet", {})
    [cell] = prove_sql(
        folder, recorded or script, [*ledger, *[before] * incremental], [{"account": account}], output=output
    )
    return cell


def rows(cell):
    assert cell.status == "proven", cell.why
    return {
        f"{source.removeprefix('db.')} {key}": str(amount.quantize(Decimal("0.01")))
        for (source, key), amount in cell.rows.items()
    }


@pytest.mark.parametrize(
    "script",
    [
        "CREATE OR REPLACE TABLE balances AS SELECT account, sum(amount) AS value FROM entries GROUP BY 1",
        f"DROP TABLE IF EXISTS balances; CREATE TABLE balances (account, value) AS ({SUMS})",
        f"INSERT INTO balances {SUMS}",
        f"WITH s AS ({SUMS}) INSERT INTO balances (value, account) SELECT amount, account FROM s",
        f"BEGIN; CREATE TEMP TABLE s AS {SUMS}; TRUNCATE balances; INSERT INTO balances FROM s; DROP TABLE s; COMMIT;",
        "CREATE TEMP TABLE s (k TEXT, v DECIMAL(9,2)); INSERT INTO s SELECT account, amount FROM entries; DELETE FROM s WHERE k <> 'b'; INSERT INTO balances SELECT k, sum(v) FROM s GROUP BY k",
    ],
)
def test_a_table_that_is_filled_is_traced(tmp_path, ledger, script):
    assert rows(prove_script(tmp_path, ledger, script, "b")) == {"entries 4": "7.50"}


MERGE = f"""MERGE INTO balances t USING ({SUMS} UNION ALL SELECT account, amount FROM fees WHERE id = 2) s ON t.account = s.account
            WHEN MATCHED AND s.account = 'a' THEN DELETE
            WHEN MATCHED THEN UPDATE SET value = value + amount
            WHEN NOT MATCHED THEN INSERT (account, value) VALUES (account, -amount)"""


@pytest.mark.parametrize(
    ("script", "account", "expected"),
    [
        (MERGE, "b", {"balances b": "2.00", "entries 4": "7.50"}),
        (MERGE, "x", {"balances x": "4.00"}),
        (MERGE, "q", {"fees 2": "-3.30"}),
        (f"DELETE FROM balances WHERE account IN (SELECT account FROM entries); INSERT INTO balances {SUMS}", "b", {"entries 4": "7.50"}),
        ("DELETE FROM balances USING fees f WHERE f.account = balances.account; INSERT INTO balances SELECT account, amount FROM fees", "a", {"fees 1": "2.00"}),
        ("UPDATE balances SET value = -value WHERE account = 'x'", "x", {"balances x": "-4.00"}),
        ("UPDATE balances b SET value = b.value - f.amount FROM fees f WHERE f.account = b.account", "a", {"balances a": "1.00", "fees 1": "-2.00"}),
    ],
)  # fmt: skip
def test_a_table_that_is_changed_is_traced_to_its_earlier_state_too(tmp_path, ledger, script, account, expected):
    assert rows(prove_script(tmp_path, ledger, script, account, incremental=True)) == expected


def test_what_an_insert_rounds_away_is_in_the_bridge(tmp_path, ledger):
    cell = prove_script(
        tmp_path, ledger, "INSERT INTO balances SELECT account, amount * 0.333 FROM entries WHERE id = 4", "b"
    )
    assert (cell.rows, cell.hop.rounding) == ({("entries", "4"): Decimal("2.4975")}, Decimal("0.0025"))


def test_a_script_that_did_something_else_is_broken(tmp_path, ledger):
    really = MERGE.replace("value + amount", "amount")
    assert prove_script(tmp_path, ledger, really, "x", incremental=True, recorded=MERGE).status == "broken"


def test_a_value_inserted_by_hand_is_not_proven(tmp_path, ledger):
    cell = prove_script(
        tmp_path, ledger, f"INSERT INTO balances {SUMS}; INSERT INTO balances VALUES ('plug', 500)", "plug"
    )
    assert (cell.status, "come from no row" in cell.why) == ("recorded", True)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("INSERT INTO elsewhere SELECT 1", "not the run's output or an input"),
        ("CREATE TABLE elsewhere AS SELECT 1", "does not write exactly one table"),
        ("INSERT OR REPLACE INTO result SELECT 1", "ON CONFLICT"),
        ("CREATE MACRO f() AS 1; SELECT f() AS value", "CREATE"),
        ("SET integer_division = true; SELECT 1 AS value", "SET"),
    ],
)
def test_other_statements_are_declined(tmp_path, ledger, script, reason):
    [cell] = prove_sql(tmp_path, script, ledger, output=from_query(tmp_path, "result", "SELECT 1 AS value"))
    assert (cell.status, reason in cell.why) == ("recorded", True), cell.why


ONE, THREE = "AS FROM entries WHERE id = 1", "AS FROM entries WHERE id = 3"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"CREATE TABLE s {ONE}; CREATE VIEW t AS FROM s; CREATE OR REPLACE TABLE s {THREE}", "after CREATE VIEW"),
        (f"CREATE TEMP TABLE t {THREE}; CREATE TABLE t {ONE}", "of the same name"),
        (f"CREATE TABLE t {THREE}; CREATE TEMP TABLE t {ONE}; DROP TABLE t", "of the same name"),
        (f"CREATE TABLE t {ONE}; CREATE OR REPLACE TABLE main.t {THREE}", "in two ways"),
    ],
)
def test_a_name_that_comes_to_mean_another_table_is_declined(tmp_path, ledger, script, reason):
    """Each really reads entry 3, and seems to read entry 1, which has the same amount."""
    output = from_query(tmp_path, "result", "SELECT 100 AS value")
    [cell] = prove_sql(tmp_path, f"{script}; SELECT sum(amount) AS value FROM t", ledger, output=output)
    assert (cell.status, cell.rows, reason in cell.why) == ("recorded", None, True), cell.why
