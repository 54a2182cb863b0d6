"""Reads and counts events by their state."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from lineage_app.core.work.models import Work
from lineage_app.graph.models import Run
from lineage_app.ingest.models import Intake, Tally
from lineage_app.journal.models import Unsealed


def pending() -> QuerySet[Intake]:
    return _not_done().filter(state=Intake.State.PENDING)


def is_any_pending_before(entry_id: int) -> bool:
    return pending().filter(pk__lt=entry_id).exists()


def quarantined() -> QuerySet[Intake]:
    return _not_done().filter(state=Intake.State.QUARANTINED)


def quarantined_or_dismissed() -> QuerySet[Intake]:
    return _not_done().filter(state__in=Intake.SET_ASIDE)


def pending_count() -> int:
    """Counts all pending work in one statement. Two could both miss a piece as it moves from one queue to another."""
    work = Work.objects.filter(stopped_at=None)
    return pending().values("pk").union(work.values("pk"), Unsealed.objects.values("pk"), all=True).count()


def is_sealing_behind() -> bool:
    oldest = Unsealed.objects.order_by("pk").values_list("entry__received_at", flat=True).first()
    return oldest is not None and oldest < timezone.now() - timedelta(seconds=2)


def status() -> dict[str, int]:
    return {
        "pending": pending_count(),
        "events": _count_of(Intake),
        "quarantined": quarantined().count(),
        "runs": _count_of(Run),
    }


def _count_of(model: type[Intake] | type[Run]) -> int:
    tally = Tally.objects.filter(pk=model._meta.label).first() or Tally()
    return tally.count + model.objects.filter(pk__gt=tally.up_to).count()


def _not_done() -> QuerySet[Intake]:
    return Intake.objects.exclude(state=Intake.State.DONE)  # spelled as the partial index is, so that SQLite uses it
