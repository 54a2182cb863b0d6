from django import template

from reviews.filings.ledger.queries import ties_of

register = template.Library()
register.simple_tag(ties_of)
