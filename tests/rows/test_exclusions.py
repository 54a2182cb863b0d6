import pytest

from lineage_app.rows.engine import workspace
from lineage_app.snapshots import store
from tests.support.proofs import one_hop
from tests.support.tables import connect
from tieout_engine.trace.exclusions import left_out


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM entries", {}),
        (
            "SELECT amount FROM entries e JOIN accounts a USING (account) WHERE kind = 'credit' AND (rate > 1 OR id = 9)",
            {"No match on e.account = a.account": "7 8", "e.kind = 'credit'": "2 5", "a.rate > 1 OR e.id = 9": "4 6"},
        ),
        (
            "SELECT amount FROM entries e, owners o WHERE e.account = o.account AND share > 0.5 AND id <> 1",
            {"No match on e.account = o.account": "6 7 8 9", "e.id <> 1": "1"},
        ),
        (
            "SELECT account, sum(amount) FROM entries e WHERE id < 8 GROUP BY 1 HAVING sum(amount) > 8 ORDER BY 2 DESC LIMIT 1",
            {"e.id < 8": "8 9", "SUM(e.amount) > 8": "4 5 6", "LIMIT 1": "7"},
        ),
        ("SELECT id FROM entries e WHERE id < 3 UNION ALL SELECT id FROM entries e WHERE id > 3", {"e.id > 3": "3"}),
        (
            "SELECT id FROM entries e WHERE account NOT IN (SELECT account FROM fees f) OR id > 1",
            {"NOT e.account IN (SELECT f.account AS account FROM fees f) OR e.id > 1": "1"},
        ),
    ],
)
def test_each_row_left_out_has_the_condition_that_excluded_it(tmp_path, ledger, sql, expected):
    with workspace() as space:
        path = store.derived_path(left_out(one_hop(tmp_path, sql, ledger), "result", space))
    found = f"SELECT condition, string_agg(key, ' ' ORDER BY key) FROM '{path}' WHERE source = 'entries' GROUP BY 1"
    assert dict(connect().sql(found).fetchall()) == expected
