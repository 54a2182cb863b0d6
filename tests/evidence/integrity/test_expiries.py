import json

import pytest
from django.utils import timezone

from lineage_app.journal import actions as journal
from lineage_app.journal.models import Entry, Expired, Payload
from lineage_app.proofs.items.models import RecordFile
from lineage_app.snapshots import store
from lineage_app.snapshots.models import ExpiredSnapshot
from reviews.evidence.retention.actions.expiries import request_dry_run
from reviews.evidence.retention.models import Expiry
from reviews.filings.models import LineProof, Progress
from reviews.proposals.actions.proposals import propose
from reviews.proposals.models import ProposalKind
from tests.evidence.integrity.superuser import ALL_IS_WELL, misnamed, seal, verdict
from tests.support.bank import settle
from tests.support.sharing import shared


def expiry(proposal, entries=(), snapshots=()):
    facts = {"proposal": proposal, "entries": list(entries), "snapshots": list(snapshots)}
    return journal.record("evidence_expired", facts, actor=None)


def approved_expiry(desk):
    dry_run = request_dry_run(actor=None)
    settle()
    dry_run.refresh_from_db()
    told = {"title": "Remove it", "reason": "It is time.", "about": "/"}
    content = {"dry_run": dry_run.pk, "digest": dry_run.digest}
    proposal = propose(ProposalKind.EXPIRY, "0" * 64, **told, content=content, actor=desk.people.preparer.user)
    Expiry.objects.create(proposal=proposal, dry_run=dry_run)
    desk.decide(proposal.pk)
    return proposal.pk


def expire_filing(filing, proposal):
    return Progress.objects.filter(filing=filing).update(expired_at=timezone.now(), expired_under=proposal)


def remove(named_by, entries=(), snapshots=()):
    for entry in entries:
        Expired.objects.create(entry_id=entry, named_by_id=named_by)
        Payload.objects.filter(pk=entry).delete()
    for name in snapshots:
        ExpiredSnapshot.objects.create(snapshot_id=name, named_by_id=named_by)


@pytest.mark.slow
def test_only_an_approved_expiry_that_names_it_excuses_what_is_gone(desk, people):
    line = shared(desk.ready_line)
    baseline, approved = desk.bank.listed("/proposals")[0]["id"], approved_expiry(desk)
    record = {"correlationId": "1", "nodeId": "read", "pipelineId": "p", "outcome": 0}
    people.engineer.api("POST", "/item-records", json.dumps(record).encode())
    undecided, snapshots = desk.propose("other", "SELECT 1"), [desk.source.snapshot]
    sent = list(Entry.objects.filter(kind__in=["event", "item_records_received"]).values_list("pk", flat=True))
    act, unnamed = [Entry.objects.get(kind="filing_created").pk], "is marked as expired, and no expiry names it"
    seal()
    cases = [
        (lambda: remove(act[0], sent), f"Journal entry {min(sent)} {unnamed}"),
        (lambda: remove(act[0], snapshots=snapshots), f"{snapshots[0]} {unnamed}"),
        (lambda: remove(expiry(approved, sent[1:]), sent), f"Journal entry {sent[0]} {unnamed}"),
        (lambda: remove(expiry(approved), snapshots=snapshots), f"{snapshots[0]} {unnamed}"),
        (lambda: remove(expiry(undecided, sent), sent), "was never approved"),
        (lambda: remove(expiry(baseline, sent), sent), "was never approved"),
        (lambda: expire_filing(line.filing, approved), f"Filing {line.filing} {unnamed}"),
        (lambda: remove(expiry(approved, act), act), "of a kind that never expires"),
    ]
    assert misnamed(cases) == []

    remove(true := expiry(approved, sent, snapshots), sent, snapshots)
    for name in (*snapshots, RecordFile.objects.get().stored_as):
        store.remove(name)
    store.remove_derived(*LineProof.objects.get().cell.files)
    assert "The file of the rows behind" in verdict()
    journal.record("filing_expired", {"proposal": approved, "filing": line.filing}, actor=None)
    assert "does not show the expiry" in verdict()
    expire_filing(line.filing, approved)
    assert verdict() == ALL_IS_WELL

    desk.bank.upload(desk.source)
    assert verdict() == ALL_IS_WELL
    remove(true, snapshots=snapshots)
    assert f"{snapshots[0]} {unnamed}" in verdict()


def test_a_snapshot_that_expires_during_the_check_raises_no_alarm(desk, monkeypatch):
    name, measure = desk.bank.source().snapshot, store.measure
    approved = approved_expiry(desk)

    def expire_and_then_measure(asked):
        remove(expiry(approved, snapshots=[name]), snapshots=[name])
        store.remove(name)
        return measure(asked)

    monkeypatch.setattr(store, "measure", expire_and_then_measure)
    assert (verdict(), ExpiredSnapshot.objects.count()) == (ALL_IS_WELL, 1)
