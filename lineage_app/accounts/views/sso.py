import secrets
import time

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from lineage_app.accounts import sessions
from lineage_app.accounts.sso import held_forms, identities, provider
from lineage_app.core.errors import NotAllowed

STARTED, STARTED_AT = "sso_started", "sso_started_at"


@login_not_required
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    state = secrets.token_urlsafe(32)
    # After a timeout, the provider's own session would let in whoever sits down at the desk.
    address = provider.authorization_address(request, state=state, afresh=sessions.WAS_IDLE in request.session)
    request.session[STARTED] = [state, sessions.next_address(request)]
    request.session[STARTED_AT] = time.time()
    return HttpResponseRedirect(address)


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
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
