"""The template tags that show a filing's incidents."""

from typing import Any

from django import template
from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.findings.models import Finding
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import visible_filings
from reviews.incidents import queries
from reviews.incidents.corrections import corrections_of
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
    standings = queries.misstating(reader, filing=line.filing_id)
    return {
        "reached": [
            (standing, each.amount, each.text(each.amount and each.amount.copy_abs()))
            for standing, measurement in queries.with_figures(standings)
            if (each := measurement.line(line.code)) and each.amount != 0
        ]
    }


@register.simple_tag
def amendments_behind(reader: User, finding: Finding) -> QuerySet[Filing]:
    """Returns the amendments that raised a `source_corrected` finding, of those that the reader may see."""
    return visible_filings(reader).filter(pk__in=[each.amendment_id for each in corrections_of(finding)])
