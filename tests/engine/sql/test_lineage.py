import pytest

from tieout_engine.sql.lineage import column_lineage
from tieout_engine.sql.parser import Relation

KNOWN = [Relation("db.t", ["id", "Amount", "kind"]), Relation("db.u", ["id", "rate"])]
UNKNOWN = [Relation("db.t"), Relation("db.u")]


def lineage(sql, inputs=KNOWN, output=None, dialect="duckdb"):
    """As {"x": "t.a u.b:filter"}, and what is unknown."""
    found = column_lineage(sql, dialect, inputs, [Relation("out", output)])

    def short(origin):
        return f"{inputs[origin.input].name[3:]}.{origin.column}" + (f":{origin.role}" if origin.role else "")

    return {
        name: " ".join(sorted(set(map(short, each)))) for name, each in found.columns.get(0, {}).items()
    }, found.unknown


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT amount AS X FROM t WHERE kind = 'a'", {"X": "t.Amount t.kind:filter"}),
        ("SELECT amount * rate AS x FROM t JOIN u USING (id)", {"x": "t.Amount t.id:join u.id:join u.rate"}),
        ("SELECT sum(amount) AS x, count(*) AS n FROM t GROUP BY kind", {"x": "t.Amount t.kind:group", "n": "t.kind:group"}),
        ("SELECT kind, sum(amount) AS x FROM t GROUP BY ALL", {"kind": "t.kind t.kind:group", "x": "t.Amount t.kind:group"}),
        ("SELECT CASE WHEN kind = 'a' THEN amount END AS x FROM t", {"x": "t.Amount t.kind:condition"}),
        ("SELECT sum(amount) FILTER (id > 1) OVER (PARTITION BY kind) AS x FROM t", {"x": "t.Amount t.id:condition t.kind:window"}),
        ("WITH c(v) AS (SELECT amount FROM t WHERE id > 1) SELECT * FROM (FROM c)", {"v": "t.Amount t.id:filter"}),
        ("SELECT amount AS x FROM t UNION ALL SELECT rate FROM u", {"x": "t.Amount u.rate"}),
        ("SELECT id, amount AS x FROM t UNION ALL BY NAME SELECT rate AS x, id FROM u", {"id": "t.id u.id", "x": "t.Amount u.rate"}),
        ("SELECT amount AS x FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.id = t.id)", {"x": "t.Amount t.id:filter u.id:filter"}),
        ("SELECT amount AS x FROM t ORDER BY id LIMIT 1", {"x": "t.Amount t.id:sort"}),
        ("CREATE TABLE out AS SELECT rate AS x FROM db.u", {"x": "u.rate"}),
        ("UPDATE out SET x = rate FROM u WHERE u.id > 1", {"x": "u.id:filter u.rate"}),
        ("MERGE INTO out o USING t ON t.id > 1 WHEN MATCHED THEN UPDATE SET x = t.amount WHEN NOT MATCHED THEN INSERT (x, y) VALUES (0, kind)", {"x": "t.Amount t.id:join", "y": "t.id:join t.kind"}),
        ("MERGE INTO u USING t USING (id) WHEN MATCHED THEN UPDATE SET rate = amount", {"rate": "t.Amount t.id:join u.id:join u.rate"}),
        ("INSERT INTO out (b, a) SELECT id, rate FROM u", {"b": "u.id", "a": "u.rate"}),
    ],
)  # fmt: skip
def test_edges_are_read_from_the_sql(sql, expected):
    assert lineage(sql) == (expected, [])


def test_a_column_is_followed_through_a_star_without_any_schema():
    assert lineage("SELECT Amount FROM (SELECT * FROM t)", UNKNOWN) == ({"Amount": "t.Amount"}, [])
    assert lineage("SELECT * FROM t", UNKNOWN, output=["a"]) == ({"a": "t.a"}, [])


@pytest.mark.parametrize("dialect", ["snowflake", "postgresql", "spark", "bigquery", "", "homemade"])
def test_other_dialects_are_read_too(dialect):
    assert lineage("SELECT AMOUNT AS x FROM DB.T", dialect=dialect) == ({"x": "t.Amount"}, [])


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT * FROM t", "without a schema"),
        ("SELECT amount FROM t, u", "“amount” comes from is unknown"),
        ("SELECT amount FROM elsewhere", "not one of the run's inputs"),
        ("INSERT INTO out SELECT amount FROM t", "by position"),
        ("DELETE FROM out", "DELETE"),
        ("SELECT 1; SELECT 2", "script"),
        ("SELECT (", "could not be parsed"),
    ],
)
def test_what_cannot_be_worked_out_is_unknown_and_not_guessed(sql, reason):
    columns, unknown = lineage(sql, UNKNOWN)
    assert (any(columns.values()), reason in " ".join(unknown)) == (False, True)
