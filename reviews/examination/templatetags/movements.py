"""The template tags by which a filing's pages ask for comments on its movements."""

from django import template

from lineage_app.accounts.models import User
from reviews.examination import comments
from reviews.examination.comments import Uncommented
from reviews.filings import queries
from reviews.filings.models import ATTESTED, Filing

register = template.Library()
register.simple_tag(comments.movement_on_line)


@register.simple_tag
def uncommented_on(reader: User, filing: Filing) -> Uncommented:
    """Returns how many movements still wait for a comment. None does once the filing can no longer take one."""
    is_closed = filing.progress.signed_as == ATTESTED or filing.progress.expired_at or queries.has_been_replaced(filing)
    if is_closed or (reader.is_limited and not queries.prior_filing(reader, filing)):
        return Uncommented()
    return comments.count_uncommented([filing])[filing.pk]
