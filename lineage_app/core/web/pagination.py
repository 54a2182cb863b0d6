from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

COUNTED_AHEAD = 200
MAX_PAGE = 1_000_000


class HistoryPaginator(Paginator[Any]):
    """Counts only a little past the page that is asked for, since the rows run to millions."""

    def __init__(self, rows: QuerySet[Any], per_page: int) -> None:
        super().__init__(rows, per_page)
        self._rows, self._limit = rows, 0

    def get_page(self, number: Any) -> Page[Any]:
        asked = int(number) if number.isdecimal() and len(number) < 10 else 1
        self._limit = min(max(asked, 1), MAX_PAGE) * self.per_page + COUNTED_AHEAD
        return super().get_page(min(max(asked, 1), MAX_PAGE))

    @cached_property
    def count(self) -> int:
        return self._rows.order_by().values("pk")[: self._limit].count()

    @property
    def may_have_more(self) -> bool:
        return self.count == self._limit
