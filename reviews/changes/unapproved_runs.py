"""Journals each run that had no approval when it ran, and what becomes of that, for an audit to draw on."""

import msgspec

from lineage_app.graph.scope.models import ScopedRun
from lineage_app.journal import actions as journal
from lineage_app.journal.models import Entry, Subject
from tieout_engine.digests import sha256

UNAPPROVED = "run_unapproved"


def journal_approval(scoped: ScopedRun, objections: list[str]) -> None:
    """Journals how a successful run is approved, unless that is as last stated or has been in order all along.

    Its findings would not do: a run that is first checked after its ratification never gets one.
    """
    run, state = scoped.run, "unapproved" if objections else "ratified" if scoped.is_ratified else "approved"
    earlier = Entry.objects.filter(subjects__record=Subject.name_of(run), kind=UNAPPROVED).order_by("pk")
    stated = earlier.values_list("payload_sha256", flat=True).last()
    if state == "approved" and not stated:
        return
    facts = {
        "run": run.run_id,
        "namespace": run.job.namespace,
        "job": run.job.name,
        "version": run.declared_version,
        "fingerprint": scoped.fingerprint,
        "ran_at": run.first_event_at,
        "received_at": run.received_at,
        "state": state,
        "why": " ".join(objections),
        "proposal": scoped.proposal_id,
        "ratified_by": scoped.approved_by if state == "ratified" else "",
        "ratified_at": scoped.approved_at if state == "ratified" else None,
    }
    if sha256(msgspec.json.encode(facts, order="sorted")) != stated:
        journal.record(UNAPPROVED, facts, actor=None, about=[run])
