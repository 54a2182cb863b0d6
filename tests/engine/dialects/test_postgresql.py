"""A real PostgreSQL runs the original SQL, and the translation has to give the same values."""

import os
import random
from collections import Counter
from decimal import Decimal

import duckdb
import psycopg
import pytest

from tests.engine.dialects.conftest import ENTRIES, ROWS
from tests.engine.dialects.running import replayed, translated
from tests.support import tables
from tests.support.proofs import prove_sql

pytestmark = pytest.mark.needs_postgresql

EXPRESSIONS = [
    "7 / 2, -7 / 2, units / 2, units % 3, big / 2, amount % 0.3, 2 * units / 3 * 3, 10 - (units - 1), -(-units)",
    "amount / 3, amount / rate, units / 2.0, 1e3 / 7, units::numeric / 3, amount / NULLIF(units, 0)",
    "round(amount / 100, 2), round(amount / 3 * 3, 10), round(amount / 7 / 12, 8), (amount * rate / 360)::numeric(18,2)",
    "1.23456::numeric, rate::numeric, '1.23456'::numeric, rate::numeric(10,3), amount::numeric(20), amount::bigint",
    "round(amount), round(amount, 1), round(amount, -2), round(amount, 5) / 3, round(units) / 2, round(units, 0) / 2",
    "trunc(amount, 1), floor(amount), ceil(amount) / 4, abs(amount), sign(amount) / 2, sign(units) / 2, div(big, 2)",
    "round(ratio), ratio::int, ratio / 2, amount / NULLIF(ratio, 0), ratio::numeric, 2.5::int, round(9.99, 1)",
    "amount * rate, amount * rate * rate, amount * units, amount * 1.5 + rate, amount * '1.005'",
    "greatest(amount, rate, NULL), least(units, 1.5), greatest(NULL, units), coalesce(amount * 2, rate * rate)",
    "CASE WHEN units > 0 THEN amount * 1 ELSE rate * rate END, CASE units WHEN 7 THEN 1 ELSE 0.5 END / 2",
    "amount = '100.504', amount IN (100.504, 0.05), amount BETWEEN 0.051 AND '100.499', nullif(amount, 0.054)",
    "kind || units, concat(kind, '-', units), concat_ws('-', kind, 'x'), kind::varchar(3), upper(kind), length(kind) / 3",
    r"kind LIKE 'de\_%', kind NOT LIKE 'de\_%', kind LIKE 'de!_%' ESCAPE '!', kind ILIKE 'L%', substring(kind, 2, 3)",
    "left(kind, -1), right(kind, 2), lpad(kind, 6, '*'), trim(kind), replace(kind, 'o', ''), position('o' IN kind)",
    "day + 1, day - DATE '2026-01-01', day + INTERVAL '1 month', day - INTERVAL '1 year 2 days', day < '2026-06-30'",
    "date_trunc('quarter', day)::date, extract(month FROM day) / 5, date_part('year', day) / 4, extract(dow FROM day)",
    "booked::date, (booked AT TIME ZONE 'America/New_York')::date, to_char(day, 'YYYY-MM'), booked < day",
    "row_number() OVER (ORDER BY amount DESC), rank() OVER (ORDER BY units), lag(amount * 1, 1, 0.125) OVER (ORDER BY id)",
    "sum(amount) OVER (ORDER BY units DESC), avg(amount) OVER (ORDER BY id ROWS 1 PRECEDING), sum(big) OVER () / 2",
    "(SELECT max(units) FROM entries e WHERE e.id < entries.id) / 2, units IN (SELECT big FROM entries), NULL / 0",
    "rate::real > 1.085, rate::real = 0.0067, rate::real BETWEEN 0 AND 1.085, rate::real IN (1.085, 3), rate::real * 3",
    "date_trunc('month', day)::text, 0.5::numeric(2,2)::text, sum(units + 3000000000) OVER () / 7",
    "day::text::date, amount::text::numeric(18,1), '2026/09/30'::date, '2026-09-30 23:00-08'::timestamp, 'y'::boolean",
    "units IS DISTINCT FROM big, NOT units IS NULL, units > ALL (SELECT big FROM entries WHERE big < 3)",
]
QUERIES = [
    *(f"SELECT id, {each} FROM entries" for each in EXPRESSIONS),
    "SELECT sum(units) / 4, sum(big) / 4, count(*) / 2, avg(units), avg(big), avg(amount), avg(ratio) FROM entries",
    "SELECT avg(DISTINCT length(kind)), avg(amount) FILTER (WHERE units > 0), avg(amount) FILTER (WHERE false) FROM entries",
    "SELECT units / 2, round(sum(amount) / sum(rate), 4) FROM entries GROUP BY units / 2 HAVING avg(amount) > 0",
    "SELECT kind, grouping(kind), sum(amount) FROM entries GROUP BY ROLLUP (kind)",
    "SELECT id FROM entries ORDER BY amount DESC LIMIT 2",
    "SELECT id, -amount AS amount FROM entries ORDER BY amount LIMIT ALL OFFSET 3",
    "WITH s AS (SELECT sum(amount) AS v FROM entries WHERE id < 5 GROUP BY id) "
    "SELECT 0.054 IN (SELECT v FROM s), 0.054 = ANY (SELECT v FROM s), 0.054 <> ALL (SELECT v FROM s)",
    "SELECT kind, units, count(DISTINCT (id, big)) FROM entries GROUP BY GROUPING SETS ((kind, units), ())",
    "SELECT DISTINCT ON (kind) kind, id FROM entries ORDER BY kind, amount DESC",
    "SELECT sum(amount) AS v FROM entries UNION ALL SELECT sum(rate) FROM entries UNION ALL SELECT '0.0000001'",
    "WITH t(n) AS (SELECT units FROM entries) SELECT n / 2, v.f * n FROM t, (VALUES (1), (0.125)) v(f)",
    "SELECT units / 2 FROM (SELECT * FROM entries a JOIN (SELECT id, big AS b FROM entries) b USING (id)) j",
    "SELECT amount FROM (SELECT amount::numeric(18,1) FROM entries) t EXCEPT SELECT 100.50",
    "CREATE TEMP TABLE t AS SELECT id, units / 2 AS half FROM entries; UPDATE t SET half = half / 2 WHERE id / 2 = 0; "
    "DELETE FROM t WHERE id / 2 = 2; INSERT INTO t SELECT 9, 9 / 2; SELECT id, half / 1 FROM t",
    "CREATE TEMP TABLE t (id int, v numeric, n numeric(9,1)); INSERT INTO t VALUES (1, 1.23456, 0.25); "
    "MERGE INTO t USING entries e ON t.id = e.id WHEN MATCHED THEN UPDATE SET v = t.v + e.units / 2 "
    "WHEN NOT MATCHED AND e.id / 2 = 1 THEN INSERT (id, v, n) VALUES (e.id, e.rate, e.units / 2); SELECT * FROM t",
]


@pytest.fixture
def postgresql():
    if not (url := os.environ.get("TEST_DATABASE_URL")):
        pytest.skip("PostgreSQL is not running: use python -m tests.support.services")
    with psycopg.connect(url, options="-c TimeZone=UTC") as connection:
        load(connection, "entries", ENTRIES, ROWS)
        yield connection
        connection.rollback()


def load(connection, name, columns, rows):
    connection.execute(f"CREATE TEMP TABLE {name} ({columns})")
    with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def original(connection, sql):
    cursor = connection.execute(sql)
    while cursor.nextset():
        pass
    return cursor.fetchall()


@pytest.mark.parametrize("sql", QUERIES)
def test_the_translation_gives_what_postgresql_gives(postgresql, entries, sql):
    assert Counter(replayed(sql, "postgresql", entries)) == Counter(original(postgresql, sql))


@pytest.mark.parametrize(("left", "right"), [(2, 6), (2, 2), (0, 0), (8, 0), (5, 3)])
def test_quotients_have_postgresqls_digits_at_every_size(postgresql, tmp_path, left, right):
    chance = random.Random(left * 10 + right)

    def number(scale, most_digits):
        size = 10 ** chance.randint(1, most_digits)
        whole = chance.choice([chance.randrange(1, size), size, size - 1, 2 ** chance.randint(1, 20)])
        return Decimal(whole * chance.choice([1, -1])).scaleb(-scale)

    pairs = [(number(left, 15), number(right, 12)) for _ in range(3000)]
    rows = [(n, f"{a:f}", f"{b:f}") for n, (a, b) in enumerate(pairs) if Decimal("0.0002") < abs(a / b) < 10**17]
    columns, sql = f"id INT, a DECIMAL(18,{left}), b DECIMAL(18,{right})", "SELECT id, a / b FROM pairs ORDER BY id"
    load(postgresql, "pairs", columns, rows)
    assert replayed(sql, "postgres", tables.from_rows(tmp_path, "pairs", columns, rows)) == original(postgresql, sql)


@pytest.mark.parametrize("value", ["round(f::numeric, 2)", "f::numeric(18,2)", "(f * 1.1)::numeric(18,3)"])
def test_floating_point_next_to_a_half_is_rounded_as_postgresql_rounds_it(postgresql, tmp_path, value):
    chance = random.Random(value)
    rows = [(n, f"{chance.randrange(-(10 ** (n % 12)), 10 ** (n % 12))}.{n % 100:02}5") for n in range(3000)]
    load(postgresql, "halves", "id INT, f FLOAT8", rows)
    sql, halves = (
        f"SELECT id, {value} FROM halves ORDER BY id",
        tables.from_rows(tmp_path, "halves", "id INT, f FLOAT8", rows),
    )
    assert replayed(sql, "postgres", halves) == original(postgresql, sql)


@pytest.mark.parametrize("quotient", ["id / units", "amount / units", "id / ratio", "id % units"])
def test_division_by_zero_fails_in_both(postgresql, entries, quotient):
    sql = f"SELECT {quotient} FROM entries"
    with pytest.raises(psycopg.errors.DivisionByZero):
        original(postgresql, sql)
    with pytest.raises(duckdb.Error, match=r"(?i)division by zero"):
        replayed(sql, "postgres", entries)


def test_parameters_take_the_type_that_postgresql_gives_them(postgresql, entries):
    sql = "SELECT id, amount * $factor, units / $n, booked::date FROM entries WHERE amount < $most AND day <= $end"
    given = {"factor": "1.005", "n": "2", "most": "100.504", "end": "2026-09-30", "time_zone": "America/New_York"}
    written = sql
    for name, value in given.items():
        written = written.replace(f"${name}", f"'{value}'")
    expected = original(postgresql, f"SET TimeZone = 'America/New_York'; {written}")
    assert (Counter(replayed(sql, "postgres", entries, **given)), len(expected)) == (Counter(expected), 2)
    assert translated(sql, "postgres", entries, **given).doubt == ""


@pytest.mark.parametrize(
    ("value", "wrong_is"),
    [
        ("sum(amount * rate * (units / 2))", "broken"),
        ("sum(round(amount / rate, 2))", "broken"),
        ("sum(amount / rate)", "recorded"),
    ],
)
def test_postgresqls_own_output_is_proven_and_another_is_not(postgresql, entries, tmp_path, value, wrong_is):
    sql = f"SELECT {value} AS value FROM entries"
    [(computed,)] = original(postgresql, sql)

    def proof_of(recorded):
        output = tables.from_rows(tmp_path, "result", "value DECIMAL(38,20)", [[recorded]])
        return prove_sql(tmp_path, sql, [entries], output=output, dialect="postgresql")[0]

    right, wrong = proof_of(computed), proof_of(computed * 2)
    assert (right.status, wrong.status) == ("proven", wrong_is), (right.why, wrong.why)
    assert {key for _, key in right.rows} >= {"1", "2", "3"}
    assert ("may come from the dialect" in wrong.why) == (wrong_is == "recorded")


def test_a_translated_script_is_proven(postgresql, entries, tmp_path):
    sql = (
        "CREATE TEMP TABLE halves AS SELECT id, amount * (units / 2) AS amount FROM entries WHERE id <= 2; "
        "CREATE TABLE result AS SELECT sum(amount)::numeric(18,2) AS value FROM halves"
    )
    output = tables.from_rows(tmp_path, "result", "value DECIMAL(18,2)", original(postgresql, f"{sql}; TABLE result"))
    [cell] = prove_sql(tmp_path, sql, [entries], output=output, dialect="postgresql")
    assert (cell.status, cell.rows) == (
        "proven",
        {("entries", "1"): Decimal("301.5"), ("entries", "2"): Decimal("90.75")},
    )
