"""A mark of expiry excuses a missing payload or snapshot, so each has to rest on an approved expiry that names it."""

from lineage_app.ingest.models import EVENT, RUN_LOG
from lineage_app.journal.models import Expired
from lineage_app.sealing.checking import Altered
from lineage_app.snapshots.models import ExpiredSnapshot
from reviews.filings.models import Progress
from reviews.integrity.checks.reading import Stated, of_kinds, one_moment, read
from reviews.proposals.models import Kind, Proposal

EXPIRY = "evidence_expired"
# What pipelines send. What people did is kept for good.
_MAY_EXPIRE = (EVENT, RUN_LOG, "pipeline_reported", "item_records_received")


@one_moment()
def check_expiries() -> int:
    expiries, returned = of_kinds([EXPIRY]), _returned_snapshots()
    if act := Expired.objects.exclude(entry__in=of_kinds(_MAY_EXPIRE).filter(expired__isnull=False)).first():
        raise Altered(f"Journal entry {act.pk} is marked as expired, and is of a kind that never expires.")
    if entry := Expired.objects.exclude(named_by__in=expiries).first():
        raise _unnamed(f"Journal entry {entry.pk}")
    if snapshot := ExpiredSnapshot.objects.exclude(named_by__in=expiries).first():
        raise _unnamed(f"The snapshot {snapshot.pk}")
    for expiry in read(expiries):
        _check_expiry(expiry, returned)
    _check_expired_filings()
    return expiries.count()


def _check_expired_filings() -> None:
    marked = dict(Progress.objects.exclude(expired_at=None).values_list("filing", "expired_under"))
    for expiry in read(of_kinds(["filing_expired"])):
        _require_approval(expiry)
        if marked.pop(filing := expiry.facts["filing"], None) != expiry.facts["proposal"]:
            raise Altered(f"Filing {filing} does not show the expiry in journal entry {expiry.entry_id}.")
    if marked:
        raise _unnamed(f"Filing {min(marked)}")


def _returned_snapshots() -> dict[str, int]:
    """Those that were uploaded again after they had expired, each with the last entry that says so."""
    return {stated.facts["name"]: stated.entry_id for stated in read(of_kinds(["snapshot_returned"]))}


def _require_approval(expiry: Stated) -> None:
    # The proposal is itself checked against the journal.
    if not Proposal.objects.filter(pk=expiry.facts["proposal"], kind=Kind.EXPIRY, approved_at__isnull=False).exists():
        raise Altered(f"The expiry in journal entry {expiry.entry_id} was never approved.")


def _check_expiry(expiry: Stated, returned: dict[str, int]) -> None:
    _require_approval(expiry)
    entries = set(expiry.facts["entries"])
    for entry_id in Expired.objects.filter(named_by=expiry.entry_id).values_list("pk", flat=True).iterator():
        if entry_id not in entries:
            raise _unnamed(f"Journal entry {entry_id}")
    snapshots = {name for name in expiry.facts["snapshots"] if returned.get(name, 0) < expiry.entry_id}
    for name in ExpiredSnapshot.objects.filter(named_by=expiry.entry_id).values_list("pk", flat=True).iterator():
        if name not in snapshots:
            raise _unnamed(f"The snapshot {name}")


def _unnamed(what: str) -> Altered:
    return Altered(f"{what} is marked as expired, and no expiry names it.")
