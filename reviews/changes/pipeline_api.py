"""The routes behind tieout-client's dbt command, its gate for dbt, and its lineage tests."""

from typing import Any

from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.api import EndpointSet, operation, validated
from lineage_app.core.web.bodies import whole_body
from lineage_app.core.web.serializers import NameSerializer, optional_text
from lineage_app.findings.serializers import FindingSerializer
from lineage_app.graph.keys import subject_key
from lineage_app.graph.scope.queries import keys_in_scope
from lineage_app.graph.serializers import RunSerializer
from lineage_app.proofs.replays.api import ReplaySerializer
from reviews.changes import last_runs
from reviews.changes.dbt_gate import ask_for_project
from reviews.changes.logic import Logic
from reviews.changes.serializers import GateAnswerSerializer, ParametersField
from tieout_engine.formats import json_text
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Name

MAX_MANIFEST_MB, MAX_TABLES = 128, 50_000


class ProjectSerializer(serializers.Serializer[Any]):
    manifest = serializers.JSONField(help_text="dbt's, compiled.")
    transform_version = serializers.CharField(max_length=1000)
    job_namespace = optional_text()
    vars = serializers.DictField(default=None, help_text="Those that it was compiled with.")
    parameters = ParametersField(default=dict, help_text="They come before the variables.")


def _as_asked(logic: Logic) -> dict[str, Any]:
    datasets = {side: [name._asdict() for name in getattr(logic, side)] for side in ("inputs", "outputs")}
    plain = {name: getattr(logic, name) for name in ("sql", "dialect", "parameters")}
    return {"job": logic.job._asdict(), "transform_version": logic.label, **plain, **datasets}


class TablesSerializer(serializers.Serializer[Any]):
    namespace = serializers.CharField()
    names = serializers.ListField(child=serializers.CharField(), max_length=MAX_TABLES)


class LastRunQuery(serializers.Serializer[Any]):
    name = serializers.CharField(trim_whitespace=False)
    namespace = optional_text("Needed where several jobs have the name.")
    or_model = serializers.BooleanField(default=False, help_text="Failing a job of that name, take the dbt model.")
    wait = serializers.BooleanField(default=False, help_text="Answer only `pending` and `since` until it is reviewed.")
    since = serializers.DateTimeField(default=timezone.now, help_text="What arrived later is not waited for.")


class StandingSerializer(serializers.Serializer[Any]):
    sql = serializers.CharField()
    in_scope = serializers.BooleanField()
    approved_by = serializers.CharField()
    sources = NameSerializer(many=True)
    unknown = serializers.ListField(child=serializers.CharField())
    findings = FindingSerializer(many=True)
    replays = ReplaySerializer(many=True)
    changes = serializers.ListField(child=serializers.CharField())
    input_changes = serializers.ListField(child=serializers.CharField(), allow_null=True)


class ClientViewSet(EndpointSet):
    @operation(body=ProjectSerializer, reply=OpenApiTypes.OBJECT)
    def gate(self, request: Request) -> object:
        """The gate's answer for each model of a dbt project, with its `version` as POST /changes takes it."""
        body = json_text.read_object(whole_body(request._request, limit_mb=MAX_MANIFEST_MB, what="A manifest"))
        asked, root = validated(ProjectSerializer, body | {"manifest": {}}), Node(body)
        variables = {name: value.any_as_text() for name, value in root["vars"].members()} if root["vars"] else None
        answers = ask_for_project(
            root["manifest"],
            label=asked["transform_version"],
            job_namespace=asked["job_namespace"],
            variables=variables,
            parameters=asked["parameters"],
        )
        results = [
            {"model": each.model, "version": _as_asked(each.version), **GateAnswerSerializer(each.answer).data}
            for each in answers
        ]
        return {"results": results, "next": None}

    @operation(body=TablesSerializer, reply=OpenApiTypes.OBJECT)
    def in_scope(self, request: Request) -> object:
        """Which of these datasets are in regulatory scope, as `in_scope`. It changes nothing."""
        asked = self.body()
        names = {subject_key(Name(asked["namespace"], name)): name for name in asked["names"]}
        return {"in_scope": sorted(names[key] for key in keys_in_scope(names))}

    @operation(query=LastRunQuery, reply=OpenApiTypes.OBJECT)
    def last_run(self, request: Request) -> object:
        """A job's last run, with its sources, approval, findings and replays, and how it differs from the approved."""
        asked = self.query()
        if (run := last_runs.last_run_when_ready(**asked)) is None:
            return {"pending": True, "since": asked["since"]}
        standing = StandingSerializer(last_runs.standing_of(run, signed_in(request))).data
        return {"pending": False, **RunSerializer(run).data, **standing}


urlpatterns = [
    ClientViewSet.route("gate/dbt", "api-gate-dbt", post="gate"),
    ClientViewSet.route("scope/datasets", "api-scope-datasets", post="in_scope"),
    ClientViewSet.route("last-run", "api-last-run", get="last_run"),
]
