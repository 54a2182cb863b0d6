from datetime import timedelta

from django.utils import timezone

from tests.support.bank import settle
from tests.support.desk import TOTAL, version
from tests.support.sharing import shared

NEW = f"{TOTAL} WHERE amount > 0"
EMERGENCY = {"emergency": True, "ticket": "INC-1", "fallback_plan": "Go back."}


def edit(desk, change, sql, **more):
    desk.people.engineer.api("PUT", f"/changes/{change}", version("report", sql, reason="It is right.", **more))
    settle()


def test_an_emergencys_page_says_what_the_gate_does(desk, people):
    def may_run():
        page = people.auditor.page(f"/changes/{change}")
        assert ("may run already" in page) != ("The gate stops" in page)
        return "may run already" in page, desk.gate("report", NEW)["allowed"]

    desk.in_scope()
    change = desk.propose("report", NEW, **EMERGENCY)
    assert may_run() == (True, True)
    desk.decide(change, "return")
    edit(desk, change, NEW, **EMERGENCY)
    assert may_run() == (False, False)


def test_a_returned_change_shows_the_comment_on_its_form_and_then_all_that_was_edited(desk, people):
    desk.in_scope()
    change = desk.propose("report", NEW)
    desk.decide(change, "return", comment="Keep <b>zero</b> amounts.")
    assert "Keep &lt;b&gt;zero&lt;/b&gt; amounts." in people.engineer.page(f"/changes/{change}/edit")
    assert 'id="edits"' not in people.risk_officer.page(f"/changes/{change}")
    edit(desk, change, f"{NEW} OR amount = 0")
    edit(desk, change, f"{NEW} OR amount = 0", ticket="REG-2")
    edits = people.risk_officer.page(f"/changes/{change}").partition('id="edits"')[2].partition("</section>")[0]
    assert "<ins> OR amount = 0</ins>" in edits
    assert ("Ticket, now" in edits, "Reason, now" in edits) == (True, False)


def test_the_form_for_a_revocation_lists_the_runs_that_then_lose_their_approval(desk, people):
    def listed(day):
        return people.risk_officer.page(f"/changes/{change}", effective_until=day)

    desk.bank.clock = timezone.now() - timedelta(days=30)
    desk.in_scope()
    change = desk.approved("report", TOTAL)
    desk.approved("report", NEW)
    desk.run(sql=NEW)
    today, yesterday = (timezone.localdate() - timedelta(days=days) for days in (0, 1))
    assert "No run loses its approval" in listed(today)
    assert all("1 run loses its approval" in listed(day) for day in (yesterday, "", "no day"))
    desk.decide(change, "revoke", effective_until=str(yesterday))
    assert [each["run_id"] for each in desk.open_findings("unapproved_version")] == ["report-1"]


def test_an_adjustment_is_not_offered_for_revocation_once_its_filing_is_signed(desk, people):
    shared(desk.ready_line)
    line = desk.bank.file("1137.75")
    desk.decide(adjustment := desk.adjust(line, "1.00"))
    assert "Revoke it" in people.risk_officer.page(f"/proposals/{adjustment}")
    desk.sign(line)
    assert "Revoke it" not in people.risk_officer.page(f"/proposals/{adjustment}")
    desk.decide(adjustment, "revoke", expect=409)


def test_an_author_is_offered_only_what_their_role_allows(desk, people):
    desk.in_scope()
    page = people.auditor.page(f"/changes/{desk.propose('report', NEW, author='auditor')}")
    assert (">Edit</a>" in page, "Withdraw it" in page) == (False, False)
