from collections import Counter
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import json_body, validated
from lineage_app.core.web.exports import csv_response
from lineage_app.proofs.rows.queries import SourceRow
from reviews.examination import actions, forward, movements, row_lists, serializers
from reviews.examination.models import Sample
from reviews.examination.outcomes import Topic, Transaction
from reviews.examination.row_lists import RowList
from reviews.examination.studies import Underway
from reviews.filings import queries
from reviews.filings.models import FiledLine

_UNDERWAY = {202: serializers.UnderwaySerializer}
_EXTRAS = {Topic.LEFT_OUT.value: ["condition"], "moved": ["before", "after"]}


class ExaminerView(APIView):
    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, Underway):
            return Response(serializers.UnderwaySerializer(exc).data, status=202, headers={"Retry-After": "1"})
        return super().handle_exception(exc)

    def line(self) -> FiledLine:
        reader = signed_in(self.request).require(Ability.READ_ROWS)
        return queries.find_line(reader, self.kwargs["filing_id"], self.kwargs["code"])

    def listed(self) -> RowList:
        return row_lists.find(signed_in(self.request), self.line(), self.kwargs["list_name"])


class RowListNamesView(ExaminerView):
    @extend_schema(operation_id="filings_lines_lists_list", responses=serializers.RowListNamesSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        """The names of a line's lists of rows. Its samples and its movement name their own."""
        names = row_lists.names_of(signed_in(request), self.line())
        return Response(serializers.RowListNamesSerializer({"results": names, "next": None}).data)


class RowListView(ExaminerView):
    @extend_schema(
        parameters=[serializers.RowsQuerySerializer], responses={200: serializers.RowListSerializer, **_UNDERWAY}
    )
    def get(self, request: Request, **route: Any) -> Response:
        """A page of one of a line's lists of rows. It is 409, with the reason, where they cannot be found."""
        asked = validated(serializers.RowsQuerySerializer, request.query_params)
        listed, end = self.listed(), asked["offset"] + asked["limit"]
        count, hits = listed.rows.count(), listed.hits
        rows = listed.rows[asked["offset"] : end]
        if rows:
            # A program can page through every row, so a page counts as an export.
            listed.rows.record_export(offset=asked["offset"], rows=len(rows))
        page = {
            "title": listed.title,
            "count": count,
            "total": listed.rows.total(),
            "results": [_described(listed, row, hits) for row in rows],
            "next": replace_query_param(request.build_absolute_uri(), "offset", end) if end < count else None,
        }
        return Response(serializers.RowListSerializer(page).data)


class RowListExportView(ExaminerView):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR, **_UNDERWAY})
    def get(self, request: Request, filing_id: int, code: str, list_name: str) -> StreamingHttpResponse:
        """The whole list. The export is journalled."""
        listed = self.listed()
        names, hits = _names(listed), listed.hits
        own = list(dict.fromkeys(each.name for shown in listed.columns.values() for each in shown))

        def cells(row: SourceRow) -> list[object]:
            described = _described(listed, row, hits)
            return [
                *(row.table.namespace, row.table.name, *(described[name] for name in names)),
                *([described["hits"]] if hits else []),
                *map(described.get("values", {}).get, own),
            ]

        # A row that was left out contributes nothing.
        headings = ["amount" if name == "contribution" and listed.kind == Topic.LEFT_OUT else name for name in names]
        # With a prefix, because a table may have its own `key` or `amount`.
        header = ["namespace", "dataset", *headings, *(["hits"] if hits else []), *(f"values.{name}" for name in own)]
        listed.rows.record_export()
        return csv_response(f"{listed.line.export_prefix}-{list_name}", header, map(cells, listed.rows))


class RowView(ExaminerView):
    @extend_schema(operation_id="filings_lines_lists_row", responses={200: serializers.WholeRowSerializer, **_UNDERWAY})
    def get(self, request: Request, **route: Any) -> Response:
        """One row as it stands in its snapshot, with personal data masked."""
        return self._row(unmask=False)

    @extend_schema(
        operation_id="filings_lines_lists_row_unmask",
        request=None,
        responses={200: serializers.WholeRowSerializer, **_UNDERWAY},
    )
    def post(self, request: Request, **route: Any) -> Response:
        """The same with personal data unmasked, for a reader who is cleared. It is journalled."""
        return self._row(unmask=True)

    def _row(self, *, unmask: bool) -> Response:
        listed = self.listed()
        if (row := listed.rows.find(self.kwargs["source"], self.kwargs["number"])) is None:
            raise Http404("This row is not in the list.")
        whole = _described(listed, row, listed.hits) | {"columns": listed.rows.fields_of(row, unmask=unmask)}
        return Response(serializers.WholeRowSerializer(whole).data, headers={"Cache-Control": "no-store"})


class SamplesView(ExaminerView, ListAPIView[Sample]):
    """The samples drawn from a line, newest first."""

    serializer_class = serializers.SampleSerializer

    def get_queryset(self) -> QuerySet[Sample]:
        if getattr(self, "swagger_fake_view", False):
            return Sample.objects.none()
        return row_lists.samples_of(self.line())

    @extend_schema(request=serializers.NewSampleSerializer, responses={201: serializers.SampleSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Draw a sample of a line's source rows. The same seed draws the same rows."""
        line, wanted = self.line(), validated(serializers.NewSampleSerializer, json_body(request))
        sample = actions.draw_sample(line, **wanted, actor=signed_in(request))
        return Response(serializers.SampleSerializer(sample).data, status=201)


class MovementView(ExaminerView):
    @extend_schema(responses={200: serializers.MovementSerializer, **_UNDERWAY})
    def get(self, request: Request, **route: Any) -> Response:
        """Why a line moved since the prior period, split into data and logic."""
        if movement := movements.movement_of(signed_in(request), self.line()):
            return Response(serializers.MovementSerializer(movement).data)
        reason = "No earlier filing of this report and entity has the line."
        if signed_in(request).is_limited:
            reason = "No earlier filing of this report and entity within your access has the line."
        return Response({"prior": None, "amount": None, "not_split": reason, "bars": [], "logic_changes": []})


class TransactionView(ExaminerView):
    @extend_schema(
        parameters=[serializers.TransactionQuerySerializer], responses={200: serializers.JourneySerializer, **_UNDERWAY}
    )
    def get(self, request: Request, key: str) -> Response:
        """Every line of every filing that a source row's amount flows into."""
        reader = signed_in(request).require(Ability.READ_ROWS)
        wanted = Transaction(key, **validated(serializers.TransactionQuerySerializer, request.query_params))
        return Response(serializers.JourneySerializer(forward.journey(reader, wanted)).data)


def _names(listed: RowList) -> list[str]:
    return ["number", "key", "occurred_at", "contribution", *_EXTRAS.get(listed.kind, ())]


def _described(listed: RowList, row: SourceRow, hits: Counter[int] | None) -> dict[str, Any]:
    described = {"dataset": row.table, "table": row.source, **{name: getattr(row, name) for name in _names(listed)}}
    if row.fields is not None:
        described["values"] = {
            each.name: text for each, text in zip(listed.columns[row.source], row.fields, strict=True)
        }
    if hits:
        described["hits"] = hits[row.position]
    return described


_LINE = "filings/<int:filing_id>/lines/<str:code>"
urlpatterns = [
    path(f"{_LINE}/lists", RowListNamesView.as_view(), name="api-row-lists"),
    path(f"{_LINE}/lists/<slug:list_name>", RowListView.as_view(), name="api-row-list"),
    path(f"{_LINE}/lists/<slug:list_name>/rows.csv", RowListExportView.as_view(), name="api-row-list-csv"),
    path(f"{_LINE}/lists/<slug:list_name>/<slug:source>/<int:number>", RowView.as_view(), name="api-listed-row"),
    path(f"{_LINE}/samples", SamplesView.as_view(), name="api-samples"),
    path(f"{_LINE}/movement", MovementView.as_view(), name="api-movement"),
    path("transactions/<path:key>", TransactionView.as_view(), name="api-transaction"),
]
