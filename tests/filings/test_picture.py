from collections import Counter
from decimal import Decimal
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineage_app.web.names import fitted
from reviews.filings.folding import MAX_STEPS
from reviews.filings.picture import MAX_ACROSS, Picture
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


def titles(picture):
    return {box.title for box in picture.boxes if box.step}


def test_a_long_trace_shows_the_line_what_is_not_proven_and_the_sources_with_rows(books):
    picture = Picture(books, chosen="stg15")
    assert titles(picture) >= {"sheet", "ledger", "tmp9", "raw3", "raw20", "stg15"}
    assert sum(bool(box.width) for box in picture.boxes) <= MAX_STEPS


def test_clicking_on_folds_opens_the_whole_trace(books):
    picture = Picture(books)
    while box := next((box for box in picture.boxes if box.fold), None):
        before, picture = titles(picture), Picture(books, chosen=box.opens_on, opened=box.opened)
        assert titles(picture) > before
    assert titles(picture) == titles(Picture(books, unfolded=True)) == set(books.by_key)
    assert titles(Picture(books, opened="x.-1.9999..")) == titles(Picture(books))


@given(st.data())
def test_every_step_and_edge_is_drawn_once_and_no_boxes_overlap(data):
    keys = [f"t{n}" for n in range(data.draw(st.integers(1, 40)))]
    reads = {key: [] for key in keys}
    for n, key in enumerate(keys[:-1]):
        for reader in data.draw(st.sets(st.sampled_from(keys[n + 1 :]), min_size=1, max_size=3)):
            reads[reader].append(key)
    steps = steps_of(reads, unproven=data.draw(st.sets(st.sampled_from(keys))))
    picture = Picture(steps, chosen=data.draw(st.sampled_from(keys)))
    boxes = [box for box in picture.boxes if box.width]
    held = [(step.key, box) for box in boxes for step in (box.fold.steps if box.fold else [box.step])]
    assert sorted(key for key, _ in held) == sorted(keys)

    def past_lanes(box):
        return box if box.width else past_lanes(box.readers[0])

    box_of = dict(held)
    edges = {(box_of[key], box_of[reader]) for reader, inputs in reads.items() for key in inputs}
    assert {(box, past_lanes(each)) for box in boxes for each in box.readers} == {(a, b) for a, b in edges if a != b}
    assert max(Counter(box.level for box in boxes).values()) <= MAX_ACROSS
    assert all(0 <= box.x <= picture.width - box.width for box in picture.boxes)
    assert all(a.level != b.level or abs(a.x - b.x) > a.width for a, b in combinations(boxes, 2))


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
    assert fitted(labels, 20) == labels


def test_a_message_quotes_the_end_of_a_long_name():
    name = quoted(f"books.{'integration_tests_' * 5}.balance_sheet")
    assert (name[:7], name[-15:], len(name)) == ("“books.", ".balance_sheet”", 82)
