"""Brings back a form that could not be carried out, with what was typed in it.

The sender is redirected to the form's own page, by way of sign-in if need be, with a key to what they typed in its
address. Nothing is done until they send the form again. Passwords, codes and files are never kept.
"""

import secrets
from datetime import timedelta
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render, resolve_url
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import escape_leading_slashes, url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect

from lineage_app.core.errors import WrongState
from lineage_app.core.web import origins, stale
from lineage_app.core.web.encryption import BrowserSecret
from lineage_app.core.web.models import Kept, KeptForm
from tieout_engine.errors import BadInput, Refused, TooLarge

PARAMETER = "kept"
SECRETS = "form-secrets"  # names the fields that must not be kept
KEPT_FOR = timedelta(days=1)
MAX_FOR_A_USER = 20
SESSION_ENDED = "Your session had ended, so nothing was saved. Check the form, and send it again."
_NOT_TYPED = {"csrfmiddlewaretoken", origins.FIELD, SECRETS}


def redirect_to_form(request: HttpRequest, refusal: Refused) -> HttpResponse | None:
    """Returns a redirect to the form with the refusal's message, or None if the form does not name its origin."""
    if (origin := origins.origin_of(request)) is None:
        return None
    file_names = [str(file.name) for _, files in request.FILES.lists() for file in files]
    kept = Kept(request.path, _typed(request), file_names, refusal.message, refusal.field)
    if isinstance(refusal, stale.Conflict):
        kept.changes, kept.untouched = refusal.changes, refusal.untouched
    address = urlsplit(origin.page)
    query = QueryDict(address.query, mutable=True)
    query[PARAMETER] = _store(kept, origin.user_id)
    response = full_page_redirect(request, f"{escape_leading_slashes(address.path)}?{query.urlencode()}")
    vars(response)["is_refusal"] = True
    return response


def full_page_redirect(request: HttpRequest, address: str) -> HttpResponse:
    """Returns a redirect that htmx follows with the whole page."""
    return HttpResponseClientRedirect(address) if "HX-Request" in request.headers else HttpResponseRedirect(address)


def get_kept_form(request: HttpRequest) -> Kept | None:
    """Returns the form that this page is to show again. A view can take out the values that it restores itself."""
    if "kept_form" not in vars(request):
        key = request.GET.get(PARAMETER) if request.method == "GET" else None
        vars(request)["kept_form"] = _load(key, request.user.pk) if key and request.user.pk else None
    kept: Kept | None = vars(request)["kept_form"]
    return kept


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Leads back to a form whose CSRF token is outdated, as it is in other tabs after signing in again."""
    is_signing_in = request.path.startswith(resolve_url(settings.LOGIN_URL))
    if is_signing_in and request.user.pk and request.POST.get("username") in (None, request.user.get_username()):
        # They have signed in already, in another tab or with an earlier click.
        is_safe = url_has_allowed_host_and_scheme(onward := request.POST.get("next", ""), allowed_hosts=None)
        return full_page_redirect(request, onward if is_safe else resolve_url(settings.LOGIN_REDIRECT_URL))
    return redirect_to_form(request, WrongState(SESSION_ENDED)) or render(request, "403_csrf.html", status=403)


class KeptFormMiddleware(MiddlewareMixin):
    """Keeps and refills forms. It precedes LoginRequiredMiddleware, which would lead to a form's action by GET."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if PARAMETER in request.GET and _is_a_page(response) and (kept := get_kept_form(request)):
            from lineage_app.core.web.form_values import refill  # here, so that no process loads a parser to start

            response.content = refill(response.text, kept, page=request.path)
            add_never_cache_headers(response)
        return response

    def process_view(self, request: HttpRequest, view: object, *arguments: object) -> HttpResponse | None:
        if not origins.is_page_form(request):
            return None
        _forget_if_sent_again(request)
        if request.user.is_authenticated or not getattr(view, "login_required", True):
            return None
        way_back = redirect_to_form(request, WrongState(SESSION_ENDED))
        return way_back or full_page_redirect(request, redirect_to_login(resolve_url(settings.LOGIN_REDIRECT_URL)).url)


def redirect_if_correctable(request: HttpRequest, refusal: Refused) -> HttpResponse | None:
    """Returns a redirect to the form if its sender can correct the refusal. An error page would lose the input."""
    can_be_corrected = isinstance(refusal, BadInput | TooLarge | WrongState)
    if origins.is_page_form(request) and can_be_corrected and _typed(request):
        return redirect_to_form(request, refusal)
    return None


def _typed(request: HttpRequest) -> dict[str, list[str]]:
    left_out = _NOT_TYPED.union(request.POST.getlist(SECRETS))
    return {name: values for name, values in request.POST.lists() if name not in left_out and "password" not in name}


def _is_a_page(response: HttpResponse) -> bool:
    is_html = response.get("Content-Type", "").startswith("text/html")
    return is_html and not response.streaming and not response.has_header("Location")


def _store(kept: Kept, user_id: int) -> str:
    secret = BrowserSecret(key := secrets.token_urlsafe(24))
    KeptForm.objects.create(digest=secret.digest, user_id=user_id, content=secret.encrypt(msgspec.json.encode(kept)))
    surplus = KeptForm.objects.filter(user_id=user_id).order_by("-kept_at").values("pk")[MAX_FOR_A_USER:]
    KeptForm.objects.filter(pk__in=surplus).delete()
    KeptForm.objects.filter(kept_at__lt=timezone.now() - KEPT_FOR).delete()
    return key


def _load(key: str, user_id: int) -> Kept | None:
    secret, since = BrowserSecret(key), timezone.now() - KEPT_FOR
    row = KeptForm.objects.filter(digest=secret.digest, user_id=user_id, kept_at__gte=since).first()
    return msgspec.json.decode(secret.decrypt(row.content), type=Kept) if row else None


def _forget_if_sent_again(request: HttpRequest) -> None:
    """Deletes a kept form that is sent again, or the Back button would still say that nothing was saved."""
    if (origin := origins.origin_of(request)) and (key := QueryDict(urlsplit(origin.page).query).get(PARAMETER)):
        kept = _load(key, origin.user_id)
        if kept and kept.action == request.path:
            KeptForm.objects.filter(digest=BrowserSecret(key).digest).delete()
