from datetime import datetime
from typing import Any

import msgspec
from django.http import HttpResponse
from django.urls import path
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from lineage_app.core.database.replica import on_replica
from lineage_app.core.web.api import Endpoint, operation
from lineage_app.core.web.serializers import MaskedFields, NameSerializer
from lineage_app.graph.models import Column, ColumnEdge, Run
from lineage_app.graph.walks import DEFAULT_DEPTH, find_column, walk_columns
from tieout_engine.formats.times import read_as_of
from tieout_engine.names import Name


class ColumnSerializer(serializers.Serializer[Column]):
    namespace = serializers.CharField(source="dataset.namespace")
    name = serializers.CharField(source="dataset.name")
    field = serializers.CharField(source="name")


class ColumnEdgeSerializer(MaskedFields, serializers.Serializer[ColumnEdge]):
    to = ColumnSerializer(source="target")
    is_direct = serializers.BooleanField()
    origin = serializers.ChoiceField(ColumnEdge.Origin.choices)
    subtype = serializers.CharField()
    expression = serializers.CharField()

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        return {"from": ColumnSerializer(source="source"), **super().get_fields()}


class RunDatasetSerializer(serializers.Serializer[Any]):
    namespace = serializers.CharField(source="dataset.namespace")
    name = serializers.CharField(source="dataset.name")
    snapshot = serializers.CharField(source="version")


class RunSerializer(MaskedFields, serializers.ModelSerializer[Run]):
    job = NameSerializer()
    transform_version = serializers.CharField(source="declared_version")
    fingerprint = serializers.CharField(source="version.fingerprint")
    inputs = RunDatasetSerializer(many=True)
    outputs = RunDatasetSerializer(many=True)
    column_edges = ColumnEdgeSerializer(many=True)

    class Meta:
        model = Run
        fields = [
            *("run_id", "job", "state", "started_at", "ended_at", "transform_version", "fingerprint", "parameters"),
            *("inputs", "outputs", "column_edges"),
        ]


class RunView(Endpoint):
    @operation(reply=RunSerializer)
    def get(self, request: Request, run_id: str) -> object:
        """One run, with the column edges that its events state and its SQL shows."""
        runs = Run.objects.named([run_id]).select_related("job", "version")
        if (run := runs.prefetch_related("inputs__dataset", "outputs__dataset").first()) is None:
            raise NotFound("No run has this id. If it was only just sent, wait until /status shows nothing pending.")
        return run


class TraceQuery(NameSerializer):
    field = serializers.CharField(trim_whitespace=False)
    direction = serializers.ChoiceField(["upstream", "downstream"], default="upstream")
    depth = serializers.IntegerField(min_value=0, max_value=1000, default=DEFAULT_DEPTH)
    as_of = serializers.CharField(default="", help_text="A time, or a date for the end of that day in UTC.")
    edges = serializers.ChoiceField(["all", "direct"], default="all")

    def validate_as_of(self, text: str) -> datetime | None:
        return read_as_of(text)


class TraceSerializer(serializers.Serializer[Any]):
    columns = serializers.ListField(child=serializers.ListField(), help_text="[namespace, name, field], start first.")
    edges = serializers.ListField(child=serializers.ListField(), help_text='[from, to, "direct" or "indirect"].')
    truncated = serializers.BooleanField()


class TraceView(Endpoint):
    @operation(query=TraceQuery, reply=TraceSerializer)
    def get(self, request: Request) -> HttpResponse:
        """The columns upstream or downstream of one, now or as of a date."""
        query = self.query()
        start = find_column(Name(query["namespace"], query["name"]), query["field"])
        if start is None:
            raise NotFound("No event has named this column. Case matters, unless the platform ignores it.")
        walk = walk_columns(
            start,
            upstream=query["direction"] == "upstream",
            depth=query["depth"],
            as_of=query["as_of"],
            direct_only=query["edges"] == "direct",
        )
        index = {pk: position for position, pk in enumerate(walk.distances)}
        edges = [(index[a], index[b], "direct" if is_direct else "indirect") for a, b, is_direct in walk.edges]
        found = {"columns": [walk.names[pk] for pk in index], "edges": edges, "truncated": walk.truncated}
        # DRF's renderer takes ten times as long.
        return HttpResponse(msgspec.json.encode(found), content_type="application/json")


urlpatterns = [
    path("runs/<path:run_id>", on_replica(RunView.as_view()), name="api-run"),
    path("trace", on_replica(TraceView.as_view()), name="api-trace"),
]
