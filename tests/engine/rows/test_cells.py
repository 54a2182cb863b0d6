"""Finding cells: one row by its selector, or the total of several."""

from decimal import Decimal

import pytest

from lineage_app.proofs.rows.engine import workspace
from tests.support.chains import Chain
from tests.support.proofs import contributions_by_nudging, outcome
from tieout_engine.hops.single_hop import read_cells
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell

ROWS = [
    ("a", "loan", "north", "100.1234"),
    ("b", "loan", "south", "-40.5000"),
    ("c", "loan", "south", None),
    ("d", "card", "north", "7.0001"),
    ("e", "card", None, "0.1000"),
    ("f", "lease", "east", None),
]


@pytest.fixture
def chain(tmp_path):
    chain = Chain(tmp_path)
    chain.entries = chain.source("entries", "id VARCHAR, product VARCHAR, branch VARCHAR, amount DECIMAL(18, 4)", ROWS)
    return chain


def proved(chain, sql, *selectors, total=True):
    chain.run("result", sql, chain.entries)
    cells = [Cell("result", "value", where, total=total) for where in selectors]
    with workspace() as space:
        proofs, read = prove(chain.trace, cells, space), read_cells(chain.trace, cells, space)
    assert [(each.computed, each.is_blank) for each in read] == [(each.computed, each.is_blank) for each in proofs]
    return list(map(outcome, proofs))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT product, branch, amount AS value FROM entries",
        "SELECT product, branch, -2 * sum(amount) AS value FROM entries GROUP BY ALL",
        "SELECT product, branch, amount AS value FROM entries UNION ALL SELECT product, branch, amount FROM entries",
        "SELECT product, branch, CAST(amount AS VARCHAR) AS value FROM entries",
    ],
)
def test_a_total_has_the_value_and_the_rows_of_the_same_sum_in_sql(chain, sql):
    selectors = {"TRUE": {}, "product = 'loan'": {"product": "loan"}, "branch IS NULL": {"branch": None}}
    for condition, line in zip(selectors, proved(chain, sql, *selectors.values()), strict=True):
        summed = f"SELECT sum(CAST(value AS DECIMAL(18, 4))) AS value FROM ({sql}) WHERE {condition}"
        [expected] = contributions_by_nudging(summed, [chain.entries])
        assert (line.status, line.rows, line.proof.computed) == ("proven", expected, sum(expected.values())), line.why


def test_a_total_of_floating_point_does_not_depend_on_the_order_of_adding(chain):
    [line] = proved(chain, "SELECT id, CAST(amount AS DOUBLE) AS value FROM entries", {})
    assert (line.status, line.proof.computed) == ("proven", Decimal("66.7235"))


def test_a_total_of_ratios_lists_its_rows_without_amounts(chain):
    sql = "SELECT product, sum(amount) FILTER (branch = 'north') / sum(amount) AS value FROM entries GROUP BY ALL"
    [line] = proved(chain, sql, {})
    assert (line.status, round(line.proof.computed, 4), line.proof.sides) == ("proven", Decimal("2.6652"), [])
    assert line.rows == {("entries", key): None for key in "abde"}


def test_a_constant_counts_once_for_each_row_of_a_total(chain):
    [line] = proved(chain, "SELECT product, amount + 5 AS value FROM entries", {"product": "card"})
    assert (line.status, line.proof.constants) == ("recorded", 10)


def test_a_total_of_no_row_or_only_nulls_is_a_blank(chain):
    lines = proved(chain, "SELECT product, amount AS value FROM entries", {"product": "lease"}, {"product": "swap"})
    assert [(line.status, line.proof.is_blank, line.proof.computed) for line in lines] == [("recorded", True, None)] * 2


@pytest.mark.parametrize("value", ["if(id = 'd', 'n/a', '1')", "if(id = 'd', 'nan'::DOUBLE, 1)"])
def test_a_total_is_broken_by_a_row_of_its_own_that_holds_no_number(chain, value):
    card, loan = proved(
        chain, f"SELECT product, {value} AS value FROM entries", {"product": "card"}, {"product": "loan"}
    )
    assert (card.status, card.proof.is_blank, loan.proof.computed) == ("broken", False, 3)
    assert card.why.startswith("A row that the line adds up does not hold a number.")


def test_each_selector_has_its_own_outcome(chain):
    selectors = [{"id": "a"}, {"id": "c"}, {"id": "z"}, {"product": "card"}, {"id": "\ud800"}, {"lacking": "1"}]
    lines = proved(chain, "SELECT id, product, amount AS value FROM entries", *selectors, total=False)
    assert [(line.status, line.proof.is_blank) for line in lines] == [
        ("proven", False),
        ("recorded", True),
        ("broken", True),
        ("broken", False),
        ("recorded", False),
        ("broken", False),
    ]


def test_what_a_union_of_wide_decimals_drops_is_rounding(chain):
    sql = (
        "SELECT 'cents' AS code, sum(CAST(amount AS DECIMAL(18, 2))) AS value FROM entries "
        "UNION ALL SELECT 'finer', sum(amount) FROM entries"
    )
    cents, finer = proved(chain, sql, {"code": "cents"}, {"code": "finer"}, total=False)
    assert (cents.status, finer.status, finer.proof.computed) == ("proven", "proven", Decimal("66.72")), finer.why
    assert (sum(finer.rows.values()), finer.proof.hops["result"].rounding) == (Decimal("66.7235"), Decimal("-0.0035"))
