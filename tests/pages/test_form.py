"""A filing's pages, for a report with schedules and every kind of line."""

import csv
import io
import re

import pytest
from django.urls import reverse

from tests.config.test_access import ALLOWED, QUERIES, routes
from tests.support.bank import settle
from tests.support.closing import LINES, Close

EMPTY = LINES[0] | {"code": "none", "title": "Loans > Nothing", "where": {"code": "z"}, "number": "1.z"}
SUMMED = LINES[0] | {"code": "sum", "title": "Loans > In all", "where": {}, "total": True, "number": "10"}
NOTE = {"code": "note", "title": "A note", "schedule": "CI", "kind": "text"}
EDIT = {"id": "Q1", "kind": "quality", "formula": "cc:count < 0", "message": "Too many."}


@pytest.fixture
def close(bank):
    """Its draft leaves `b` blank although its cell has a value, and mistypes `c`. There is a prior quarter."""
    close = Close(bank).ready(lines=[*LINES, EMPTY, SUMMED, NOTE], currency="EUR", edits=[EDIT])
    close.start(period="2026-06-30", values={"a": "7000000", "count": "1234", "signer": "The last CFO"})
    close.start()
    close.post("/values", {"values": {"b": None, "c": "1", "signer": "<b>The CFO</b>"}}, expect=None)
    return close


def page(close, path="", **query):
    return close.people.preparer.page(f"/filings/{close.filing}{path}", **query)


def codes(close, path="/lines", **query):
    return re.findall(r"<code>(\w+)</code>", page(close, path, **query))


def test_the_form_shows_each_kind_in_its_own_unit_and_finds_what_needs_attention(close, desk, people):
    memo = page(close, "/schedules/RC-M")
    assert re.search(r">\d+\.\d+%</a>", memo)
    assert ">1,234</a>" in memo, "the prior count"
    assert re.search(r"&lt;b&gt;The CFO.*The last CFO.*<i>blank</i>", page(close, "/schedules/CI"), re.DOTALL)
    for path in ("", "/schedules/RC", "/sign-off", "/trend", "/lines/a", "/lines/count", "/lines/share"):
        assert not re.search(r"\$|[Dd]ollar", page(close, path)), path

    people.auditor.api("POST", f"/filings/{close.filing}/lines/all/questions", {"text": "Why?"})
    expected = {"not_proven": ["c"], "blank_with_value": ["b"], "failed_edit": ["count"], "open_question": ["all"]}
    assert {name: codes(close, show=name) for name in expected} == expected
    assert "a" in codes(close, "/schedules/RC", show="uncommented")
    assert "none" not in codes(close, show="attention")
    standing = {each["code"]: each for each in close.get("/schedules")["results"]}
    assert (standing["RC"]["proven"], standing["CI"]["proven"]) == ({"done": 3, "total": 5}, {"done": 0, "total": 0})
    assert standing["RC-M"]["attention"]["failed_edit"] == ["count"]

    searches = {"SHARE": ["share"], "rc 1": ["a", "b", "c", "none"], "1(b)": ["b"], "loans all": ["sum"], "x y": []}
    assert {text: codes(close, find=text) for text in searches} == searches

    exported = {row["Code"]: row for row in csv.DictReader(io.StringIO(page(close, **{"lines-export": "csv"})))}
    assert exported.keys() == {"a", "b", "c", "all", "count", "share", "signer", "sum"}
    assert (exported["signer"]["2026-09-30"], exported["count"]["Prior: 2026-06-30"]) == ("<b>The CFO</b>", "1234.00")
    for column in range(1, 8):
        assert "The CFO" in page(close, "/lines", **{"lines-sort": column})


@pytest.mark.slow
def test_a_long_schedule_is_paged_and_repeats_its_headings(close, monkeypatch):
    monkeypatch.setattr("reviews.pages.schedules.LINES_A_PAGE", 5)
    assert [codes(close, "/schedules/RC", page=n) for n in (1, 2)] == [["a", "b", "c", "all", "none"], ["sum"]]
    assert ">Loans</td>" in page(close, "/schedules/RC", page=2)


@pytest.mark.slow
def test_every_route_that_takes_a_line_copes_with_every_kind(close, people):
    simple = {each.name for each in routes() if each.pattern.converters.keys() == {"filing_id", "code"}}
    asked = [(method, name, roles) for (method, name), roles in ALLOWED.items() if name in simple and roles]
    assert {"line", "api-rows", "movement", "tick"} <= simple
    for _ in range(2):  # a first visit may only start work
        for code in ("b", "none", "signer", "note", "count", "share", "sum"):
            for method, name, roles in asked:
                address = reverse(name, args=[close.filing, code]) + QUERIES.get(name, "")
                response = getattr(people, max(roles)).browser.generic(method, address)
                response.getvalue()
                assert response.status_code < 500, (method, name, code)
        settle()
    said = {code: page(close, f"/lines/{code}") for code in ("b", "none", "signer", "sum")}
    assert "Blank, but its cell holds €" in said["b"]
    assert "Its cell is empty too." in said["none"]
    assert "Schedule CI</a>" in said["signer"]
    assert "all the rows of its dataset" in said["sum"]
    assert "&lt;b&gt;The CFO" in people.auditor.page("/search", q="signer")
    for path in ("/", "/lineage", "/queue"):
        people.preparer.page(path)


@pytest.mark.slow
def test_a_long_amendment_lists_the_values_that_changed_whatever_their_kind(bank, desk, monkeypatch):
    monkeypatch.setattr("reviews.signoff.views.COMPARED_A_PAGE", 6)
    close = Close(bank).ready()
    signed = close.start()
    desk.baseline()
    desk.sign(signed)
    close.start(reason="The signer was left out.")
    close.post("/values", {"values": {"signer": "The CFO", "count": None}}, expect=None)

    def listed(**query):
        return re.findall(r'data-label="Line"[^>]*>([^<]+)', page(close, "/comparison", **query))

    assert listed() == ["CI Who signs", "RC-M 1 Item count"]
    assert len(listed(all=1)) == 6
    assert "<strong>2 values</strong>" in page(close, "/comparison", all=1)
