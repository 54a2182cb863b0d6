from collections import Counter
from decimal import Decimal
from itertools import combinations
from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineage_app.core.web.names import shorten_names
from reviews.filings.picture import MAX_ACROSS, Picture
from reviews.filings.step_groups import MAX_STEPS, Fold, fold, important_steps
from reviews.filings.steps import Steps
from tieout_engine.text import quoted
from tieout_engine.traces import Ending, Hop, Read, Table, Trace
from tieout_engine.verdicts import CellProof, HopProof, SourceProof, Status, Verdict


def steps_of(reads, *, unproven=(), with_rows=()):
    """`reads` has each table's inputs, from the sources to the line."""
    trace, cell = Trace(), CellProof(Verdict(Status.PROVEN))
    for key, inputs in reads.items():
        name = f"books.books_integration_tests.{key}"
        table = trace.tables[key] = Table(1, key, "duckdb://books", name, "", True, [], [])
        verdict = Verdict(Status.RECORDED if key in unproven else Status.PROVEN)
        if inputs:
            table.hop = Hop(1, key, 1, "dbt", name, "", "", {}, "SELECT 1", "", None, None, 1, list(map(Read, inputs)))
            cell.hops[key] = HopProof(verdict, carries_amount=True)
        else:
            table.ending = Ending.SYSTEM_OF_RECORD
            cell.sources[key] = SourceProof(verdict, rows=int(key in with_rows), amount=Decimal(1))
    return Steps(trace, cell)


@pytest.fixture
def books():
    """Like a dbt package: 24 sources, each through three hops into one ledger."""
    reads = {}
    for n in range(24):
        reads |= {
            f"raw{n}": [],
            f"tmp{n}": [f"raw{n}"],
            f"stg{n}": [f"tmp{n}"],
            f"entry{n}": [f"stg{n}", "stg0"][: n + 1],
        }
    reads |= {"ledger": [f"entry{n}" for n in range(24)], "sheet": ["ledger"]}
    return steps_of(reads, unproven={"tmp9"}, with_rows={"raw3", "raw20"})


def draw(steps, **options):
    return Picture(steps, lambda **changes: urlencode(changes), **options).diagram


def titles(diagram):
    return {box.title for box in diagram.boxes if "fold" not in box.styles}


def test_a_long_trace_shows_the_line_what_is_not_proven_and_the_sources_with_rows(books):
    diagram = draw(books, chosen="stg15")
    assert titles(diagram) >= {"sheet", "ledger", "tmp9", "raw3", "raw20", "stg15"}
    assert len(diagram.boxes) <= MAX_STEPS


def test_clicking_on_folds_opens_the_whole_trace(books):
    diagram = draw(books)
    while box := next((box for box in diagram.boxes if "fold" in box.styles), None):
        asked = dict(parse_qsl(box.address))
        before, diagram = titles(diagram), draw(books, chosen=asked["step"], opened=asked["opened"])
        assert titles(diagram) > before
    assert titles(diagram) == titles(draw(books, unfolded=True)) == set(books.by_key)
    assert titles(draw(books, opened="x.-1.9999..")) == titles(draw(books))


@settings(deadline=None)
@given(st.data())
def test_every_step_and_edge_is_drawn_once_and_no_boxes_overlap(data):
    keys = [f"t{n}" for n in range(data.draw(st.integers(1, 40)))]
    reads = {key: [] for key in keys}
    for n, key in enumerate(keys[:-1]):
        for reader in data.draw(st.sets(st.sampled_from(keys[n + 1 :]), min_size=1, max_size=3)):
            reads[reader].append(key)
    steps, chosen = (
        steps_of(reads, unproven=data.draw(st.sets(st.sampled_from(keys)))),
        data.draw(st.sampled_from(keys)),
    )
    diagram, held = draw(steps, chosen=chosen), []
    for node in fold(steps, {*important_steps(steps), chosen}):
        is_fold = isinstance(node, Fold)
        held += [(step.key, node.key) for step in node.steps] if is_fold else [(node.key, f"step-{node.key}")]
    assert sorted(key for key, _ in held) == sorted(keys)

    box_of = dict(held)
    edges = {(box_of[key], box_of[reader]) for reader, inputs in reads.items() for key in inputs}
    assert sorted(box.id for box in diagram.boxes) == sorted(set(box_of.values()))
    assert sorted((edge.start.id, edge.end.id) for edge in diagram.edges) == sorted((a, b) for a, b in edges if a != b)
    assert all(edge.start.y > edge.end.y and "C" in edge.path for edge in diagram.edges)
    assert max(Counter(box.y for box in diagram.boxes).values()) <= MAX_ACROSS
    assert all(0 <= box.x <= diagram.width - box.width for box in diagram.boxes)
    assert all(a.y != b.y or abs(a.x - b.x) > a.width for a, b in combinations(diagram.boxes, 2))


@pytest.mark.parametrize(
    "labels",
    [
        {"gl.entries": "gl.entries", "warehouse.finance_marts.fees": "fees"},
        {"a_long_database.raw.loans": "raw.loans", "a_long_database.mart.loans": "mart.loans"},
        {"/exports/2026/september/loans.csv": "loans.csv"},
        {"db.stg_quickbooks__bill_line": "…bill_line", "db.stg_quickbooks__bill_payment": "…bill_payment"},
        {
            "sales_receipt_lines_by_double_entry": "sales_rece…ble_entry",
            "refund_receipt_lines_by_double_entry": "refund_rec…ble_entry",
        },
    ],
)
def test_a_name_is_cut_to_what_tells_it_from_the_others(labels):
    assert shorten_names(labels, 20) == labels


def test_a_message_quotes_the_end_of_a_long_name():
    name = quoted(f"books.{'integration_tests_' * 5}.balance_sheet")
    assert (name[:7], name[-15:], len(name)) == ("“books.", ".balance_sheet”", 82)


def test_the_days_before_a_tables_last_build_share_a_box_unless_they_are_not_proven():
    reads = {"day0": []}
    for n in range(1, 31):
        reads |= {f"feed{n}": [], f"day{n}": [f"day{n - 1}", f"feed{n}"]}

    def boxes(**faults):
        steps = steps_of(reads | {"sheet": ["day30"]}, with_rows=reads, **faults)
        for key, step in steps.by_key.items():
            step.table.dataset_key = key.rstrip("0123456789")
        return {box.title for box in draw(steps).boxes}

    assert boxes() == {"sheet", "day30", "feed30", "29 daily builds"}
    assert boxes(unproven={"day10"}) >= {"19 daily builds", "day10", "9 daily builds"}
