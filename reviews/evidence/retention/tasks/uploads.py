"""Removes the files that were uploaded for backfills. Their events are in the journal, and there without secrets."""

from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease, try_lease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.ingest.backfill.actions import lock_upload
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.ingest.backfill.tasks.imports import REMOVE_UPLOAD
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Snapshot
from reviews.evidence.retention.files import REMOVING_FILES, stored_for_others


@handles(REMOVE_UPLOAD, blocks=Blocks.NOTHING)
def remove_read_upload(work: Work, lease: HeldLease) -> None:
    """Removes a backfill's upload. It holds no transaction, since the store may be slow and SQLite has one writer."""
    if not (name := Backfill.objects.get(pk=work.key).stored_as):
        return
    with try_lease(REMOVING_FILES) as may_remove:
        if not may_remove:
            raise NotYet
        with lock_upload(name):
            if not (stored_for_others([name]) or Snapshot.objects.filter(name=name).exists()):
                store.remove(name)
            Backfill.objects.filter(stored_as=name).exclude(ended_at=None).update(stored_as="")
