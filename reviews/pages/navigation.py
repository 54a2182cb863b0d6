"""The bar at the top of every page, and the tabs of the section that the page is in."""

from typing import NamedTuple

from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import SimpleLazyObject

from lineage_app.accounts.limited_routes import FOR_LIMITED_READERS
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability


class Tab(NamedTuple):
    title: str
    route: str
    # The first part of the other addresses that belong to it.
    also: tuple[str, ...] = ()
    needs: Ability | None = None

    def is_open_to(self, reader: User) -> bool:
        is_within_limit = not reader.is_limited or ("GET", self.route) in FOR_LIMITED_READERS
        return is_within_limit and (self.needs is None or reader.can(self.needs))


class Link(NamedTuple):
    title: str
    address: str
    is_current: bool


class Navigation(NamedTuple):
    sections: list[Link]
    tabs: list[Link]


SECTIONS = {
    "Filings": [Tab("Filings", "home", ("filings", "transactions"))],
    "Queue": [Tab("Queue", "queue")],
    "Proposals": [
        Tab("All proposals", "proposals", ("changes", "baselines", "new-baseline", "scope")),
        Tab("Policy", "policy"),
    ],
    "Findings": [
        Tab("All findings", "findings", ("reference-contents",)),
        Tab("Gaps", "gaps"),
        Tab("Backfills", "backfills"),
        Tab("Reconciliations", "reconciliations", ("new-reconciliation",)),
        Tab("Replays", "replays"),
    ],
    "Incidents": [Tab("Incidents", "incidents")],
    "Reports": [
        Tab("Reports", "reports", ("new-report",)),
        Tab("Workbooks", "workbooks"),
        Tab("Entities", "entities"),
        Tab("How much is proven", "board"),
        Tab("Critical data elements", "data-elements"),
    ],
    "Lineage": [
        Tab("Graph", "lineage"),
        Tab("Datasets", "datasets", ("columns",)),
        Tab("Jobs", "jobs"),
        Tab("Runs", "runs"),
        Tab("Events", "events"),
        Tab("Item pipelines", "pipelines"),
        Tab("Snapshot pointers", "pointers"),
    ],
    "Records": [
        Tab("Integrity", "integrity", ("journal",)),
        Tab("Audit pack", "audit"),
        Tab("Retention", "retention", (), Ability.READ_RETENTION),
        Tab("Background work", "background-work"),
    ],
    "People": [
        Tab("Accounts", "people", (), Ability.MANAGE_PEOPLE),
        Tab("Access requests", "access-requests", (), Ability.CONFIRM_ACCESS),
    ],
}


def navigation(request: HttpRequest) -> dict[str, object]:
    """Gives templates the sections and tabs that the reader can open."""
    return {"navigation": SimpleLazyObject(lambda: _navigation(request))}


def _navigation(request: HttpRequest) -> Navigation:
    found, here = Navigation([], []), request.path.split("/")[1]
    if not isinstance(reader := request.user, User):
        return found
    for title, tabs in SECTIONS.items():
        if links := [_link(tab, here) for tab in tabs if tab.is_open_to(reader)]:
            is_current = any(link.is_current for link in links)
            found.sections.append(Link(title, links[0].address, is_current))
            found.tabs.extend(links if is_current and len(links) > 1 else ())
    return found


def _link(tab: Tab, here: str) -> Link:
    address = reverse(tab.route)
    return Link(tab.title, address, here in (address.removeprefix("/"), *tab.also))
