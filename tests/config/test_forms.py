"""Every form is sent twice, stale, and after its session has ended.

The forms are found on the pages of the URL map, and filled in by their fields' types. A new one fails here until that
gets it accepted, or `TYPED` says what to type in it, or `SCENES` brings it on to a page.
"""

import inspect
from contextlib import contextmanager

import pytest
from bs4 import BeautifulSoup
from django.db import transaction
from django.urls import resolve

from lineage_app.core.web import stale
from lineage_app.core.web.idempotency import is_refusal
from lineage_app.journal.models import Entry
from tests.config.form_scenes import SCENES, TYPED, Place, Stage
from tests.config.test_access import ALLOWED, address_of, routes  # noqa: F401
from tests.support import PASSWORD
from tests.support.bank import settle
from tests.support.forms import follow, form_in, forms_in

pytestmark = pytest.mark.one_database


def takes_a_form(route):
    if route.name.startswith("api-"):
        return False
    view = getattr(route.callback, "view_class", None) or inspect.unwrap(route.callback)
    return ("POST", route.name) in ALLOWED or "POST" in inspect.getsource(view)


def fill(form, place, text):
    """What a person would type to get the form accepted."""
    typed = {}
    for control in form.controls:
        name, kind = control["name"], control.get("type", control.name)
        is_needed = control.has_attr("required") and not any(form.values[name])
        if kind == "password":
            typed[name] = PASSWORD
        elif kind == "button" or (is_needed and kind == "radio"):
            typed.setdefault(name, control["value"])
        elif is_needed and kind == "select":
            typed[name] = control.select("option")[-1]["value"]
        elif is_needed:
            typed[name] = {"file": ("memo.txt", b"Voucher 17"), "date": "2026-12-31", "number": "2"}.get(kind, text)
    chosen = place.typed(form) if callable(place.typed) else place.typed
    return typed | {name: each.format(text) if isinstance(each, str) else each for name, each in chosen.items()}


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def assert_accepted(response):
    assert not is_refusal(response), response.get("Location") or errors_in(response)
    assert response.status_code in (200, 302)


def errors_in(response):
    return [each.text for each in BeautifulSoup(response.text, "html.parser").select(".errorlist, h1 + p")]


def send_twice(place):
    form = place.open()
    typed, cookies = fill(form, place, "Typed"), {name: each.value for name, each in form.tab.client.cookies.items()}
    assert_accepted(first := form.post(typed))
    entries = Entry.objects.count()
    form.tab.client.cookies.clear()
    form.tab.client.cookies.load(cookies)  # a browser drops the first response
    second = form.post(typed)
    assert Entry.objects.count() == entries, "It was carried out twice."
    assert (second.status_code, second.get("Location")) == (first.status_code, first.get("Location"))
    assert second.content == first.content
    assert {name: each.value for name, each in second.cookies.items()} == {n: e.value for n, e in first.cookies.items()}
    assert follow(form.tab, second).status_code == 200


def send_stale(place):
    """Two tabs have the form open. It edits something if, once one has sent it, it opens with what was sent."""
    old, new = place.open(), place.open()
    mine, theirs = fill(old, place, "Mine"), fill(new, place, "Theirs")
    assert_accepted(new.post(theirs))
    again = next((form for form in new.tab.forms(place.page) if form.path == old.path), old)
    edited = {name for name in theirs if again.visible.get(name) != old.visible.get(name) and name in again.visible}
    has_copies = any(name.startswith(stale.PREFIX) for name in old.values)
    assert edited or not has_copies or not place.edits, "Have TYPED change one of the values that it edits."
    entries = Entry.objects.count()
    response = old.post({name: each for name, each in mine.items() if name not in edited})
    page = follow(old.tab, response)
    assert page.status_code < 500
    if edited and place.edits:
        assert is_refusal(response), "It undid the other edit."
        assert Entry.objects.count() == entries
        assert "<ins>" in page.text, "It does not show what changed."
        merged = form_in(page, old.tab, old.path)
        assert {name: merged.visible[name] for name in edited} == {name: again.visible[name] for name in edited}
    if Entry.objects.count() == entries and "Mine" in [each for name, each in mine.items() if name not in edited]:
        assert "Mine" in page.text, "What was typed is lost."


def send_after_the_session(place):
    form = place.open()
    typed = fill(form, place, "Typed")
    form.tab.end_session()
    entries = Entry.objects.count()
    sign_in = follow(form.tab, form.post(typed))
    assert sign_in.status_code == 200
    if not place.user or form.path == "/sign-out":
        return  # these need no session
    assert Entry.objects.count() == entries
    page = form.tab.sign_in(sign_in)
    assert "nothing was saved" in page.text
    again = form_in(page, form.tab, form.path)
    secrets = form.values.get("form-secrets", [])
    for name, sent in (form.values | typed).items():
        if name in secrets:
            assert again.values[name] == [""]
        elif name in form.visible and not isinstance(sent, tuple):
            assert again.values[name] == (sent if isinstance(sent, list) else [sent]), name
    assert PASSWORD not in page.text
    not_kept = {name: each for name, each in fill(again, place, "Typed").items() if not any(again.values.get(name, []))}
    assert_accepted(again.post(not_kept))


def places_on_pages(address_of, people):  # noqa: F811
    """One for each route, with someone who may send it."""
    places = {}
    pages = [(name, roles) for (method, name), roles in ALLOWED.items() if method == "GET"]
    for name, role in [(name, role) for name, roles in pages if not name.startswith("api-") for role in sorted(roles)]:
        person = getattr(people, role)
        page = person.browser.get(address_of[name], follow=True)
        for form in forms_in(page, None) if "text/html" in page["Content-Type"] else ():
            route = resolve(form.path).url_name
            if role in ALLOWED.get(("POST", route), [role]):
                places.setdefault(route, Place(person.user, form.page, form.path, TYPED.get(route, {})))
    settle()
    return places


def test_every_form_can_be_sent_twice_stale_and_after_its_session_has_ended(address_of, desk, subtests):  # noqa: F811
    places = places_on_pages(address_of, desk.people)
    assert desk.second_officer  # made before anything is rolled back
    for name in sorted({route.name for route in routes() if takes_a_form(route)} | places.keys()):
        with subtests.test(name), undone():
            assert name in SCENES or name in places, "No page shows this form. Add a scene that does."
            place = SCENES[name](Stage(desk, address_of, name)) if name in SCENES else places[name]
            for send in (send_twice, send_stale, send_after_the_session):
                with undone():
                    send(place)
