"""An answer that the pipeline's own engine would not give is never proven, though DuckDB would give it."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.tables import Table

pytestmark = pytest.mark.many_cases

NAN = float("nan")
AMOUNTS = pa.array([Decimal(each) for each in (100, 900, 20)], pa.decimal128(18, 2))
TOTAL = "SELECT sum(amount) AS value FROM t"


def written_by_arrow(chain, column, declared="", **options):
    pq.write_table(pa.table({"id": [1, 2, 3], "amount": AMOUNTS, "x": column}), path := chain.folder / "t", **options)
    return Table("t", path.rename(path.with_suffix(".parquet")), {"x": declared}, {"row_key": "id", "amount": "amount"})


def statuses(chain, sql, table, *values, **options):
    return [
        chain.line(sql, table, really=f"SELECT {each}::DECIMAL(18,2) AS value", **options).status for each in values
    ]


@pytest.mark.parametrize(
    ("dialect", "condition", "right", "wrong"),
    [
        ("duckdb", "x <= 0.8", 120, 1020),
        ("postgres", "x > 0.6", 920, 20),
        ("spark", "x < (SELECT max(x) FROM t)", 120, 100),
        ("bigquery", "x > 0.6", 20, 920),
        ("bigquery", "x <> x OR x < 0.6", 1000, 100),
    ],
)
def test_nan_is_compared_as_the_engine_compares_it_whatever_the_statistics_say(chain, dialect, condition, right, wrong):
    table = written_by_arrow(chain, [0.5, NAN, 0.7])
    proven, refused = statuses(chain, f"{TOTAL} WHERE {condition}", table, right, wrong, dialect=dialect)
    assert (proven, refused != "proven") == ("proven", True)


def test_bigquery_is_not_replayed_where_it_would_sort_nan(chain):
    sql = "SELECT amount AS value FROM t ORDER BY x DESC LIMIT 1"
    assert "NaN" in chain.line(sql, written_by_arrow(chain, [0.5, NAN, 0.7]), dialect="bigquery").why


@pytest.mark.parametrize(
    ("dialect", "stored", "declared", "options", "right", "wrong"),
    [
        ("spark", pa.timestamp("ns"), "", {"use_deprecated_int96_timestamps": True}, 1000, 100),
        ("spark", pa.timestamp("us"), "timestamp", {}, 1000, 100),
        ("spark", pa.timestamp("us"), "timestamp_ntz", {}, 100, 1000),
        ("snowflake", pa.timestamp("ms", "UTC"), "TIMESTAMP_NTZ(9)", {}, 100, 1000),
        ("snowflake", pa.timestamp("ms", "UTC"), "TIMESTAMP", {}, 100, 1000),
        ("duckdb", pa.timestamp("ns"), "timestamp", {"use_deprecated_int96_timestamps": True}, 100, 1000),
    ],
)
def test_a_time_has_a_zone_if_it_has_one_in_the_engine(chain, dialect, stored, declared, options, right, wrong):
    moments = [datetime(2026, *each, tzinfo=UTC) for each in ((9, 1), (10, 1, 2), (10, 2))]
    table = written_by_arrow(chain, pa.array(moments, stored), declared, **options)
    sql = f"{TOTAL} WHERE CAST(x AS DATE) <= DATE '2026-09-30'"
    proven, refused = statuses(chain, sql, table, right, wrong, dialect=dialect, time_zone="America/New_York")
    assert (proven, refused != "proven") == ("proven", True)


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [("spark", ["proven", "recorded"]), ("bigquery", ["recorded"] * 2), ("snowflake", ["recorded"] * 2)],
)
def test_floating_point_next_to_a_half_is_rounded_by_the_engines_rule_or_not_at_all(chain, dialect, expected):
    table = chain.source("t", "id INT, amount DOUBLE", [(1, 1.005), (2, 2.5)])
    sql = "SELECT sum(CAST(round(amount, 2) AS DECIMAL(18,2))) AS value FROM t"
    assert statuses(chain, sql, table, "3.51", "3.50", dialect=dialect) == expected
    assert dialect == "spark" or "next to a half" in chain.prove().why
    assert statuses(chain, f"{sql} WHERE id = 2", table, "2.50", dialect=dialect) == ["proven"]


@pytest.mark.parametrize(("dialect", "right", "wrong"), [("postgres", 100, 105), ("duckdb", 105, 100)])
def test_quoted_empty_text_in_a_csv_is_null_only_to_duckdb(chain, dialect, right, wrong):
    (path := chain.folder / "t.csv").write_text('id,amount,void\n1,100.00,\n2,5.00,""\n')
    table = chain.add(Table("t", path, {"id": "INT", "amount": "DECIMAL(18,2)", "void": "TEXT"}, {"amount": "amount"}))
    chain.trace.tables["t"].encoding = "utf-8"
    assert statuses(chain, f"{TOTAL} WHERE void IS NULL", table, right, wrong, dialect=dialect) == ["proven", "broken"]


@pytest.mark.parametrize(("zone", "right", "wrong"), [("", 100, 105), ("Z", 105, 100)])
def test_spark_reads_a_csvs_time_in_its_sessions_zone_unless_it_states_one(chain, zone, right, wrong):
    (path := chain.folder / "t.csv").write_text(f"id,amount,x\n1,100.00,\n2,5.00,2026-10-01T02:00:00{zone}\n")
    table = chain.add(
        Table("t", path, {"id": "INT", "amount": "DECIMAL(18,2)", "x": "timestamp"}, {"amount": "amount"})
    )
    sql, options = f"{TOTAL} WHERE x IS NULL OR month(x) = 9", {"dialect": "spark", "time_zone": "America/New_York"}
    assert statuses(chain, sql, table, right, wrong, **options) == ["proven", "recorded"]


@pytest.mark.parametrize(("day", "value", "status"), [("09-30", 100, "recorded"), ("10-15", 1000, "proven")])
def test_snowflakes_day_of_a_time_with_an_offset_is_not_the_sessions(chain, day, value, status):
    moments = [datetime(2026, 9, 1, tzinfo=UTC), datetime.fromisoformat("2026-09-30 23:00-07:00"), None]
    table = written_by_arrow(chain, pa.array(moments, pa.timestamp("us", "UTC")), "TIMESTAMP_TZ(9)")
    sql = f"{TOTAL} WHERE x::date <= '2026-{day}'"
    assert statuses(chain, sql, table, value, dialect="snowflake", time_zone="America/New_York") == [status]
    assert status == "proven" or "offset" in chain.prove().why


def test_two_columns_that_differ_only_in_case_are_not_taken_for_one(chain):
    pq.write_table(pa.table({"id": [1], "fee": [1], "Fee": [2]}), path := chain.folder / "t.parquet")
    found = chain.line('SELECT sum("Fee") FROM t', Table("t", path, {}), really="SELECT 1 AS value", dialect="postgres")
    assert (found.status, "differs only in case" in found.why) == ("recorded", True)


@pytest.mark.parametrize(
    ("namespace", "stated", "value"),
    [
        ("postgres://db:5432", "", "3"),
        ("postgres://db:5432", "duckdb", "3.5"),
        ("bigquery", "", "3.5"),
        ("postgres", "", "3.5"),
        ("file", "", "3.5"),
    ],
)
def test_sql_that_states_no_dialect_has_that_of_its_inputs_namespace(chain, namespace, stated, value):
    table = chain.source("t", "id INT, amount INT", [(1, 7)])
    chain.trace.tables["t"].namespace = namespace
    sql = "SELECT sum(amount / 2) AS value FROM " + ("`t`" if namespace == "bigquery" else "t")
    found = chain.line(sql, table, really=f"SELECT {value} AS value", dialect=stated)
    assert found.hop.checks["output"], found.why


@pytest.mark.parametrize("dialect", ["postgres", "spark", "bigquery"])
def test_single_precision_is_widened_before_it_is_compared(chain, dialect):
    table = written_by_arrow(chain, pa.array([0.8, 0.9, 0.7], pa.float32()))
    proven, refused = statuses(chain, f"{TOTAL} WHERE x > 0.8", table, 1000, 900, dialect=dialect)
    assert (proven, refused != "proven") == ("proven", True)


@pytest.mark.parametrize(
    ("dialect", "condition", "usual", "unusual"),
    [
        ("postgres", "x::timestamp < '2026-09-30 12:00'", "2026-09-30 11:00:00", "2026-09-30 11:00:00 PM"),
        ("postgres", "x::date < '2026-09-30'", "2026-1-2", "10-01-26"),
        ("spark", "CAST(x AS DATE) IS NOT NULL", "2026-09-30T01:00:00Z", "2026/09/30"),
        ("spark", "CAST(x AS INT) = 100", " 100.7", "1e2"),
        ("snowflake", "try_to_date(x) IS NULL AND id = 1", "none", "09/30/2026"),
        ("bigquery", "SAFE_CAST(x AS INT64) = 2", "2", "1.5"),
        ("bigquery", "SAFE_CAST(x AS BOOL)", "TRUE", "1"),
    ],
)
def test_text_is_cast_only_where_the_engine_reads_it_as_duckdb_does(chain, dialect, condition, usual, unusual):
    sql, found = f"{TOTAL} WHERE {condition}", []
    for text in (usual, unusual):
        chain.trace.tables.clear()
        found += statuses(chain, sql, written_by_arrow(chain, [text, None, None]), 100, dialect=dialect)
    assert (found, "cannot tell how" in chain.prove().why) == (["proven", "recorded"], True)


@pytest.mark.parametrize("dialect", ["postgres", "spark", "bigquery", "snowflake"])
def test_an_amount_in_text_is_followed_to_its_rows(chain, dialect):
    table = chain.source("t", "id INT, amount VARCHAR", [(1, "1.25"), (2, " -4"), (3, None)])
    sql = "SELECT sum(CAST(amount AS DECIMAL(18,2))) AS value FROM t"
    assert chain.line(sql, table, dialect=dialect).rows == {("t", "1"): Decimal("1.25"), ("t", "2"): -4}


@pytest.mark.parametrize(
    ("dialect", "sql", "right", "wrong"),
    [
        ("spark", "SELECT count_if(x > 1) AS value FROM t", 2, 3),
        ("bigquery", "SELECT coalesce(countif(x > 1), 5) + count(*) AS value FROM t WHERE id > 3", 0, 5),
        ("spark", "SELECT amount AS value FROM (SELECT amount, -id AS x FROM t ORDER BY x + 0 LIMIT 1)", 20, 100),
        (
            "bigquery",
            "SELECT sum(amount) AS value FROM (SELECT sum(amount) AS amount FROM t GROUP BY id HAVING amount > 50)",
            1000,
            1020,
        ),
    ],
)
def test_counts_and_aliases_follow_the_engine(chain, dialect, sql, right, wrong):
    table = written_by_arrow(chain, [1, 2, 3])
    assert statuses(chain, sql, table, right, wrong, dialect=dialect) == ["proven", "recorded"]
