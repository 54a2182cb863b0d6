"""Tries the registered sources while a gap is open: at once for a new gap, and then less and less often."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from lineage_app.core.errors import WrongState
from lineage_app.core.work.registry import sweeps
from lineage_app.findings.models import Finding, FindingKind, State
from lineage_app.ingest.backfill.actions import backfill_from_source
from lineage_app.ingest.backfill.models import Source
from lineage_app.ingest.gaps.queries import KINDS

FIRST_WAIT, LONGEST_WAIT = timedelta(minutes=1), timedelta(days=1)
# No event brings a snapshot's bytes, or takes back an outcome.
_BACKFILLABLE = set(KINDS) - {FindingKind.SNAPSHOT_MISSING, FindingKind.CONFLICTING_OUTCOME}


@sweeps
def try_sources() -> None:
    if not Source.objects.exists():
        return
    newest = Finding.objects.filter(state=State.OPEN, kind__in=_BACKFILLABLE).aggregate(last=Max("pk"))["last"]
    now = timezone.now()
    due = Source.objects.filter(Q(last_gap__lt=newest) | Q(next_try_at__lte=now)) if newest else Source.objects.none()
    for pk in due.values_list("pk", flat=True):
        with suppress(WrongState), transaction.atomic():
            if source := due.select_for_update().filter(pk=pk).first():
                source.attempts = 1 if source.last_gap < newest else source.attempts + 1
                source.last_gap = max(newest, source.last_gap)
                source.next_try_at = now + min(FIRST_WAIT * 2 ** min(source.attempts - 1, 20), LONGEST_WAIT)
                source.save()
                backfill_from_source(source, actor=None)
