"""Background work: carries out an approved expiry, a batch at a time. Each batch is judged afresh as it goes."""

from collections.abc import Callable, Collection

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import is_queued
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.graph.models import ExpiredRun
from lineage_app.ingest.gaps.tasks.run_checks import FIND_RUN_GAPS
from lineage_app.journal import actions as journal
from lineage_app.journal.models import Expired, Payload
from lineage_app.proofs.items.models import Pipeline, RecordFile
from lineage_app.proofs.reconciliations.models import Outcome
from lineage_app.proofs.reconciliations.sides import index_dataset_events
from lineage_app.proofs.replays.actions import REVIEW_RUN
from lineage_app.proofs.replays.models import Replay, Standing
from lineage_app.snapshots.locks import lock_for_expiry
from lineage_app.snapshots.models import ExpiredSnapshot, Snapshot
from lineage_app.snapshots.workbooks import forget_logic
from reviews.changes.models import Candidate
from reviews.evidence.retention import candidates, files
from reviews.evidence.retention.models import Expiry, Part
from reviews.evidence.retention.preconditions import wait_for_other_work
from reviews.evidence.retention.snapshot_candidates import with_their_lists
from reviews.evidence.retention.tasks.dry_runs import SELECTORS, id_batches
from reviews.examination.models import Study
from reviews.filings.ledger.models import TrialBalance
from reviews.filings.models import Filing, Progress, TracedFile, Watch
from reviews.filings.queries import same_as
from reviews.proposals.actions.proposals import lock_decisions
from reviews.proposals.models import State

EXPIRE = "retention.expire"
EXPIRED_AT_ONCE = 200
ENTRIES_NAMED_AT_ONCE = 2000


@handles(EXPIRE, blocks=Blocks.NOTHING, is_low_priority=True)
def expire_batch(work: Work, lease: HeldLease) -> None:
    """Expires the next batch on the list, sparing what is held or needed by now, and queues itself again."""
    expiry = Expiry.objects.select_related("proposal", "dry_run").get(pk=int(work.key))
    if expiry.finished_at or expiry.proposal.state != State.APPROVED:
        return
    files.remove_expired(expiry.dry_run.made_at, lease)
    listed = expiry.dry_run.listed
    selector = next((each for each in SELECTORS if listed.filter(part=each.part).exists()), None)
    if selector is None:
        _finish(expiry, lease)
        return
    index_dataset_events()
    with lease.atomic():
        lock_decisions()  # so a hold, a longer term, a new filing or a signature is either seen here or comes after
        wait_for_other_work()
        turn = listed.filter(part=selector.part).order_by("number")
        ids = set(turn.values_list("number", flat=True)[:EXPIRED_AT_ONCE])
        if selector.part == Part.SNAPSHOTS:
            lock_for_expiry()  # the same for a pipeline that offers one again, or sends a list that has it
        due, _ = selector(expiry.dry_run).classify(ids)
        if selector.part == Part.SNAPSHOTS:
            ids |= (due := with_their_lists(due))
        if due:
            _EXPIRERS[selector.part](expiry, due)
        listed.filter(part=selector.part, number__in=ids).delete()
        expiry.removed[selector.part] = expiry.removed.get(selector.part, 0) + len(due)
        expiry.spared += len(ids) - len(due)
        expiry.save()
        request_work(EXPIRE, [expiry.pk])


def _expire_filings(expiry: Expiry, filings: set[int]) -> None:
    """Marks filings as expired, with their derived files and trial balances. Their snapshots go later."""
    Progress.objects.filter(filing__in=filings).update(expired_at=timezone.now(), expired_under=expiry.proposal)
    Watch.objects.filter(filing__in=filings).delete()
    _forget_studies(Study.objects.all())
    for filing in Filing.objects.filter(pk__in=filings).order_by("pk"):
        facts = {"proposal": expiry.pk, "filing": filing.pk}
        journal.record("filing_expired", facts, actor=None, about=[filing, expiry.proposal])
        proven = TracedFile.objects.filter(filing=filing).exclude(name__startswith="sha256:")
        files.mark_expired(proven.values_list("name", flat=True))
        files.mark_expired(files.files_of_trial_balances(TrialBalance.objects.expired().filter(same_as(filing))))


def _expire_runs(expiry: Expiry, runs: set[int]) -> None:
    if is_queued(REVIEW_RUN, runs) or is_queued(FIND_RUN_GAPS, runs):
        raise NotYet  # a replay that lost its snapshots half way would call them damaged
    events = candidates.events_of(runs)
    for entries in id_batches(events, "pk", ENTRIES_NAMED_AT_ONCE):
        if events.filter(pk__in=entries, entry__received_at__gte=expiry.dry_run.made_at).exists():
            raise NotYet  # it was built since its run was judged, and the next try spares the run
        _expire(expiry, entries)
    journal.record("runs_expired", {"proposal": expiry.pk, "runs": sorted(runs)}, actor=None)
    ExpiredRun.objects.bulk_create(ExpiredRun(run_id=run, proposal_id=expiry.pk) for run in runs)
    Standing.objects.filter(run__in=runs).delete()
    files.mark_expired(files.differences_of_replays(Replay.objects.filter(run__in=runs)))
    _forget_studies(Study.objects.filter(Study.IS_RULE_TRIAL))


def _forget_studies(studies: QuerySet[Study]) -> None:
    """Empties a cache that may quote the rows that expire. What is still wanted of it is asked for again."""
    trials = studies.filter(Study.IS_RULE_TRIAL)
    files.mark_expired(name for each in trials if each.outcome for name in each.outcome.differences)
    studies.delete()


def _expire_item_files(expiry: Expiry, entries: set[int]) -> None:
    _expire(expiry, entries)
    files.mark_expired(RecordFile.objects.filter(entry__in=entries).values_list("stored_as", flat=True))
    files.mark_expired(files.lists_of_items(Pipeline.objects.filter(files__entry__in=entries)))


def _expire_snapshots(expiry: Expiry, entries: set[int]) -> None:
    names = list(Snapshot.objects.filter(entry__in=entries).values_list("name", flat=True))
    _expire(expiry, snapshots=names)
    forget_logic(names, Candidate.objects.values_list("logic_json__workbook_digest", flat=True))
    compared = Outcome.objects.filter(Q(reconciliation__left__in=names) | Q(reconciliation__right__in=names))
    files.mark_expired([*names, *files.differences_of_outcomes(compared)])


def _expire(expiry: Expiry, entries: Collection[int] = (), *, snapshots: Collection[str] = ()) -> None:
    """Journals and marks what expires. Verification excuses a missing file only if an entry of this form names it."""
    facts = {"proposal": expiry.pk, "entries": sorted(entries), "snapshots": sorted(snapshots)}
    named_by = journal.record("evidence_expired", facts, actor=None, about=[expiry.proposal])
    ExpiredSnapshot.objects.bulk_create(ExpiredSnapshot(snapshot_id=name, named_by_id=named_by) for name in snapshots)
    Expired.objects.bulk_create(Expired(entry_id=entry, named_by_id=named_by) for entry in entries)
    Payload.objects.filter(pk__in=entries).delete()


@transaction.atomic
def _finish(expiry: Expiry, lease: HeldLease) -> None:
    lease.renew()
    expiry.finished_at = timezone.now()
    expiry.save()
    facts = {"proposal": expiry.pk, "removed": expiry.removed, "spared": expiry.spared}
    journal.record("expiry_finished", facts, actor=None, about=[expiry.proposal])


_EXPIRERS: dict[Part, Callable[[Expiry, set[int]], None]] = {
    Part.FILINGS: _expire_filings,
    Part.RUNS: _expire_runs,
    Part.QUARANTINED: _expire,
    Part.ITEM_FILES: _expire_item_files,
    Part.SNAPSHOTS: _expire_snapshots,
}
