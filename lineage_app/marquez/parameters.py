"""Marquez's query parameters, with its defaults and Tieout's ceilings."""

# ruff: noqa: N815 (the names are Marquez's)

import re
from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web import pagination
from lineage_app.core.web.pagination import MAX_LIMIT
from tieout_engine.formats.times import read_time

MAX_DEPTH = 100


class AnyCaseChoice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(str(data).lower())


@extend_schema_field({"type": "string", "example": "2026-10-02T04:00:00Z"})
class MomentField(serializers.Field[datetime, str, str, Any]):
    """A time, or a date for the start of that day in UTC."""

    def to_internal_value(self, data: str) -> datetime:
        # An unescaped + in an address arrives as a space.
        text = re.sub(r"(:\d\d(?:\.\d+)?) (?=\d\d:\d\d)", r"\1+", data)
        return read_time(text, field=self.field_name or "")[0]


class PageQuery(pagination.PageQuery):
    """Marquez also takes a limit of 0, to ask for the count alone."""

    limit = serializers.IntegerField(min_value=0, max_value=MAX_LIMIT, default=100)


class PeriodQuery(serializers.Serializer[Any]):
    after = MomentField(required=False, help_text="From this moment on.")
    before = MomentField(required=False, help_text="Up to this moment, and without it.")


class EventsQuery(PageQuery, PeriodQuery):
    sortDirection = AnyCaseChoice(["desc", "asc"], default="desc")


class SearchQuery(PeriodQuery):
    q = serializers.CharField(allow_blank=True, max_length=1024, help_text="% stands for any text, _ for a character.")
    filter = AnyCaseChoice(["dataset", "job"], required=False)
    # Marquez's specification has the first spelling, and its server the second.
    sort = AnyCaseChoice(["name", "updated_at", "update_at"], default="name")
    namespace = serializers.CharField(required=False, trim_whitespace=False)
    limit = serializers.IntegerField(min_value=0, max_value=MAX_LIMIT, default=10)


class LineageQuery(serializers.Serializer[Any]):
    nodeId = serializers.CharField(max_length=8192, trim_whitespace=False, help_text="Like dataset:namespace:name.")
    depth = serializers.IntegerField(min_value=0, max_value=MAX_DEPTH, default=20)


class ColumnLineageQuery(LineageQuery):
    withDownstream = serializers.BooleanField(default=False)


def period_of(query: dict[str, Any], field: str) -> dict[str, datetime]:
    """Returns the query's `after` and `before` as arguments to `filter`."""
    return {f"{field}__{lookup}": query[end] for end, lookup in (("after", "gte"), ("before", "lt")) if end in query}
