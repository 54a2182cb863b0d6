"""Holds a form in the session while its sender signs in again at the provider, and then lets it through once.

The form that goes through is the one that was held, so a confirmation cannot be spent on any other act.
"""

import secrets
import time
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from lineage_app.accounts.actions.passwords import ProviderMustConfirm, set_provider_answer
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.sso import identities, provider
from lineage_app.core.errors import WrongState
from lineage_app.core.web.middleware import refusal_response
from lineage_app.core.web.origins import is_page_form
from tieout_engine.errors import Refused

HELD = "held_acts"
MAX_HELD = 5  # one for each tab
SECONDS_TO_RESEND = 120
_UNCONFIRMED = "The identity provider has not confirmed who you are. Try again."


class HeldFormMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return _hold(request) if isinstance(exception, ProviderMustConfirm) else None

    def process_view(self, request: HttpRequest, *view_and_arguments: Any) -> HttpResponse | None:
        if not (is_page_form(request) and getattr(request.user, "uses_sso", False) and "held_act" in request.POST):
            return None
        act = request.session.get(HELD, {}).pop(request.POST["held_act"], None)
        if not act or act["address"] != request.get_full_path():
            refusal = WrongState("This has been sent already, or is no longer held. Open its page again.")
            return refusal_response(request, refusal)
        request.session.save()  # spent now, whatever becomes of the request
        request.POST = QueryDict(act["form"])
        is_confirmed = time.time() < act.get("confirmed_at", 0) + SECONDS_TO_RESEND
        set_provider_answer(signed_in(request), problem="" if is_confirmed else act.get("problem", _UNCONFIRMED))
        return None


def is_held(request: HttpRequest, state: str) -> bool:
    return request.user.is_authenticated and state in request.session.get(HELD, {})


def receive_answer(request: HttpRequest, state: str) -> HttpResponse:
    """Records the provider's answer, and has the browser send the form again. A refusal then shows on the form."""
    act = request.session[HELD][state]
    try:
        claims = provider.fetch_claims(request)
        identities.accept_reauthentication(
            claims, asked_at=act["asked_at"], act=act["address"], actor=signed_in(request)
        )
        act["confirmed_at"] = time.time()
    except Refused as refusal:
        act["problem"] = refusal.message
    request.session.modified = True
    return _resend_form(request, state)


def _hold(request: HttpRequest) -> HttpResponse:
    state = secrets.token_urlsafe(32)
    act = {"address": request.get_full_path(), "form": request.POST.urlencode(), "asked_at": time.time()}
    request.session[HELD] = dict([*request.session.get(HELD, {}).items(), (state, act)][-MAX_HELD:])
    try:
        address = provider.authorization_address(request, state=state, afresh=True)
    except Refused as refusal:
        act["problem"] = refusal.message
        return _resend_form(request, state)
    # Not a redirect, since the content security policy lets no form lead to another host.
    response = render(request, "accounts/to_provider.html", {"address": address})
    response["Refresh"] = f"0; url={address}"
    add_never_cache_headers(response)
    return response


def _resend_form(request: HttpRequest, state: str) -> HttpResponse:
    context = {"address": request.session[HELD][state]["address"], "state": state}
    return render(request, "accounts/held_act.html", context)
