"""Logs a line for each request, and puts the request's id on every line that it causes."""

import logging
import re
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar

from django.http import HttpRequest, HttpResponse
from django.utils.functional import SimpleLazyObject

_PLAIN_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_ID = "tieout.request_id"

logger = logging.getLogger("tieout.requests")
_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class RequestContextFilter(logging.Filter):
    """Adds the request's id to each log record, and takes addresses out of Django's own records."""

    def filter(self, record: logging.LogRecord) -> bool:
        request = vars(record).pop("request", None)  # Django's, whose text has the query string
        if record.name == "django.request" and isinstance(request, HttpRequest):
            record.status = status = vars(record).pop("status_code", None)
            record.msg, record.args = "%s answered %s.", (_route_of(request), status)
        if record.name == "django.security.DisallowedHost":
            host = getattr(request, "META", {}).get("HTTP_HOST")
            record.msg, record.args, record.exc_info = "The host %.100r is not in TIEOUT_ALLOWED_HOSTS.", (host,), None
        # Django logs a failed request once it has left the middleware.
        if request_id := _request_id.get() or getattr(request, "META", {}).get(_ID):
            record.request_id = request_id
        return True


class RequestLogMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        given, started = request.META.get("HTTP_X_REQUEST_ID", ""), time.monotonic()
        token = _request_id.set(request_id := given if _PLAIN_ID.fullmatch(given) else uuid.uuid4().hex)
        request.META[_ID] = request_id
        try:
            response = self.get_response(request)
            response["X-Request-ID"] = request_id
            if logger.isEnabledFor(logging.INFO) and not request.path.startswith("/healthz"):
                _log(request, response.status_code, time.monotonic() - started)
            return response
        finally:
            _request_id.reset(token)


def _route_of(request: HttpRequest) -> str:
    """Returns the URL pattern. The address itself can hold a transaction's id or an invitation."""
    return f"/{request.resolver_match.route}" if request.resolver_match else "(unrouted)"


def _log(request: HttpRequest, status: int, seconds: float) -> None:
    user = getattr(request, "user", None)
    # Only where it has been looked up already: the database may be the very thing that failed.
    known = getattr(request, "_cached_user", None) if type(user) is SimpleLazyObject else user
    facts = {"method": request.method, "route": _route_of(request), "status": status, "ms": round(1000 * seconds, 1)}
    facts["user"] = getattr(known, "username", "") or None
    logger.info("%(method)s %(route)s %(status)s in %(ms)s ms", facts, extra=facts)
