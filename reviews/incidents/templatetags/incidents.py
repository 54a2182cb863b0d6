"""The template tags that show a filing's incidents."""

from typing import Any

from django import template

from lineage_app.accounts.models import User
from reviews.filings.models import FiledLine
from reviews.incidents import queries
from reviews.incidents.standings import Standing

register = template.Library()


@register.simple_tag
def incidents_on(reader: User, filing_id: int) -> list[Standing]:
    """Returns each incident that misstates the filing, or may. One that has closed stays, since the error does."""
    return queries.misstating(reader, filing=filing_id)


@register.filter
def first_unsettled(standings: list[Standing]) -> Standing | None:
    return next((each for each in standings if not each.is_settled), None)


@register.inclusion_tag("incidents/line_notices.html")
def incidents_on_line(reader: User, line: FiledLine) -> dict[str, Any]:
    """Names each incident that misstates the line, or could not be measured on it."""
    reached = queries.lines_by_standing(queries.misstating(reader, filing=line.filing_id))
    return {
        "reached": [
            (standing, each.amount, each.text(each.amount and each.amount.copy_abs()))
            for standing, each in reached
            if each.impact.code == line.code and each.amount != 0
        ]
    }
