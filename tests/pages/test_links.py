"""Nobody is offered a link or a button that would refuse them."""

import pytest
from django.db import transaction
from django.urls import resolve

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.roles import Role
from tests.evidence.integrity.busy_bank import busy_bank
from tests.support.crawling import crawl
from tests.support.forms import forms_in

pytestmark = pytest.mark.one_database


def refusals_met_by(person):
    tried, routes = set(), set()
    for address, offered_by, response in crawl(person, of_each_kind=1):
        routes.add(route := response.resolver_match.view_name)
        if response.status_code >= 400:
            yield f"{offered_by} links to {address}: {response.status_code}"
        elif response["Content-Type"].startswith("text/html") and route not in tried:
            tried.add(route)
            for form in forms_in(response, None):
                action = resolve(form.path).view_name
                if form.tag.select("button") and action != "sign-out" and (route, action) not in tried:
                    tried.add((route, action))
                    with transaction.atomic():  # so that each request meets the same bank
                        status = person.browser.post(form.action, form.values).status_code
                        transaction.set_rollback(True)
                    yield from [f"{address} posts to {form.action}: {status}"] if status in (403, 404, 405) else []
    assert {"filing", "line", "sign-off", "finding", "proposal"} <= routes


def test_every_link_and_button_that_is_shown_opens(desk, people):
    busy_bank(desk)
    people.limited = people.add("limited", "auditor")
    limit_access(people.limited.user.pk, entities=["bank"], actor=people.admin.user)
    readers = [*Role.values, "limited"]
    refusals = [f"{name}: {each}" for name in readers for each in refusals_met_by(getattr(people, name))]
    assert not refusals, "\n".join(refusals)
