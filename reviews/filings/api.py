from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import CreatedSerializer, json_body, validated
from lineage_app.core.web.exports import csv_response
from reviews.filings import queries, serializers
from reviews.filings.actions import filings
from reviews.filings.actions.adjustments import propose_adjustment
from reviews.filings.actions.declarations import find_version, propose_declaration
from reviews.filings.actions.reports import define_report
from reviews.filings.models import Filing, Report
from tieout_engine.names import Name


class ReportView(APIView):
    @extend_schema(responses=serializers.ReportSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """A report's definition."""
        return Response(serializers.ReportSerializer(get_object_or_404(Report, slug=slug)).data)

    @extend_schema(
        request=serializers.ReportSerializer,
        responses={**dict.fromkeys((200, 201), serializers.ReportSerializer), 202: CreatedSerializer},
    )
    def put(self, request: Request, slug: str) -> Response:
        """Define a report, or replace its definition. Filings keep the one that they were made with.

        Once it has a signed filing, moving or removing a line takes a `reason`, and 202 gives the proposal's id.
        """
        actor = signed_in(request).require(Ability.PREPARE_FILINGS)
        defined = define_report(slug, **validated(serializers.ReportSerializer, json_body(request)), actor=actor)
        if defined.proposal:
            return Response({"id": defined.proposal.pk}, status=202)
        return Response(self.get(request, slug).data, status=201 if defined.is_new else 200)


class NewFilingView(APIView):
    @extend_schema(request=serializers.NewFilingSerializer, responses={201: CreatedSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Create a filing. Its lines are pending until they have been traced."""
        actor = signed_in(request).require(Ability.PREPARE_FILINGS)
        report = get_object_or_404(Report, slug=slug)
        filing = filings.create_filing(
            report, **validated(serializers.NewFilingSerializer, json_body(request)), actor=actor
        )
        return Response({"id": filing.pk}, status=201)


class FilingListView(ListAPIView[Filing]):
    """Filings, newest first."""

    serializer_class = serializers.FilingSerializer
    queryset = Filing.objects.none()

    def get_queryset(self) -> QuerySet[Filing]:
        return queries.visible_filings(signed_in(self.request)).select_related("report", "progress", "discard")


class FilingView(APIView):
    @extend_schema(responses=serializers.FilingDetailSerializer)
    def get(self, request: Request, filing_id: int) -> Response:
        """A filing, with the status of each line."""
        return Response(serializers.FilingDetailSerializer(queries.find_filing(signed_in(request), filing_id)).data)


class DiscardView(APIView):
    @extend_schema(request=serializers.DiscardSerializer, responses={201: CreatedSerializer})
    def post(self, request: Request, filing_id: int) -> Response:
        """Discard a draft that should not have been made. It stays to be read, and cannot be signed."""
        actor = signed_in(request).require(Ability.PREPARE_FILINGS)
        draft = queries.find_filing(actor, filing_id)
        asked = validated(serializers.DiscardSerializer, json_body(request))
        return Response({"id": filings.discard_draft(draft, **asked, actor=actor).pk}, status=201)


class LineView(APIView):
    @extend_schema(responses=serializers.LineDetailSerializer)
    def get(self, request: Request, filing_id: int, code: str) -> Response:
        """Whether a line ties, how, and through which runs."""
        return Response(serializers.LineDetailSerializer(queries.find_line(signed_in(request), filing_id, code)).data)


class AdjustmentsView(APIView):
    @extend_schema(request=serializers.NewAdjustmentSerializer, responses={201: CreatedSerializer})
    def post(self, request: Request, filing_id: int, code: str) -> Response:
        """Propose an adjustment to a line. It is in the bridge once the proposal with this id is approved."""
        actor = signed_in(request).require(Ability.PROPOSE_EXCEPTIONS)
        line = queries.find_line(actor, filing_id, code)
        asked = validated(serializers.NewAdjustmentSerializer, json_body(request))
        return Response({"id": propose_adjustment(line, **asked, actor=actor).pk}, status=201)


class DeclarationsView(APIView):
    @extend_schema(request=serializers.NewDeclarationSerializer, responses={201: CreatedSerializer})
    def post(self, request: Request) -> Response:
        """Declare a constant in a version's SQL, or its read of another period or entity.

        It counts once the proposal with this id is approved. A finding's `declaration` has these fields filled in.
        """
        actor = signed_in(request).require(Ability.DECLARE)
        asked = validated(serializers.NewDeclarationSerializer, json_body(request))
        version = find_version(Name(**asked.pop("job")), asked.pop("fingerprint"))
        return Response({"id": propose_declaration(version, **asked, actor=actor).pk}, status=201)


class RowsView(APIView):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, filing_id: int, code: str) -> StreamingHttpResponse:
        """Every source row once. They add up to the bridge's `source` entries, so an untraced line has none.

        `contribution` is empty where the cell is not a sum of rows. The export is journalled.
        """
        reader = signed_in(request).require(Ability.READ_ROWS)
        line = queries.find_line(reader, filing_id, code)
        rows = queries.source_rows(reader, line)
        if rows is not None:
            rows.record_export()
        response = csv_response(
            f"{line.export_prefix}-rows",
            ["namespace", "dataset", "key", "contribution"],
            ((row.table.namespace, row.table.name, row.key, row.contribution) for row in rows or ()),
        )
        response["Tieout-Status"] = line.proof.status
        response["Tieout-Rows"] = "untraced" if rows is None else "complete"
        return response


urlpatterns = [
    path("reports/<str:slug>", ReportView.as_view(), name="api-report"),
    path("reports/<str:slug>/filings", NewFilingView.as_view(), name="api-new-filing"),
    path("declarations", DeclarationsView.as_view(), name="api-declarations"),
    path("filings", FilingListView.as_view(), name="api-filings"),
    path("filings/<int:filing_id>", FilingView.as_view(), name="api-filing"),
    path("filings/<int:filing_id>/discard", DiscardView.as_view(), name="api-discard"),
    path("filings/<int:filing_id>/lines/<str:code>", LineView.as_view(), name="api-line"),
    path("filings/<int:filing_id>/lines/<str:code>/rows.csv", RowsView.as_view(), name="api-rows"),
    path("filings/<int:filing_id>/lines/<str:code>/adjustments", AdjustmentsView.as_view(), name="api-adjustments"),
]
