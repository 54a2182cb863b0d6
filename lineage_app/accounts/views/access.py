"""Unlocking, resetting, and the requests that wait for a second person."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from lineage_app.accounts import lockout, totp
from lineage_app.accounts.actions import access_requests, confirmations
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.forms import new_password_field
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import password_field, refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page


class ResetForm(forms.Form):
    password = new_password_field("A password to give them")


class ConfirmationForm(forms.Form):
    password = password_field()


def sign_in_context(user: User) -> dict[str, Any]:
    """For accounts/signing_in.html."""
    return {
        "locks": lockout.locks_on(user),
        "is_closed_to_new_addresses": lockout.is_closed_to_new_addresses(user),
        "is_enrolled": totp.is_enrolled(user),
        "waiting": access_requests.open_for(user),
    }


def tell_what_waits(request: HttpRequest, user: User) -> None:
    for asked in access_requests.open_for(user):
        messages.info(request, f"{asked.standing}: {asked.summary}. It is under Access requests.")


@require_POST
def unlock(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user = get_object_or_404(User, pk=user_id)
    lockout.unlock(user, actor=actor)
    messages.success(request, f"Unlocked {user}.")
    return redirect(user)


def reset(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user, form = get_object_or_404(User, pk=user_id), ResetForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            confirmations.reset_credentials(user, **form.cleaned_data, actor=actor)
            if asked := access_requests.open_for(user, AccessRequest.Topic.RESET):
                return redirect(asked[0])
            messages.success(request, f"Reset {user}. Give them the password.")
            tell_what_waits(request, user)
            return redirect(user)
    return render(request, "accounts/reset.html", {"person": user, "form": form})


def request_list(request: HttpRequest) -> HttpResponseBase:
    signed_in(request).require(Ability.CONFIRM_ACCESS)
    columns = [
        Column("For", "user.username", link=""),
        Column("What", "summary"),
        Column("State", "standing"),
        Column("Asked by", "asked_by.username"),
        Column("Asked", "asked_at", "time"),
        Column("Answered by", lambda asked: str(asked.answered_by or "")),
    ]
    rows = list(AccessRequest.objects.select_related("user", "asked_by", "answered_by").order_by("-pk"))
    listing = Listing(request, "requests", "Access requests", rows, columns, empty="No admin has asked for anything.")
    return render_page(request, "accounts/access_requests.html", {"listing": listing})


@never_cache
def access_request(request: HttpRequest, request_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.CONFIRM_ACCESS)
    asked, form, code = get_object_or_404(AccessRequest, pk=request_id), ConfirmationForm(request.POST or None), ""
    if form.is_valid():
        with refusals_shown_on(form):
            # Shown in this reply alone: a redirect would have to store it somewhere on the way.
            if not (code := confirmations.confirm(asked, **form.cleaned_data, actor=actor)):
                messages.success(request, "Confirmed, and in effect.")
                return redirect(asked)
            asked.refresh_from_db()
    others = User.objects.able_to(Ability.CONFIRM_ACCESS)
    context = {
        "asked": asked,
        "form": form,
        "code": code,
        "why_not": access_requests.why_not_confirm(asked, actor),
        "confirmers": [each for each in others if not access_requests.why_not_confirm(asked, each)],
    }
    return render(request, "accounts/access_request.html", context)


@require_POST
def refuse(request: HttpRequest, request_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.CONFIRM_ACCESS)
    asked = get_object_or_404(AccessRequest, pk=request_id)
    confirmations.refuse(asked, actor=actor)
    return redirect(asked)


urlpatterns = [
    path("people/<int:user_id>/unlock", unlock, name="unlock"),
    path("people/<int:user_id>/reset", reset, name="reset-person"),
    path("access-requests", request_list, name="access-requests"),
    path("access-requests/<int:request_id>", access_request, name="access-request"),
    path("access-requests/<int:request_id>/refuse", refuse, name="refuse-access"),
]
