"""Saves a filing's proofs a batch at a time, with the values that its lines took from the pipeline."""

from collections.abc import Sequence

from django.db.models import Count

from lineage_app.core.batches import batches
from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease
from lineage_app.journal import actions as journal
from reviews.filings import digests
from reviews.filings.models import REVISED, FiledLine, Filing, LaterProof, LineProof, Progress, Proof
from tieout_engine.verdicts import Status

# Small enough that SQLite's one writer is never kept from an event for long.
LINES_AT_ONCE = 1000


def save_proofs(filing: Filing, proofs: Sequence[Proof], lease: HeldLease) -> None:
    """Saves the proofs. Raises NotYet if a person has changed or signed the filing since it was read."""
    for some in batches(proofs, LINES_AT_ONCE):
        own = [proof for proof in some if isinstance(proof, LineProof)]
        for proof in own:
            is_decided = proof.status != Status.PENDING
            proof.digest = digests.line_digest(proof.line) if is_decided else ""
            proof.review_digest = digests.review_digest(proof.line) if is_decided else ""
        with lease.atomic():
            require_unchanged(filing)
            _save_values(filing, [proof.line for proof in own if not proof.line.is_given])
            _upsert(LineProof, own)
            _upsert(LaterProof, [proof for proof in some if isinstance(proof, LaterProof)])
            if own:
                count_statuses(filing)


def require_unchanged(filing: Filing) -> None:
    """Locks the filing against people's changes. Raises NotYet if it has had one since it was read."""
    stored = Filing.objects.select_for_update(no_key=True).values_list("revision", "is_frozen")
    if stored.get(pk=filing.pk) != (filing.revision, filing.is_frozen):
        raise NotYet


def count_statuses(filing: Filing) -> None:
    counts = dict(LineProof.objects.filter(line__filing=filing).values_list("status").annotate(Count("pk")))
    Progress.objects.filter(filing=filing).update(**{status.value: counts.get(status, 0) for status in Status})


def _upsert(model: type[Proof], proofs: Sequence[Proof]) -> None:
    fields = [each.name for each in model._meta.concrete_fields if not each.primary_key]
    model._default_manager.bulk_create(proofs, update_conflicts=True, unique_fields=["line"], update_fields=fields)


def _save_values(filing: Filing, lines: list[FiledLine]) -> None:
    stored = dict(FiledLine.objects.filter(pk__among=[line.pk for line in lines]).values_list("pk", "filed"))
    if changed := [line for line in lines if line.filed != stored[line.pk]]:
        FiledLine.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=["filed"])
        values, before = {line.code: line.filed for line in changed}, {line.code: stored[line.pk] for line in changed}
        facts = {"filing": filing.pk, "cause": "pipeline", "values": values, "before": before}
        journal.record(REVISED, facts, actor=None, about=[filing])
