"""Background work: reads the journal's events again after a release that reads them differently.

A migration asks for it. It goes from the newest event to the oldest, a few at a time, so that new events never wait
behind years of old ones, as they would in a rebuild.
"""

from django.db import transaction

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.core.work.wakeups import wake_after_commit
from lineage_app.ingest import queries
from lineage_app.ingest.actions import BUILD_GRAPH, queue_again
from lineage_app.ingest.models import Intake

# Its key is the newest entry that has yet to be read again. It waits until all up to the one in its detail are done.
REREAD = "ingest.reread"
EVENTS_AT_ONCE = 2000


# Any event that is left could hold a failed test.
@handles(REREAD, blocks=Blocks.EVERY_FILING, is_low_priority=True)
@transaction.atomic
def queue_older_events(work: Work, lease: HeldLease) -> None:
    lease.renew()
    if work.detail and queries.is_any_pending_before(work.detail + 1):
        raise NotYet
    ids = list(Intake.objects.filter(pk__lte=work.key).order_by("-pk").values_list("pk", flat=True)[:EVENTS_AT_ONCE])
    queue_again(Intake.objects.filter(pk__among=ids))
    wake_after_commit(BUILD_GRAPH)
    if ids:  # after the last few too, so that it blocks until they have been read
        request_work(REREAD, [ids[-1] - 1], detail=Intake.objects.latest("pk").pk)
