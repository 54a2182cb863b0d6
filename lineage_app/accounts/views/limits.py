from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path

from lineage_app.accounts.actions import access_requests
from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import Ability
from lineage_app.accounts.views.access import tell_what_waits
from lineage_app.core.web.forms import LinesField, day_field, refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page


class LimitForm(forms.Form):
    entities = LinesField(help_text="One to a line, spelled as on the filings. Leave it empty for all.")
    first_period = day_field(required=False)
    last_period = day_field(required=False, help_text="Filings for these two dates are included.")
    last_day = day_field(label="Last day of access", required=False, help_text="It ends at midnight, UTC.")


def limit(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user = get_object_or_404(User, pk=user_id)
    # It shows what waits, so that saving it again does not withdraw that.
    shown = next((each.limit for each in access_requests.open_for(user, AccessRequest.Topic.LIMIT)), user.limit)
    # Bound even to an empty body, which lifts the limit.
    form = LimitForm(request.POST if request.method == "POST" else None, initial=shown._asdict())
    if form.is_valid():
        with refusals_shown_on(form):
            saved = limit_access(user.pk, **form.cleaned_data, actor=actor)
            messages.success(request, f"{saved.username}’s access is now: {saved.limit_in_words or 'no limit'}.")
            tell_what_waits(request, saved)
            return redirect(saved)
    columns = [
        Column("When", "history_date", "time"),
        Column("By", lambda past: str(past.history_user or "Command line")),
        Column("Limit", lambda past: past.instance.limit_in_words or "None"),
    ]
    history = Listing(request, "history", "History", list(user.history.select_related("history_user")), columns)
    return render_page(request, "accounts/limit.html", {"person": user, "form": form, "history": history})


urlpatterns = [path("people/<int:user_id>/limit", limit, name="limit-access")]
