import json

import pytest

from lineage_app.journal.models import Entry
from reviews.signoff.models import Assignment, ScheduleSignoff, Tick
from tests.evidence.integrity.superuser import ALL_IS_WELL, drop_triggers, erase, undone_afterwards, verdict
from tests.support import PASSWORD
from tests.support.bank import SOME_ENTRIES
from tests.support.closing import LINES, Close
from tests.support.forms import Tab

NOT_PREPARED, NOT_REVIEWED = (f"Schedule RC is not signed off as {each}" for each in ("prepared", "reviewed"))


def assign(people, schedules=("RC",), preparer="preparer", reviewer="risk_officer", expect=201, **more):
    body = {"schedules": list(schedules), "preparer": preparer, "reviewer": reviewer, **more}
    return people.preparer.api("POST", "/reports/form/assignments", body, expect=expect).json()


def sign_off(close, meaning, by=None, schedule="RC", expect=201, **more):
    signer = by or (close.people.preparer if meaning == "prepared" else close.people.risk_officer)
    body = {"meaning": meaning, "password": PASSWORD} | more
    return close.post(f"/schedules/{schedule}/sign-offs", body, expect, by=signer)


def schedule(close, code="RC"):
    return next(each for each in close.get("/schedules")["results"] if each["code"] == code)


def tasks(person):
    return [item["task"] for item in person.get("/queue")["results"] if "schedule" in item["task"]]


@pytest.fixture
def close(bank, people):
    assert people.risk_officer
    close = Close(bank).ready()
    assign(people)
    close.line = close.start()
    return close


@pytest.fixture
def defined(bank, people):
    assert people.risk_officer
    Close(bank).define()
    assign(people)


def test_a_schedule_is_signed_off_by_its_two_people_before_the_filings_first_signature(close, desk, people):
    desk.baseline()
    assert desk.blockers(close.line) == [NOT_PREPARED]
    assert (tasks(people.preparer), tasks(people.risk_officer)) == (["Sign off schedule RC as prepared"], [])
    sign_off(close, "reviewed", expect=409)
    sign_off(close, "prepared", by=people.add("colleague", "preparer"), expect=403)
    sign_off(close, "prepared", password="guess", expect=403)
    sign_off(close, "prepared", digest="0" * 64, expect=409)
    sign_off(close, "prepared", schedule="CI", expect=409)
    sign_off(close, "prepared", schedule="RZ", expect=404)
    sign_off(close, "prepared", digest=schedule(close)["digest"])
    assert NOT_REVIEWED in desk.sign(close.line, expect=409)["detail"]
    assert (tasks(people.preparer), tasks(people.risk_officer)) == ([], ["Sign off schedule RC as reviewed"])
    sign_off(close, "reviewed", by=desk.second_officer, expect=403)
    Tab(people.risk_officer.user).form(page := f"/filings/{close.filing}/schedules/RC", page).send(password=PASSWORD)
    assert (schedule(close)["sign_off"]["state"], schedule(close)["reviewed"]) == ("reviewed", {"done": 3, "total": 3})
    sign_off(close, "attested", expect=409)

    desk.sign(close.line)
    named = json.loads(Entry.objects.get(kind="filing_signed").payload.content)["schedules"]
    assert [(each["schedule"], each["name"]) for each in named] == [("RC", "preparer"), ("RC", "risk_officer")]
    assert [each["digest"] for each in desk.sign_off(close.line)["schedules"]] == [schedule(close)["digest"]] * 2
    assign(people, ["CI"])
    assert desk.blockers(close.line) == [], "a signed filing does not wait for people who are assigned afterwards"
    assert verdict() == ALL_IS_WELL

    drop_triggers()
    for alter in (
        lambda: ScheduleSignoff.objects.update(schedule="CI"),
        lambda: erase(Tick.objects.filter(pk=Tick.objects.last().pk)),
        lambda: erase(Assignment.objects.filter(schedule="CI")),
        lambda: Assignment.objects.update(reviewer=desk.second_officer.user),
    ):
        with undone_afterwards():
            alter()
            assert "journal entry" in verdict()


@pytest.mark.slow
def test_a_sign_off_lapses_only_if_one_of_its_own_lines_changes(close, desk, people):
    sign_off(close, "prepared")
    sign_off(close, "reviewed")
    close.post("/values", {"values": {"signer": "The CFO"}}, expect=None)
    close.run()
    close.post("/refresh", expect=None)
    assert schedule(close)["sign_off"]["state"] == "reviewed"
    close.run([*SOME_ENTRIES, ("late", "b", "credit", 50)])
    close.post("/refresh", expect=None)
    after = schedule(close)
    assert (after["sign_off"]["state"], after["sign_off"]["in_force"]) == ("lapsed", [])
    assert after["reviewed"] == {"done": 1, "total": 3}
    assert NOT_PREPARED in desk.blockers(close.line)
    assert "A line has changed since" in people.auditor.page(f"/filings/{close.filing}/schedules/RC")
    sign_off(close, "prepared")
    assert NOT_REVIEWED in desk.blockers(close.line)


@pytest.mark.slow
def test_a_reviewer_marks_a_whole_schedule_unless_they_prepared_it(close, people):
    both = people.add("both", "preparer", "risk_officer")
    assign(people, preparer="both")
    sign_off(close, "prepared", by=both)
    close.post("/schedules/RC/ticks", expect=403, by=both)
    close.post("/lines/a/ticks", expect=403, by=both)
    close.post("/schedules/RC-M/ticks", {"digest": "0" * 64}, expect=409, by=both)
    assert [close.post("/schedules/RC-M/ticks", by=both)["marked"] for _ in range(2)] == [2, 0]
    assert [schedule(close, code)["reviewed"]["done"] for code in ("RC", "RC-M")] == [0, 2]


@pytest.mark.slow
@pytest.mark.usefixtures("defined")
def test_a_reviewer_is_replaced_or_taken_away_only_with_a_second_person(desk, people):
    def reviewers():
        return [each["reviewer"] for each in people.auditor.get("/reports/form/assignments")["results"]]

    assert desk.second_officer
    assert "needs a second person" in assign(people, preparer=None, reviewer=None, expect=409)["detail"]
    assign(people, reviewer="second_officer", expect=409)
    removal = assign(people, preparer=None, reviewer=None, reason="It is empty.", expect=202)["proposal"]
    assert reviewers() == ["risk_officer", None, None]
    desk.decide(removal)
    assert reviewers() == [None, None, None]

    assign(people, ["RC", "CI"])
    overtaken = assign(people, reviewer="second_officer", reason="On leave.", expect=202)["proposal"]
    assign(people, preparer=people.add("colleague", "preparer").user.username)
    assert "assigned again" in desk.decide(overtaken, expect=409)["detail"]


@pytest.mark.slow
@pytest.mark.usefixtures("defined")
def test_a_line_leaves_a_reviewed_schedule_only_with_a_second_person(bank):
    moved = [LINES[0] | {"schedule": "RC-M"}, *LINES[1:]]
    assert "loses 1 line: a." in Close(bank).define(moved, expect=409)["detail"]
    Close(bank).define([*LINES[:-1], LINES[-1] | {"schedule": "RC"}])
    Close(bank).define(moved, reason="It belongs there.", expect=202)


@pytest.mark.slow
@pytest.mark.usefixtures("defined")
def test_a_schedule_needs_two_people_with_the_roles_for_it(people):
    people.add("both", "preparer", "risk_officer")
    for wrong, field in (
        ({"preparer": "both", "reviewer": "both"}, "reviewer"),
        ({"reviewer": "preparer"}, "reviewer"),
        ({"preparer": None}, "preparer"),
        ({"preparer": "nobody"}, "preparer"),
        ({"schedules": ["RZ"]}, "schedules"),
    ):
        assert [each["field"] for each in assign(people, **wrong, expect=400)["errors"]] == [field]
