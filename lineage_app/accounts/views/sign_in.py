"""The pages for someone who is not signed in yet."""

import time
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from lineage_app.accounts import sessions, totp
from lineage_app.accounts.actions import confirmations
from lineage_app.accounts.addresses import address_of
from lineage_app.accounts.forms import new_password_field
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import FIRST_ACCOUNT
from lineage_app.accounts.views.totp import code_field
from lineage_app.core.errors import NotAllowed
from lineage_app.core.web.forms import refusals_shown_on

HALFWAY = "awaiting_code"
SECONDS_FOR_THE_CODE = 300


class SignInForm(forms.Form):
    username = forms.CharField(
        max_length=150,
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none", "autofocus": True}),
    )
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


class CodeForm(forms.Form):
    code = code_field(autofocus=True)


class ActivationForm(SignInForm):
    code = forms.CharField(label="Activation code", max_length=50, widget=forms.TextInput({"autocomplete": "off"}))
    new_password = new_password_field("New password")
    again = new_password_field("New password again")

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.data.get("new_password"):
            raise forms.ValidationError("The two new passwords differ.")


@login_not_required
@never_cache
def sign_in(request: HttpRequest) -> HttpResponse:
    form, onward = SignInForm(request.POST or None), sessions.next_address(request)
    if form.is_valid():
        try:
            user = sessions.owner_of(**form.cleaned_data, address=address_of(request))
        except NotAllowed as refusal:
            form.add_error(None, refusal.message)
        else:
            if not totp.is_enrolled(user):
                sessions.start_session(request, method="password", actor=user)
                return redirect(onward)
            request.session.cycle_key()
            until = time.time() + SECONDS_FOR_THE_CODE
            request.session[HALFWAY] = [user.pk, user.get_session_auth_hash(), until, onward]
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
    user_id, password_mark, until, onward = request.session.get(HALFWAY, (0, "", 0, ""))
    user = sessions.Backend().get_user(user_id)
    if not user or time.time() > until or user.get_session_auth_hash() != password_mark:
        return redirect("sign-in")
    form = CodeForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            totp.require_code(user, form.cleaned_data["code"], actor=None)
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


class SignOutView(LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Signing out on a page that had timed out does not spare the next person the provider's prompt."""
        was_idle = sessions.WAS_IDLE in request.session
        response = super().post(request, *args, **kwargs)
        if was_idle:
            request.session[sessions.WAS_IDLE] = True
        return response


urlpatterns = [
    path("sign-in", sign_in, name="sign-in"),
    path("sign-in/code", code, name="sign-in-code"),
    path("sign-in/activate", activate, name="activate"),
    path("sign-out", login_not_required(SignOutView.as_view()), name="sign-out"),
]
