import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import IntegrityError, transaction

from lineage_app.accounts.models import User
from lineage_app.journal.models import Entry
from reviews.changes.models import Candidate
from tests.support.bank import settle
from tests.support.desk import MEMO, TOTAL, version
from tests.support.people import PASSWORD


@pytest.fixture(autouse=True)
def _in_scope(desk):
    desk.in_scope()


def edit(desk, change, sql, *, by=None, expect=200):
    body = version("report", sql, reason="Corrected.")
    (by or desk.people.engineer).api("PUT", f"/changes/{change}", body, expect=expect)
    settle()


def test_a_wrong_person_password_or_state_is_told_why_and_changes_nothing(desk, people):
    both = people.add("both", "engineer", "risk_officer")
    change = desk.propose("report", TOTAL, by=both)
    assert all((people.risk_officer, people.preparer))
    entries = Entry.objects.count()
    assert "someone else has to decide" in desk.decide(change, by=both, expect=403)["detail"]
    assert "risk officer role" in desk.decide(change, by=people.preparer, expect=403)["detail"]
    assert "Only its proposer" in desk.decide(change, "withdraw", by=people.engineer, expect=403)["detail"]
    assert "not your password" in desk.decide(change, password="guess", expect=403)["detail"]
    assert "Only an approval" in desk.decide(change, "revoke", expect=409)["detail"]
    assert "changed since you read it" in desk.decide(change, digest="0" * 64, expect=409)["detail"]
    desk.decide(change, comment=" ", expect=400)
    added = [entry.kind for entry in Entry.objects.order_by("pk")[entries:]]
    assert (added, desk.state(change)) == (["wrong_password_given"], "validated")


@pytest.mark.parametrize("name", ["RISK_OFFICER", "Officer@Example.com"])
def test_the_author_behind_a_pipelines_token_cannot_decide_even_if_it_is_proposed_again(desk, people, name):
    User.objects.filter(pk=people.risk_officer.user.pk).update(email="officer@example.com")
    change = desk.propose("report", TOTAL, author=name)
    desk.decide(change, expect=403)
    desk.decide(change, "withdraw")
    again = desk.propose("report", TOTAL)
    desk.decide(again, expect=403)
    desk.decide(again, "withdraw", by=people.engineer)
    desk.decide(people.engineer.api("POST", "/baselines", {"reason": "Another way."}).json()["id"], expect=403)
    desk.decide(desk.propose_waiver(desk.open_findings("unapproved_version")[0]), expect=403)


def test_one_version_has_one_open_change(desk):
    change = desk.propose("report", TOTAL)
    assert f"Change {change} is already open" in desk.propose("report", f"{TOTAL};", "v2", expect=409)["detail"]


@pytest.mark.slow
def test_above_the_threshold_two_approve_and_an_edit_voids_the_first(desk, people):
    desk.policy(threshold="1000000")
    change = desk.propose("report", TOTAL)
    desk.decide(change, effective_until="2099-12-31")
    desk.decide(change, expect=403)
    desk.policy(threshold=None)
    assert (desk.state(change), desk.change(change)["approvers_needed"]) == ("validated", 2)
    desk.policy(threshold="1000000")
    seen = desk.change(change)["digest"]
    edit(desk, change, f"{TOTAL} WHERE true")
    desk.decide(change, by=desk.second_officer, digest=seen, expect=409)
    desk.decide(change, by=desk.second_officer, expect=409)
    digest = desk.change(change)["digest"]
    desk.decide(change, by=desk.second_officer, digest=digest, effective_until="2098-01-01")
    assert not desk.gate("report", f"{TOTAL} WHERE true")["allowed"]
    desk.decide(change, digest=digest, effective_until="2099-06-30")
    found = desk.change(change)
    assert (found["approved_by"], found["effective_until"]) == ("second_officer and risk_officer", "2098-01-01")
    assert [desk.gate("report", sql)["allowed"] for sql in (TOTAL, f"{TOTAL} WHERE true")] == [False, True]


@pytest.mark.slow
def test_a_returned_change_is_edited_by_its_proposer_alone_and_an_approved_one_by_nobody(desk, people):
    change = desk.propose("report", TOTAL)
    desk.decide(change, "return")
    desk.decide(change, expect=409)
    assert [item["task"] for item in people.engineer.get("/queue")["results"]] == [f"Edit or withdraw change {change}"]
    edit(desk, change, TOTAL, by=people.add("other", "engineer"), expect=403)
    edit(desk, change, TOTAL)
    desk.decide(change, digest=desk.change(change)["digest"])
    edit(desk, change, "SELECT 1", expect=409)
    with pytest.raises(IntegrityError, match="cannot be changed"), transaction.atomic():
        Candidate.objects.update(fingerprint="other")


def test_an_attachment_comes_back_as_a_download_for_those_who_may_see_rows(desk, people):
    change = desk.propose("report", TOTAL, attachments=[MEMO[0] | {"name": '..\\a/"x"\r\n.html'}])
    path = f"/proposals/{change}/attachments/{desk.change(change)['attachments'][0]['id']}"
    response = people.risk_officer.api("GET", path)
    assert (response.getvalue(), response["Content-Type"]) == (b"Voucher 17", "application/octet-stream")
    assert response["Content-Disposition"] == r'attachment; filename="\"x\"  .html"'
    people.add("other", "engineer").api("GET", path, expect=403)
    desk.propose("report", "SELECT 2", attachments=[{"name": "a", "content": "not base64!"}], expect=400)


def test_a_form_past_the_limit_on_files_is_refused(people):
    large = SimpleUploadedFile("large.pdf", b"x" * 33 * 1024 * 1024)
    assert people.engineer.browser.post("/new-baseline", {"reason": "x", "attachments": large}).status_code == 413


def test_on_the_page_a_wrong_password_keeps_the_comment_and_the_history_has_every_step(desk, people):
    change = desk.propose("report", TOTAL, reason="<script>x</script>")
    typed = {"choice": "approve", "comment": "Long thoughts.", "digest": desk.change(change)["digest"]}
    page = people.risk_officer.browser.post(f"/proposals/{change}/decide", typed | {"password": "no"}).text
    assert all(text in page for text in ("not your password", "Long thoughts."))
    assert people.risk_officer.browser.post(f"/proposals/{change}/decide", typed | {"password": PASSWORD}).url
    history = people.auditor.page(f"/history/proposal/{change}")
    assert all(text in history for text in ("Change proposed", "Change validated", "comment: Long thoughts."))
    assert "<script>x" not in history + people.auditor.page(f"/changes/{change}")


@pytest.mark.slow
def test_an_edit_does_not_hide_who_wrote_a_version(desk, people):
    older, theirs = desk.propose("report", "SELECT 1"), desk.propose("report", TOTAL, author="risk_officer")
    desk.decide(theirs, "withdraw")
    edit(desk, older, TOTAL)
    desk.decide(older, digest=desk.change(older)["digest"], expect=403)

    edit(desk, desk.propose("report", "SELECT 2", author="risk_officer"), "SELECT 3")
    desk.decide(desk.propose("report", "SELECT 2"), expect=403)


def test_an_author_who_is_named_afterwards_cannot_decide_on_a_waiver_or_a_baseline(desk, people):
    waiver = desk.propose_waiver(desk.open_findings("unapproved_version")[0])
    baseline = people.engineer.api("POST", "/baselines", {"reason": "Adoption."}).json()["id"]
    desk.decide(desk.propose("report", TOTAL, author="risk_officer"), "withdraw")
    desk.decide(waiver, expect=403)
    desk.decide(baseline, expect=403)


@pytest.mark.slow
def test_a_laxer_policy_does_not_reach_an_open_change_when_it_is_validated_again(desk):
    desk.policy(threshold="100")
    change = desk.propose("report", TOTAL)
    desk.policy(threshold=None)
    desk.bank.file("5")
    assert desk.change(change)["approvers_needed"] == 2
    assert desk.change(desk.propose("report", "SELECT 1"))["approvers_needed"] == 1
