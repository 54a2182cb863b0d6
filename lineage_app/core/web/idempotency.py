"""Carries out a form once, however often the browser sends it.

Django masks the CSRF token afresh for each page, so a request with the same token, cookies, address and content is a
repeat. The first one claims a row, and leaves its response there. A repeat waits for that response, and returns it.
The response is encrypted under the request, which is not stored, since it can hold a secret or a session's cookie.
"""

import logging
import time
from collections.abc import Callable
from datetime import timedelta

import msgspec
from django.conf import settings
from django.db import DatabaseError, IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, UnreadablePostError
from django.template.loader import render_to_string
from django.utils import timezone

from lineage_app.core.errors import WrongState
from lineage_app.core.web import stale
from lineage_app.core.web.bodies import BROKEN_OFF
from lineage_app.core.web.encryption import BrowserSecret
from lineage_app.core.web.kept_forms import redirect_to_form
from lineage_app.core.web.middleware import is_too_large_upload
from lineage_app.core.web.models import Submission
from lineage_app.core.web.origins import is_page_form
from tieout_engine.digests import sha256, stream_sha256
from tieout_engine.errors import BadInput, Refused

WAIT_LIMIT = timedelta(seconds=30)  # after which the first request's process may have died
POLL_SECONDS = 0.05
# A later repeat is no slip of the hand, and may come from someone else at the same desk.
SAME_RESPONSE_FOR = timedelta(minutes=1)
OUTCOME_UNKNOWN = (
    "You have sent this form already, and Tieout has not confirmed it. "
    "It may have taken effect, so check before you send it again."
)

logger = logging.getLogger(__name__)


class _Response(msgspec.Struct):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: bytes


class IdempotencyMiddleware:
    """Replays the first response to a repeat. It precedes sessions, since the browser dropped those cookies."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            is_form = is_page_form(request) and not is_too_large_upload(request)
            is_guarded = is_form and "csrfmiddlewaretoken" in request.POST
        except UnreadablePostError:
            return _refused(BadInput(BROKEN_OFF))
        if not is_guarded:
            return self.get_response(request)
        secret = BrowserSecret(_identity(request))
        is_edit = any(name.startswith(stale.PREFIX) for name in request.POST)
        if first := _claim(secret.digest, editing=sha256(request.path.encode()) if is_edit else None):
            return _outcome_of(first, request, secret)
        response = self.get_response(request)
        _finish(secret, response)
        return response


def _identity(request: HttpRequest) -> bytes:
    files = [(name, each.name, stream_sha256(each)) for name, uploads in request.FILES.lists() for each in uploads]
    cookies = [request.COOKIES.get(name) for name in (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)]
    return ascii([request.get_full_path(), cookies, list(request.POST.lists()), files]).encode()


def _claim(digest: str, *, editing: str | None) -> Submission | None:
    """Returns None once this request may go ahead, or else the one that it repeats, when that has had its time."""
    Submission.objects.filter(expires_at__lte=timezone.now()).delete()
    while True:
        now = timezone.now()
        if first := Submission.objects.filter(digest=digest).first():
            if first.finished_at or first.started_at < now - WAIT_LIMIT:
                return first
        else:
            try:
                with transaction.atomic():
                    expires_at = now + timedelta(seconds=settings.SESSION_COOKIE_AGE)
                    Submission.objects.create(digest=digest, editing=editing, expires_at=expires_at)
                return None
            except IntegrityError:
                Submission.objects.filter(started_at__lt=now - WAIT_LIMIT).exclude(editing=None).update(editing=None)
        time.sleep(POLL_SECONDS)


def _finish(secret: BrowserSecret, response: HttpResponse) -> None:
    now, row = timezone.now(), Submission.objects.filter(digest=secret.digest)
    try:
        if response.streaming:
            row.delete()
        elif response.status_code == 500:
            row.update(editing=None, finished_at=now)
        else:
            cookies = [cookie.OutputString() for cookie in response.cookies.values()]
            stored = _Response(response.status_code, dict(response.headers), cookies, response.content)
            # A refusal is only for the repeats that are waiting. Its cause may be gone by the next attempt.
            expiry = {"expires_at": now} if is_refusal(response) else {}
            row.update(editing=None, finished_at=now, response=secret.encrypt(msgspec.msgpack.encode(stored)), **expiry)
    except DatabaseError as error:  # the sender should still hear what happened
        logger.warning("The outcome of a form could not be stored: %s", error)


def is_refusal(response: HttpResponse) -> bool:
    """Returns whether the form was refused. The status is not enough, since a form with errors is a 200."""
    return response.status_code >= 400 or "is_refusal" in vars(response) or b'class="errorlist' in response.content


def _outcome_of(first: Submission, request: HttpRequest, secret: BrowserSecret) -> HttpResponse:
    if first.response is None or first.finished_at is None:
        refusal = WrongState(OUTCOME_UNKNOWN)
    elif first.finished_at < timezone.now() - SAME_RESPONSE_FOR:
        sent = f"You sent this form at {first.started_at:%H:%M} UTC, and it was carried out then."
        refusal = WrongState(f"{sent} Send it again only if you want it done twice.")
    else:
        stored = msgspec.msgpack.decode(secret.decrypt(first.response), type=_Response)
        response = HttpResponse(stored.content, status=stored.status, headers=stored.headers)
        for cookie in stored.cookies:
            response.cookies.load(cookie)
        return response
    return redirect_to_form(request, refusal) or _refused(refusal)


def _refused(refusal: Refused) -> HttpResponse:
    """Renders the refusal's page without the request, which has no user yet."""
    return HttpResponse(render_to_string("web/refused.html", {"refusal": refusal}), status=refusal.status)
