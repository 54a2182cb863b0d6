"""The pages on which a second person confirms or refuses a change of access."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from lineage_app.accounts import queries
from lineage_app.accounts.actions import confirmations
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.forms import ConfirmationForm
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page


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
        "why_not": queries.why_not_confirm(asked, actor),
        "confirmers": [each for each in others if not queries.why_not_confirm(asked, each)],
    }
    return render(request, "accounts/access_request.html", context)


@require_POST
def refuse(request: HttpRequest, request_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.CONFIRM_ACCESS)
    asked = get_object_or_404(AccessRequest, pk=request_id)
    confirmations.refuse(asked, actor=actor)
    return redirect(asked)
