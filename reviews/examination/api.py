from collections import Counter
from typing import Any

from django.http import Http404, StreamingHttpResponse
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CSV, EndpointSet, operation
from lineage_app.core.web.exports import csv_response
from lineage_app.core.web.pagination import PageQuery
from lineage_app.core.web.serializers import listed
from lineage_app.proofs.rows.queries import SourceRow
from reviews.examination import actions, breakdowns, comment_api, movements, row_lists, serializers, transactions
from reviews.examination.outcomes import Topic, Transaction
from reviews.examination.row_lists import RowList
from reviews.examination.studies import InProgress
from reviews.filings import queries
from reviews.filings.models import FiledLine
from tieout_engine.names import Name

_UNDERWAY = {202: serializers.UnderwaySerializer}
_BREAKDOWN: dict[str, Any] = {
    "query": serializers.BreakdownQuerySerializer,
    "reply": {200: serializers.BreakdownSerializer, **_UNDERWAY},
}
_EXTRAS = {Topic.LEFT_OUT.value: ["condition"], "moved": ["before", "after"]}


class ExaminationViewSet(EndpointSet):
    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, InProgress):
            return Response(serializers.UnderwaySerializer(exc).data, status=202, headers={"Retry-After": "1"})
        return super().handle_exception(exc)

    def line(self) -> FiledLine:
        return queries.find_line(signed_in(self.request), self.kwargs["filing_id"], self.kwargs["code"])

    def row_list(self) -> RowList:
        return row_lists.find(signed_in(self.request), self.line(), self.kwargs["list_name"])

    @operation(
        needs=Ability.READ_ROWS,
        reply=listed(serializers.RowListNameSerializer),
        operation_id="filings_lines_lists_list",
    )
    def lists(self, request: Request, **route: Any) -> object:
        """The names of a line's lists of rows.

        `sources` has its source rows, `hop-{table}` the rows of a hop that flow into it, and `left-out-{table}` the
        rows that a hop left out. `side-1` and `side-2` are a ratio's numerator and denominator. The movement names its
        own lists, `moved-{bar}`, and so do samples, `sample-{id}`, and a breakdown's parts.
        """
        return row_lists.names_of(signed_in(request), self.line())

    @operation(needs=Ability.READ_ROWS, query=PageQuery, reply={200: serializers.RowListSerializer, **_UNDERWAY})
    def rows(self, request: Request, **route: Any) -> object:
        """A page of one of a line's lists of rows. It is 409, with the reason, where they cannot be found."""
        row_list, pages = self.row_list(), self.pagination_class()
        rows, hits = pages.paginate_queryset(row_list.rows, request), row_list.hits
        if rows:
            # A program can page through every row, so a page counts as an export.
            row_list.rows.record_export(offset=pages.asked.start, rows=len(rows))
        return {
            "title": row_list.title,
            "count": pages.count,
            "total": row_list.rows.total(),
            "results": [_described(row_list, row, hits) for row in rows],
            "next": pages.get_next_link(),
        }

    @operation(needs=Ability.READ_ROWS, reply={**CSV, **_UNDERWAY})
    def export(self, request: Request, filing_id: int, code: str, list_name: str) -> StreamingHttpResponse:
        """The whole list, with each of a row's `values` in a column such as `values.account`.

        A row that was left out has an `amount` in place of a `contribution`. The export is journalled.
        """
        row_list = self.row_list()
        names, hits = _names(row_list), row_list.hits
        own = list(dict.fromkeys(each.name for shown in row_list.columns.values() for each in shown))

        def cells(row: SourceRow) -> list[object]:
            described = _described(row_list, row, hits)
            return [
                *(row.table.namespace, row.table.name, *(described[name] for name in names)),
                *([described["hits"]] if hits else []),
                *map(described.get("values", {}).get, own),
            ]

        # A row that was left out contributes nothing.
        headings = ["amount" if name == "contribution" and row_list.kind == Topic.LEFT_OUT else name for name in names]
        # With a prefix, because a table may have its own `key` or `amount`.
        header = ["namespace", "dataset", *headings, *(["hits"] if hits else []), *(f"values.{name}" for name in own)]
        row_list.rows.record_export()
        return csv_response(f"{row_list.line.export_prefix}-{list_name}", header, map(cells, row_list.rows))

    @operation(
        needs=Ability.READ_ROWS,
        reply={200: serializers.WholeRowSerializer, **_UNDERWAY},
        operation_id="filings_lines_lists_row",
    )
    def row(self, request: Request, **route: Any) -> Response:
        """One row as it stands in its snapshot, with personal data masked."""
        return self._row(unmask=False)

    @operation(
        needs=Ability.READ_ROWS,
        reply={200: serializers.WholeRowSerializer, **_UNDERWAY},
        operation_id="filings_lines_lists_row_unmask",
    )
    def unmask(self, request: Request, **route: Any) -> Response:
        """The same with personal data unmasked, for a reader who is cleared. It is journalled."""
        return self._row(unmask=True)

    def _row(self, *, unmask: bool) -> Response:
        row_list = self.row_list()
        if (row := row_list.rows.find(self.kwargs["source"], self.kwargs["number"])) is None:
            raise Http404("This row is not in the list.")
        whole = _described(row_list, row, row_list.hits) | {"columns": row_list.rows.fields_of(row, unmask=unmask)}
        return Response(serializers.WholeRowSerializer(whole).data, headers={"Cache-Control": "no-store"})

    @operation(needs=Ability.READ_ROWS, reply=serializers.SampleSerializer(many=True))
    def samples(self, request: Request, **route: Any) -> object:
        """The samples drawn from a line, newest first."""
        return row_lists.samples_of(self.line())

    @operation(needs=Ability.READ_ROWS, body=serializers.NewSampleSerializer, reply={201: serializers.SampleSerializer})
    def draw(self, request: Request, **route: Any) -> object:
        """Draw a sample of a line's source rows. The same seed draws the same rows."""
        return actions.draw_sample(self.line(), **self.body(), actor=signed_in(request))

    @operation(needs=Ability.READ_ROWS, reply={200: serializers.MovementSerializer, **_UNDERWAY})
    def movement(self, request: Request, **route: Any) -> object:
        """Why a line moved since the prior period, split into data, mapping tables and logic."""
        if movement := movements.movement_of(signed_in(request), self.line()):
            return movement
        reason = movements.why_no_prior(signed_in(request))
        return Response({"prior": None, "amount": None, "not_split": reason, "bars": [], "logic_changes": []})

    @operation(needs=Ability.READ_ROWS, **_BREAKDOWN)
    def breakdown(self, request: Request, **route: Any) -> Response:
        """A line by a column of a dataset that it is made from, largest part first, with the prior period's amounts.

        It is 403 for a column that holds personal data, and 409, with the reason, where the rows cannot be grouped.
        """
        return self._breakdown(unmask=False)

    @operation(needs=Ability.READ_ROWS, **_BREAKDOWN, operation_id="filings_lines_breakdown_unmask")
    def unmask_breakdown(self, request: Request, **route: Any) -> Response:
        """The same by a personal column, for a reader who is cleared. It is journalled."""
        signed_in(request).require(Ability.UNMASK)
        return self._breakdown(unmask=True)

    def _breakdown(self, *, unmask: bool) -> Response:
        reader, line, asked = signed_in(self.request), self.line(), self.query()
        if "by" in asked:
            found = breakdowns.breakdown_by_entity(reader, line, side=asked["side"])
        else:
            table, column = breakdowns.find_table(line, Name(asked["namespace"], asked["name"])), asked["column"]
            unmasked = breakdowns.unmask(reader, line, table, column) if unmask else asked.get("unmasked")
            found = breakdowns.breakdown_of(reader, line, table, column, side=asked["side"], unmasked=unmasked)
        pages = self.pagination_class()
        parts = pages.paginate_queryset(found.parts if asked["gone"] else found.parts.in_this_period(), self.request)
        if parts:
            found.record_export(len(parts))
        if (link := pages.get_next_link()) and found.unmasked:
            link = replace_query_param(link, "unmasked", found.unmasked)
        page = {"breakdown": found, "count": pages.count, "results": parts, "next": link}
        reply = serializers.BreakdownSerializer(page, context={"breakdown": found})
        return Response(reply.data, headers={"Cache-Control": "no-store"})

    @operation(
        needs=Ability.READ_ROWS,
        query=serializers.TransactionQuerySerializer,
        reply={200: serializers.JourneySerializer, **_UNDERWAY},
    )
    def transaction(self, request: Request, key: str) -> object:
        """Every line of every filing that a source row's amount flows into."""
        return transactions.journey(signed_in(request), Transaction(key, **self.query()))


def _names(row_list: RowList) -> list[str]:
    return ["number", "key", "occurred_at", "contribution", *_EXTRAS.get(row_list.kind, ())]


def _described(row_list: RowList, row: SourceRow, hits: Counter[int] | None) -> dict[str, Any]:
    described = {"dataset": row.table, "table": row.source, **{name: getattr(row, name) for name in _names(row_list)}}
    if row.fields is not None:
        described["values"] = {
            each.name: text for each, text in zip(row_list.columns[row.source], row.fields, strict=True)
        }
    if hits:
        described["hits"] = hits[row.position]
    return described


_LINE = "filings/<int:filing_id>/lines/<str:code>"
urlpatterns = [
    *comment_api.urlpatterns,
    ExaminationViewSet.route(f"{_LINE}/lists", "api-row-lists", get="lists"),
    ExaminationViewSet.route(f"{_LINE}/lists/<slug:list_name>", "api-row-list", get="rows"),
    ExaminationViewSet.route(f"{_LINE}/lists/<slug:list_name>/rows.csv", "api-row-list-csv", get="export"),
    ExaminationViewSet.route(
        f"{_LINE}/lists/<slug:list_name>/<slug:source>/<int:number>", "api-listed-row", get="row", post="unmask"
    ),
    ExaminationViewSet.route(f"{_LINE}/samples", "api-samples", get="samples", post="draw"),
    ExaminationViewSet.route(f"{_LINE}/movement", "api-movement", get="movement"),
    ExaminationViewSet.route(f"{_LINE}/breakdown", "api-breakdown", get="breakdown", post="unmask_breakdown"),
    ExaminationViewSet.route("transactions/<path:key>", "api-transaction", get="transaction"),
]
