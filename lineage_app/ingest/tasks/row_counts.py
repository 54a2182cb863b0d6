"""Background work: keeps running counts of events and runs, so that counting stays quick. Neither is deleted."""

from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from lineage_app.core.work.registry import sweeps
from lineage_app.graph.models import Run
from lineage_app.ingest.models import Intake, Tally

# Ids commit out of order, so rows are tallied only long after any transaction that took a lower id has ended.
SETTLING_TIME = timedelta(hours=1)


@sweeps
def advance_row_counts() -> None:
    now, known = timezone.now(), Tally.objects.in_bulk()
    for model in (Intake, Run):
        if (tally := known.get(model._meta.label)) is None:
            Tally.objects.get_or_create(pk=model._meta.label)
        elif tally.noted_at < now - SETTLING_TIME:
            settled = model.objects.filter(pk__gt=tally.up_to, pk__lte=tally.next_up_to).count()
            last = model.objects.aggregate(last=Max("pk", default=0))["last"]
            unchanged = Tally.objects.filter(pk=tally.pk, noted_at=tally.noted_at)
            unchanged.update(count=tally.count + settled, up_to=tally.next_up_to, next_up_to=last, noted_at=now)
