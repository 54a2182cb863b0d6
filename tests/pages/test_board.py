"""The page that shows how much is proven."""

import csv
import io
from decimal import Decimal

import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext

from lineage_app.accounts.actions.auditor_limits import limit_access
from reviews.filings import roll_ups
from reviews.filings.models import FiledLine, LaterProof
from reviews.pages import board
from reviews.pages.proven_shares import Share
from tests.support.bank import settle
from tests.support.closing import LINES, Close
from tests.support.sharing import shared

VALUES = {"a": "130.25", "b": "1006.50", "all": "1136.75", "count": "4", "signer": "The CFO"}
FIGURES = ("Lines proven", "Lines", "Value proven", "Value", "By value")


def exported(person, *headings, **query):
    rows = csv.DictReader(io.StringIO(person.page("/board", **{"proven-export": "csv"}, **query)))
    return [tuple(row[each] for each in headings) for row in rows]


def latest(person):
    table = BeautifulSoup(person.page("/board"), "html.parser").select_one("#latest tbody")
    return [[cell.get_text().split()[-1] for cell in row.select("td") if not cell.svg] for row in table.select("tr")]


def test_value_has_no_total_twice_and_no_count_and_a_waived_line_is_not_proven(desk, people):
    close = Close(desk.bank).ready(lines=LINES, rules=[{"total": "all", "plus": ["a", "b", "c"]}])
    close.start(rounding="0.01")
    assert exported(people.auditor, *FIGURES) == [("5", "5", "1136.75", "1136.75", "100.00")]
    close.start(rounding="0.01", values=VALUES | {"a": "-130.25", "all": "876.25", "share": "11.46"})
    desk.waive_all()
    assert (close.statuses["a"], close.statuses["all"], close.statuses["count"]) == ("broken", "broken", "proven")
    assert exported(people.auditor, *FIGURES) == [("3", "5", "1006.50", "1136.75", "88.50")]
    assert latest(people.auditor) == [["Form", "bank", "2026-09-30", "signed", "60.0%", "88.5%"]]


@pytest.mark.slow
def test_an_attested_filing_counts_until_its_amendment_is_signed_and_can_lose_its_proof(desk, people):
    line = shared(desk.ready_line)
    for meaning in ("prepared", "reviewed", "attested"):
        desk.sign(line, meaning)
    desk.bank.file("1000", reason="A typing error.")
    assert exported(people.auditor, "Signed", "Version", "Value proven", "Value") == [
        ("not signed", "Amendment", "0.00", "1000.00"),
        ("attested", "Original", "1136.75", "1136.75"),
    ]
    assert latest(people.auditor) == [["Form", "bank", "2026-09-30", "Attested", "100.0%", "100.0%"]]
    LaterProof.objects.create(line=FiledLine.objects.get(filing=line.filing), status="broken")
    assert latest(people.auditor)[0][-2:] == ["0.0%", "0.0%"]


def test_a_limited_auditor_sees_only_their_entities_and_more_filings_take_no_more_queries(bank, people, monkeypatch):
    shared(bank.simple_line)

    def count_queries():
        with CaptureQueriesContext(connection) as queries:
            people.auditor.page("/board")
        return len(queries)

    few = [count_queries() for _ in range(2)][-1]
    for entity, period in (("north", "2026-09-30"), ("north", "2026-06-30"), ("south", "2026-06-30")):
        bank.file("5", entity=entity, period=period, wait=False)
    settle()
    assert count_queries() <= few
    monkeypatch.setattr(board, "PERIODS", 1)
    limit_access(people.auditor.user.pk, entities=["north"], actor=people.admin.user)
    assert exported(people.auditor, "Entity", "Period") == [("north", "2026-09-30")]
    assert exported(people.auditor, "Period", periods="all") == [("2026-09-30",), ("2026-06-30",)]
    page = people.auditor.page("/board")
    assert ("south" in page, "Show all periods" in page) == (False, True)


@pytest.mark.parametrize(
    ("amounts", "totals", "size"),
    [
        ({"T": 7}, {"T": {"A": 1, "B": 1}}, 7),
        ({"A": 5, "B": 2, "T": 7}, {"T": {"A": 1, "B": 1}, "B": {"T": 1, "A": -1}}, 7),
        ({"A": 5, "B": 2, "T": 7, "X": 1, "G": 6}, {"T": {"A": 1, "B": 1}, "G": {"T": 1, "X": -1}}, 8),
    ],
    ids=["a total without its parts", "a part that is also stated as a difference", "a total of totals"],
)
def test_each_amount_counts_once(amounts, totals, size):
    totals = {code: {part: Decimal(times) for part, times in parts.items()} for code, parts in totals.items()}
    own = roll_ups.own_amounts({code: Decimal(n) for code, n in amounts.items()}, roll_ups.without_loops(totals))
    assert sum(map(abs, own.values())) == size


def test_only_all_of_it_is_a_hundred_percent():
    assert Share(Decimal(10**40 - 1), Decimal(10**40)).percent == Decimal("99.9")
    assert Share(Decimal(0), Decimal(0)).percent is None
