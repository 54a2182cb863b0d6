from django.db.models import QuerySet

from reviews.filings.models import FiledLine
from reviews.ledger.models import Tie


def ties_of(line: FiledLine) -> QuerySet[Tie]:
    """Newest first, so the first is the one that counts."""
    return line.ties.select_related("stated_by").order_by("-id")
