"""The template tag that gives a line's page its tie to the ledger."""

from django import template

from reviews.filings.ledger import queries
from reviews.filings.ledger.ties import LineTie
from reviews.filings.models import FiledLine

register = template.Library()


@register.simple_tag
def tie_of(line: FiledLine) -> LineTie | None:
    return next(iter(queries.ties_on(line.filing, line.code)), None)
