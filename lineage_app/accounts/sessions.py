"""How a session begins, and what ends it."""

import time
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Literal

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import BaseBackend
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, resolve_url
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from lineage_app.accounts.models import User
from lineage_app.accounts.queries import has_authenticator
from lineage_app.journal import actions as journal

METHOD, SEEN_AT, WAS_IDLE = "signed_in_by", "seen_at", "was_idle"
UNATTENDED = "Tieout-Unattended"  # the header of a page that refreshes itself
SECONDS_BETWEEN_NOTES = 15  # so that not every page is a write


class Backend(BaseBackend):
    """Finds a session's user. Any role may read filings, so someone with none has no session.

    Stored sessions name this class by its path, so moving it would sign everyone out.
    """

    def get_user(self, user_id: int) -> User | None:
        user = User.objects.filter(pk=user_id, is_active=True).first()
        return user if user and user.roles else None


@transaction.atomic
def start_session(request: HttpRequest, *, method: Literal["password", "code", "sso"], actor: User) -> None:
    request.session.clear_expired()
    request.session.flush()
    # Django saves the time of signing in, which the account's history would show as a change made by nobody.
    vars(actor)["skip_history_when_saving"] = True
    auth.login(request, actor)
    del vars(actor)["skip_history_when_saving"]
    # A fixed end: Django would move it on with each note of activity.
    request.session.set_expiry(timedelta(seconds=settings.SESSION_COOKIE_AGE))
    request.session.update({METHOD: method, SEEN_AT: time.time()})
    journal.record("signed_in", {"user": actor.username, "method": method}, actor=actor)


def client_address(request: HttpRequest) -> str:
    """Returns the client's IP address, or its /64 network, since one IPv6 client has all of that."""
    # Each proxy adds the address that it was called from. Whatever comes before those is the client's own word.
    chain = [*filter(None, request.headers.get("X-Forwarded-For", "").split(",")), request.META.get("REMOTE_ADDR", "")]
    written = chain[-1 - settings.TIEOUT_PROXIES :][0].strip()
    if written.startswith("[") or written.count(":") == 1:  # Azure's gateway adds the port
        written = written.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        if isinstance(address := ip_address(written), IPv6Address):
            return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
        return str(address)
    return "unknown"


def next_address(request: HttpRequest) -> str:
    """Returns where to go after signing in: the page that was asked for if it is on this site, or the home page."""
    asked = request.POST.get("next") or request.GET.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(asked, request.get_host(), require_https=request.is_secure())
    return asked if is_ours and asked.startswith("/") else resolve_url(settings.LOGIN_REDIRECT_URL)


class SessionRulesMiddleware(MiddlewareMixin):
    """Ends idle sessions, and insists on an authenticator where the server requires one."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if not (request.session.session_key and auth.SESSION_KEY in request.session):
            return None
        _note_activity(request)
        return _require_authenticator(request) if settings.TIEOUT_REQUIRE_TOTP else None


def _note_activity(request: HttpRequest) -> None:
    now = time.time()
    idle = now - request.session.setdefault(SEEN_AT, now)
    if idle > settings.TIEOUT_IDLE_MINUTES * 60:
        auth.logout(request)
        request.session[WAS_IDLE] = True
    elif idle > SECONDS_BETWEEN_NOTES and UNATTENDED not in request.headers:
        request.session[SEEN_AT] = now


def _require_authenticator(request: HttpRequest) -> HttpResponse | None:
    if request.session.get(METHOD) in ("code", "sso") or not isinstance(request.user, User):
        return None
    if has_authenticator(request.user):
        auth.logout(request)  # it was enrolled in another session, and this one never gave a code
        return None
    if request.path in (reverse("authenticator"), reverse("sign-out")):
        return None
    if request.path.startswith("/api/v1/"):
        return JsonResponse({"detail": "Set up an authenticator app first."}, status=403)
    return redirect("authenticator")
