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
