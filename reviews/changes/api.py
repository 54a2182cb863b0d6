"""The API for the gate, changes, baselines, scope, the audit lists, and a job's last run."""

from itertools import chain
from typing import Any

from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.api_views import CREATED, CSV, EndpointSet, operation, validated
from lineage_app.core.web.bodies import whole_body
from lineage_app.core.web.listings import csv_export
from lineage_app.graph.keys import subject_key
from lineage_app.graph.scope.actions import put_in_scope
from lineage_app.graph.scope.queries import keys_in_scope, why_in_scope
from lineage_app.graph.serializers import RunSerializer
from reviews.changes import last_runs, moved_rows, queries, serializers
from reviews.changes.actions import changes
from reviews.changes.actions.baselines import propose_baseline
from reviews.changes.actions.scope_removals import MODELS, propose_removal
from reviews.changes.dbt_gate import ask_for_project
from reviews.changes.gate import ask_gate
from reviews.changes.logic import Logic
from reviews.changes.restatements.results import restatement_of
from reviews.examination.serializers import UnderwaySerializer
from reviews.proposals.api import ProposalListView, ProposalViewSet
from reviews.proposals.models import ProposalKind
from reviews.proposals.serializers import ReasonSerializer
from tieout_engine.formats import json_text
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Name

MAX_MANIFEST_MB = 128


class ChangeViewSet(EndpointSet):
    @operation(body=serializers.VersionSerializer, reply=serializers.GateAnswerSerializer)
    def gate(self, request: Request) -> object:
        """Whether a version of a job may run now. It changes nothing."""
        return ask_gate(self.body()["logic"])

    @operation(reply=serializers.ChangeSerializer)
    def retrieve(self, request: Request, proposal_id: int) -> object:
        """A change, with its checks and its effect on each line of the latest filings."""
        return queries.find_change(signed_in(request), proposal_id).proposal

    @operation(
        needs=Ability.PROPOSE_CHANGES, body=serializers.EditedChangeSerializer, reply=serializers.ChangeSerializer
    )
    def update(self, request: Request, proposal_id: int) -> object:
        """Edit an open change. It is validated again, and the approvals given so far are void."""
        actor = signed_in(request)
        change = queries.find_change(actor, proposal_id)
        changes.edit_change(change.pk, **self.body(), actor=actor)
        return self.retrieve(request, proposal_id)

    @operation(needs=Ability.READ_ROWS, reply=CSV)
    def rows(self, request: Request, proposal_id: int, filing_id: int, code: str) -> StreamingHttpResponse:
        """The source rows that a change moves in one line. The export is journalled."""
        return _rows_export(signed_in(request), proposal_id, filing_id, code, is_restated=False)

    @operation(reply={200: serializers.RestatedLineSerializer(many=True), 202: UnderwaySerializer})
    def restatement(self, request: Request, proposal_id: int) -> object:
        """Each line that rests on the change's job, in every unreplaced filing, as computed then and by this version.

        The first request starts the work. It creates no filing.
        """
        reader = signed_in(request)
        found = restatement_of(reader, queries.find_candidate(reader, proposal_id))
        for each in found.stopped:
            raise WrongState(f"Filing {each.filing.pk} was not recomputed. {' '.join(each.notes)}")
        if found.is_underway:
            return Response(UnderwaySerializer(found).data, status=202, headers={"Retry-After": "1"})
        return found.lines

    @operation(needs=Ability.READ_ROWS, reply=CSV)
    def restated_rows(self, request: Request, proposal_id: int, filing_id: int, code: str) -> StreamingHttpResponse:
        """The source rows that move in one line of a restatement. The export is journalled."""
        return _rows_export(signed_in(request), proposal_id, filing_id, code, is_restated=True)

    @operation(needs=Ability.PROPOSE_CHANGES, body=ReasonSerializer, reply=CREATED)
    def baseline(self, request: Request) -> object:
        """Propose, as one, the last version of each job in scope that has had no change and no approval."""
        return propose_baseline(**self.body(), actor=signed_in(request))


class ChangesView(ProposalListView):
    """Changes, newest first."""

    kind = ProposalKind.CHANGE

    @operation(needs=Ability.PROPOSE_CHANGES, body=serializers.NewChangeSerializer, reply=CREATED)
    def post(self, request: Request) -> object:
        """Propose a version of a job. It is validated in the background."""
        return changes.propose_change(**self.body(), actor=signed_in(request))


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

    @operation(needs=Ability.WIDEN_SCOPE, body=serializers.ScopeSubjectSerializer, reply={204: None})
    def widen(self, request: Request) -> None:
        """Put a dataset or a job in regulatory scope."""
        put_in_scope(**self.body(), actor=signed_in(request))

    @operation(needs=Ability.NARROW_SCOPE, body=serializers.NewRemovalSerializer, reply=CREATED)
    def narrow(self, request: Request) -> object:
        """Propose to take a dataset or a job out of scope."""
        return propose_removal(**self.body(), actor=signed_in(request))


class ClientViewSet(EndpointSet):
    @operation(body=serializers.ProjectSerializer, reply=OpenApiTypes.OBJECT)
    def gate(self, request: Request) -> object:
        """The gate's answer for each model of a dbt project, with its `version` as POST /changes takes it."""
        body = json_text.read_object(whole_body(request._request, limit_mb=MAX_MANIFEST_MB, what="A manifest"))
        asked, root = validated(serializers.ProjectSerializer, body | {"manifest": {}}), Node(body)
        variables = {name: value.any_as_text() for name, value in root["vars"].members()} if root["vars"] else None
        answers = ask_for_project(
            root["manifest"],
            label=asked["transform_version"],
            job_namespace=asked["job_namespace"],
            variables=variables,
            parameters=asked["parameters"],
        )
        results = [
            {
                "model": each.model,
                "version": _as_request_body(each.version),
                **serializers.GateAnswerSerializer(each.answer).data,
            }
            for each in answers
        ]
        return {"results": results, "next": None}

    @operation(body=serializers.TablesSerializer, reply=OpenApiTypes.OBJECT)
    def in_scope(self, request: Request) -> object:
        """Which of these datasets are in regulatory scope, as `in_scope`. It changes nothing."""
        asked = self.body()
        names = {subject_key(Name(asked["namespace"], name)): name for name in asked["names"]}
        return {"in_scope": sorted(names[key] for key in keys_in_scope(names))}

    @operation(query=serializers.LastRunQuery, reply=OpenApiTypes.OBJECT)
    def last_run(self, request: Request) -> object:
        """A job's last run, with its sources, approval, findings and replays, and how it differs from the approved."""
        asked = self.query()
        if (run := last_runs.last_run_when_ready(**asked)) is None:
            return {"pending": True, "since": asked["since"]}
        summary = serializers.RunSummarySerializer(last_runs.summarise_run(run, signed_in(request))).data
        return {"pending": False, **RunSerializer(run).data, **summary}


def _rows_export(
    reader: User, change_id: int, filing_id: int, code: str, *, is_restated: bool
) -> StreamingHttpResponse:
    candidate = queries.find_candidate(reader, change_id)
    line, by_kind = moved_rows.moved_rows(reader, candidate, filing_id, code, is_restated=is_restated)
    for rows in by_kind.values():
        rows.record_export()
    return csv_export(f"change-{change_id}-{code}-rows", chain(*by_kind.values()), moved_rows.columns_for(line))


def _as_request_body(logic: Logic) -> dict[str, Any]:
    datasets = {side: [name._asdict() for name in getattr(logic, side)] for side in ("inputs", "outputs")}
    plain = {name: getattr(logic, name) for name in ("sql", "dialect", "parameters")}
    return {"job": logic.job._asdict(), "transform_version": logic.label, **plain, **datasets}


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
    ChangeViewSet.route("changes/<int:proposal_id>/restatement", "api-restatement", get="restatement"),
    ChangeViewSet.route(
        "changes/<int:proposal_id>/restatement/filings/<int:filing_id>/lines/<str:code>/rows.csv",
        "api-restated-rows",
        get="restated_rows",
    ),
    ChangeViewSet.route("baselines", "api-baselines", post="baseline"),
    ScopeViewSet.route("scope", "api-scope", get="retrieve", post="widen"),
    ClientViewSet.route("gate/dbt", "api-gate-dbt", post="gate"),
    ClientViewSet.route("scope/datasets", "api-scope-datasets", post="in_scope"),
    ClientViewSet.route("last-run", "api-last-run", get="last_run"),
    ScopeViewSet.route("scope/removals", "api-scope-removals", post="narrow"),
]
