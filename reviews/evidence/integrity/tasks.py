"""Background work: verifies the stored evidence daily, and on request."""

from datetime import timedelta

from django.utils import timezone

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles, sweeps
from lineage_app.journal.models import Entry
from reviews.evidence.integrity.actions import VERIFY, verify
from reviews.evidence.integrity.models import Occasion, Result, Verification

EVERY = timedelta(days=1)
# One that could not be finished blocks signatures, and its cause, such as an outage of S3, may have passed.
UNFINISHED_EVERY = timedelta(hours=1)


@sweeps
def queue_daily_verification() -> None:
    now = timezone.now()
    # Bounded on both sides, so that a result dated in the future cannot switch the schedule off.
    today = (now - EVERY, now + EVERY)
    last = Verification.objects.filter(ended_at__range=today).order_by("pk").only("result", "ended_at").last()
    if last and not (last.result == Result.UNFINISHED and last.ended_at < now - UNFINISHED_EVERY):
        return
    if Work.objects.filter(kind=VERIFY).exclude(stopped_at__lt=today[0]).exists():
        return
    began = Entry.objects.order_by("pk").values_list("received_at", flat=True).first()
    is_new = (began is None or today[0] < began < today[1]) and not Verification.objects.exists()
    if not is_new:
        request_work(VERIFY, ["all"], detail=Occasion.SCHEDULE)


@handles(VERIFY, blocks=Blocks.NOTHING, is_low_priority=True)
def verify_in_background(work: Work, lease: HeldLease) -> None:
    verify(Occasion(str(work.detail)))
