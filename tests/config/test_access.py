"""Who can reach each route. Built from the URL map, so a new route fails here until it is listed."""

import re
from collections import ChainMap
from importlib import import_module
from pathlib import Path

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve, reverse
from drf_spectacular.generators import SchemaGenerator

from lineage_app.accounts.roles import Ability, Role
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Column, Dataset, Job, ManualTag, Run
from lineage_app.ingest.models import Intake
from lineage_app.snapshots.models import Snapshot
from reviews.filings.models import LineProof
from tests.evidence.access import UNDERWAY
from tests.marquez.access import REFUSED_WRITES
from tests.support.sharing import shared
from tieout_engine.tags import TagKey

TESTS = Path(__file__).parents[1]
APPS = [
    import_module(".".join(file.relative_to(TESTS.parent).with_suffix("").parts))
    for file in sorted(TESTS.rglob("access.py"))
]
QUERIES = ChainMap(*(getattr(app, "QUERIES", {}) for app in APPS))
ANYONE = set(Role.values)
ROW_READERS = {"preparer", "risk_officer", "auditor"}
FOR_AN_AMENDMENT = {"comparison", "api-comparison"}
OPEN = {
    "health": 200,
    "liveness": 200,
    "sign-in": 200,
    "activate": 200,
    "sign-in-code": 302,
    "sso": 404,
    "sso-return": 403,
}
GET_BY_ANYONE = {
    *("api-docs", "api-filing", "api-filings", "api-line", "api-report", "api-run", "api-schema", "api-status"),
    *("api-trace", "column", "dataset", "datasets", "event", "event-payload", "events", "filing", "home", "job"),
    *("jobs", "line", "password", "report", "reports", "run", "runs", "search", "tokens", "api-metrics", "trend"),
    *("lineage", "board"),
}
ALLOWED = {
    **{("GET", name): ANYONE for name in GET_BY_ANYONE},
    **{("GET", name): ROW_READERS for name in ("api-rows", "source-row")},
    **{("POST", name): {"engineer"} for name in ("api-lineage", "api-lineage-batch", "api-run-logs", "dataset")},
    **{(m, name): {"preparer"} for m in ("GET", "POST") for name in ("new-report", "edit-report", "new-filing")},
    **{(m, name): {"admin"} for m in ("GET", "POST") for name in ("people", "person", "limit-access")},
    **{(m, "api-snapshot"): {"engineer"} for m in ("GET", "PUT")},
    ("PUT", "api-report"): {"preparer"},
    ("POST", "api-new-filing"): {"preparer"},
    ("POST", "api-no-such-route"): ANYONE,
    **{(m, "remove-tag"): {"engineer"} for m in ("GET", "POST")},
    ("POST", "revoke-token"): {"admin"},
    **{route: roles for app in APPS for route, roles in app.ALLOWED.items()},
    ("POST", "sign-out"): ANYONE,  # last, since it ends the session
}


def routes(resolver=None):
    for each in (resolver or get_resolver()).url_patterns:
        yield from routes(each) if isinstance(each, URLResolver) else [each]


@pytest.fixture
def address_of(bank, people):
    line = shared(bank.simple_line)
    dataset = Dataset.objects.get(name="entries")
    tag_dataset(dataset, TagKey.OCCURRED_AT, "kind", actor=people.engineer.user)
    owner = people.add("owner", "auditor").user
    arguments = {
        "filing_id": line.filing,
        "code": line.code,
        "slug": "form",
        "name": Snapshot.objects.first().name,
        "number": 1,
        "dataset_id": dataset.pk,
        "tag_id": ManualTag.objects.get().pk,
        "user_id": owner.pk,
        "token_id": owner.tokens.get().pk,
        "source": next(iter(LineProof.objects.get().trace.tables)),
        **{f"{model.__name__.lower()}_id": model.objects.first().pk for model in (Column, Job, Run)},
        "entry_id": Intake.objects.first().pk,
    }
    for role in Role.values:
        assert getattr(people, role).browser  # signed in before any request is rolled back
    for app in APPS:
        arguments |= app.route_arguments(bank, people, line)
    addresses = {
        route.name: reverse(
            route.name,
            kwargs={name: arguments.get((route.name, name), arguments[name]) for name in route.pattern.converters},
        )
        + QUERIES.get(route.name, "")
        for route in routes()
    }
    trace = addresses["api-trace"] + "?namespace=warehouse&name=report&field=value"
    return addresses | {"api-run": f"/api/v1/runs/{bank.last_run}", "api-trace": trace}


def test_every_route_is_listed():
    assert {route.name for route in routes()} == OPEN.keys() | {name for _, name in ALLOWED}


def test_templates_ask_only_for_abilities_that_exist():
    """Django takes an error in a condition for a no, so a misspelt name would hide a button from everyone."""
    text = "".join(file.read_text() for file in (TESTS.parent / "templates").rglob("*.html"))
    asked = set(re.findall(r'\|can:"(\w+)"', text))
    assert "READ_ROWS" in asked
    assert asked <= Ability.__members__.keys()


def test_every_method_of_the_api_is_listed():
    views = {route.name: route.callback for route in routes() if hasattr(route.callback, "cls")}
    handlers = {name: getattr(view, "actions", None) or dir(view.cls) for name, view in views.items()}
    served = {(m, name) for name in views for m in ("GET", "POST", "PUT", "DELETE") if m.lower() in handlers[name]}
    assert {name for _, name in served} >= {"api-signatures", "api-queue"}
    assert served - ALLOWED.keys() == set()


def test_the_schema_names_the_roles_that_reach_each_route():
    stated = {}
    for path, operations in SchemaGenerator().get_schema(public=True)["paths"].items():
        name = resolve(re.sub(r"\{\w+\}", "1", path)).url_name
        for method, operation in operations.items():
            needs = re.search(r"Needs the (.*?) role\b", operation.get("description", ""))
            stated[method.upper(), name] = {role for role in Role if not needs or role.label.lower() in needs[1]}
    # Unmasking also needs a clearance, which nobody has here.
    expected = ALLOWED | {
        ("POST", name): ROW_READERS for name in ("api-listed-row", "api-breakdown", "api-incident-rows")
    }
    assert {route: roles for route, roles in stated.items() if roles != expected[route]} == {}


def test_nothing_but_sign_in_and_the_health_check_is_open(address_of):
    assert {name: Client().get(address_of[name]).status_code for name in OPEN} == OPEN
    for method, name in ALLOWED:
        response = Client().generic(method, address_of[name])
        if name.startswith("api-") and name != "api-docs":
            assert response.status_code == 401, name
        else:
            assert response.url.startswith("/sign-in"), name


def refused_and_one_more(roles):
    return sorted(ANYONE - roles) + sorted(roles)[:1]


def others_allowed(roles):
    return sorted(roles)[1:]


@pytest.mark.many_cases
@pytest.mark.parametrize("tried", [refused_and_one_more, others_allowed])
def test_a_role_reaches_what_it_may_and_nothing_else(address_of, people, tried):
    for (method, name), roles in ALLOWED.items():
        for role in tried(roles):
            with transaction.atomic():  # so that each request meets the same bank
                status = getattr(people, role).browser.generic(method, address_of[name]).status_code
                transaction.set_rollback(True)
            if role not in roles:
                assert status == 403, (method, name, role)
            elif method == "GET":
                assert status == (404 if name in FOR_AN_AMENDMENT else 202 if name in UNDERWAY else 200), (name, role)
            elif name in REFUSED_WRITES:
                assert status == 405, (name, role)
            else:
                assert status in (200, 201, 202, 302, 400, 404, 409), (method, name, role)
