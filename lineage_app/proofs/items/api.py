from typing import Any

from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, CSV, UPLOAD, EndpointSet, operation
from lineage_app.core.web.bodies import body_pieces, whole_body
from lineage_app.core.web.exports import csv_response
from lineage_app.core.web.serializers import listed
from lineage_app.proofs.items import actions, queries
from lineage_app.proofs.items.diagram import counts_of
from lineage_app.proofs.items.models import Pipeline


class ReceiptSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(help_text="The file's hash.")
    kept = serializers.IntegerField()
    bad = serializers.IntegerField()
    problems = serializers.ListField(child=serializers.CharField(), help_text="The first of the bad lines.")


class PipelineSerializer(serializers.ModelSerializer[Pipeline]):
    run_id = serializers.CharField(source="report.run_id", allow_null=True)

    class Meta:
        model = Pipeline
        fields = ["id", "name", "pipeline_id", "run_id", "record_count", "item_count", "unresolved_count", "doubt"]


class PipelineDetailSerializer(PipelineSerializer):
    report = serializers.JSONField(source="report_json")
    counts = serializers.SerializerMethodField()

    class Meta(PipelineSerializer.Meta):
        fields = [*PipelineSerializer.Meta.fields, "report", "counts"]

    def get_counts(self, pipeline: Pipeline) -> list[dict[str, Any]]:
        return [{"node": each.node, "outcome": each.outcome, "records": each.records} for each in counts_of(pipeline)]


class ItemQuery(serializers.Serializer[Any]):
    id = serializers.CharField(trim_whitespace=False, help_text="The correlation id.")


class ItemStepSerializer(ItemQuery):
    node = serializers.CharField()
    outcome = serializers.CharField()
    is_terminal = serializers.BooleanField()
    at = serializers.DateTimeField(allow_null=True)
    retries = serializers.IntegerField()
    error = serializers.CharField()
    is_doubtful = serializers.BooleanField(help_text="Guessed, or cut short.")
    parents = serializers.ListField(child=serializers.CharField(), help_text="The first of its contributors.")
    parent_count = serializers.IntegerField()
    has_body = serializers.BooleanField()
    body = serializers.CharField(help_text="JSON. Empty unless it is unmasked.")


JourneySerializer = listed(ItemStepSerializer)


def _pipeline(request: Request, pipeline_id: int) -> Pipeline:
    return get_object_or_404(queries.visible_pipelines(signed_in(request)), pk=pipeline_id)


class PipelineViewSet(EndpointSet):
    @operation(needs=Ability.SEND_LINEAGE, body=OpenApiTypes.OBJECT, reply=CREATED)
    def receive_report(self, request: Request) -> object:
        """Send a pipeline's report: its nodes and edges. Its `runId` ties it to a run."""
        content = whole_body(request._request, limit_mb=actions.MAX_REPORT_MB, what="A pipeline report")
        return actions.receive_report(content, actor=signed_in(request))

    @operation(needs=Ability.SEND_LINEAGE, body=UPLOAD, reply={201: ReceiptSerializer})
    def receive_records(self, request: Request) -> object:
        """Send item records, as JSON Lines or an array. The good ones are kept."""
        pieces = body_pieces(request._request, limit_mb=actions.MAX_RECORDS_MB, what="A file of item records")
        return actions.receive_records(pieces, actor=signed_in(request))

    @operation(reply=PipelineSerializer(many=True), parameters=[OpenApiParameter("run_id")])
    def list(self, request: Request) -> object:
        """Executions of pipelines, newest first. With `run_id`, only that run's."""
        return queries.visible_pipelines(signed_in(request), run_id=request.query_params.get("run_id", ""))

    @operation(reply=PipelineDetailSerializer)
    def retrieve(self, request: Request, pipeline_id: int) -> object:
        """A pipeline's nodes and edges, and its counts by node and outcome."""
        return _pipeline(request, pipeline_id)

    @operation(needs=Ability.FOLLOW_ITEMS, reply=CSV, parameters=[OpenApiParameter("unresolved", bool)])
    def items(self, request: Request, pipeline_id: int) -> StreamingHttpResponse:
        """Each item, or each that has no terminal record, with where it was last seen."""
        shown, unresolved = _pipeline(request, pipeline_id), request.query_params.get("unresolved") in ("true", "1")
        rows = queries.items_of(shown, unresolved=unresolved, reader=signed_in(request))
        return csv_response(f"pipeline-{shown.pk}-items", queries.ITEM_COLUMNS, rows)

    @operation(needs=Ability.FOLLOW_ITEMS, query=ItemQuery, reply=JourneySerializer)
    def journey(self, request: Request, pipeline_id: int) -> object:
        """One item's records, and those of the items that were made from it."""
        return self._journey(request, pipeline_id, unmask=False)

    @operation(needs=Ability.READ_ROWS, body=ItemQuery, reply=JourneySerializer)
    def unmask(self, request: Request, pipeline_id: int) -> object:
        """The same with the item's bodies, for a reader who is cleared for personal data. It is journalled."""
        return self._journey(request, pipeline_id, unmask=True)

    def _journey(self, request: Request, pipeline_id: int, *, unmask: bool) -> object:
        item_id = (self.body() if unmask else self.query())["id"]
        return queries.journey(_pipeline(request, pipeline_id), item_id, unmask=unmask, reader=signed_in(request))


urlpatterns = [
    PipelineViewSet.route("pipeline-reports", "api-pipeline-reports", post="receive_report"),
    PipelineViewSet.route("item-records", "api-item-records", post="receive_records"),
    PipelineViewSet.route("pipelines", "api-pipelines", get="list"),
    PipelineViewSet.route("pipelines/<int:pipeline_id>", "api-pipeline", get="retrieve"),
    PipelineViewSet.route("pipelines/<int:pipeline_id>/items.csv", "api-items", get="items"),
    PipelineViewSet.route("pipelines/<int:pipeline_id>/item", "api-item", get="journey", post="unmask"),
]
