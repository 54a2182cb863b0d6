"""Background work: lists the evidence that is past its term, and what of that is held. It removes none."""

import hashlib
from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet

from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.journal import actions as journal
from lineage_app.proofs.reconciliations.sides import index_dataset_events
from reviews.evidence.retention import candidates
from reviews.evidence.retention.models import DryRun, Listed, Part, PartTotals
from reviews.evidence.retention.preconditions import wait_for_other_work
from reviews.evidence.retention.snapshot_candidates import SnapshotSelector
from reviews.proposals.models import OPEN

LIST = "retention.list"
LISTED_AT_ONCE = 500
SELECTORS: list[type[candidates.Selector]] = [
    candidates.FilingSelector,
    candidates.RunSelector,
    candidates.QuarantineSelector,
    candidates.ItemFileSelector,
    SnapshotSelector,
]


@handles(LIST, blocks=Blocks.NOTHING, is_low_priority=True)
def list_due_evidence(work: Work, lease: HeldLease) -> None:
    """Fills in a dry run's list, totals and digest."""
    dry_run = DryRun.objects.get(pk=work.key)
    if dry_run.digest:
        return
    wait_for_other_work()
    index_dataset_events()
    _drop_idle_lists()
    dry_run.tallies_json = [_list_part(selector(dry_run), lease) for selector in SELECTORS]
    filings = dry_run.listed.filter(part=Part.FILINGS).order_by("number").values_list("number", flat=True)
    dry_run.due_filings, dry_run.held_filings = list(filings.filter(is_held=False)), list(filings.filter(is_held=True))
    _drop(dry_run.listed.filter(is_held=True))
    dry_run.digest = digest_of_list(dry_run)
    with lease.atomic():
        dry_run.save()
        journal.record("dry_run_made", dry_run_facts(dry_run), actor=dry_run.made_by)


def digest_of_list(dry_run: DryRun) -> str:
    digest = hashlib.sha256()
    for part in Part:
        for ids in id_batches(dry_run.listed.filter(part=part), "number", LISTED_AT_ONCE):
            digest.update("".join(f"{part}:{number}\n" for number in ids).encode())
    return digest.hexdigest()


def dry_run_facts(dry_run: DryRun) -> dict[str, Any]:
    facts = {name: getattr(dry_run, name) for name in ("id", "digest", "made_at", "due_filings", "held_filings")}
    return facts | {"term": dry_run.term_id, "tallies": [each._asdict() for each in dry_run.totals]}


def _list_part(selector: candidates.Selector, lease: HeldLease) -> PartTotals:
    totals = [0, 0, 0, 0]
    for ids in id_batches(selector.candidates(), selector.number, LISTED_AT_ONCE):
        due, on_hold = selector.classify(ids)
        if not (due or on_hold):
            continue
        counted = len(due), selector.size(due), len(on_hold), selector.size(on_hold)
        totals = [total + more for total, more in zip(totals, counted, strict=True)]
        with lease.atomic():
            Listed.objects.bulk_create(
                Listed(dry_run=selector.dry_run, part=selector.part, number=number, is_held=number in on_hold)
                for number in sorted(due | on_hold)
            )
    return PartTotals(selector.part, *totals)


def id_batches(rows: QuerySet[Any], field: str, size: int) -> Iterator[list[int]]:
    """Yields the distinct values of an integer field in order, with a new query for each batch."""
    ids, last = rows.order_by(field).values_list(field, flat=True).distinct(), 0
    while batch := list(ids.filter(**{f"{field}__gt": last})[:size]):
        yield batch
        last = batch[-1]


def _drop_idle_lists() -> None:
    """Deletes the lists that no expiry can use any more, and this dry run's own from before a crash."""
    in_use = Q(expiry__proposal__state__in=OPEN) | Q(expiry__proposal__approved_at__isnull=False)
    for idle in DryRun.objects.exclude(in_use):
        _drop(idle.listed.all())


def _drop(listed: QuerySet[Listed]) -> None:
    """Deletes listed rows a batch at a time, because SQLite has one writer."""
    while Listed.objects.filter(pk__in=listed.values("pk")[:10_000]).delete()[0]:
        pass
