"""Answers 503 to what cannot be served soon. Each kind of request has a lane, so that none can starve another."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error

from lineage_app.database.outages import is_outage
from lineage_app.snapshots import store
from lineage_app.web import draining
from lineage_app.web.bodies import BROKEN_OFF, read_ahead
from tieout_engine.sizes import MB

PATIENCE_SECONDS = 20
RETRY_AFTER_SECONDS = 2
READ_AHEAD_BYTES = MB


class Size(NamedTuple):
    at_once: int
    waiting: int


LANES = {"events": Size(4, 60), "batches": Size(2, 14), "uploads": Size(4, 12), "pages": Size(8, 40)}
# The spare ones answer the probes, refuse, and send downloads.
THREADS = sum(map(sum, LANES.values())) + draining.AT_ONCE + 16
EVENT_ROUTES = ("/api/v1/lineage", "/api/v1/run-logs")
_LANE_OF_A_POST = {
    **dict.fromkeys(EVENT_ROUTES, "events"),
    "/api/v1/lineage/batch": "batches",
    "/api/v1/item-records": "uploads",
    "/api/v1/backfills": "uploads",
}

logger = logging.getLogger(__name__)


class Lane:
    def __init__(self, size: Size) -> None:
        self.places, self.turns = threading.Semaphore(sum(size)), threading.Semaphore(size.at_once)


@contextmanager
def _taken(semaphore: threading.Semaphore, seconds: float) -> Iterator[bool]:
    is_taken = semaphore.acquire(timeout=seconds)
    try:
        yield is_taken
    finally:
        if is_taken:
            semaphore.release()


class SheddingMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self.lanes = {name: Lane(size) for name, size in LANES.items()}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/healthz"):  # a busy server is not a dead one
            return self.get_response(request)
        lane = self.lanes[_lane_of(request)]
        with _taken(lane.places, 0) as has_place:
            # So that a sender who stalls holds no turn, and no connection to the database.
            if has_place and not read_ahead(request, READ_AHEAD_BYTES):
                return JsonResponse({"detail": BROKEN_OFF}, status=400)
            with _taken(lane.turns, PATIENCE_SECONDS) if has_place else nullcontext(False) as has_turn:
                return self.get_response(request) if has_turn else _unavailable(request, "Tieout is too busy.")

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, OSError) and store.is_failing(exception):
            logger.error("The store failed: %s", exception)
            return _unavailable(request, f"Tieout cannot write to its store: {exception.strerror}.")
        return without_a_database(request, exception) if is_outage(exception) else None


def failed(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`, which alone hears of what goes wrong in middleware."""
    error = sys.exception()
    return without_a_database(request, error) if is_outage(error) else server_error(request)


def _lane_of(request: HttpRequest) -> str:
    if request.method == "PUT" and request.path.startswith("/api/v1/snapshots/"):
        return "uploads"
    return _LANE_OF_A_POST.get(request.path, "pages") if request.method == "POST" else "pages"


def without_a_database(request: HttpRequest, error: BaseException | None) -> HttpResponse:
    logger.warning("The database failed: %s", error)
    return _unavailable(request, "Tieout's database does not answer.")


def _unavailable(request: HttpRequest, reason: str) -> HttpResponse:
    message, headers = f"{reason} Try again in a moment.", {"Retry-After": RETRY_AFTER_SECONDS}
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=503, headers=headers)
    # Without the request, since its user would have to be looked up.
    return HttpResponse(render_to_string("web/unavailable.html", {"message": message}), status=503, headers=headers)
