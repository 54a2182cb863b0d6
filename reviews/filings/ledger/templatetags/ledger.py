"""The template tag and filter that let any page show a filing's ties to the ledger."""

from decimal import Decimal

from django import template

from reviews.filings.ledger.queries import Ledger
from reviews.filings.ledger.ties import amounts_in
from reviews.filings.models import Filing

register = template.Library()


@register.simple_tag
def ledger_of(filing: Filing, code: str | None = None) -> Ledger:
    return Ledger(filing, code)


@register.filter
def in_currency(amount: Decimal, currency: str) -> str:
    return amounts_in(currency)(amount)
