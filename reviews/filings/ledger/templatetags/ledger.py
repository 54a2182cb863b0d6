"""The template tag and filter that let any page show a filing's ties to the ledger."""

from django import template

from reviews.filings.ledger.queries import Ledger
from reviews.filings.models import Filing
from tieout_engine import money

register = template.Library()
register.filter(money.in_currency)


@register.simple_tag
def ledger_of(filing: Filing, code: str | None = None) -> Ledger:
    return Ledger(filing, code)
