"""Movements past a threshold, and their comments."""

from datetime import date
from decimal import Decimal

import pytest
from django.core.management import call_command

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.models import User
from reviews.filings.actions.drafts import refresh_draft
from reviews.filings.definitions import Threshold
from reviews.filings.models import Filing
from tests.support.bank import SOME_ENTRIES, Line, settle
from tests.support.closing import LINES, Close

JUNE, SEPTEMBER = "2026-06-30", "2026-09-30"
# a goes from 130 to 230, b from 1,007 to 1,011, and c appears.
LATER = [
    *SOME_ENTRIES,
    ("e5", "a", "credit", "100.00"),
    ("e6", "b", "credit", "4.00"),
    ("e7", "c", "credit", "60.00"),
]


def two_quarters(bank, **definition):
    close = Close(bank)
    close.define(**definition)
    for period, rows in [(JUNE, SOME_ENTRIES), (SEPTEMBER, LATER)]:
        bank.parameters["reporting_date"] = period
        close.run(rows)
        close.start()
    return close


def movements(close, show="past"):
    return {each["code"]: each for each in close.get(f"/movements?show={show}")["results"]}


def comment(close, code, text="A large deposit.", *, by=None, expect=201, **more):
    path = f"/filings/{close.filing}/lines/{code}/movement/comments"
    return (by or close.people.preparer).api("POST", path, {"text": text, **more}, expect=expect).json()


def tasks(person):
    return [each["task"] for each in person.get("/queue")["results"]]


@pytest.mark.parametrize(
    ("kind", "prior", "value", "expected"),
    [
        ("amount", 1000, 1100, False),
        ("amount", 1000, 1101, True),
        ("amount", -1000, -899, True),
        ("amount", 100, 149, False),
        ("amount", 0, 50, True),
        ("amount", None, 50, True),
        ("amount", 50, None, True),
        ("amount", None, 49, False),
        ("count", 10, 13, True),
        ("count", 10, 12, False),
        ("ratio", "0.10", "0.12", True),
        ("ratio", 0, None, True),
        ("ratio", 0, 0, False),
    ],
)
def test_a_movement_passes_both_limits_in_its_own_terms(kind, prior, value, expected):
    numbers = (None if each is None else Decimal(each) for each in (prior, value))
    assert Threshold(Decimal(10), amount=Decimal(50), count=Decimal(3)).is_passed(kind, *numbers) == expected


@pytest.mark.slow
def test_without_a_threshold_a_comment_is_asked_for_and_blocks_nothing(desk, people):
    close = two_quarters(desk.bank)
    found = movements(close)
    assert [(code, each["amount"], each["percent"]) for code, each in found.items()] == [
        ("a", "100.00", "76.90"),
        ("c", "60.00", None),
        ("share", "6.243222", "54.50"),
    ]
    assert list(movements(close, "all")) == ["all", "a", "c", "b", "count", "share"]
    assert "Comment on movements" in tasks(people.preparer)
    assert "3 movements have no comment" in people.engineer.page(f"/filings/{close.filing}")
    assert "It was blank, and is now $60." in people.engineer.page(f"/filings/{close.filing}/lines/c")
    desk.baseline()
    desk.sign(Line(desk.bank, close.filing))
    for code in found:
        comment(close, code)
    assert "Comment on movements" not in tasks(people.preparer)
    assert "cannot be replaced" in comment(close, "a", expect=409)["detail"]
    call_command("verify")


def test_a_set_threshold_blocks_until_each_movement_has_a_comment_on_its_two_values(desk, people):
    limits = [
        {"percent": "10", "amount": "50"},
        {"schedule": "RC-M", "percent": "100"},
        {"line": "all", "percent": "20"},
    ]
    close = two_quarters(desk.bank, thresholds=limits)
    line = Line(desk.bank, close.filing)
    desk.baseline()
    assert desk.blockers(line) == ["2 movements without a comment"]
    desk.sign(line, expect=409)
    seen = movements(close)["a"]["digest"]
    comment(close, "a", digest=seen)
    for outsider in (people.auditor, people.engineer):
        comment(close, "c", "A new product.", by=outsider, expect=403)
        assert "<textarea" not in outsider.page(f"/filings/{close.filing}/lines/c/movement/comments")
    comment(close, "c", "A new product.", by=people.risk_officer)
    comment(close, "b", "Within its threshold.")
    assert desk.blockers(line) == []

    close.run([*LATER, ("e8", "a", "credit", "1.00")])
    refresh_draft(Filing.objects.get(pk=close.filing), actor=User.objects.get(username="preparer"))
    settle()
    assert {code: each["comment"] and each["comment"]["text"] for code, each in movements(close).items()} == {
        "a": None,
        "c": "A new product.",
    }
    assert desk.blockers(line) == ["1 movement without a comment"]
    assert "It has lapsed" in people.auditor.page(f"/filings/{close.filing}/lines/a/movement/comments")
    assert "have changed" in comment(close, "a", digest=seen, expect=409)["detail"]
    comment(close, "a")

    # A replacement keeps the comments on the values that it leaves alone.
    replaced, line = close.filing, close.start()
    assert movements(close, "uncommented") == {}
    people.preparer.api("POST", f"/filings/{replaced}/lines/a/movement/comments", {"text": "Late."}, expect=409)
    desk.sign(line)


@pytest.mark.slow
def test_loosening_a_threshold_of_a_signed_report_takes_a_second_person(desk, people):
    close = Close(desk.bank)
    close.run()
    close.define(thresholds=[{"percent": "10"}, {"schedule": "RC-M", "percent": "50"}])
    line = close.start()
    desk.baseline()
    desk.sign(line)

    def put(*thresholds, expect, **more):
        body = {"thresholds": thresholds, **more}
        return people.preparer.api("PUT", "/reports/form/thresholds", body, expect=expect).json()

    assert (
        "more than 10% to more than 50%"
        in close.define([each | {"schedule": "RC-M"} for each in LINES], expect=409)["detail"]
    )
    put({"percent": "5"}, expect=200)
    assert close.define()["thresholds"][0]["percent"] == "5.00"
    assert "is removed" in put(expect=409)["detail"]
    put({"percent": "5"}, {"line": "count", "percent": "5", "count": "2"}, expect=409)
    assert "does not have" in put({"line": "z", "percent": "1"}, expect=400)["detail"]
    assert "negative" in put({"percent": "-1"}, expect=400)["detail"]
    assert "2 thresholds" in put({"percent": "1"}, {"percent": "2"}, expect=400)["detail"]
    desk.decide(put({"percent": "30"}, reason="Too many comments.", expect=202)["id"])
    assert people.auditor.get("/reports/form/thresholds")["thresholds"][0]["percent"] == "30.00"


@pytest.mark.slow
def test_thresholds_are_set_and_removed_on_a_page(bank, people):
    Close(bank).define()
    address, browser = "/reports/form/thresholds", people.preparer.browser
    assert browser.post(address, {"schedule": "RC", "percent": "10", "amount": "1,000"}).status_code == 302
    assert "Schedule RC" in people.auditor.page(address)
    assert "cannot be negative" in browser.post(address, {"percent": "-1"}).text
    assert "not both" in browser.post(address, {"schedule": "RC", "line": "a", "percent": "1"}).text
    assert browser.post(f"{address}?schedule=RC", {"schedule": "RC", "percent": "10", "remove": "1"}).status_code == 302
    assert people.auditor.get(address)["thresholds"] == []


@pytest.mark.slow
def test_an_auditor_who_may_not_see_the_prior_period_learns_nothing_of_it(bank, people):
    close = two_quarters(bank)
    comment(close, "a", "It was 130.")
    limit_access(people.auditor.user.pk, first_period=date(2026, 9, 1), actor=people.admin.user)
    path = f"/filings/{close.filing}"
    assert movements(close, "all") == {}
    assert close.get("/lines/a/movement/comments")["results"] == []
    for page in (
        f"{path}/movements",
        f"{path}/lines/a/movement/comments",
        f"{path}/lines/a",
        f"/history/filing/{close.filing}",
    ):
        assert "It was 130" not in people.auditor.page(page)
