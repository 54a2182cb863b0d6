from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from lineage_app.accounts.actions import access_requests, users
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.forms import NewPersonForm, PasswordForm, PersonForm, TokenForm
from lineage_app.accounts.models import Token, User
from lineage_app.accounts.roles import Ability
from lineage_app.accounts.sessions import local_account
from lineage_app.accounts.views.access import sign_in_context, tell_what_waits
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page


def people(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    form = NewPersonForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            user = users.add_user(**form.cleaned_data, actor=actor)
            messages.success(request, f"Added {user.username}.")
            tell_what_waits(request, user)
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


def _access(user: User) -> str:
    return "Active" if user.is_active else "Awaiting access" if user.awaits_access else "Deactivated"


def person(request: HttpRequest, user_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.MANAGE_PEOPLE)
    user = get_object_or_404(User, pk=user_id)
    form = PersonForm(request.POST or None, initial=vars(user) | access_requests.as_asked(user))
    if user.uses_sso:
        form.leave_to_the_provider()
    if form.is_valid():
        with refusals_shown_on(form):
            users.update_user(user.pk, **form.cleaned_data, actor=actor)
            messages.success(request, f"Saved {user.username}.")
            tell_what_waits(request, user)
            return redirect("people")
    columns = [
        Column("When", "history_date", "time"),
        Column("By", lambda past: str(past.history_user or "Command line")),
        Column("Roles", lambda past: past.instance.role_names),
        Column("Access", lambda past: "Active" if past.is_active else "Deactivated"),
        Column("Personal data", lambda past: "Cleared" if past.is_cleared else "Masked"),
    ]
    history = Listing(request, "history", "History", list(user.history.select_related("history_user")), columns)
    context = {"person": user, "form": form, "history": history, "tokens": user.tokens.order_by("-id")}
    return render_page(request, "accounts/person.html", context | sign_in_context(user))


@never_cache
def tokens(request: HttpRequest) -> HttpResponseBase:
    actor, form, secret = signed_in(request), TokenForm(request.POST or None), None
    if form.is_valid():
        with refusals_shown_on(form):
            # Shown in this reply alone: a redirect would have to store it somewhere on the way.
            secret, form = users.add_token(actor, **form.cleaned_data, actor=actor), TokenForm()
    if not actor.can(Ability.SEND_LINEAGE) and "namespaces" not in form.errors:
        del form.fields["namespaces"]
    context = {"form": form, "secret": secret, "tokens": actor.tokens.order_by("-id")}
    exports = secret and f"export TIEOUT_URL={request.scheme}://{request.get_host()} TIEOUT_TOKEN={secret}"
    return render(request, "accounts/tokens.html", context | {"exports": exports})


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponseBase:
    token = get_object_or_404(Token, pk=token_id)
    users.revoke_token(token, actor=signed_in(request))
    messages.success(request, f"Revoked {token}.")
    return redirect("tokens" if token.user == request.user else token.user)


def password(request: HttpRequest) -> HttpResponseBase:
    actor = local_account(request)
    form = PasswordForm(actor, request.POST or None)
    form.fields["new_password1"].help_text = "At least 12 characters."
    if form.is_valid():
        users.change_password(form.cleaned_data["new_password1"], actor=actor)
        update_session_auth_hash(request, actor)
        messages.success(request, "Your password is changed.")
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form})


urlpatterns = [
    path("people", people, name="people"),
    path("people/<int:user_id>", person, name="person"),
    path("account/tokens", tokens, name="tokens"),
    path("account/tokens/<int:token_id>/revoke", revoke_token, name="revoke-token"),
    path("account/password", password, name="password"),
]
