"""Marquez's routes. Anyone who is signed in may read them."""

from collections.abc import Callable
from typing import Any, NoReturn

from django.http import HttpRequest, StreamingHttpResponse
from django.urls import URLPattern, path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_view
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.database.replica import on_replica
from lineage_app.core.web.api_views import Handler, operation
from lineage_app.ingest.api import EventView
from lineage_app.marquez import columns, datasets, events, jobs, lineage, namespaces, runs, search, tags
from lineage_app.marquez.addresses import Address, locate
from lineage_app.marquez.ids import find_node
from lineage_app.marquez.parameters import ColumnLineageQuery, EventsQuery, LineageQuery, PageQuery, SearchQuery
from lineage_app.marquez.replies import ReadOnlyView, with_marquez_fields


def documented(name: str, query: Any = None, description: str | None = None) -> Callable[[Handler], Handler]:
    reply, name = OpenApiResponse(OpenApiTypes.OBJECT, "In Marquez's shape."), f"marquez_{name.replace('-', '_')}"
    return operation(query=query, reply=reply, operation_id=name, description=description, tags=["marquez"])


class LineageView(EventView):
    """Adds Marquez's GET of the graph to the path that takes events."""

    @documented("lineage", LineageQuery)
    def get(self, request: Request) -> object:
        """Returns the jobs and datasets around one of them."""
        query = self.query()
        return lineage.graph(find_node(query["nodeId"]), depth=query["depth"])

    def handle_exception(self, exc: Exception) -> Response:
        refusal = super().handle_exception(exc)
        return with_marquez_fields(refusal) if self.request.method == "GET" else refusal


class ColumnLineageView(ReadOnlyView):
    @documented("column-lineage", ColumnLineageQuery)
    def get(self, request: Request) -> object:
        """Returns the columns upstream of a field, of a dataset or of a job's outputs."""
        query = self.query()
        start = find_node(query["nodeId"])
        return columns.graph(start, depth=query["depth"], with_downstream=query["withDownstream"])


class EventsView(ReadOnlyView):
    @documented("events", EventsQuery)
    def get(self, request: Request) -> StreamingHttpResponse:
        """Lists run events as they were sent, by their time."""
        pieces = events.listing(self.query(), PageQuery.slice_of(request), signed_in(request))
        return StreamingHttpResponse(pieces, content_type="application/json")


@extend_schema_view(get=extend_schema(exclude=True))
class ClientEventsView(EventsView):
    """Serves the same events at the path that marquez-python's `list_events` asks for."""


class SearchView(ReadOnlyView):
    @documented("search", SearchQuery)
    def get(self, request: Request) -> object:
        """Finds datasets and jobs by a part of their name, in any letter case."""
        return search.results(self.query(), request.get_redaction())  # type: ignore[attr-defined]


class TagsView(ReadOnlyView):
    @documented("tags", PageQuery)
    def get(self, request: Request) -> object:
        """Lists the tags that are in use."""
        return tags.listing(jobs.tag_names(), PageQuery.slice_of(request))


class RunView(ReadOnlyView):
    @documented("run")
    def get(self, request: Request, run_id: str) -> object:
        """Returns one run."""
        return runs.detail(run_id)


class NamespacesView(ReadOnlyView):
    @documented("namespaces", PageQuery)
    def get(self, request: Request) -> object:
        """Lists the namespaces of all datasets and jobs."""
        return namespaces.listing(PageQuery.slice_of(request))


class NamespacedView(ReadOnlyView):
    """Serves all under /namespaces/. The pattern that matched may have cut a name in two, so `locate` decides."""

    def get(self, request: Request, **parts: str) -> object:
        at = locate(request.path_info.partition("/namespaces/")[2])
        match at:
            case Address(collection="datasets", name=""):
                return datasets.listing(at.namespace, PageQuery.slice_of(request))
            case Address(collection="datasets", listing=""):
                return datasets.detail(at.key)
            case Address(collection="datasets", version=""):
                return datasets.versions(at.key, PageQuery.slice_of(request))
            case Address(collection="datasets"):
                return datasets.version(at.key, at.version)
            case Address(collection="jobs", name=""):
                return jobs.listing(at.namespace, PageQuery.slice_of(request))
            case Address(collection="jobs", listing=""):
                return jobs.detail(at.key)
            case Address(collection="jobs"):
                return runs.listing(at.key, PageQuery.slice_of(request))
        return namespaces.describe(at.namespace)


class WriteOnlyView(ReadOnlyView):
    """Refuses a route at which Marquez takes writes, and Tieout has nothing to read."""

    def http_method_not_allowed(self, request: HttpRequest, *args: Any, **kwargs: Any) -> NoReturn:
        if request.method in ("GET", "HEAD"):
            raise NotFound("Tieout does not serve this part of Marquez's API. /api/docs lists the routes.")
        super().http_method_not_allowed(request, *args, **kwargs)


def _namespaced(route: str, name: str, description: str, query: Any = None) -> URLPattern:
    """Returns a route under /namespaces/. Each has a class of its own, for `reverse` and for the schema."""

    class View(NamespacedView):
        get = documented(name, query, description)(NamespacedView.get)

    return path(f"namespaces/<path:namespace>{route}", on_replica(View.as_view()), name=f"api-marquez-{name}")


urlpatterns = [
    path("lineage", on_replica(LineageView.as_view()), name="api-lineage"),
    path("column-lineage", on_replica(ColumnLineageView.as_view()), name="api-marquez-column-lineage"),
    path("events/lineage", on_replica(EventsView.as_view()), name="api-marquez-events"),
    path("events", on_replica(ClientEventsView.as_view()), name="api-marquez-client-events"),
    path("search", on_replica(SearchView.as_view()), name="api-marquez-search"),
    path("tags", on_replica(TagsView.as_view()), name="api-marquez-tags"),
    path("tags/<path:name>", WriteOnlyView.as_view(), name="api-marquez-tag"),
    path("sources/<path:name>", WriteOnlyView.as_view(), name="api-marquez-source"),
    path("jobs/runs/<path:run_id>", on_replica(RunView.as_view()), name="api-marquez-run"),
    path("namespaces", on_replica(NamespacesView.as_view()), name="api-marquez-namespaces"),
    _namespaced("/datasets/<path:dataset>/versions/<str:version>", "version", "One completed write of a dataset."),
    _namespaced("/datasets/<path:dataset>/versions", "versions", "A dataset's writes, newest first.", PageQuery),
    _namespaced("/datasets/<path:dataset>", "dataset", "One dataset, with its fields and tags."),
    _namespaced("/datasets", "datasets", "A namespace's datasets, by name.", PageQuery),
    _namespaced("/jobs/<path:job>/runs", "runs", "A job's runs, newest first.", PageQuery),
    _namespaced("/jobs/<path:job>", "job", "One job, with its latest run."),
    _namespaced("/jobs", "jobs", "A namespace's jobs, by name.", PageQuery),
    _namespaced("", "namespace", "One namespace."),
]
