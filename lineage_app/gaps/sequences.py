"""Background work: holes in the numbers that a sender gives its events, which count from 1."""

from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, QuerySet
from django.dispatch import receiver
from django.urls import reverse

from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Kind
from lineage_app.ingest import queries
from lineage_app.ingest.models import Intake
from lineage_app.ingest.signals import Built, events_built
from lineage_app.work.actions import NotYet, handles, request_work
from lineage_app.work.leases import Held
from lineage_app.work.models import Work
from tieout_engine.digests import digest_of
from tieout_engine.text import counted

LOOK_AT_SENDER = "gaps.sender"
MAX_HOLES_NAMED = 5


@receiver(events_built)
def note_senders(intakes: list[Built], **signal_arguments: Any) -> None:
    for sender in sorted({intake.sender for intake in intakes if intake.number}):
        request_work(LOOK_AT_SENDER, [digest_of(sender)], detail=sender)


def numbered_by(sender: str) -> QuerySet[Intake]:
    return Intake.objects.filter(sender=sender, number__isnull=False)


@handles(LOOK_AT_SENDER)
def look_at_sender(work: Work, held: Held) -> None:
    sender = str(work.detail)
    seen = numbered_by(sender).aggregate(count=Count("number", distinct=True), last=Max("number"), entry=Max("pk"))
    causes = []
    if missing := seen["last"] - seen["count"]:
        if queries.is_any_pending_before(seen["entry"]):
            raise NotYet  # they may be among those
        message = f"{counted(missing, 'event')} that it sent did not arrive: {', '.join(_holes(sender))}."
        causes.append(Cause(Kind.EVENTS_MISSING, sender, message, reverse("gaps")))
    with transaction.atomic():
        held.confirm()
        report_causes(f"sender:{work.key}", causes)


def _holes(sender: str) -> list[str]:
    """The first few."""
    events = numbered_by(sender)
    after_a_hole = events.filter(~Exists(events.filter(number=OuterRef("number") - 1)), number__gt=1)
    ends = list(after_a_hole.order_by("number").values_list("number", flat=True).distinct()[: MAX_HOLES_NAMED + 1])
    holes = []
    for end in filter(None, ends[:MAX_HOLES_NAMED]):
        first = (events.filter(number__lt=end).aggregate(last=Max("number"))["last"] or 0) + 1
        holes.append(f"number {first}" if first == end - 1 else f"numbers {first} to {end - 1}")
    return holes + ["and more"] * (len(ends) > MAX_HOLES_NAMED)
