"""The routes that are open to a limited auditor, and to a token that is limited to namespaces. The rest answer 403."""

import re
from contextlib import suppress
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve
from django.utils.deprecation import MiddlewareMixin

from lineage_app.accounts.limits import hidden_arguments, require_unlimited
from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed
from lineage_app.core.web.middleware import refusal_response


def _routes(method: str, *names: str) -> set[tuple[str, str]]:
    return {(method, name) for name in names}


# Still open once an auditor's access has ended.
_SIGNING_IN = "sign-in", "sign-in-code", "activate"
_PROBES = _routes("GET", "health", "liveness")
ON_THE_WAY_OUT = _PROBES | _routes("GET", *_SIGNING_IN, "sso", "sso-return") | _routes("POST", *_SIGNING_IN, "sign-out")

# List a route only if all that it shows comes through `limits.visible`, or has nothing to do with any filing.
FOR_LIMITED_READERS = (
    ON_THE_WAY_OUT
    | _routes(
        "GET",
        *("tokens", "password", "authenticator", "api-docs", "api-schema", "api-no-such-route", "policy", "api-policy"),
        *("home", "trend", "board", "queue", "api-queue", "search", "history", "entry"),
        *("api-filings", "filing", "api-filing", "sign-off", "api-sign-off", "comparison", "api-comparison"),
        *("line", "api-line", "api-ties", "api-questions", "filing-replays", "api-filing-replays"),
        *("filing-ledger", "ledger-left-out", "line-accounts", "trial-balance", "api-ledger", "api-ledger-ties"),
        *("api-ledger-unmapped", "api-ledger-lacking", "api-line-accounts"),
        *("api-rows", "source-row", "api-row-lists", "row-list", "api-row-list", "api-row-list-csv"),
        *("listed-row", "api-listed-row", "samples", "api-samples", "movement", "api-movement"),
        *("transaction", "api-transaction", "findings", "api-findings", "finding", "api-finding"),
        *("proposals", "api-proposals", "proposal", "api-proposal", "attachment", "api-attachment"),
        *("filing-edits", "api-edits"),
        *("data-elements", "api-data-elements"),
        *("incidents", "incident", "incident-filing", "incident-lines"),
        *("api-incidents", "api-incident", "api-incident-filings", "api-incident-lines"),
        *("schedule", "filing-lines", "api-schedules"),
        *("filing-versions", "match-filing", "breakdown", "api-breakdown"),
        *("filing-movements", "api-filing-movements", "movement-comments", "api-movement-comments"),
        *("filing-workbook", "api-filing-workbook", "filing-values", "api-filing-values"),
        *("revisions", "api-revisions", "revision", "api-revision", "api-filing-adjustments"),
        *("evidence", "line-evidence", "api-evidence", "api-line-evidence", "filing-binder"),
        *("api-journal-key", "api-journal-checkpoint", "api-journal-consistency"),
    )
    | _routes(
        "POST",
        *("tokens", "revoke-token", "password", "samples", "api-samples", "filing-replays", "api-filing-replays"),
        *("source-row", "listed-row", "api-listed-row", "ask", "answer", "api-questions", "api-answers"),
        *("breakdown", "api-breakdown", "comment-on-finding", "api-finding-comments", "authenticator", "match-filing"),
    )
)

# List a write only if its action holds it to `actor.namespaces`.
FOR_LIMITED_TOKENS = (
    _routes(
        "POST",
        *("api-lineage", "api-lineage-batch", "api-run-logs", "api-backfills", "api-changes"),
        *("api-pipeline-reports", "api-item-records", "api-declarations"),
        *("api-catalog-dataset", "api-catalog-job"),
        *(f"api-correction-{way}" for way in ("join", "manual-hop", "system-of-record", "sources", "retire")),
    )
    # A snapshot is named by its bytes, so an upload can replace nothing.
    | _routes("PUT", "api-change", "api-snapshot")
    # These ask, and change nothing.
    | _routes("POST", "api-gate", "api-gate-dbt", "api-scope-datasets")
    | _routes(
        "GET",
        *("api-status", "api-snapshot", "api-run", "api-last-run", "api-trace", "api-scope", "api-schema"),
        *("api-findings", "api-finding", "api-changes", "api-change", "api-proposal", "api-backfills", "api-backfill"),
        *("api-pipelines", "api-pipeline", "api-metrics", "api-no-such-route"),
        *("api-catalog-dataset", "api-catalog-job"),
    )
)


# Templates escape users' text, so this finds only the links that they wrote themselves.
_LINK = re.compile(rb'(?P<opening><a\b[^>]*?)\shref="(?P<path>/[^"?#]*)[^"]*"')


def check_route(request: HttpRequest, user: User) -> None:
    """Raises NotAllowed if the route is closed by the user's last day or limit, or by their token's namespaces."""
    name = request.resolver_match.view_name if request.resolver_match else ""
    route = "GET" if request.method == "HEAD" else request.method, name
    if user.has_expired and route not in ON_THE_WAY_OUT:
        raise NotAllowed(f"Your access ended with {user.last_day}. An admin can extend it.")
    if route not in FOR_LIMITED_READERS:
        require_unlimited(user)
    if user.namespaces and route not in FOR_LIMITED_TOKENS:
        raise NotAllowed("This token is limited to namespaces, and cannot use this route. Use one without a limit.")


def without_closed_links(page: bytes, reader: User) -> bytes:
    """Takes the address out of each link that would refuse a limited auditor.

    What is left shows as plain text, and the stylesheet hides it if it was a button.
    """
    targets = {}
    for path in {link["path"] for link in _LINK.finditer(page)}:
        with suppress(Resolver404):
            targets[path] = resolve(unquote(path))
    hidden = hidden_arguments({argument for each in targets.values() for argument in each.kwargs.items()}, reader)
    closed = {
        path
        for path, each in targets.items()
        if ("GET", each.view_name) not in FOR_LIMITED_READERS or not hidden.isdisjoint(each.kwargs.items())
    }
    return _LINK.sub(lambda link: link["opening"] if link["path"] in closed else link[0], page)


class LimitMiddleware(MiddlewareMixin):
    """Refuses a limited auditor the routes that are closed to them, and takes the links to those out of their pages.

    A token is checked when it is looked up.
    """

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        is_a_page = not response.streaming and response.get("Content-Type", "").startswith("text/html")
        if is_a_page and isinstance(request.user, User) and request.user.is_limited:
            response.content = without_closed_links(response.content, request.user)
        return response

    def process_view(self, request: HttpRequest, *view: object) -> HttpResponse | None:
        if isinstance(request.user, User):
            try:
                check_route(request, request.user)
            except NotAllowed as refusal:
                return refusal_response(request, refusal)
        return None
