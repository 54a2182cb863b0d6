"""Has every filing proved again after a release with another engine."""

from django.db.models import Q, QuerySet

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import is_queued
from lineage_app.core.work.registry import Blocks, handles, sweeps
from reviews.filings.models import ATTESTED, Progress
from reviews.filings.tasks.line_proofs import TRACE_FILING
from tieout_engine.versions import ENGINE

UPGRADE = "filings.upgrade"
FILINGS_AT_ONCE = 5


def _outdated() -> QuerySet[Progress]:
    return Progress.objects.filter(engine__lt=ENGINE, expired_at=None)


@sweeps
def request_upgrade() -> None:
    if _outdated().exists() and not is_queued(UPGRADE, [ENGINE]):
        request_work(UPGRADE, [ENGINE])


# Patient, and a few at a time, so that years of filings never stand between a new one and its proof.
@handles(UPGRADE, blocks=Blocks.OUTDATED_FILINGS, is_low_priority=True)
def queue_outdated_filings(work: Work, lease: HeldLease) -> None:
    """Queues a few filings that an earlier engine proved. Those that still have to be signed go first."""
    waiting = _outdated().alias(is_attested=Q(signed_as=ATTESTED)).order_by("is_attested", "-pk")
    with lease.atomic():
        if ids := list(waiting.values_list("pk", flat=True)[:FILINGS_AT_ONCE]):
            Progress.objects.filter(pk__in=ids).update(engine=ENGINE)
            request_work(TRACE_FILING, ids)
            request_work(UPGRADE, [work.key])
