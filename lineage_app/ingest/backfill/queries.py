from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from lineage_app.ingest import queries as intake
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.ingest.models import Intake


def quarantined_of(backfill: Backfill) -> QuerySet[Intake]:
    """Returns the events that it brought, and that then turned out not to be understood."""
    return intake.set_aside().filter(entry__backfilled__backfill=backfill).order_by("pk")


def has_pending(backfill: Backfill) -> bool:
    """Returns whether any event that it brought has yet to be read into the graph."""
    return intake.pending().filter(entry__backfilled__backfill=backfill).exists()


def count_of_quarantined() -> Coalesce:
    """An annotation for backfills."""
    brought = intake.set_aside().filter(entry__backfilled__backfill=OuterRef("pk"))
    return Coalesce(Subquery(brought.values("entry__backfilled__backfill").annotate(n=Count("pk")).values("n")), 0)
