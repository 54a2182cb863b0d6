"""The daily verification, the status page, and verifying while people work."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.journal.models import Entry
from lineage_app.journal.sealing.keys import key_file, load_keys
from lineage_app.snapshots import store
from reviews.evidence.integrity import actions
from reviews.evidence.integrity.checks.facts import consistent_read
from reviews.evidence.integrity.models import Occasion, Verification
from tests.evidence.integrity.superuser import ALL_IS_WELL, seal, verdict
from tests.journal.sealing.test_sealing import in_a_thread, write
from tests.support.bank import settle
from tests.support.people import PASSWORD


def test_it_runs_once_a_day_from_the_journals_second_day(people, monkeypatch):
    def sweep_on(day):
        monkeypatch.setattr(timezone, "now", lambda: began + timedelta(days=day))
        do_pending()
        return Verification.objects.count()

    assert people.auditor
    began = timezone.now()
    assert [sweep_on(day) for day in (0.9, 1.1, 1.1, 2, 2.2)] == [0, 1, 1, 1, 2]
    Verification.objects.create(result="passed", checks=[], started_at=began, ended_at=began + timedelta(days=999))
    assert sweep_on(3.3) == 4


def test_a_failure_is_sent_to_admins_and_risk_officers(bank, people, settings):
    store.remove(name := bank.source().snapshot)
    for person in (people.admin, people.risk_officer, people.auditor, people.engineer):
        User.objects.filter(pk=person.user.pk).update(email=f"{person.user.username}@bank.example")
    settings.TIEOUT_EMAIL_URL = "smtp://127.0.0.1"  # no worker runs, so nothing is sent
    actions.verify(Occasion.SCHEDULE)
    notices = [each.detail for each in Work.objects.filter(kind="notifications.email")]
    assert sorted(each["to"] for each in notices) == ["admin@bank.example", "risk_officer@bank.example"]
    assert f"{name} is missing from the store" in notices[0]["text"]


@pytest.mark.parametrize(("earlier", "notices"), [("2027-03-15T01:00Z", 0), ("2027-02-15T01:00Z", 1)])
def test_one_that_stays_unfinished_is_announced_once_a_day(people, settings, monkeypatch, earlier, notices):
    User.objects.filter(pk=people.admin.user.pk).update(email="admin@bank.example")
    settings.TIEOUT_EMAIL_URL = "smtp://127.0.0.1"  # no worker runs, so nothing is sent
    Verification.objects.create(result="unfinished", checks=[], started_at=earlier, ended_at=earlier)
    monkeypatch.setattr(actions, "CHECKS", {"The store": lambda: 1 / 0})
    monkeypatch.setattr(timezone, "now", lambda: datetime.fromisoformat("2027-03-15T02:00Z"))
    actions.verify(Occasion.SCHEDULE)
    assert Work.objects.filter(kind="notifications.email").count() == notices


def test_the_page_and_the_api_show_the_last_result_and_can_ask_for_another(bank, people):
    auditor, name = people.auditor, bank.source().snapshot
    assert (auditor.get("/integrity")["checkpoint"], "Not verified yet" in auditor.page("/integrity")) == (None, True)
    checkpoint = seal()
    auditor.browser.post("/integrity")
    assert "under way" in auditor.page("/integrity")
    settle()
    status = auditor.get("/integrity")
    assert (status["last"]["result"], status["is_under_way"]) == ("passed", False)
    assert (status["checkpoint"], status["public_key"]) == (checkpoint.note, str(load_keys().current.public))
    assert ALL_IS_WELL.rstrip(".") in auditor.page("/integrity")

    store.remove(name)
    assert auditor.api("POST", "/integrity", expect=202).json()["is_under_way"]
    settle()
    assert f"{name} is missing from the store" in auditor.page("/integrity")
    key_file().unlink()
    assert "The key cannot be read" in auditor.page("/integrity")


@pytest.mark.needs_postgresql
def test_a_check_does_not_see_what_commits_while_it_reads(committing):
    with ThreadPoolExecutor() as pool, consistent_read():
        before = Entry.objects.count()
        in_a_thread(pool, lambda: write(1)).result()
        assert Entry.objects.count() == before
    assert Entry.objects.count() == before + 1


def test_work_that_is_still_pending_raises_no_alarm(desk, people):
    def decide(choice):
        body = {"decision": choice, "comment": "Read it.", "password": PASSWORD}
        people.risk_officer.api("POST", f"/proposals/{baseline}/decisions", body)

    desk.in_scope()
    baseline = people.engineer.api("POST", "/baselines", {"reason": "Adoption."}).json()["id"]
    for decision in ("approve", "revoke"):
        decide(decision)
        assert verdict() == ALL_IS_WELL
        settle()
        assert verdict() == ALL_IS_WELL
