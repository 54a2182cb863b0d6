from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, CSV, EndpointSet, operation
from lineage_app.core.web.exports import csv_response
from lineage_app.core.web.serializers import CreatedSerializer
from lineage_app.proofs.replays.queries import latest_replays
from reviews.filings import draft_api, queries, serializers
from reviews.filings.actions import filings
from reviews.filings.actions.adjustments import propose_adjustment
from reviews.filings.actions.declarations import propose_declaration
from reviews.filings.actions.reports import Defined, define_report
from reviews.filings.declarations import find_version
from reviews.filings.definition_serializers import ReportSerializer
from reviews.filings.definitions import MAX_FORM_MB
from reviews.filings.models import Report
from reviews.filings.proof_serializers import FilingReplaysSerializer, LineDetailSerializer, NewDeclarationSerializer
from reviews.filings.tasks.line_proofs import is_being_replayed
from reviews.proposals.serializers import PlainReasonSerializer
from tieout_engine.names import Name

DEFINED = {200: ReportSerializer, 201: ReportSerializer, 202: CreatedSerializer}


def reply_to_definition(slug: str, defined: Defined) -> Response:
    if defined.proposal:
        return Response(CreatedSerializer(defined.proposal).data, status=202)
    report = ReportSerializer(Report.objects.get(slug=slug))
    return Response(report.data, status=201 if defined.is_new else 200)


class FilingViewSet(EndpointSet):
    @operation(reply=ReportSerializer)
    def report(self, request: Request, slug: str) -> object:
        """A report's definition."""
        return get_object_or_404(Report, slug=slug)

    @operation(needs=Ability.PREPARE_FILINGS, body=ReportSerializer, reply=DEFINED)
    def define(self, request: Request, slug: str) -> Response:
        """Define a report, or replace its definition. Filings keep the one that they were made with.

        Once it has a signed filing, moving or removing a line takes a `reason`, and 202 gives the proposal's id.
        """
        return reply_to_definition(slug, define_report(slug, **self.body(MAX_FORM_MB), actor=signed_in(request)))

    @operation(
        needs=Ability.PREPARE_FILINGS, body=serializers.NewFilingSerializer, reply={201: serializers.NewDraftSerializer}
    )
    def create(self, request: Request, slug: str) -> object:
        """Create a filing. Its lines are pending until they have been traced.

        It replaces any draft of its entity and period, whose adjustments are `left_behind`, to be proposed again. To
        keep them, refresh that draft or set its values instead.
        """
        report, actor, asked = get_object_or_404(Report, slug=slug), signed_in(request), self.body(MAX_FORM_MB)
        asked["like"] = asked["like"] and queries.find_filing(actor, asked["like"])
        return filings.create_filing(report, **asked, actor=actor)

    @operation(reply=serializers.FilingSerializer(many=True))
    def list(self, request: Request) -> object:
        """Filings, newest first."""
        return queries.visible_filings(signed_in(request)).select_related("report", "progress", "discard")

    @operation(reply=serializers.FilingDetailSerializer)
    def retrieve(self, request: Request, filing_id: int) -> object:
        """A filing, with the status of each line."""
        return queries.find_filing(signed_in(request), filing_id)

    @operation(needs=Ability.PREPARE_FILINGS, body=PlainReasonSerializer, reply=CREATED)
    def discard(self, request: Request, filing_id: int) -> object:
        """Discard a draft that should not have been made. It stays to be read, and cannot be signed."""
        actor = signed_in(request)
        return filings.discard_draft(queries.find_filing(actor, filing_id), **self.body(), actor=actor)

    @operation(reply=FilingReplaysSerializer)
    def replays(self, request: Request, filing_id: int) -> object:
        """How the runs behind a filing fared when last replayed."""
        reader = signed_in(request)
        filing = queries.find_filing(reader, filing_id)
        is_pending, run_ids = is_being_replayed(filing), filing.run_ids()
        return {"pending": is_pending, "runs": len(run_ids), "replays": latest_replays(reader, run_ids)}

    @operation(needs=Ability.REPLAY, reply=FilingReplaysSerializer)
    def replay(self, request: Request, filing_id: int) -> object:
        """Replay every run behind a filing, and prove its lines again, in the background."""
        actor = signed_in(request)
        filings.replay_filing(queries.find_filing(actor, filing_id), actor=actor)
        return self.replays(request, filing_id)

    @operation(reply=LineDetailSerializer)
    def line(self, request: Request, filing_id: int, code: str) -> object:
        """Whether a line ties, how, and through which runs. A blank line's `filed` is null."""
        return queries.find_line(signed_in(request), filing_id, code)

    @operation(needs=Ability.PROPOSE_EXCEPTIONS, body=serializers.NewAdjustmentSerializer, reply=CREATED)
    def adjust(self, request: Request, filing_id: int, code: str) -> object:
        """Propose an adjustment to a line. It moves the line and its totals once this proposal is approved."""
        actor = signed_in(request)
        line, asked = queries.find_line(actor, filing_id, code), self.body()
        return propose_adjustment(line.filing, amounts={code: asked.pop("amount")}, **asked, actor=actor)

    @operation(needs=Ability.DECLARE, body=NewDeclarationSerializer, reply=CREATED)
    def declare(self, request: Request) -> object:
        """Declare a constant in a version's SQL, or its read of another period or entity.

        It counts once the proposal with this id is approved. A finding's `declaration` has these fields filled in.
        """
        asked = self.body()
        version = find_version(Name(**asked.pop("job")), asked.pop("fingerprint"))
        return propose_declaration(version, **asked, actor=signed_in(request))

    @operation(needs=Ability.READ_ROWS, reply=CSV)
    def rows(self, request: Request, filing_id: int, code: str) -> StreamingHttpResponse:
        """Every source row once. They add up to the bridge's `source` entries, so an untraced line has none.

        If the rows cannot be reached, the file has only its header, and the reply has `Tieout-Rows: untraced`. The
        answer is 409 while the line is pending. `contribution` is empty where the cell is not a sum of rows. The export
        is journalled.
        """
        reader = signed_in(request)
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
    FilingViewSet.route("reports/<str:slug>", "api-report", get="report", put="define"),
    FilingViewSet.route("reports/<str:slug>/filings", "api-new-filing", post="create"),
    FilingViewSet.route("declarations", "api-declarations", post="declare"),
    FilingViewSet.route("filings", "api-filings", get="list"),
    FilingViewSet.route("filings/<int:filing_id>", "api-filing", get="retrieve"),
    FilingViewSet.route("filings/<int:filing_id>/discard", "api-discard", post="discard"),
    FilingViewSet.route("filings/<int:filing_id>/replays", "api-filing-replays", get="replays", post="replay"),
    FilingViewSet.route("filings/<int:filing_id>/lines/<str:code>", "api-line", get="line"),
    FilingViewSet.route("filings/<int:filing_id>/lines/<str:code>/rows.csv", "api-rows", get="rows"),
    FilingViewSet.route("filings/<int:filing_id>/lines/<str:code>/adjustments", "api-adjustments", post="adjust"),
    *draft_api.urlpatterns,
]
