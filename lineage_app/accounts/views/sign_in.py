"""The pages for someone who is not signed in yet."""

import secrets
import time
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from lineage_app.accounts import queries, sessions
from lineage_app.accounts.actions import authenticators, confirmations, passwords
from lineage_app.accounts.forms import ActivationForm, CodeForm, SignInForm
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import FIRST_ACCOUNT
from lineage_app.accounts.sso import held_forms, identities, provider
from lineage_app.core.errors import NotAllowed
from lineage_app.core.web.forms import refusals_shown_on

AWAITING_CODE = "awaiting_code"
STARTED, STARTED_AT = "sso_started", "sso_started_at"
SECONDS_FOR_THE_CODE = 300


@login_not_required
@never_cache
def sign_in(request: HttpRequest) -> HttpResponse:
    form, onward = SignInForm(request.POST or None), sessions.next_address(request)
    if form.is_valid():
        try:
            user = passwords.authenticate(**form.cleaned_data, address=sessions.client_address(request))
        except NotAllowed as refusal:
            form.add_error(None, refusal.message)
        else:
            if not queries.has_authenticator(user):
                sessions.start_session(request, method="password", actor=user)
                return redirect(onward)
            request.session.cycle_key()
            until = time.time() + SECONDS_FOR_THE_CODE
            request.session[AWAITING_CODE] = [user.pk, user.get_session_auth_hash(), until, onward]
            return redirect("sign-in-code")
    context = {
        "form": form,
        "next": onward,
        "has_users": User.objects.exists(),
        "first_account": FIRST_ACCOUNT,
        "has_provider": bool(settings.TIEOUT_OIDC),
        "idle_minutes": sessions.WAS_IDLE in request.session and settings.TIEOUT_IDLE_MINUTES,
    }
    return render(request, "accounts/sign_in.html", context)


@login_not_required
@never_cache
def code(request: HttpRequest) -> HttpResponse:
    user_id, password_mark, until, onward = request.session.get(AWAITING_CODE, (0, "", 0, ""))
    user = sessions.Backend().get_user(user_id)
    if not user or time.time() > until or user.get_session_auth_hash() != password_mark:
        return redirect("sign-in")
    form = CodeForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            authenticators.require_code(user, form.cleaned_data["code"], actor=None)
            sessions.start_session(request, method="code", actor=user)
            return redirect(onward)
    return render(request, "accounts/code.html", {"form": form})


@login_not_required
@never_cache
def activate(request: HttpRequest) -> HttpResponse:
    form = ActivationForm(request.POST or None)
    if form.is_valid():
        del form.cleaned_data["again"]
        with refusals_shown_on(form):
            user = confirmations.activate(**form.cleaned_data)
            sessions.start_session(request, method="password", actor=user)
            messages.success(request, "Your account is active, with a password that only you know.")
            return redirect("home")
    return render(request, "accounts/activate.html", {"form": form})


@login_not_required
@never_cache
def sso_start(request: HttpRequest) -> HttpResponse:
    state = secrets.token_urlsafe(32)
    # After a timeout, the provider's own session would let in whoever sits down at the desk.
    address = provider.authorization_address(request, state=state, afresh=sessions.WAS_IDLE in request.session)
    request.session[STARTED] = [state, sessions.next_address(request)]
    request.session[STARTED_AT] = time.time()
    return HttpResponseRedirect(address)


@login_not_required
@never_cache
@require_GET
def sso_callback(request: HttpRequest) -> HttpResponse:
    state = request.GET.get("state", "")
    if held_forms.is_held(request, state):
        return held_forms.receive_answer(request, state)
    started, onward = request.session.get(STARTED, (None, ""))
    if state != started:
        raise NotAllowed("This sign-in was not started in this browser, or has been used. Start again.")
    del request.session[STARTED]
    fresh_since = request.session.get(STARTED_AT, time.time()) if sessions.WAS_IDLE in request.session else None
    user = identities.admit(provider.fetch_claims(request), fresh_since=fresh_since)
    sessions.start_session(request, method="sso", actor=user)
    return redirect(onward)


class SignOutView(LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Signs out, but remembers a timeout, so that the next person still gets the provider's prompt."""
        was_idle = sessions.WAS_IDLE in request.session
        response = super().post(request, *args, **kwargs)
        if was_idle:
            request.session[sessions.WAS_IDLE] = True
        return response
