from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.serializers import MaskedFields, NameSerializer
from lineage_app.graph.models import Column, ColumnEdge, Run
from lineage_app.graph.quality.serializers import QualityResultSerializer
from lineage_app.graph.quality.tested_data import tests_around
from lineage_app.graph.walks import DEFAULT_DEPTH
from tieout_engine.formats.times import read_as_of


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
    tests = serializers.SerializerMethodField(help_text="Those that it ran, and any other run's tests of its outputs.")

    class Meta:
        model = Run
        fields = [
            *("run_id", "job", "state", "started_at", "ended_at", "transform_version", "fingerprint", "parameters"),
            *("inputs", "outputs", "column_edges", "tests"),
        ]

    @extend_schema_field(QualityResultSerializer(many=True))
    def get_tests(self, run: Run) -> object:
        return QualityResultSerializer(tests_around(run), many=True).data


class TraceQuery(NameSerializer):
    field = serializers.CharField(trim_whitespace=False)
    direction = serializers.ChoiceField([("upstream", "Upstream"), ("downstream", "Downstream")], default="upstream")
    depth = serializers.IntegerField(min_value=0, max_value=1000, default=DEFAULT_DEPTH)
    as_of = serializers.CharField(default="", help_text="A time, or a date for the end of that day in UTC.")
    edges = serializers.ChoiceField([("all", "Values, filters and joins"), ("direct", "Values only")], default="all")

    def validate_as_of(self, text: str) -> datetime | None:
        return read_as_of(text)


class TraceSerializer(serializers.Serializer[Any]):
    columns = serializers.ListField(child=serializers.ListField(), help_text="[namespace, name, field], start first.")
    edges = serializers.ListField(child=serializers.ListField(), help_text='[from, to, "direct" or "indirect"].')
    truncated = serializers.BooleanField()
