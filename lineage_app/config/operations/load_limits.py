"""Answers 503 to what cannot be served soon. Each kind of request has a lane, so that none can starve another."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from django.db import connections
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error

from lineage_app.core.database.outages import is_outage, note_outage
from lineage_app.core.errors import is_disk_fault
from lineage_app.core.locks import try_lock
from lineage_app.core.web import unread_bodies
from lineage_app.core.web.bodies import BROKEN_OFF, read_ahead
from tieout_engine.sizes import MB

MAX_WAIT_SECONDS = 20
RETRY_AFTER_SECONDS = 2
READ_AHEAD_BYTES = MB
TOO_BUSY = "Tieout is too busy."


class LaneSize(NamedTuple):
    at_once: int
    waiting: int


LANES = {
    "events": LaneSize(4, 60),
    "batches": LaneSize(2, 14),
    "uploads": LaneSize(4, 12),
    "pages": LaneSize(8, 40),
    "exports": LaneSize(2, 22),
}
# The spare ones answer the probes, refuse, and send stored files.
THREADS = sum(map(sum, LANES.values())) + unread_bodies.AT_ONCE + 16
EVENT_ROUTES = ("/api/v1/lineage", "/api/v1/run-logs")
_POST_LANES = {
    **dict.fromkeys(EVENT_ROUTES, "events"),
    "/api/v1/lineage/batch": "batches",
    "/api/v1/item-records": "uploads",
    "/api/v1/backfills": "uploads",
}

logger = logging.getLogger(__name__)


class Lane:
    """Limits one kind of request. Each holds a place for as long as it is in the lane, and a turn while it works."""

    def __init__(self, size: LaneSize) -> None:
        self.places, self._turns = threading.Semaphore(sum(size)), threading.Semaphore(size.at_once)
        self._next_in_line = threading.Lock()

    @contextmanager
    def turn(self, seconds: float) -> Iterator[bool]:
        deadline = time.monotonic() + seconds
        with ExitStack() as held:
            # A semaphore alone would let an export that gives up its turn take it straight back.
            with try_lock(self._next_in_line, seconds) as is_next:
                has_turn = is_next and held.enter_context(try_lock(self._turns, deadline - time.monotonic()))
            yield has_turn


class _Export:
    """Streams the rest of a long export. It keeps its place until it is closed, and takes a turn for each piece."""

    def __init__(self, pieces: Iterator[bytes], lane: Lane, place: ExitStack) -> None:
        self.pieces, self.lane, self.close = pieces, lane, place.close

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._next_piece, None)

    def _next_piece(self) -> bytes | None:
        with self.lane.turn(MAX_WAIT_SECONDS) as has_turn:
            # An empty piece lets the server notice that the reader has left.
            piece = next(self.pieces, None) if has_turn else b""
            for connection in connections.all(initialized_only=True):
                if not connection.in_atomic_block:
                    connection.close_if_unusable_or_obsolete()  # back to the pool, while the reader takes its time
            return piece


class LoadSheddingMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self.lanes = {name: Lane(size) for name, size in LANES.items()}

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.path.startswith("/healthz"):  # a busy server is not a dead one
            return self.get_response(request)
        lane = self.lanes[_lane_of(request)]
        with ExitStack() as place:
            if not place.enter_context(try_lock(lane.places, 0)):
                return _unavailable(request, TOO_BUSY)
            # So that a sender who stalls holds no turn, and no connection to the database.
            if not read_ahead(request, READ_AHEAD_BYTES):
                return JsonResponse({"detail": BROKEN_OFF}, status=400)
            with lane.turn(MAX_WAIT_SECONDS) as has_turn:
                response = self.get_response(request) if has_turn else _unavailable(request, TOO_BUSY)
            is_export = lane is self.lanes["exports"]
            if is_export and isinstance(response, StreamingHttpResponse) and "Content-Length" not in response:
                response.streaming_content = _Export(iter(response), lane, place.pop_all())
            return response

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, OSError) and is_disk_fault(exception):
            logger.error("The store failed: %s", exception)
            return _unavailable(request, f"Tieout cannot write to its store: {exception.strerror}.")
        return outage_response(request, exception) if is_outage(exception) else None


def handle_server_error(request: HttpRequest) -> HttpResponse:
    """Answers 503 for a database outage, or else 500. As `handler500`, it also gets the errors of middleware."""
    error = sys.exception()
    return outage_response(request, error) if is_outage(error) else server_error(request)


def _lane_of(request: HttpRequest) -> str:
    if request.path.endswith(".csv") or "-export=" in request.META.get("QUERY_STRING", ""):
        return "exports"
    if request.method == "PUT" and request.path.startswith("/api/v1/snapshots/"):
        return "uploads"
    return _POST_LANES.get(request.path, "pages") if request.method == "POST" else "pages"


def outage_response(request: HttpRequest, error: BaseException | None) -> HttpResponse:
    logger.warning("The database failed: %s", error)
    return _unavailable(request, note_outage(error))


def _unavailable(request: HttpRequest, reason: str) -> HttpResponse:
    message, headers = f"{reason} Try again in a moment.", {"Retry-After": RETRY_AFTER_SECONDS}
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=503, headers=headers)
    # Without the request, since its user would have to be looked up.
    return HttpResponse(render_to_string("web/unavailable.html", {"message": message}), status=503, headers=headers)
