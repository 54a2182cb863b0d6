"""The template tag that shows a filing's incidents."""

from typing import Any

from django import template

from lineage_app.accounts.models import User
from reviews.incidents import queries
from reviews.incidents.standings import Stage

register = template.Library()


@register.inclusion_tag("incidents/notices.html")
def incidents_on(reader: User, filing_id: int) -> dict[str, Any]:
    """Names each incident that misstates the filing, or may. One that has closed stays, since the error does."""
    quiet = (Stage.UNAFFECTED, Stage.REPLACED, Stage.WITHDRAWN)
    return {"standings": [each for each in queries.standings(reader, filing=filing_id) if each.stage not in quiet]}
