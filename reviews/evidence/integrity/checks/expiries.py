"""Checks that an approved expiry names all that is marked as expired, since the mark excuses a missing file."""

from lineage_app.graph.models import ExpiredRun
from lineage_app.ingest.models import EVENT, RUN_LOG
from lineage_app.journal.models import Expired
from lineage_app.journal.sealing.verification import Altered
from lineage_app.snapshots.models import ExpiredSnapshot
from reviews.evidence.integrity.checks.entry_pairs import CLOCK_TOLERANCE
from reviews.evidence.integrity.checks.facts import Stated, consistent_read, of_kinds, read
from reviews.filings.models import Progress
from reviews.proposals.models import Proposal, ProposalKind
from tieout_engine.text import quoted

EXPIRY, FILING_EXPIRY, RUNS_EXPIRY = "evidence_expired", "filing_expired", "runs_expired"
# What people did is kept for good, and so are pipeline reports.
_MAY_EXPIRE = (EVENT, RUN_LOG, "item_records_received")


@consistent_read()
def check_expiries() -> int:
    expiries, returned = of_kinds([EXPIRY]), _returned_snapshots()
    if act := Expired.objects.exclude(entry__in=of_kinds(_MAY_EXPIRE).filter(expired__isnull=False)).first():
        raise Altered(f"Journal entry {act.pk} is marked as expired, and is of a kind that never expires.")
    if entry := Expired.objects.exclude(named_by__in=expiries).first():
        raise _unauthorised(f"Journal entry {entry.pk}")
    if snapshot := ExpiredSnapshot.objects.exclude(named_by__in=expiries).first():
        raise _unauthorised(f"The snapshot {snapshot.pk}")
    for expiry in read(expiries):
        _check_expiry(expiry, returned)
    _check_expired_filings()
    _check_expired_runs()
    return expiries.count()


def _check_expired_filings() -> None:
    marked = Progress.objects.exclude(expired_at=None).in_bulk()
    for expiry in read(of_kinds([FILING_EXPIRY])):
        _require_approval(expiry)
        shown = marked.pop(filing := expiry.facts["filing"], None)
        is_dated = shown and shown.expired_at and abs(shown.expired_at - expiry.received_at) <= CLOCK_TOLERANCE
        if not (shown and is_dated and shown.expired_under_id == expiry.facts["proposal"]):
            raise Altered(f"Filing {filing} does not show the expiry in journal entry {expiry.entry_id}.")
    if marked:
        raise _unauthorised(f"Filing {min(marked)}")


def _check_expired_runs() -> None:
    """Checks the marks on expired runs, which stop a run from being replayed or checked for gaps."""
    expiries, named = of_kinds([RUNS_EXPIRY]), 0
    for expiry in read(expiries):
        _require_approval(expiry)
        runs = expiry.facts["runs"]
        if ExpiredRun.objects.filter(pk__in=runs, proposal_id=expiry.facts["proposal"]).count() != len(runs):
            raise Altered(f"A run does not show the expiry in journal entry {expiry.entry_id}.")
        named += len(runs)
    if ExpiredRun.objects.count() != named:
        every = {run for expiry in read(expiries) for run in expiry.facts["runs"]}
        for stray in (each for each in ExpiredRun.objects.iterator() if each.pk not in every):
            raise _unauthorised(f"The run {quoted(stray.run.run_id)}")
        raise Altered("The journal expires a run twice.")


def _returned_snapshots() -> dict[str, int]:
    """Returns the snapshots that were uploaded again after they expired, each with the last entry that says so."""
    return {stated.facts["name"]: stated.entry_id for stated in read(of_kinds(["snapshot_returned"]))}


def _require_approval(expiry: Stated) -> None:
    # The proposal is itself checked against the journal.
    approved = Proposal.objects.filter(kind=ProposalKind.EXPIRY, approved_at__isnull=False)
    if not approved.filter(pk=expiry.facts["proposal"]).exists():
        raise Altered(f"The expiry in journal entry {expiry.entry_id} was never approved.")


def _check_expiry(expiry: Stated, returned: dict[str, int]) -> None:
    _require_approval(expiry)
    entries = set(expiry.facts["entries"])
    for entry_id in Expired.objects.filter(named_by=expiry.entry_id).values_list("pk", flat=True).iterator():
        if entry_id not in entries:
            raise _unauthorised(f"Journal entry {entry_id}")
    snapshots = {name for name in expiry.facts["snapshots"] if returned.get(name, 0) < expiry.entry_id}
    for name in ExpiredSnapshot.objects.filter(named_by=expiry.entry_id).values_list("pk", flat=True).iterator():
        if name not in snapshots:
            raise _unauthorised(f"The snapshot {name}")


def _unauthorised(what: str) -> Altered:
    return Altered(f"{what} is marked as expired, and no expiry names it.")
