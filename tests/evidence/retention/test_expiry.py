"""Proposing an expiry, and carrying it out."""

import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from lineage_app.core.work.actions import NotYet
from lineage_app.ingest.tasks.graph_builds import build_graph
from lineage_app.journal.models import Entry, Expired
from lineage_app.snapshots import store
from lineage_app.snapshots.models import ExpiredSnapshot
from reviews.evidence.retention import candidates
from reviews.evidence.retention.models import Listed
from reviews.evidence.retention.tasks import dry_runs, expiries
from tests.support.bank import settle
from tests.support.events import dataset


def test_it_takes_a_second_person(old):
    proposal = old.propose(by=old.people.risk_officer)
    old.desk.decide(proposal, expect=403)
    assert old.has_events(old.run_id)
    old.desk.decide(proposal, by=old.desk.second_officer)
    assert not old.has_events(old.run_id)
    assert not old.has(old.snapshot)


@pytest.mark.slow
def test_each_batch_is_journalled_and_names_what_it_took(old, monkeypatch):
    monkeypatch.setattr(dry_runs, "LISTED_AT_ONCE", 2)
    monkeypatch.setattr(expiries, "EXPIRED_AT_ONCE", 2)
    monkeypatch.setattr(expiries, "ENTRIES_NAMED_AT_ONCE", 3)
    with old.years_ago(2):
        old.run("dashboard")
        old.run("dashboard")
    proposal = old.expire()
    batches = Entry.objects.filter(kind="evidence_expired").order_by("pk")
    for batch in batches:
        entries = sorted(Expired.objects.filter(named_by=batch).values_list("pk", flat=True))
        snapshots = list(ExpiredSnapshot.objects.filter(named_by=batch).values_list("pk", flat=True))
        assert json.loads(batch.payload.content) == {"proposal": proposal, "entries": entries, "snapshots": snapshots}
    assert len(batches) == 4
    assert list(Entry.objects.filter(payload=None).values_list("kind", flat=True)) == ["event"] * 6
    expiry = old.bank.listed("/retention/dry-runs")[0]["expiry"]
    assert expiry["removed"] == {"filings": 1, "runs": 3, "snapshots": 1}
    assert expiry["finished_at"]
    assert not Listed.objects.exists()


@pytest.mark.slow
def test_it_removes_nothing_that_its_dry_run_did_not_list(old):
    proposal = old.propose()
    with old.years_ago(3):
        unlisted = old.run("dashboard")
    old.dry_run()
    old.desk.decide(proposal)
    assert (old.has_events(old.run_id), old.has_events(unlisted)) == (False, True)


def test_a_shorter_policy_reaches_nothing_until_an_approver_has_seen_it(archive):
    with archive.years_ago(6):
        in_scope, _ = archive.run("report", "entries"), archive.run("dashboard")
        archive.file()
    proposal = archive.propose()
    archive.policy(years=5)
    archive.desk.decide(proposal)
    assert archive.has_events(in_scope)
    page = archive.people.risk_officer.page(f"/proposals/{archive.propose()}")
    assert "The policy is 5 years in regulatory scope" in page
    assert "admin shortened the policy on" in page
    assert "at most 1 filing, 1 run (" in page


def test_a_longer_policy_stops_an_expiry_under_way_even_if_it_is_shortened_again(old):
    old.approve(old.propose())
    old.one_batch()
    old.policy(years=10)
    old.policy(years=7)
    settle()
    assert old.has_events(old.run_id)
    assert old.has(old.snapshot)


@pytest.mark.slow
def test_a_filing_made_after_the_approval_keeps_what_it_rests_on(old):
    old.approve(old.propose())
    old.one_batch()
    old.file(period="2026-06-30", runs=[old.run_id], wait=False)
    with pytest.raises(NotYet):  # it has yet to be traced
        old.one_batch()
    settle()
    assert old.has_events(old.run_id)
    assert old.has(old.snapshot)


def test_an_event_that_arrives_while_its_run_is_being_judged_does_not_go_with_it(archive, monkeypatch):
    def classify_and_then_receive(selector, ids):
        classified = candidates.Selector.classify(selector, ids)
        archive.people.engineer.api("POST", "/lineage", end)
        build_graph()
        return classified

    with archive.years_ago(2):
        start, end = archive.bank.events(dataset("dashboard"))
        archive.bank.send(start)
    archive.approve(archive.propose())
    monkeypatch.setattr(candidates.RunSelector, "classify", classify_and_then_receive)
    with pytest.raises(NotYet):
        archive.one_batch()
    assert not Expired.objects.exists()


def test_a_crash_before_the_files_go_is_repaired_on_the_next_try(old, monkeypatch):
    def refuse(name):
        raise OSError("The store is away.")

    old.approve(old.propose())
    for _ in range(3):
        old.one_batch()
    with monkeypatch.context() as patched:
        patched.setattr(store, "remove", refuse)
        with pytest.raises(OSError, match="away"):
            old.one_batch()
    assert old.has(old.snapshot)
    settle()
    assert not old.has(old.snapshot)


def test_a_snapshot_sent_again_before_its_file_goes_is_kept(old):
    old.approve(old.propose())
    for _ in range(3):
        old.one_batch()
    assert ExpiredSnapshot.objects.exists()
    old.blob("old entries")
    settle()
    assert old.people.engineer.get(f"/snapshots/{old.snapshot}")
    assert old.found() == {}


def test_only_a_whole_and_current_dry_run_can_be_proposed_and_only_once(old):
    unfinished = old.people.admin.api("POST", "/retention/dry-runs").json()
    assert "still being worked out" in old.propose(unfinished, expect=409)
    old.people.admin.api("POST", "/retention/dry-runs", expect=409)
    settle()
    later = old.dry_run()
    assert "A later dry run has replaced" in old.propose(unfinished, expect=409)
    old.policy(years=6)
    assert "The policy has changed" in old.propose(later, expect=409)
    old.desk.decide(old.propose(last := old.dry_run()))
    assert "proposed already" in old.propose(last, expect=409)
    assert "nothing to remove" in old.propose(expect=409)


def test_the_command_only_makes_dry_runs(old):
    with pytest.raises(CommandError, match="needs a second person"):
        call_command("expire")
    call_command("expire", "--dry-run", stdout=(said := StringIO()))
    lines = [line.split() for line in said.getvalue().splitlines()]
    assert ["Snapshots", "1", "11", "0", "0"] in lines
    assert f"Due: filing {old.line.filing}, Form" in said.getvalue()
    assert old.has(old.snapshot)


@pytest.mark.slow
def test_all_of_it_can_be_done_on_the_pages(old):
    admin, preparer = old.people.admin, old.people.preparer
    assert "5 to 100 years" in admin.browser.post("/retention", {"years": 3, "analytics_days": 90}).text
    admin.browser.post("/retention", {"years": 6, "analytics_days": 90})
    admin.browser.post("/retention/new-hold", {"covers": "filing", "filing": old.line.filing, "reason": "Matter 12"})
    [hold] = old.bank.listed("/retention/holds")
    assert (hold["filing"], hold["release"]) == (old.line.filing, None)
    admin.browser.post(f"/retention/holds/{hold['id']}/release", {"reason": "Settled"})
    address = preparer.browser.post("/retention/dry-runs").url
    assert "being worked out" in preparer.page(address)
    settle()
    assert "6 years in regulatory scope, and 90 days" in preparer.page(address)
    proposal = preparer.browser.post(address, {"reason": "It is time."}).url.rpartition("/")[2]
    old.desk.decide(proposal)
    assert "Snapshots: 1" in preparer.page(address)
    page = old.people.auditor.page("/retention")
    assert f"Expiry {proposal}" in page
    assert "Released by admin" in page
