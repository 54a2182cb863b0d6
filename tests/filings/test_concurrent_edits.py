"""Two preparers who change one report at the same time lose nothing."""

import pytest

from reviews.filings.views import reports, thresholds
from tests.support.closing import LINES, Close
from tests.support.forms import Tab

THRESHOLDS = "/reports/form/thresholds"


@pytest.fixture
def close(bank):
    close = Close(bank)
    close.define()
    return close


def just_before(monkeypatch, view, action, change):
    """Has someone else's change saved after the view has read the report, and before it saves its own."""
    real = getattr(view, action)

    def late(*arguments, **options):
        monkeypatch.undo()
        change()
        return real(*arguments, **options)

    monkeypatch.setattr(view, action, late)


def test_the_editor_does_not_undo_a_change_that_is_saved_just_before_its_own(close, people, monkeypatch):
    form = Tab(people.preparer.user).form("/reports/form/edit?find=signer")
    just_before(monkeypatch, reports, "define_report", lambda: close.define([LINES[0] | {"title": "Cash"}, *LINES[1:]]))
    page = form.post({"form-0-title": "Signer"}).text
    assert ("has just been changed" in page, 'value="Signer"' in page) == (True, True)
    form.post({"form-0-title": "Signer"})
    titles = [line["title"] for line in people.auditor.get("/reports/form")["lines"]]
    assert (titles[0], titles[-1]) == ("Cash", "Signer")


@pytest.mark.parametrize("is_a_race", [True, False])
def test_a_threshold_does_not_undo_one_that_its_sender_has_not_seen(close, people, monkeypatch, is_a_race):
    def set_another():
        people.preparer.api("PUT", THRESHOLDS, {"thresholds": [{"line": "a", "percent": "5"}]})

    form = Tab(people.preparer.user).form(THRESHOLDS)
    just_before(monkeypatch, thresholds, "set_thresholds", set_another) if is_a_race else set_another()
    page = form.post({"line": "b" if is_a_race else "a", "percent": "90"}).text
    assert ("has just been changed" if is_a_race else "already has a threshold") in page
    assert [(each["line"], each["percent"]) for each in people.auditor.get(THRESHOLDS)["thresholds"]] == [("a", "5.00")]
