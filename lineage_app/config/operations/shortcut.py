"""A shorter way through the middleware, for events and probes."""

from collections.abc import Callable
from functools import cache

from django.http import HttpRequest, HttpResponse
from django.template.response import SimpleTemplateResponse
from django.urls import resolve

from lineage_app.config.operations.load_limits import EVENT_ROUTES, outage_response
from lineage_app.core.database.outages import is_outage

PROBES, METRICS = ("/healthz", "/healthz/live"), "/api/v1/metrics"
_resolved = cache(resolve)


class ShortcutMiddleware:
    """Hands an event that comes with a token straight to its view, which checks the token and its limits.

    The middleware after this one is for sessions and pages. `benchmarks.fast_paths` measures what skipping it saves.
    Probes and scrapes pass it by too, since they name a machine by its address, which is no allowed host.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        has_token = request.META.get("HTTP_AUTHORIZATION", "").startswith("Bearer ")
        if has_token and request.method == "POST" and request.path in EVENT_ROUTES:
            request.get_host()  # refuses one that is not allowed
        elif not (request.method == "GET" and (request.path in PROBES or (has_token and request.path == METRICS))):
            return self.get_response(request)
        request.resolver_match = _resolved(request.path)
        try:
            response: HttpResponse = request.resolver_match.func(request)
            response = response.render() if isinstance(response, SimpleTemplateResponse) else response
        except Exception as error:
            if not is_outage(error):
                raise
            return outage_response(request, error)
        response["Content-Length"] = len(response.content)
        return response
