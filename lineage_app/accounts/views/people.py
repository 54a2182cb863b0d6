"""The pages on which an admin manages accounts."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lineage_app.accounts import queries
from lineage_app.accounts.actions import confirmations, lockouts, users
from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.forms import LimitForm, NewPersonForm, PersonForm, ResetForm
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page


def people(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    form = NewPersonForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            user = users.add_user(**form.cleaned_data, actor=actor)
            messages.success(request, f"Added {user.username}.")
            _announce_open_requests(request, user)
            return redirect("people")
    columns = [
        Column("User", "username", link=""),
        Column("Name", "full_name"),
        Column("Roles", lambda user: user.role_names or "None"),
        Column("Access", _access),
        Column("Personal data", lambda user: "Cleared" if user.is_cleared else "Masked"),
        Column("Limit", "limit_in_words"),
        Column("Signs in by", lambda user: "Provider" if user.uses_sso else "Password"),
        Column("Last sign-in", "last_login", "time"),
    ]
    listing = Listing(request, "people", "People", list(User.objects.order_by("username")), columns)
    return render_page(request, "accounts/people.html", {"people": listing, "form": form})


def person(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user = get_object_or_404(User, pk=user_id)
    form = PersonForm(request.POST or None, initial=vars(user) | queries.requested_fields(user))
    if user.uses_sso:
        form.leave_to_the_provider()
    if form.is_valid():
        with refusals_shown_on(form):
            users.update_user(user.pk, **form.cleaned_data, actor=actor)
            messages.success(request, f"Saved {user.username}.")
            _announce_open_requests(request, user)
            return redirect("people")
    history = _history(
        request,
        user,
        Column("Roles", lambda past: past.instance.role_names),
        Column("Access", lambda past: "Active" if past.is_active else "Deactivated"),
        Column("Personal data", lambda past: "Cleared" if past.is_cleared else "Masked"),
    )
    context = {
        "person": user,
        "form": form,
        "history": history,
        "tokens": user.tokens.order_by("-id"),
        "locks": queries.active_locks(user),
        "is_closed_to_new_addresses": queries.is_closed_to_new_addresses(user),
        "is_enrolled": queries.has_authenticator(user),
        "waiting": queries.open_requests(user),
    }
    return render_page(request, "accounts/person.html", context)


def limit(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user = get_object_or_404(User, pk=user_id)
    # It shows what waits, so that saving it again does not withdraw that.
    shown = next((each.limit for each in queries.open_requests(user, AccessRequest.Topic.LIMIT)), user.limit)
    # Bound even to an empty body, which lifts the limit.
    form = LimitForm(request.POST if request.method == "POST" else None, initial=shown._asdict())
    if form.is_valid():
        with refusals_shown_on(form):
            saved = limit_access(user.pk, **form.cleaned_data, actor=actor)
            messages.success(request, f"{saved.username}’s access is now: {saved.limit_in_words or 'no limit'}.")
            _announce_open_requests(request, saved)
            return redirect(saved)
    history = _history(request, user, Column("Limit", lambda past: past.instance.limit_in_words or "None"))
    return render_page(request, "accounts/limit.html", {"person": user, "form": form, "history": history})


@require_POST
def unlock(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user = get_object_or_404(User, pk=user_id)
    lockouts.unlock(user, actor=actor)
    messages.success(request, f"Unlocked {user}.")
    return redirect(user)


def reset(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user, form = get_object_or_404(User, pk=user_id), ResetForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            confirmations.reset_credentials(user, **form.cleaned_data, actor=actor)
            if asked := queries.open_requests(user, AccessRequest.Topic.RESET):
                return redirect(asked[0])
            messages.success(request, f"Reset {user}. Give them the password.")
            _announce_open_requests(request, user)
            return redirect(user)
    return render(request, "accounts/reset.html", {"person": user, "form": form})


def _announce_open_requests(request: HttpRequest, user: User) -> None:
    for asked in queries.open_requests(user):
        messages.info(request, f"{asked.standing}: {asked.summary}. It is under Access requests.")


def _access(user: User) -> str:
    return "Active" if user.is_active else "Awaiting access" if user.awaits_access else "Deactivated"


def _history(request: HttpRequest, user: User, *columns: Column) -> Listing:
    when = Column("When", "history_date", "time")
    by = Column("By", lambda past: str(past.history_user or "Command line"))
    versions = list(user.history.select_related("history_user"))
    return Listing(request, "history", "History", versions, [when, by, *columns])
