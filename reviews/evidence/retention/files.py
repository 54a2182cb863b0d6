"""Removes the files of expired evidence. A file is named by its content, so anything else may be using it too."""

from collections.abc import Collection, Iterable
from datetime import datetime

from django.db import transaction
from django.db.models import Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from lineage_app.core.batches import batches
from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease, try_lease
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.proofs.items.models import Pipeline, RecordFile
from lineage_app.proofs.reconciliations.models import Outcome
from lineage_app.proofs.replays.models import Replay
from lineage_app.snapshots import store
from lineage_app.snapshots.models import ExpiredFile, ExpiredSnapshot, Snapshot
from reviews.evidence.retention.holds import in_force_since
from reviews.evidence.retention.preconditions import wait_for_other_work
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.ledger.models import TrialBalance
from reviews.filings.models import TracedFile
from reviews.proposals.actions.proposals import lock_decisions
from reviews.proposals.models import Attachment
from tieout_engine.verdicts import Status

# A backup holds this lease, since its copy of the database may still need the files that expire meanwhile.
REMOVING_FILES = "retention.files"
FILES_AT_ONCE = 500
# While these are removed, nobody can sign or decide, and on SQLite nobody can write.
FILES_A_TRANSACTION = 10


def mark_expired(names: Iterable[str | None]) -> None:
    """Marks files for removal. Call it in the transaction that expires what they belong to."""
    afresh = ["expired_at", "is_removed"]
    for some in batches(sorted(set(filter(None, names))), 1000):
        # A hold may be keeping a derived file for its earlier user, which a later time would undo.
        waiting = set(awaiting_removal().filter(name__in=_derived(some)).values_list("name", flat=True))
        rows = [ExpiredFile(name, timezone.now()) for name in some if name not in waiting]
        ExpiredFile.objects.bulk_create(rows, update_conflicts=True, unique_fields=["name"], update_fields=afresh)


def awaiting_removal() -> QuerySet[ExpiredFile]:
    return ExpiredFile.objects.filter(is_removed=False)


def remove_expired(dry_run_made_at: datetime, lease: HeldLease) -> None:
    """Removes the marked files of every expiry, which also completes one that crashed before it removed its own."""
    while names := list(_removable(dry_run_made_at).values_list("name", flat=True)[:FILES_AT_ONCE]):
        wait_for_other_work()
        digests = _derived(names)
        awaiting_removal().filter(name__in=_derived_in_use(digests) if digests else ()).delete()
        for some in batches(names, FILES_A_TRANSACTION):
            with try_lease(REMOVING_FILES) as may_remove, transaction.atomic():
                if not may_remove:
                    raise NotYet
                lease.renew()
                lock_decisions()
                wait_for_other_work()
                _remove(list(_removable(dry_run_made_at).filter(name__in=some).values_list("name", flat=True)))


def stored_for_others(names: Collection[str]) -> set[str]:
    """Returns the names that are kept as something other than a snapshot, such as an attachment."""
    unread = Backfill.objects.filter(ended_at=None)
    users = (Attachment.objects, FiledFile.objects, unread, RecordFile.objects.filter(entry__expired=None))
    kept = {name for each in users for name in each.filter(stored_as__in=names).values_list("stored_as", flat=True)}
    needing = TrialBalance.objects.unexpired().filter(Q(stored_as__in=names) | Q(accounts_file__in=names))
    return kept | files_of_trial_balances(needing).intersection(names)


def files_of_trial_balances(trial_balances: Iterable[TrialBalance]) -> set[str]:
    return {name for each in trial_balances for name in each.own_files}


def differences_of_replays(replays: QuerySet[Replay]) -> set[str]:
    """Returns the digests of the files of differing rows that these replays wrote."""
    failed = replays.exclude(status=Status.PROVEN)
    return set(filter(None, failed.values_list("found__verdict__differences", flat=True)))


def differences_of_outcomes(outcomes: QuerySet[Outcome]) -> set[str]:
    return set(filter(None, outcomes.values_list("found__differences", flat=True)))


def lists_of_items(pipelines: QuerySet[Pipeline]) -> set[str]:
    return {digest for pair in pipelines.values_list("items_file", "unresolved_file") for digest in pair if digest}


def _derived(names: Iterable[str]) -> list[str]:
    return [name for name in names if not SNAPSHOT_NAME.fullmatch(name)]


def _removable(dry_run_made_at: datetime) -> QuerySet[ExpiredFile]:
    """Returns the marked files that may go. Any hold keeps all that were still there when it was placed."""
    last_hold = in_force_since(dry_run_made_at).aggregate(placed=Max("made_at"))["placed"]
    return awaiting_removal().filter(expired_at__gt=last_hold) if last_hold else awaiting_removal()


def _remove(names: list[str]) -> None:
    snapshots = Snapshot.objects.filter(name__in=names)
    # Locked, so that an upload of the same bytes either shows here or comes after the file has gone.
    list(snapshots.select_for_update().order_by("name"))
    expired_at = ExpiredFile.objects.filter(name=OuterRef("name")).values("expired_at")
    wanted = snapshots.filter(Q(expired=None) | Q(offer__made_at__gte=Subquery(expired_at)))
    kept = stored_for_others(names).union(wanted.values_list("name", flat=True))
    traced = TracedFile.objects.filter(name__in=names, filing__progress__expired_at=None)
    kept.update(traced.values_list("name", flat=True))
    for name in set(names) - kept:
        (store.remove if SNAPSHOT_NAME.fullmatch(name) else store.remove_derived)(name)
    ExpiredFile.objects.filter(name__in=kept).delete()
    ExpiredFile.objects.filter(name__in=names).update(is_removed=True)


def _derived_in_use(digests: list[str]) -> set[str]:
    """Returns the derived files that anything but a filing uses. Each is marked again when its last user expires."""
    used = differences_of_replays(Replay.objects.filter(found__verdict__differences__in=digests, run__expiry=None))
    gone = ExpiredSnapshot.objects.values("pk")
    outcomes = Outcome.objects.exclude(reconciliation__left__in=gone).exclude(reconciliation__right__in=gone)
    used |= differences_of_outcomes(outcomes.filter(found__differences__in=digests))
    pipelines = Pipeline.objects.filter(Q(items_file__in=digests) | Q(unresolved_file__in=digests))
    used |= lists_of_items(pipelines.exclude(files__entry__expired__isnull=False))
    return used.intersection(digests)
