"""The pages for one's own tokens, password and authenticator."""

import textwrap

import pyotp
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from lineage_app.accounts import encryption, sessions
from lineage_app.accounts.actions import authenticators
from lineage_app.accounts.actions.passwords import change_password
from lineage_app.accounts.actions.tokens import add_token, revoke_token
from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.forms import AuthenticatorForm, PasswordForm, TokenForm
from lineage_app.accounts.models import Authenticator, Token, User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed
from lineage_app.core.web.forms import refusals_shown_on

OFFERED = "offered_totp_secret"


@never_cache
def tokens(request: HttpRequest) -> HttpResponseBase:
    actor, form, secret = signed_in(request), TokenForm(request.POST or None), None
    if form.is_valid():
        with refusals_shown_on(form):
            # Shown in this reply alone: a redirect would have to store it somewhere on the way.
            secret, form = add_token(actor, **form.cleaned_data, actor=actor), TokenForm()
    if not actor.can(Ability.SEND_LINEAGE) and "namespaces" not in form.errors:
        del form.fields["namespaces"]
    context = {"form": form, "secret": secret, "tokens": actor.tokens.order_by("-id")}
    exports = secret and f"export TIEOUT_URL={request.scheme}://{request.get_host()} TIEOUT_TOKEN={secret}"
    return render(request, "accounts/tokens.html", context | {"exports": exports})


@require_POST
def revoke(request: HttpRequest, token_id: int) -> HttpResponseBase:
    token = get_object_or_404(Token, pk=token_id)
    revoke_token(token, actor=signed_in(request))
    messages.success(request, f"Revoked {token}.")
    return redirect("tokens" if token.user == request.user else token.user)


def password(request: HttpRequest) -> HttpResponseBase:
    actor = _local_account(request)
    form = PasswordForm(actor, request.POST or None)
    form.fields["new_password1"].help_text = "At least 12 characters."
    if form.is_valid():
        change_password(form.cleaned_data["new_password1"], actor=actor)
        update_session_auth_hash(request, actor)
        messages.success(request, "Your password is changed.")
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form})


@never_cache
def authenticator(request: HttpRequest) -> HttpResponse:
    actor, form = _local_account(request), AuthenticatorForm(request.POST or None)
    if not (enrolled := Authenticator.objects.filter(user=actor).first()):
        return _enrolment(request, form, actor)
    if form.is_valid():
        with refusals_shown_on(form):
            authenticators.remove(**form.cleaned_data, actor=actor)
            request.session[sessions.METHOD] = "password"
            messages.success(request, "Your authenticator is removed.")
            return redirect("authenticator")
    context = {"form": form, "since": enrolled.created_at, "codes_left": len(enrolled.recovery_sha256s)}
    return render(request, "accounts/authenticator.html", context)


def _enrolment(request: HttpRequest, form: AuthenticatorForm, actor: User) -> HttpResponse:
    import segno  # here, so that no process loads it to start

    # Sessions are in the database too.
    if not (secret := encryption.decrypt(request.session.get(OFFERED, ""))):
        request.session[OFFERED] = encryption.encrypt(secret := pyotp.random_base32())
    if form.is_valid():
        with refusals_shown_on(form):
            codes = authenticators.enrol(secret, **form.cleaned_data, actor=actor)
            del request.session[OFFERED]
            request.session[sessions.METHOD] = "code"
            return render(request, "accounts/recovery_codes.html", {"codes": codes})
    address = pyotp.TOTP(secret).provisioning_uri(actor.username, issuer_name="Tieout")
    context = {
        "form": form,
        "picture": segno.make(address).svg_inline(scale=4, light="#fff", title="QR code for an authenticator app"),
        "key": " ".join(textwrap.wrap(secret, 4)),
        "is_required": settings.TIEOUT_REQUIRE_TOTP,
    }
    return render(request, "accounts/enrol.html", context)


def _local_account(request: HttpRequest) -> User:
    if (user := signed_in(request)).uses_sso:
        raise NotAllowed("You sign in through the identity provider, so your password and codes are kept there.")
    return user
