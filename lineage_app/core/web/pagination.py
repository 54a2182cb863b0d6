"""Paging for the API's lists."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

MAX_LIMIT = 1000


class PageQuery(serializers.Serializer[Any]):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=100)
    offset = serializers.IntegerField(min_value=0, max_value=2**60, default=0)

    @classmethod
    def slice_of(cls, request: Request) -> slice:
        """Returns the part of a list that a request asks for. Raises ValidationError."""
        query = cls(data=request.query_params)
        query.is_valid(raise_exception=True)
        return slice(query.validated_data["offset"], query.validated_data["offset"] + query.validated_data["limit"])


class Pagination(CursorPagination):
    """Pages any list of the API by `limit` and `offset`, and links to the next page.

    A queryset comes newest first. Its links carry a cursor, so that records which come or go do not shift the pages.
    """

    ordering = "-id"

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        self.request, self.asked = request, PageQuery.slice_of(request)
        self.page_size = self.asked.stop - self.asked.start
        if isinstance(queryset, list):
            self.count: int | None = len(queryset)
        else:
            self.count = None if isinstance(queryset, QuerySet) else queryset.count()
        page = super().paginate_queryset(queryset, request) if self.count is None else queryset[self.asked]
        return list(page or ())

    def decode_cursor(self, request: Request) -> Cursor:
        return super().decode_cursor(request) or Cursor(offset=self.asked.start, reverse=False, position=None)

    def get_next_link(self) -> str | None:
        if self.count is None:
            return super().get_next_link()
        address = self.request.build_absolute_uri()
        return replace_query_param(address, "offset", self.asked.stop) if self.asked.stop < self.count else None

    def get_previous_link(self) -> str | None:
        if self.count is None:
            return super().get_previous_link()
        address, start = self.request.build_absolute_uri(), self.asked.start
        return replace_query_param(address, "offset", max(2 * start - self.asked.stop, 0)) if start else None
