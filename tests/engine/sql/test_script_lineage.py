import pytest

from tieout_engine.sql.parser import Relation
from tieout_engine.sql.script_lineage import script_lineage

INPUTS = [Relation("db.a", ["x", "y"]), Relation("db.b", ["x", "k"])]


def read(sql):
    lineage = script_lineage(sql, "postgres", INPUTS, [Relation("db.out", ["v"])])
    origins = lineage.columns.get(0, {}).get("v", ())
    return {
        f"{INPUTS[each.input].name[3:]}.{each.column} {each.role or ''}".strip() for each in origins
    }, lineage.unknown


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("BEGIN; CREATE TEMP TABLE t AS SELECT x AS n FROM a WHERE y > 0; INSERT INTO out SELECT sum(n) FROM t; DROP TABLE t; COMMIT", {"a.x", "a.y filter"}),
        ("CREATE TEMP TABLE t (n INT); INSERT INTO t SELECT x FROM a; INSERT INTO t SELECT k FROM b; SELECT n AS v FROM t", {"a.x", "b.k"}),
        ("CREATE TEMP TABLE a AS SELECT k AS x FROM b; INSERT INTO out SELECT x FROM a", {"b.k"}),
        ("CREATE TEMP TABLE a AS SELECT k AS x FROM b; DROP TABLE a; INSERT INTO out SELECT x FROM a", {"a.x"}),
        ("CREATE TEMP TABLE t AS SELECT * FROM a; CREATE TABLE out AS SELECT b.k AS v FROM b JOIN t USING (x)", {"b.k", "a.x join", "b.x join"}),
        ("CREATE TEMP TABLE t AS SELECT x FROM a WHERE y > 0; INSERT INTO out SELECT count(*) FROM t", {"a.y filter"}),
    ],
)  # fmt: skip
def test_a_script_is_traced_to_the_permanent_tables(sql, expected):
    assert read(sql) == (expected, [])


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (
            "CREATE TEMP TABLE t AS SELECT x FROM a; DELETE FROM t WHERE x = 0; INSERT INTO out SELECT x FROM t",
            "DELETE",
        ),
        ("CREATE TEMP TABLE t AS SELECT x FROM a; CREATE TABLE other AS SELECT x FROM t", "not seen to write"),
        ("INSERT INTO t (x) SELECT x FROM a; INSERT INTO out SELECT x FROM t", "does not make"),
    ],
)
def test_what_a_script_does_otherwise_is_unknown(sql, reason):
    assert reason in " ".join(read(sql)[1])
