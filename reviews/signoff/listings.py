"""The table of a filing's schedules, and a column of values of any kind, which several pages share."""

import re
from collections.abc import Callable
from decimal import Decimal
from operator import attrgetter
from typing import Any

from django.http import HttpRequest
from django.utils.html import format_html

from lineage_app.core.web.listings import Column, Listing
from lineage_app.core.web.templatetags.display import amount
from reviews.filings.models import FiledLine
from reviews.filings.values import Value
from reviews.signoff.standing import ScheduleStanding, Share, Standing
from tieout_engine.text import shortened

_GAUGE = (
    '<span class="share"><svg viewBox="0 0 {} 1" preserveAspectRatio="none" aria-hidden="true">'
    '<rect class="share-{}" width="{}" height="1"/></svg>{}</span>'
)


def schedules_listing(request: HttpRequest, standing: Standing) -> Listing:
    def its_concerns(row: ScheduleStanding) -> str | None:
        return f"{row.get_absolute_url()}?show=attention" if row.needing_attention else None

    rows = standing.schedules
    has_people = any(each.review for each in rows)
    columns = [
        Column("Schedule", lambda row: row.schedule.code or row.title, link=""),
        Column(
            "Title", "schedule.title", link="", is_shown=any(each.schedule.title for each in rows), on_page=_brief_title
        ),
        Column("Lines", lambda row: len(row.schedule.lines), "count"),
        Column("Pending", lambda row: row.pending or None, "figure", is_shown=any(each.pending for each in rows)),
        *map(_share_column, ("proven", "explained", "reviewed")),
        Column("Need attention", lambda row: row.needing_attention or None, "figure", its_concerns),
        Column("Preparer", lambda row: str(row.review.preparer or "") if row.review else "", is_shown=has_people),
        Column("Reviewer", lambda row: str(row.review.reviewer or "") if row.review else "", is_shown=has_people),
        Column("Sign-off", "review.state", "status", is_shown=has_people),
    ]
    return Listing(request, "schedules", "Schedules", rows, columns, page_size=100)


def _brief_title(row: ScheduleStanding) -> str:
    """Returns a schedule's title without a start such as "Schedule RC-A - ", which only repeats its code."""
    start, _, rest = row.schedule.title.partition(" - ")
    code, said = (re.sub(r"\W|schedule|part", "", each.casefold()) for each in (row.schedule.code, start))
    return shortened(rest if rest and code == said else row.schedule.title, 70)


def _share_column(name: str) -> Column:
    def gauge(row: ScheduleStanding) -> str:
        share: Share = attrgetter(name)(row)
        return format_html(_GAUGE, share.total, name, share.done, share) if share.total else ""

    return Column(name.capitalize(), lambda row: str(getattr(row, name)), on_page=gauge)


def value_column(
    title: str,
    line_of: Callable[[Any], FiledLine | None],
    *,
    value_of: Callable[[Any], Value] | None = None,
    link: str | None = None,
) -> Column:
    """Returns a column of lines' values, or of others in their units. Amounts are in full, and not in thousands."""

    def value(row: Any) -> Value:
        return value_of(row) if value_of else getattr(line_of(row), "value", None)

    def written(row: Any) -> str:
        line, own = line_of(row), value(row)
        if line is None or own is None or (line.is_amount and isinstance(own, Decimal)):
            return amount(own if isinstance(own, Decimal) else None)
        return shortened(line.as_on_form(own), 40)

    return Column(title, value, "figure", link, on_page=written)
