"""Checks who is assigned to schedules, their sign-offs, and the lines that were marked a schedule at a time."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from django.db.models import Prefetch

from reviews.evidence.integrity.checks.entry_pairs import MADE, compare, label, with_entries
from reviews.evidence.integrity.checks.facts import Stated, consistent_read, of_kinds, require_agreement, values_of
from reviews.filings.models import Report
from reviews.signoff.models import Assignment, ScheduleSignoff, Tick

Row = TypeVar("Row")
MARKED_TOGETHER = "lines_reviewed"


@consistent_read()
def check_schedules() -> int:
    assigned = Assignment.objects.prefetch_related(Prefetch("report", Report.objects.only("slug")))
    assignments = with_entries(assigned, ["schedules_assigned"], is_shared=True, **MADE)
    for rows, stated in _by_entry(assignments):
        listed = stated.facts | {"schedules": sorted(stated.facts["schedules"])}
        codes = sorted(row.schedule for row in rows)
        for row in rows:
            shown = values_of(row, "preparer_id reviewer_id") | {"slug": row.report.slug, "schedules": codes}
            require_agreement(label(row), shown, listed, stated.entry_id)
    ticks = Tick.objects.filter(entry__in=of_kinds([MARKED_TOGETHER]))
    for marks, stated in _by_entry(
        with_entries(ticks.prefetch_related("line"), [MARKED_TOGETHER], is_shared=True, **MADE)
    ):
        found = sorted([each.line.filing_id, each.line.code, each.line_digest] for each in marks)
        marked = sorted([stated.facts["filing"], *each] for each in stated.facts["lines"].items())
        require_agreement(label(marks[0]), {"lines": found}, {"lines": marked}, stated.entry_id)
    signoffs = with_entries(ScheduleSignoff.objects.all(), ["schedule_signed_off"], **MADE)
    signed = compare(signoffs, "schedule meaning name statement digest", lambda each: {"filing": each.filing_id})
    return Assignment.objects.count() + ticks.count() + signed


def _by_entry(pairs: Iterable[tuple[Row, Stated]]) -> Iterator[tuple[list[Row], Stated]]:
    for stated, together in groupby(pairs, lambda pair: pair[1]):
        yield [row for row, _ in together], stated
