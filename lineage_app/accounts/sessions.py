"""How a session begins, and what ends it."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Literal

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, resolve_url
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from lineage_app.accounts import totp
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.lockout import attempt_sign_in
from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed
from lineage_app.journal import actions as journal

METHOD, SEEN_AT, WAS_IDLE = "signed_in_by", "seen_at", "was_idle"
UNATTENDED = "Tieout-Unattended"  # the header of a page that refreshes itself
SECONDS_BETWEEN_NOTES = 15  # so that not every page is a write


class Backend(BaseBackend):
    """Any role may read filings, so someone with none has no session."""

    def get_user(self, user_id: int) -> User | None:
        user = User.objects.filter(pk=user_id, is_active=True).first()
        return user if user and user.roles else None


def owner_of(username: str, password: str, address: str) -> User:
    """The refusal is the same whether the name is unknown, the password wrong or the account locked."""
    user = User.objects.filter(username__iexact=username, is_active=True, uses_sso=False).first()
    refusal = NotAllowed("The username or password is wrong, or the account is locked after too many attempts.")
    if not user:
        make_password(password)  # takes as long as a check would
        raise refusal
    if not attempt_sign_in(user, password, address):
        raise refusal
    if not user.roles:
        raise NotAllowed(
            "Your role is not in effect yet. A second person confirms it, and gives you an activation code."
        )
    return user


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


def next_address(request: HttpRequest) -> str:
    asked = request.POST.get("next") or request.GET.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(asked, request.get_host(), require_https=request.is_secure())
    return asked if is_ours and asked.startswith("/") else resolve_url(settings.LOGIN_REDIRECT_URL)


def local_account(request: HttpRequest) -> User:
    if (user := signed_in(request)).uses_sso:
        raise NotAllowed("You sign in through the identity provider, so your password and codes are kept there.")
    return user


class SessionRulesMiddleware:
    """The idle timeout, and the authenticator where one is required. A request with a token has no session."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.session.session_key and auth.SESSION_KEY in request.session:
            _note_activity(request)
            if settings.TIEOUT_REQUIRE_TOTP and (detour := _require_authenticator(request)):
                return detour
        return self.get_response(request)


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
    if totp.is_enrolled(request.user):
        auth.logout(request)  # it was enrolled in another session, and this one never gave a code
        return None
    if request.path in (reverse("authenticator"), reverse("sign-out")):
        return None
    if request.path.startswith("/api/v1/"):
        return JsonResponse({"detail": "Set up an authenticator app first."}, status=403)
    return redirect("authenticator")
