"""Saves a filing's proofs a batch at a time, with the values that its lines took from the pipeline."""

from collections.abc import Sequence
from operator import attrgetter

from django.db.models import Count, Model

from lineage_app.core.batches import batches, grouped
from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease
from reviews.filings import digests
from reviews.filings.models import FiledLine, Filing, LaterProof, LineProof, Progress, Proof
from reviews.filings.revisions import FROM_PIPELINE, record_revision
from tieout_engine.verdicts import Status

# Small enough that SQLite's one writer is never kept from an event for long.
LINES_AT_ONCE = 1000


def save_proofs(filing: Filing, proofs: Sequence[Proof], lease: HeldLease) -> None:
    """Saves the proofs. Raises NotYet if a person has changed or signed the filing since it was read."""
    for some in batches(proofs, LINES_AT_ONCE):
        own = [proof for proof in some if isinstance(proof, LineProof)]
        decided = [proof for proof in own if proof.status != Status.PENDING]
        for proof in decided:
            proof.digest, proof.review_digest = digests.line_digest(proof.line), digests.review_digest(proof.line)
        with lease.atomic():
            require_unchanged(filing)
            _save_values(filing, [proof.line for proof in decided if not proof.line.is_given])
            _save_as_pending([proof for proof in own if proof.status == Status.PENDING])
            _upsert(LineProof, decided)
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


def _save_as_pending(proofs: list[LineProof]) -> None:
    """Saves lines that wait for the engine. They differ only in their traces, so it takes one statement for each."""
    for (trace, run_id), some in grouped(proofs, attrgetter("trace_document_id", "pinned_run_id")).items():
        cleared: dict[str, str | None] = dict.fromkeys(("reason", "cell_json", "digest", "review_digest"), "")
        cleared |= dict.fromkeys(("computed", "tested_at", "hops_document"))
        stored = LineProof.objects.filter(line__among=[proof.pk for proof in some])
        stored.update(status=Status.PENDING, trace_document=trace, pinned_run_id=run_id, **cleared)


def _upsert(model: type[Model], proofs: Sequence[Proof]) -> None:
    fields = [each.name for each in model._meta.concrete_fields if not each.primary_key]
    model._default_manager.bulk_create(proofs, update_conflicts=True, unique_fields=["line"], update_fields=fields)


def _save_values(filing: Filing, lines: list[FiledLine]) -> None:
    stored = dict(FiledLine.objects.filter(pk__among=[line.pk for line in lines]).values_list("pk", "filed"))
    if changed := [line for line in lines if line.filed != stored[line.pk]]:
        FiledLine.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=["filed"])
        values, before = {line.code: line.filed for line in changed}, {line.code: stored[line.pk] for line in changed}
        record_revision(filing, FROM_PIPELINE, actor=None, values=values, before=before)
