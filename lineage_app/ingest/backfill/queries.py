"""Reads backfills and the state of their events."""

from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from lineage_app.ingest import queries as intake
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.ingest.models import Intake


def quarantined_of(backfill: Backfill) -> QuerySet[Intake]:
    """Returns the events that it brought, and that then turned out not to be understood."""
    return intake.quarantined_or_dismissed().filter(entry__backfilled__backfill=backfill).order_by("pk")


def has_pending(backfill: Backfill) -> bool:
    """Returns whether any event that it brought has yet to be read into the graph."""
    return intake.pending().filter(entry__backfilled__backfill=backfill).exists()


def backfills() -> QuerySet[Backfill]:
    """Returns the backfills, newest first, each with the number of its events that are `quarantined`."""
    brought = intake.quarantined_or_dismissed().filter(entry__backfilled__backfill=OuterRef("pk"))
    count = Subquery(brought.values("entry__backfilled__backfill").annotate(n=Count("pk")).values("n"))
    return Backfill.objects.select_related("started_by").annotate(quarantined=Coalesce(count, 0)).order_by("-id")
