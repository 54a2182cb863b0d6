"""An incident gives no way round the bank's other controls."""

import pytest
from django.utils import timezone

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.actions.users import save_user
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.models import Work
from lineage_app.findings.models import Finding
from lineage_app.journal.models import Entry
from reviews.incidents.work import MEASURE
from tests.incidents.group import BAD_ROW, JUNE
from tests.support.bank import settle

pytestmark = pytest.mark.one_database


@pytest.mark.parametrize(("threshold", "state"), [("810000", "waived"), ("809999.99", "open")])
def test_one_officers_decision_waives_no_finding_that_needs_two(group, threshold, state):
    group.desk.policy(threshold=threshold)
    group.open()
    group.decide(group.parent, False)
    group.run("east", first="90000.00")
    group.sign(group.decide(group.east, True)["amendment"])
    assert Finding.objects.get(kind="source_corrected").state == state


def test_a_draft_cannot_be_signed_while_the_filings_are_being_searched(group, people):
    group.run("east", JUNE)
    june = group.draft("east", JUNE)
    people.preparer.api("POST", "/incidents", {"reason": "Keyed wrongly.", "rows": BAD_ROW})
    group.sign(june, "prepared", expect=409)


def test_it_stays_open_while_the_measuring_of_a_filing_has_stopped(group):
    group.open()
    group.decide(group.east, False)
    request_work(MEASURE, [group.west])
    Work.objects.filter(kind=MEASURE).update(stopped_at=timezone.now())
    group.decide(group.parent, False)
    assert group.state == "open"
    Work.objects.filter(kind=MEASURE).update(stopped_at=None)
    settle()
    assert group.state == "closed"


def test_the_history_of_a_filing_that_was_only_checked_does_not_tell_of_the_incident(group, people):
    group.open()
    auditor = people.add("west_auditor", "auditor")
    limit_access(auditor.user.pk, entities=["west"], actor=people.admin.user)
    assert "Incident measured" not in auditor.page(f"/history/filing/{group.west}")
    entries = Entry.objects.filter(kind="incident_measured")
    assert [auditor.browser.get(f"/journal/{each.pk}").status_code for each in entries] == [404] * 3


def test_whoever_named_the_correction_cannot_decide_with_a_role_gained_since(group, people):
    wrong = group.run("east", JUNE)
    june = group.draft("east", JUNE)
    group.open(run={"run_id": wrong})
    people.engineer.api("POST", f"{group.path}/correction", {"corrected_run_id": group.run("east", JUNE, "90000.00")})
    settle()
    people.engineer.user.roles = ["engineer", "risk_officer"]
    save_user(people.engineer.user, "user_changed", actor=None)
    assert "named its correction" in group.decide(june, False, by=people.engineer, expect=403)["detail"]
    assert "Decide whether to amend" not in people.engineer.page("/queue")
