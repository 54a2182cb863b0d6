import msgspec
from django.http import HttpResponse
from django.urls import path
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from lineage_app.core.database.replica import on_replica
from lineage_app.core.web.api_views import EndpointSet, operation
from lineage_app.graph.models import Run
from lineage_app.graph.serializers import RunSerializer, TraceQuery, TraceSerializer
from lineage_app.graph.walks import find_column, walk_columns
from tieout_engine.names import Name


class GraphViewSet(EndpointSet):
    @operation(reply=RunSerializer)
    def run(self, request: Request, run_id: str) -> object:
        """One run, with the column edges that its events state and its SQL shows."""
        runs = Run.objects.named([run_id]).select_related("job", "version")
        if (run := runs.prefetch_related("inputs__dataset", "outputs__dataset").first()) is None:
            raise NotFound("No run has this id. If it was only just sent, wait until /status shows nothing pending.")
        return run

    @operation(query=TraceQuery, reply=TraceSerializer)
    def trace(self, request: Request) -> HttpResponse:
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
    path("runs/<path:run_id>", on_replica(GraphViewSet.as_view({"get": "run"})), name="api-run"),
    path("trace", on_replica(GraphViewSet.as_view({"get": "trace"})), name="api-trace"),
]
