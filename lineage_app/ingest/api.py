from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import Endpoint, EndpointSet, operation
from lineage_app.core.web.bodies import whole_body
from lineage_app.core.web.serializers import NameSerializer
from lineage_app.ingest import actions, queries

KEPT = OpenApiResponse(description="In the journal, now or already.")


class EventView(Endpoint):
    @operation(needs=Ability.SEND_LINEAGE, body=OpenApiTypes.OBJECT, reply={201: KEPT})
    def post(self, request: Request) -> Response:
        """Send one OpenLineage event. One that cannot be understood is kept, in quarantine."""
        actor = signed_in(request)
        with actions.quarantine_if_too_large(actor):
            content = whole_body(request._request, limit_mb=actions.MAX_EVENT_MB, what="An event")
        actions.receive_event(content, actor=actor)
        return Response(status=201)


class RunLogSerializer(serializers.Serializer[Any]):
    """Describes a run log for the schema. The reader is formats/run_logs.py, which a rebuild uses too."""

    run_id = serializers.CharField()
    job = NameSerializer()
    transform_version = serializers.CharField(help_text="The declared label, such as a git hash.")
    input_snapshot = serializers.JSONField(
        help_text="A list of {namespace, name, snapshot, fields?, tags?}, or a bare hash or pointer."
    )
    output_snapshot = serializers.JSONField(help_text="As input_snapshot.")
    parameters = serializers.DictField()
    sql = serializers.CharField(required=False)
    dialect = serializers.CharField(required=False)
    stated_rule = serializers.BooleanField(required=False, help_text="The job is code, and `sql` states its rule.")
    started_at = serializers.DateTimeField(required=False)
    ended_at = serializers.DateTimeField(required=False, help_text="By default, the time of receipt.")


class StatusSerializer(serializers.Serializer[Any]):
    pending = serializers.IntegerField(help_text="0 only when no background work is queued or running.")
    events = serializers.IntegerField()
    quarantined = serializers.IntegerField()
    runs = serializers.IntegerField()


class IngestViewSet(EndpointSet):
    @operation(
        needs=Ability.SEND_LINEAGE,
        body={"application/json": {"type": "array", "items": {"type": "object"}}},
        reply={204: KEPT, 200: OpenApiResponse(OpenApiTypes.OBJECT, "Some were refused, and the rest kept.")},
    )
    def receive_batch(self, request: Request) -> Response:
        """Send an array of OpenLineage events."""
        actor = signed_in(request)
        with actions.quarantine_if_too_large(actor):
            content = whole_body(request._request, limit_mb=actions.MAX_BATCH_MB, what="A batch")
            outcome = actions.receive_batch(content, actor=actor)
        if not (failed := len(outcome.failures)):
            return Response(status=204)
        counts = {"successful": outcome.received - failed, "failed": failed, "retriable": 0, "non_retriable": failed}
        failures = [{"index": index, "reason": why, "retriable": False} for index, why in outcome.failures.items()]
        summary = {"received": outcome.received, **counts}
        return Response({"status": "partial_success", "summary": summary, "failed_events": failures})

    @operation(needs=Ability.SEND_LINEAGE, body=RunLogSerializer, reply={201: KEPT})
    def receive_run_log(self, request: Request) -> Response:
        """Record a successful run in five parts, for a pipeline that does not speak OpenLineage."""
        actor = signed_in(request)
        with actions.quarantine_if_too_large(actor):
            content = whole_body(request._request, limit_mb=actions.MAX_EVENT_MB, what="A run log")
        return Response({"run_id": actions.receive_run_log(content, actor=actor)}, status=201)

    @operation(reply=StatusSerializer)
    def status(self, request: Request) -> object:
        """Returns how much has arrived, and whether the workers have caught up."""
        return queries.status()


urlpatterns = [
    # EventView is routed in marquez/api.py, which adds a GET to its path.
    IngestViewSet.route("lineage/batch", "api-lineage-batch", post="receive_batch"),
    IngestViewSet.route("run-logs", "api-run-logs", post="receive_run_log"),
    IngestViewSet.route("status", "api-status", get="status"),
]
