from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin
from lineage_app.journal.models import Entry
from tests.support.bank import NET

CAUSE = Cause(FindingKind.SNAPSHOT_MISSING, "A job", "It is missing.", "/runs")


def test_a_cause_is_open_once_and_is_a_new_finding_when_it_comes_back(db):
    for causes in ([CAUSE], [CAUSE], [], [CAUSE]):
        report_causes(FindingOrigin(FindingCheck.GAPS, 1), causes)
    report_causes(FindingOrigin(FindingCheck.REPLAY, 1), [])
    assert list(Finding.objects.order_by("pk").values_list("state", flat=True)) == ["closed", "open"]
    journalled = Entry.objects.order_by("pk").values_list("kind", flat=True)
    assert list(journalled) == ["finding_opened", "finding_closed", "finding_opened"]


def test_the_list_narrows_by_state_and_kind_and_refuses_others(bank, people):
    report_causes(FindingOrigin(FindingCheck.GAPS, 1), [CAUSE])
    assert [each["run_id"] for each in bank.listed("/findings?state=open&kind=snapshot_missing")] == [None]
    assert bank.listed("/findings?kind=replay_mismatch") == bank.listed("/findings?state=closed") == []
    assert "open, waived, closed" in people.auditor.api("GET", "/findings?state=opne", expect=400).json()["detail"]
    assert "1 open finding" in people.auditor.page("/")


def test_a_wrong_filing_raises_findings_that_its_correction_closes(bank):
    source = bank.source()
    bank.sql("report", NET.format("entries"), source)
    right = bank.last_run
    bank.parameters["reporting_date"] = "2026-06-30"
    bank.sql("report", NET.format("entries"), source)
    bank.file("80.00", runs=[bank.last_run])
    assert bank.findings() == ["period_mismatch", "unexplained_amount"]
    bank.file("77.25", runs=[right])
    assert bank.findings() == []


def test_a_finding_has_an_owner_a_date_and_comments_and_is_in_its_owners_queue(desk, people):
    desk.in_scope()
    path = f"/findings/{desk.open_findings('unapproved_version')[0]['id']}"
    assert [item["task"] for item in people.risk_officer.get("/queue")["results"]] == ["Give findings an owner"]
    assert people.auditor
    people.risk_officer.api("PUT", f"{path}/assignment", {"owner": "auditor", "due_on": "2020-01-31"}, expect=400)
    people.risk_officer.api("PUT", f"{path}/assignment", {"owner": "engineer", "due_on": "2020-01-31"})
    people.auditor.api("POST", f"{path}/comments", {"text": "Since when?"})
    found = people.auditor.get(path)
    assert (found["owner"], found["due_on"], found["comments"][0]["text"]) == ("engineer", "2020-01-31", "Since when?")
    assert "Overdue" in people.engineer.page("/queue")


def test_an_origin_is_spelled_as_earlier_releases_stored_it():
    origins = [
        FindingOrigin(FindingCheck.REPLAY, 12),
        FindingOrigin(FindingCheck.FILING, 3, "lines"),
        FindingOrigin(FindingCheck.SENDER, None, "9f"),
    ]
    assert list(map(str, origins)) == ["replay:12", "filing:3:lines", "sender:9f"]
