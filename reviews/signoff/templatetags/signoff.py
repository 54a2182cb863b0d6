"""What the pages of a filing and a line show of sign-off."""

from typing import Any

from django import template

from lineage_app.accounts.models import User
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import has_been_replaced
from reviews.signoff import queries
from reviews.signoff.digests import line_digest

register = template.Library()


@register.simple_tag
def signoff_of(reader: User, filing: Filing) -> dict[str, Any]:
    return {
        "signatures": list(filing.signatures.all()),
        "next": queries.next_meaning(filing),
        "blockers": queries.blockers(filing, reader=reader),
        "is_replaced": has_been_replaced(filing),
    }


@register.simple_tag
def review_of(line: FiledLine) -> dict[str, Any]:
    digest = line_digest(line)
    return {
        "digest": digest,
        "tick": queries.ticks_on(line.filing, {line.code: digest}).get(line.code),
        "is_over": queries.is_review_over(line.filing),
        "questions": queries.questions_on_line(line),
    }
