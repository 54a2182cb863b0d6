import textwrap

import pyotp
from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from lineage_app.accounts import encryption, sessions, totp
from lineage_app.accounts.models import Authenticator, User
from lineage_app.core.web.forms import password_field, refusals_shown_on

OFFERED = "offered_totp_secret"


def code_field(*, autofocus: bool = False) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "one-time-code", "autofocus": autofocus})
    return forms.CharField(max_length=50, widget=widget)


class AuthenticatorForm(forms.Form):
    code = code_field()
    password = password_field()


@never_cache
def authenticator(request: HttpRequest) -> HttpResponse:
    actor, form = sessions.local_account(request), AuthenticatorForm(request.POST or None)
    if not (enrolled := Authenticator.objects.filter(user=actor).first()):
        return _enrolment(request, form, actor)
    if form.is_valid():
        with refusals_shown_on(form):
            totp.remove(**form.cleaned_data, actor=actor)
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
            codes = totp.enrol(secret, **form.cleaned_data, actor=actor)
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


urlpatterns = [path("account/authenticator", authenticator, name="authenticator")]
