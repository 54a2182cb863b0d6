"""The template tag that shows unconfirmed sources on a filing's page."""

from typing import Any

from django import template

from lineage_app.accounts.models import User
from reviews.changes.corrections.sources import sources_behind
from reviews.filings.models import Filing

register = template.Library()


@register.inclusion_tag("corrections/unconfirmed.html")
def unconfirmed_sources(reader: User, filing: Filing) -> dict[str, Any]:
    """Says how many of a filing's sources nobody has confirmed, and offers the next step."""
    if reader.is_limited or filing.progress.expired_at:
        return {}
    unconfirmed = [each for each in sources_behind(filing, reader) if not each.is_confirmed]
    return {
        "user": reader,
        "filing": filing,
        "count": len(unconfirmed),
        "corrections": list(dict.fromkeys(each.awaits for each in unconfirmed if each.awaits)),
        "has_unasked": not all(each.awaits for each in unconfirmed),
    }
