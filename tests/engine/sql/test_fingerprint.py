import pytest

from tieout_engine.sql.fingerprint import fingerprint

SQL = "SELECT sum(amount) FROM t WHERE kind = 'a' AND day <= $reporting_date"


def of(sql=SQL, inputs=(("db", "t"),), dialect="duckdb", **parameters):
    parameters = {"reporting_date": "2026-09-30"} | parameters
    return fingerprint((sql, dialect), inputs, [("db", "out")], parameters)


@pytest.mark.parametrize(
    "same",
    [
        {"sql": f"-- tidied\n{SQL.replace(' ', '   ').lower()} /* done */;"},
        {"sql": SQL.replace("$reporting_date", "'2026-12-31'"), "reporting_date": "2026-12-31"},
        {"entity": "another"},
        {"session_time_zone": "UTC"},
    ],
)
def test_layout_the_period_and_the_entity_are_no_change(same):
    assert of(**same) == of()


@pytest.mark.parametrize(
    "changed",
    [
        {"sql": SQL.replace("'a'", "'A'")},
        {"sql": SQL.replace("'a'", "a")},
        {"sql": SQL.replace("<=", "<")},
        {"session_time_zone": "Asia/Tokyo"},
        {"time_zone": "UTC"},
        {"sql": SQL.replace("$reporting_date", "'2026-09-29'")},
        {"inputs": [("other", "t")]},
        {"dialect": "postgres"},
        {"threshold": "5"},
    ],
)
def test_anything_else_is(changed):
    assert of(**changed) != of()


def test_sql_that_cannot_be_read_still_has_its_own():
    assert of("SELECT 'open") != of("SELECT 'other")


@pytest.mark.parametrize(
    ("dialect", "sql", "one", "other"),
    [
        ("duckdb", "SELECT j.{} FROM t", "Fee", "fee"),
        ("duckdb", "SELECT t.j.a[1].{} FROM t", "FEE", "Fee"),
        ("duckdb", "SELECT j.{} FROM t", "Date", "date"),
        ("duckdb", "SELECT to_json({{{}: 1}})", "Fee", "fee"),
        ("duckdb", "SELECT to_json(struct_pack({} := 1))", "Fee", "fee"),
        ("duckdb", "UNPIVOT (SELECT 1 AS {}) ON COLUMNS(*)", "Fee", "fee"),
        ("duckdb", "PIVOT t ON kind IN ({}) USING sum(amount)", "Fee", "fee"),
        ("duckdb", "SELECT ${}", "Rate", "rate"),
        ("duckdb", "SELECT {} FROM t", "straße", "strasse"),
        ("", "SELECT a // note{}+ b FROM t", "\n", " "),
        ("", 'SELECT """a " {} " c"""', "b", "B"),
        ("", "SELECT `a--b` + {}", "1", "2"),
        ("postgres", "SELECT {} FROM t", "É", "é"),
        ("postgres", "SELECT {}", "1_000", "1 _000"),
        ("snowflake", "SELECT v:{} FROM t", "Fee", "fee"),
        ("snowflake", 'SELECT v:"a".b.{} FROM t', "Fee", "fee"),
        ("snowflake", "SELECT v[0].{} FROM t", "Fee", "fee"),
        ("snowflake", "SELECT $1 FROM @stage/{}.csv", "Fees", "fees"),
        ("redshift", "SELECT t.doc.{} FROM t", "Fee", "fee"),
        ("databricks", "SELECT v:{} FROM t", "Fee", "fee"),
        ("databricks", "SELECT 1\n-- MAGIC %run {}", "a", "b"),
        ("spark", "SELECT rates.{} FROM t", "USD", "usd"),
        ("spark", "SELECT {}", '"a"', "'a'"),
        ("bigquery", "SELECT j.{} FROM t", "Date", "date"),
        ("bigquery", "#{}SQL\nSELECT 1", "legacy", "standard"),
        ("clickhouse", "SELECT {} FROM t", "Date", "date"),
        ("starrocks", "SELECT 1 FROM {}", "Fees", "fees"),
        ("flink", "SELECT {} FROM t", "Fee", "fee"),
        ("tsql", "SELECT * FROM OPENJSON(@j) WITH ({} int)", "Fee", "fee"),
        ("oracle", "SELECT --+ {}\n1 FROM t", "a", "b"),
        ("oracle", "SELECT q'[it's {} isn't]' FROM t", "A", "a"),
        ("mysql", "SELECT a /*! {} */ FROM t", "+ 1", "+ 2"),
        ("mysql", "SELECT 1; /*!80000 {} */", "DELETE FROM t", ""),
        ("mysql", "SELECT 1 FROM t GROUP /*! {} */ BY a", "x", "y"),
        ("mysql", "SELECT /*+ SET_VAR(time_zone = '{}') */ 1", "a", "A"),
        ("mysql", "SELECT a LIKE '{}' FROM t", r"\%", r"\\%"),
        ("mariadb", "SELECT a /*M! {} */ FROM t", "+ 1", "+ 2"),
        ("", "SELECT a /*! {} */ FROM t", "+ 1", "+ 2"),
        ("", "SELECT a--{}\nFROM t", "1", "2"),
        ("spark", "SET a={}; SELECT '${{a}}'", "Abc", "abc"),
        ("hive", "SELECT 1; SET hivevar:a={}", "x-y", "x - y"),
        ("databricks", "SET a=x--{}", "1", "2"),
        ("duckdb", "SET VARIABLE a = {}", "Abc", "abc"),
        ("postgres", "SELECT %({})s", "Rate", "rate"),
        ("snowflake", "SELECT %({})s", "a b", "a  b"),
        ("postgres", "SELECT ${{{}}}", "Rate", "rate"),
        ("", "SELECT 10{}L", "", " "),
        ("", "SELECT r{}'a'", "", " "),
        ("", "SELECT q'[it's {} isn't]'", "a b", "a  b"),
        ("", "SELECT a #note{}+ b FROM t", "\n", " "),
        ("", "SELECT a #note /*\n+ {} # */\nFROM t", "1", "2"),
        ("", "SELECT a # it's\n+ 1 # it's\n, 'x' # it's\n, '{}' # it's", "a b", "a  b"),
        ("", "SELECT * FROM #old{}", "\na JOIN\nb", " a JOIN\nb"),
        ("", "SELECT a // b{}+ c FROM #tmp", "\n", " "),
        ("", r"SELECT 'it\'s {} isn\'t'", "A", "a"),
    ],
)
def test_spelling_that_can_change_a_result_is_a_change(dialect, sql, one, other):
    assert of(sql.format(one), dialect=dialect) != of(sql.format(other), dialect=dialect)


@pytest.mark.parametrize(
    ("dialect", "one", "other"),
    [
        ("duckdb", "select j.Fee::int from t", "SELECT J.Fee :: INT -- the fee\nFROM T;"),
        ("duckdb", "select sum(construction) from t", "SELECT SUM(Construction) FROM t"),
        ("postgres", "select to_json(e.amount) from main.entries e", "SELECT TO_JSON(E.Amount) FROM MAIN.ENTRIES E"),
        ("snowflake", "select e.v:Fee::int from db.main.entries e", "SELECT E.V:Fee::INT FROM DB.MAIN.ENTRIES E"),
        ("mysql", "select a /*! + 1 */ from t", "SELECT a\n  /*! + 1 */\nFROM t /* tidy */"),
        ("", "select 'it''s' from t", "--see #12\nSELECT 'it''s' FROM t"),
        ("spark", "set a = Abc; update t set b = c", "SET a=Abc;\nUPDATE T SET B = C;"),
        ("duckdb", "set variable a = (select max(b) from t)", "SET VARIABLE A = (\n  SELECT MAX(B) FROM T\n)"),
        ("postgres", "select %(Rate)s, a %(b) from t", "SELECT %(Rate)s, A % (B) FROM T"),
        ("", "select q'[it's]', 'isn't'", "-- for Q3\nSELECT\n  q'[it's]', 'isn't'"),
        ("duckdb", "select '2026-09-30', j.Fee from t", "select $reporting_date, j.Fee from t"),
    ],
)
def test_other_spelling_is_not(dialect, one, other):
    assert of(one, dialect=dialect) == of(other, dialect=dialect)


@pytest.mark.parametrize("sql", ['SELECT "{}"', "SELECT 1 /*! WHERE day = '{}' */"])
def test_the_period_is_free_in_text_that_is_kept_as_written(sql):
    days = ("2026-09-30", "2026-12-31")
    assert len({of(sql.format(day), dialect="mysql", reporting_date=day) for day in days}) == 1


@pytest.mark.parametrize(
    ("dialect", "column", "table"),
    [
        ("", "10L", "t"),
        ("spark", "10L", "t"),
        ("oracle", "1.5f", "t"),
        ("duckdb", "0x1F", "t"),
        ("", "q'[a]'", "t"),
        ("bigquery", "rb'a'", "bank-1a.books.t"),
        ("", "#tmp.a", "#tmp"),
        ("tsql", "a", "#tmp"),
    ],
)
def test_sql_that_is_split_oddly_keeps_its_version_from_quarter_to_quarter(dialect, column, table):
    third = f"select {column} from {table} where day = '2026-09-30' -- Q3"
    fourth = f"/* Q4 */ SELECT\n  {column}\nFROM {table} -- all of it\nWHERE day = '2026-12-31';"
    assert of(third, dialect=dialect) == of(fourth, dialect=dialect, reporting_date="2026-12-31")
