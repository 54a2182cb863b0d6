"""The API for the gate, changes, baselines, scope and the audit lists."""

from itertools import chain

from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import CREATED, CSV, EndpointSet, operation, validated
from lineage_app.core.web.listings import csv_export
from lineage_app.graph.scope.actions import put_in_scope
from lineage_app.graph.scope.queries import why_in_scope
from reviews.changes import audit, moved_rows, pipeline_api, queries, serializers
from reviews.changes.actions import changes
from reviews.changes.actions.baselines import propose_baseline
from reviews.changes.actions.scope_removals import MODELS, propose_removal
from reviews.changes.gate import ask_gate
from reviews.proposals.api import ProposalListView, ProposalViewSet
from reviews.proposals.models import ProposalKind
from reviews.proposals.serializers import ReasonSerializer


class ChangeViewSet(EndpointSet):
    @operation(body=serializers.VersionSerializer, reply=serializers.GateAnswerSerializer)
    def gate(self, request: Request) -> object:
        """Whether a version of a job may run now. It changes nothing."""
        return ask_gate(self.body()["logic"])

    @operation(reply=serializers.ChangeSerializer)
    def retrieve(self, request: Request, proposal_id: int) -> object:
        """A change, with its checks and its effect on each line of the latest filings."""
        return queries.find_change(signed_in(request), proposal_id).proposal

    @operation(body=serializers.EditedChangeSerializer, reply=serializers.ChangeSerializer)
    def update(self, request: Request, proposal_id: int) -> object:
        """Edit an open change. It is validated again, and the approvals given so far are void."""
        actor = signed_in(request).require(Ability.PROPOSE_CHANGES)
        change = queries.find_change(actor, proposal_id)
        changes.edit_change(change.pk, **self.body(), actor=actor)
        return self.retrieve(request, proposal_id)

    @operation(reply=CSV)
    def rows(self, request: Request, proposal_id: int, filing_id: int, code: str) -> StreamingHttpResponse:
        """The source rows that a change moves in one line. The export is journalled."""
        reader = signed_in(request).require(Ability.READ_ROWS)
        _, by_kind = moved_rows.moved_rows(reader, queries.find_change(reader, proposal_id), filing_id, code)
        for rows in by_kind.values():
            rows.record_export()
        return csv_export(f"change-{proposal_id}-{code}-rows", chain(*by_kind.values()), moved_rows.COLUMNS)

    @operation(body=ReasonSerializer, reply=CREATED)
    def baseline(self, request: Request) -> object:
        """Propose, as one, the last version of each job in scope that has had no change and no approval."""
        actor = signed_in(request).require(Ability.PROPOSE_CHANGES)
        return propose_baseline(**self.body(), actor=actor)

    @operation(query=serializers.DaysSerializer, reply=CSV)
    def audited(self, request: Request) -> StreamingHttpResponse:
        """Every version that was proposed or decided on in these days."""
        return csv_export("changes", audit.changes_in(signed_in(request), **self.query()), audit.CHANGE_COLUMNS)

    @operation(query=serializers.DaysSerializer, reply=CSV)
    def unapproved_runs(self, request: Request) -> StreamingHttpResponse:
        """Every successful run in scope in these days that had no approval when it ran."""
        return csv_export("runs-without-approval", audit.runs_without_approval(**self.query()), audit.RUN_COLUMNS)


class ChangesView(ProposalListView):
    """Changes, newest first."""

    kind = ProposalKind.CHANGE

    @operation(body=serializers.NewChangeSerializer, reply=CREATED)
    def post(self, request: Request) -> object:
        """Propose a version of a job. It is validated in the background."""
        actor = signed_in(request).require(Ability.PROPOSE_CHANGES)
        return changes.propose_change(**self.body(), actor=actor)


class ScopeViewSet(EndpointSet):
    @operation(
        reply=serializers.ScopeSerializer,
        parameters=[
            OpenApiParameter("type", enum=list(MODELS)),
            OpenApiParameter("namespace", required=True),
            OpenApiParameter("name", required=True),
        ],
    )
    def retrieve(self, request: Request) -> object:
        """Whether a dataset or a job is in regulatory scope, and why."""
        asked = request.query_params.dict()
        subject = validated(serializers.ScopeSubjectSerializer, {asked.get("type", "dataset"): asked})["subject"]
        because = [f"{step}." for step in why_in_scope(subject)]
        return {"in_scope": bool(because), "because": because}

    @operation(body=serializers.ScopeSubjectSerializer, reply={204: None})
    def widen(self, request: Request) -> None:
        """Put a dataset or a job in regulatory scope."""
        actor = signed_in(request).require(Ability.WIDEN_SCOPE)
        put_in_scope(**self.body(), actor=actor)

    @operation(body=serializers.NewRemovalSerializer, reply=CREATED)
    def narrow(self, request: Request) -> object:
        """Propose to take a dataset or a job out of scope."""
        actor = signed_in(request).require(Ability.NARROW_SCOPE)
        return propose_removal(**self.body(), actor=actor)


urlpatterns = [
    ChangeViewSet.route("gate", "api-gate", post="gate"),
    path("changes", ChangesView.as_view(), name="api-changes"),
    ChangeViewSet.route("changes/<int:proposal_id>", "api-change", get="retrieve", put="update"),
    path(
        "changes/<int:proposal_id>/decisions",
        ProposalViewSet.as_view({"post": "decide"}, kind=ProposalKind.CHANGE),
        name="api-change-decisions",
    ),
    ChangeViewSet.route(
        "changes/<int:proposal_id>/filings/<int:filing_id>/lines/<str:code>/rows.csv", "api-moved-rows", get="rows"
    ),
    ChangeViewSet.route("baselines", "api-baselines", post="baseline"),
    ScopeViewSet.route("scope", "api-scope", get="retrieve", post="widen"),
    *pipeline_api.urlpatterns,
    ScopeViewSet.route("scope/removals", "api-scope-removals", post="narrow"),
    ChangeViewSet.route("audit/changes.csv", "api-audited-changes", get="audited"),
    ChangeViewSet.route("audit/runs-without-approval.csv", "api-unapproved-runs", get="unapproved_runs"),
]
