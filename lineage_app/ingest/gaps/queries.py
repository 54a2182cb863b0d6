from datetime import date, timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.findings.models import Finding, FindingKind
from lineage_app.findings.queries import visible_findings
from lineage_app.graph.models import Writer
from lineage_app.graph.scope.models import Root
from lineage_app.graph.scope.queries import lines_resting_on
from lineage_app.ingest.gaps.tasks.sequence_checks import numbered_by

KINDS = [
    *(
        FindingKind.RUN_NEVER_ENDED,
        FindingKind.START_MISSING,
        FindingKind.CONFLICTING_OUTCOME,
        FindingKind.NO_PRODUCER,
        FindingKind.EVENTS_MISSING,
    ),
    *(FindingKind.RUN_OVERDUE, FindingKind.SNAPSHOT_MISSING),
]
DAYS_SHOWN = 30


class Day(NamedTuple):
    day: date
    opened: int
    closed: int
    open_at_end: int


def visible_gaps(reader: User, *, state: str = "") -> QuerySet[Finding]:
    return visible_findings(reader, state=state).filter(kind__in=KINDS)


def lines_at_risk(gap: Finding) -> list[Root]:
    """Those downstream of what its job writes."""
    if gap.run:
        writers = Writer.objects.filter(job=gap.run.job_id)
    elif gap.kind == FindingKind.RUN_OVERDUE:
        writers = Writer.objects.filter(job=gap.checked_id)
    else:
        writers = Writer.objects.filter(job__in=numbered_by(gap.subject).values("job"))
    return lines_resting_on(writers.values_list("dataset__key", flat=True))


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
