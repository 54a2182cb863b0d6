"""A later build of a dbt incremental model, replayed from the script that Tieout writes for it."""

import pytest
from msgspec import structs

from lineage_app.formats import dbt_incremental
from tests.support import proofs, tables
from tieout_engine.formats.nodes import Node

pytestmark = pytest.mark.many_cases

COLUMNS = "id INT, part TEXT, amount DECIMAL(18,2), fee DECIMAL(18,2)"
REPLACED = "FROM kept WHERE id = 1 AND part = 'a' UNION ALL FROM t"


def build(chain, model, key, *, dialect="duckdb", really=REPLACED, part="b"):
    """The table had two rows with the id 1. The build brings the second again, with another amount."""
    kept = tables.from_rows(chain.folder, "kept", COLUMNS, [(1, "a", 10, 1), (1, part, 20, 2)])
    new = chain.source("t", COLUMNS, [(1, part, 300, 4)])
    node = Node({"relation_name": "built", "config": {"unique_key": key}})
    built = chain.run(
        "built", dbt_incremental.as_script(node, model, dialect), new, kept, really=really, dialect=dialect
    )
    built.tags = {"row_key": "part"}
    chain.trace.tables["built"] = proofs.stored(built, hop=chain.trace.tables["built"].hop)
    chain.trace.tables["kept"] = structs.replace(chain.trace.tables["kept"], name="built", dataset_key="built")
    return chain.line("SELECT sum(amount) AS value FROM built", built)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("SELECT id, part, fee, amount FROM t", ["id", "part"]),
        ("SELECT 'new' AS added, * FROM t", "id, part"),
        ("SELECT * FROM t", "(id, part)"),
        ("SELECT * FROM t", "id::text || '-' || part"),
    ],
)
def test_rows_are_inserted_by_name_and_replaced_by_the_key_as_it_is_written(chain, dialect, model, key):
    found = build(chain, model, key, dialect=dialect)
    assert (found.status, sorted(found.rows.values())) == ("proven", [10, 300]), found.why


@pytest.mark.parametrize(
    ("key", "columns"), [("id, part", ["id", "part"]), ('"Id"', ["Id"]), ("md5(id)", []), ("(", [])]
)
def test_only_a_key_of_columns_names_rows(key, columns):
    assert dbt_incremental.unique_key(Node({"config": {"unique_key": key}})) == columns


def test_a_row_with_an_empty_key_that_is_added_again_is_not_proven(chain):
    found = build(chain, "SELECT * FROM t", "part", really="FROM kept UNION ALL FROM t", part=None)
    assert (found.status, "counted twice" in found.why, len(found.rows)) == ("recorded", True, 3)
