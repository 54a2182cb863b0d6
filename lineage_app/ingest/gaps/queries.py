"""Reads gaps, and the report lines that they put at risk."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from lineage_app.findings.models import Finding, FindingKind
from lineage_app.findings.queries import visible_findings
from lineage_app.graph.models import Writer
from lineage_app.graph.scope.models import Root
from lineage_app.graph.scope.queries import lines_resting_on
from lineage_app.ingest.models import Intake

KINDS = [
    FindingKind.RUN_NEVER_ENDED,
    FindingKind.START_MISSING,
    FindingKind.CONFLICTING_OUTCOME,
    FindingKind.NO_PRODUCER,
    FindingKind.EVENTS_MISSING,
    FindingKind.RUN_OVERDUE,
    FindingKind.SNAPSHOT_MISSING,
]
DAYS_SHOWN = 30


class Day(NamedTuple):
    day: date
    opened: int
    closed: int
    open_at_end: int


def visible_gaps(reader: User, *, state: str = "") -> QuerySet[Finding]:
    return visible_findings(reader, state=state).filter(kind__in=KINDS)


def lines_at_risk(gaps: Sequence[Finding]) -> dict[Finding, list[Root]]:
    """Returns, for each gap, the lines downstream of what its job writes, or any job of its sender."""
    jobs = {gap: [gap.run.job_id] for gap in gaps if gap.run}
    jobs |= {gap: [gap.checked_id or 0] for gap in gaps if not gap.run and gap.kind == FindingKind.RUN_OVERDUE}
    of_senders = [gap for gap in gaps if gap not in jobs]
    numbered = Intake.objects.filter(sender__in={gap.subject for gap in of_senders}, number__isnull=False)
    sent = grouped(numbered.exclude(job=None).values_list("sender", "job").distinct(), itemgetter(0))
    jobs |= {gap: [job for _, job in sent[gap.subject]] for gap in of_senders}
    writers = Writer.objects.filter(job__among=chain(*jobs.values())).values_list("job", "dataset__key")
    written = grouped(writers, itemgetter(0))
    starts = [{key for job in each for _, key in written[job]} for each in jobs.values()]
    return dict(zip(jobs, lines_resting_on(starts), strict=True))


def by_day(reader: User) -> list[Day]:
    days = [timezone.localdate() - timedelta(days=back) for back in reversed(range(DAYS_SHOWN))]
    recent = visible_gaps(reader).filter(Q(closed_at=None) | Q(closed_at__date__gte=days[0]))
    spans = [
        (opened.date(), closed.date() if closed else date.max)
        for opened, closed in recent.values_list("opened_at", "closed_at")
    ]
    return [
        Day(
            day,
            opened=sum(first == day for first, _ in spans),
            closed=sum(last == day for _, last in spans),
            open_at_end=sum(first <= day < last for first, last in spans),
        )
        for day in days
    ]
