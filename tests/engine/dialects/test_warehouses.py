"""Snowflake, BigQuery and Spark. The expected values are worked out from their rules; none of the three is run."""

from datetime import date
from decimal import Decimal as D  # noqa: N817

import pytest

from tests.engine.dialects.running import replayed, translated
from tests.support import tables
from tests.support.proofs import prove_sql
from tieout_engine.sql.parser import Declined, Nondeterministic

pytestmark = pytest.mark.many_cases

CASES = {
    "snowflake": {
        "units / 2, 2 / 3, amount / rate, 1 / 2000000": (D("3.5"), D("0.666667"), D("92.62672811"), D("0.000001")),
        "rate * rate * 0.3333, amount::number, ratio::int": (D("0.3923690925"), 101, 3),
        "div0(amount, 0), zeroifnull(NULL), iff(units > 1, amount, rate)": (0, 0, D("100.5")),
        "greatest(1, NULL), concat(kind, NULL), nvl(NULL, 2)": (None, None, 2),
        "dateadd(month, 1, day), date_trunc('year', day)": (date(2026, 2, 28), date(2026, 1, 1)),
        "rate::real, sign(units) / 3, '1.5'::int": (1.085, D("0.333333"), 2),
        "datediff(month, day, '2026-02-01'), year(day), avg(units / 3) OVER ()": (1, 2026, D("2.333333")),
    },
    "bigquery": {
        "units / 2, div(units, 2), amount / rate": (3.5, 3, D("92.626728111")),
        "CAST('1.23456' AS NUMERIC), rate * rate * 0.3333": (D("1.23456"), D("0.392369093")),
        "safe_divide(amount, 0), safe_divide(1, 0), CAST(ratio AS INT64), 0.1 + 0.2": (None, None, 3, 0.1 + 0.2),
        "greatest(1, NULL), concat(kind, NULL), safe_cast(kind AS INT64)": (None, None, None),
        "date_add(day, INTERVAL 1 MONTH), date_trunc(day, YEAR)": (date(2026, 2, 28), date(2026, 1, 1)),
        "round(0.125, 2), round(1.004, 2), trim('\\ta ')": (0.13, 1, "a"),
        "countif(NULL) OVER (), sign(units) * amount, upper('ß')": (0, D("100.5"), "SS"),
        "date_diff(day, DATE '2025-12-31', MONTH), amount * -0.1": (1, D("-10.05")),
    },
    "spark": {
        "units / 2, units div 2, amount / rate, amount / 0": (3.5, 3, D("92.6267281105990783"), None),
        "CAST(amount AS DECIMAL), CAST(amount AS INT), CAST(kind AS INT)": (101, 100, None),
        "CAST(rate AS DECIMAL(38,10)) * CAST(0.3333333 AS DECIMAL(38,10))": (D("0.361667"),),
        "greatest(1, NULL), concat(kind, NULL), avg(amount / 3) OVER ()": (1, None, D("33.5")),
        "round(1.005E0, 2), CAST(2.675E0 AS DECIMAL(9,2)), round(1250E0, -2)": (1.01, D("2.68"), 1300),
        "CAST('1.7' AS INT), trim('\u00a0a ')": (1, "\u00a0a"),
        "CAST(rate AS FLOAT) > 1.085, count_if(NULL) OVER (), ratio % 0, upper('ß')": (True, 0, None, "SS"),
        "round(units) / 3, sign(amount) / 3, amount / '7'": (7 / 3, 1 / 3, 100.5 / 7),
        "amount / 7, amount / coalesce(NULL, 7)": (D("14.357143"), D("14.3571428571429")),
        "date_add(day, 1), trunc(day, 'YEAR'), datediff(day, '2026-01-01')": (date(2026, 2, 1), date(2026, 1, 1), 30),
    },
}


@pytest.mark.parametrize(("dialect", "selected"), [(name, each) for name, cases in CASES.items() for each in cases])
def test_known_traps(entries, dialect, selected):
    sql = f"SELECT {selected} FROM entries WHERE id = $id"
    assert replayed(sql, dialect, entries, id="1") == [CASES[dialect][selected]]


@pytest.mark.parametrize(("dialect", "first"), [("snowflake", 5), ("bigquery", 3), ("spark", 3)])
def test_null_sorts_where_the_engine_puts_it(entries, dialect, first):
    assert replayed("SELECT id FROM entries ORDER BY amount DESC LIMIT 1", dialect, entries) == [(first,)]


@pytest.mark.parametrize("dialect", CASES)
def test_a_match_is_proven_and_a_mismatch_accuses_nobody(entries, tmp_path, dialect):
    sql = "SELECT sum(amount * rate) AS value FROM entries WHERE kind = 'loan'"
    [right] = prove_sql(tmp_path, sql, [entries], dialect=dialect)
    assert (right.status, right.rows) == ("proven", {("entries", "1"): D("109.0425"), ("entries", "2"): D("-0.202675")})
    assert "once translated" in right.hop.assumptions[0]
    other = tables.from_query(tmp_path, "result", "SELECT 108.84::DECIMAL(38,8) AS value")
    [wrong] = prove_sql(tmp_path, sql, [entries], output=other, dialect=dialect)
    assert (wrong.status, "may come from the dialect" in wrong.why) == ("recorded", True)


@pytest.mark.parametrize(
    ("dialect", "sql", "reason"),
    [
        ("postgres", "SELECT power(amount, 2) FROM entries", "POWER"),
        ("postgres", "SELECT my_function(amount) FROM entries", "MY_FUNCTION"),
        ("postgres", "SELECT kind::char(5) FROM entries", "the type CHAR"),
        ("postgres", "SELECT kind + 1 FROM entries", "text as a number"),
        ("postgres", "SELECT (amount / 3) * (rate / 7) FROM entries", "38 digits"),
        ("postgres", "SELECT substring(kind, -1, 3) FROM entries", "SUBSTRING"),
        ("postgres", "SELECT id FROM entries WHERE (units, big) <> (1, 1)", "a row of values"),
        ("postgres", "SELECT concat(units > 0, 'x') FROM entries", "a boolean in CONCAT"),
        ("postgres", "SELECT nothing FROM entries", "no column “nothing”"),
        ("postgres", "SELECT $missing FROM entries", "“missing”"),
        ("postgres", "SELECT * FROM elsewhere", "“elsewhere”"),
        ("postgres", "SET TimeZone = 'Asia/Tokyo'; SELECT 1", "SET"),
        ("postgres", "SELECT * FROM generate_series(1, 3)", "a table function"),
        ("snowflake", "SELECT round(amount, 1, 'HALF_TO_EVEN') FROM entries", "ROUND with these arguments"),
        ("bigquery", "SELECT CAST(amount AS BIGNUMERIC) FROM entries", "the type BIG"),
        ("bigquery", "SELECT date_trunc(day, WEEK) FROM entries", "the unit"),
        ("bigquery", "SELECT date_diff(day, day, WEEK) FROM entries", "the unit WEEK"),
        ("bigquery", "SELECT date_diff(day, day, WEEK(MONDAY)) FROM entries", r"the unit WEEK\(MONDAY\)"),
        ("bigquery", "SELECT last_day(day, WEEK) FROM entries", "LAST_DAY of a week"),
        ("bigquery", "SELECT date(booked, 'Asia/Tokyo') FROM entries", "DATE with these arguments"),
        ("bigquery", "SELECT CAST(amount AS STRING) FROM entries", "a decimal as text"),
        ("bigquery", "SELECT trunc(ratio, 2) FROM entries", "TRUNC to decimals"),
        ("postgres", "SELECT ratio::text FROM entries", "a floating-point number as text"),
        ("postgres", "SELECT day + INTERVAL '1' YEAR TO MONTH FROM entries", "an interval"),
        ("snowflake", "SELECT TRY_CAST(kind AS VARCHAR(2)) FROM entries", "limited length"),
        ("postgres", "SELECT id FROM entries ORDER BY kind FETCH FIRST 1 ROWS WITH TIES", "WITH TIES"),
        ("postgres", "SELECT id FROM entries WHERE EXISTS (SELECT 7 AS units WHERE units = 7)", "an outer query"),
        ("postgres", 'SELECT "ID" FROM (SELECT 1 AS id, 2 AS "ID") t', "only in case"),
        ("postgres", "SELECT to_char(booked, 'SSSS') FROM entries", "a format"),
        ("snowflake", f"SELECT {'zeroifnull(' * 26}id{')' * 26} FROM entries", "words and signs"),
        ("snowflake", "SELECT sysdate()", "CURRENT_TIMESTAMP"),
        ("bigquery", "SELECT instr(kind, 'a', -1) FROM entries", "a position"),
        ("bigquery", f"SELECT {'least(1, ' * 20}id{')' * 20} FROM entries", "too long"),
        ("spark", "SELECT trunc(day, 'DAY') FROM entries", "the unit DAY"),
        ("spark", "SELECT units = '7.4' FROM entries", "a quoted fraction"),
        ("spark", "SELECT floor(amount, 1) FROM entries", "FLOOR with these arguments"),
    ],
)
def test_what_cannot_be_translated_faithfully_is_declined_by_name(entries, dialect, sql, reason):
    with pytest.raises(Declined, match=reason):
        translated(sql, dialect, entries)


@pytest.mark.parametrize("function", ["random()", "clock_timestamp()", "gen_random_uuid()"])
def test_changeable_sql_is_called_so(entries, function):
    with pytest.raises(Nondeterministic):
        translated(f"SELECT {function} FROM entries", "postgres", entries)


@pytest.mark.parametrize(
    ("selected", "reason"),
    [
        ("max(kind)", "collation"),
        ("rank() OVER (ORDER BY kind)", "collation"),
        ("booked::date", "time_zone"),
        ("ratio::numeric(9,2)", "floating-point"),
        ("amount / 3", "20 decimals"),
        ('amount AS "Amount"', "only in case"),
    ],
)
def test_postgresql_is_doubted_only_for_a_reason(entries, selected, reason):
    assert reason in translated(f"SELECT {selected} FROM entries", "postgres", entries).doubt
    assert translated("SELECT kind, sum(amount) FROM entries GROUP BY 1 ORDER BY 1", "postgres", entries).doubt == ""
