"""Answers 503 to what cannot be served soon. Each kind of request has a lane, so that none can starve another."""

import errno
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error

from lineage_app.database.outages import is_outage

PATIENCE_SECONDS = 20
RETRY_AFTER_SECONDS = 2


class Size(NamedTuple):
    at_once: int
    waiting: int


LANES = {"events": Size(4, 60), "batches": Size(2, 14), "uploads": Size(4, 12), "pages": Size(8, 40)}
# The spare ones answer the probes, refuse, and send downloads.
THREADS = sum(map(sum, LANES.values())) + 16
EVENT_ROUTES = ("/api/v1/lineage", "/api/v1/run-logs")
_LANE_OF_A_POST = {
    **dict.fromkeys(EVENT_ROUTES, "events"),
    "/api/v1/lineage/batch": "batches",
    "/api/v1/item-records": "uploads",
    "/api/v1/backfills": "uploads",
}
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EIO, errno.ENOTDIR, errno.EEXIST)

logger = logging.getLogger(__name__)


class Lane:
    def __init__(self, size: Size) -> None:
        self._places, self._turns = threading.Semaphore(sum(size)), threading.Semaphore(size.at_once)

    @contextmanager
    def turn(self) -> Iterator[bool]:
        with _taken(self._places, 0) as has_place, _taken(self._turns, has_place * PATIENCE_SECONDS) as has_turn:
            yield has_turn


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
        with self.lanes[_lane_of(request)].turn() as is_served:
            return self.get_response(request) if is_served else _unavailable(request, "Tieout is too busy.")

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, OSError) and exception.errno in _DISK_FAULTS:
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
