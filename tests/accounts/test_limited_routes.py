"""Built from the URL map, so that a new route is tried here as soon as it exists."""

import pytest
from django.test import Client
from django.urls import reverse

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.limited_routes import FOR_LIMITED_READERS, FOR_LIMITED_TOKENS
from lineage_app.accounts.roles import Role
from tests.config.test_access import routes


@pytest.fixture
def requests():
    """No record has to exist, because the refusal comes before the view."""
    return {
        (method, route.name): (reverse(route.name, args=[1] * len(route.pattern.converters)), route.callback)
        for route in routes()
        for method in ("GET", "POST", "PUT", "DELETE")
    }


def not_refused(client, requests, why, *, only_api=False):
    """A page takes no token, and so asks whoever sends one to sign in."""
    return {
        (method, name)
        for (method, name), (address, view) in requests.items()
        if not only_api or (hasattr(view, "cls") and name != "api-docs")
        if (response := client.generic(method, address)).status_code != 403 or why not in response.text
    }


def undeclared(requests, declared):
    assert declared - requests.keys() == set(), "a declared route is gone"
    return {route: each for route, each in requests.items() if route not in declared}


def with_token(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


@pytest.mark.slow
def test_a_limited_auditor_is_refused_every_route_that_is_not_declared_safe(people, requests):
    limit_access(people.auditor.user.pk, entities=["bank"], actor=people.admin.user)
    others, why = undeclared(requests, FOR_LIMITED_READERS), "more than your access covers"
    assert not_refused(people.auditor.browser, others, why) == set()
    assert not_refused(with_token(people.auditor.token), others, why, only_api=True) == set()


def test_a_limited_token_is_refused_every_route_that_is_not_listed_whatever_its_owners_roles(people, requests):
    client = with_token(add_token(people.add("everyone", *Role.values).user, namespaces=["jobs"], actor=None))
    others = undeclared(requests, FOR_LIMITED_TOKENS)
    assert not_refused(client, others, "limited to namespaces", only_api=True) == set()
