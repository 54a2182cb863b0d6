"""The template tag that previews a revocation."""

from contextlib import suppress
from typing import Any

from django import template
from django.forms import BoundField, ValidationError
from django.http import HttpRequest

from reviews.proposals.kinds import RULES
from reviews.proposals.models import Proposal

MAX_RUNS_SHOWN = 20
register = template.Library()


@register.inclusion_tag("proposals/revocation.html")
def revocation_preview(request: HttpRequest, proposal: Proposal, last_day: BoundField) -> dict[str, Any]:
    """Lists the runs that revoking an approval would leave without one. It loads again when the day is changed."""
    day = None
    with suppress(ValidationError):
        day = last_day.field.clean(last_day.data or request.GET.get(last_day.html_name))
    rules = RULES[proposal.kind]
    runs = rules.runs_losing_cover(proposal, day)
    context = {"proposal": proposal, "field": last_day, "day": day, "filings": list(rules.filings_on_runs(runs))}
    return context | {"runs": runs[:MAX_RUNS_SHOWN], "count": runs.count()}
