from django import template

from lineage_app.accounts.models import User
from reviews.filings.models import Filing
from reviews.filings.queries import same_as, visible_filings

register = template.Library()


@register.simple_tag
def successor_of(reader: User, filing: Filing) -> Filing | None:
    return visible_filings(reader).filter(same_as(filing), pk__gt=filing.pk).order_by("pk").first()
