from django.db.models import QuerySet

from reviews.filings.ledger.models import Tie
from reviews.filings.models import FiledLine


def ties_of(line: FiledLine) -> QuerySet[Tie]:
    """Newest first, so the first is the one that counts."""
    return line.ties.select_related("stated_by").order_by("-id")
