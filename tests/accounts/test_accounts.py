import re
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from lineage_app.accounts.actions import tokens, users
from lineage_app.accounts.models import Token, User
from lineage_app.core.errors import NotAllowed
from lineage_app.journal.models import Payload
from tests.accounts.support import is_in, sign_in
from tests.support.people import PASSWORD
from tieout_engine.errors import BadInput


def status_with(token):
    return Client().get("/api/v1/status", headers={"Authorization": f"Bearer {token}"}).status_code


def test_a_token_is_shown_once_works_and_can_be_revoked(people):
    browser = people.engineer.browser
    secret = re.search(r"tieout_[\w-]+", browser.post("/account/tokens", {"label": "CI"}).text)[0]
    assert status_with(secret) == 200
    assert secret not in people.engineer.page("/account/tokens")
    browser.post(f"/account/tokens/{Token.objects.get(label='CI').pk}/revoke")
    assert status_with(secret) == 401


def test_neither_a_token_nor_a_password_is_stored(people):
    secret = people.engineer.token
    stored = str([*Token.objects.values(), *User.objects.values(), *User.history.values()])
    stored += str([payload.content for payload in Payload.objects.all()])
    assert (secret in stored, PASSWORD in stored) == (False, False)


def test_deactivating_someone_ends_their_tokens_and_sessions(people):
    auditor = people.auditor
    auditor.page("/")
    people.admin.browser.post(f"/people/{auditor.user.pk}", {"roles": ["auditor"]})
    assert (status_with(auditor.token), auditor.browser.get("/").status_code) == (401, 302)
    assert auditor.user.history.first().history_user == people.admin.user


def test_reactivating_someone_brings_back_neither_a_token_nor_a_session(people):
    engineer = people.engineer
    engineer.page("/")
    for ticked in ({}, {"is_active": "on"}):
        people.admin.browser.post(f"/people/{engineer.user.pk}", {"roles": ["engineer"], **ticked})
    assert (status_with(engineer.token), is_in(engineer.browser), is_in(sign_in("engineer"))) == (401, False, True)


def test_a_token_that_can_read_rows_expires_unless_told_otherwise(people, capsys):
    def days_left(name, *flags):
        call_command("add_token", name, *flags)
        expires_at = Token.objects.latest("pk").expires_at
        return expires_at and round((expires_at - timezone.now()) / timedelta(days=1))

    assert people.engineer
    people.auditor.browser.post("/account/tokens", {"label": "Workpapers"})
    assert Token.objects.get(label="Workpapers").expires_at
    asked = [["engineer"], ["auditor"], ["auditor", "--days=7"], ["auditor", "--no-expiry"]]
    assert [days_left(*each) for each in asked] == [None, 90, 7, None]


def test_a_pipelines_token_gets_an_end_when_its_owner_comes_to_read_rows(people):
    user = people.engineer.user
    people.admin.browser.post(f"/people/{user.pk}", {"roles": ["engineer", "auditor"], "is_active": "on"})
    assert user.tokens.get().expires_at is None
    call_command("confirm", user.access_requests.get().pk)
    assert user.tokens.get().expires_at


def test_an_admin_cannot_give_themselves_a_role_or_take_a_token(people):
    admin = people.admin.user
    with pytest.raises(NotAllowed):
        users.update_user(admin.pk, roles=["admin", "auditor"], full_name="", is_active=True, actor=admin)
    with pytest.raises(NotAllowed):
        tokens.add_token(people.auditor.user, actor=admin)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"username": "AUDITOR"}, "username"),
        ({"username": "two words"}, "username"),
        ({"roles": ["owner"]}, "roles"),
        ({"password": "123456789012"}, "password"),
    ],
)
def test_a_bad_user_is_refused_by_field(people, changes, field):
    assert people.auditor
    with pytest.raises(BadInput) as refusal:
        users.add_user(**{"username": "new", "roles": ["auditor"], "password": PASSWORD} | changes, actor=None)
    assert (refusal.value.field, User.objects.count()) == (field, 1)


def test_signing_in_needs_the_password_and_ignores_the_names_case(people):
    assert people.auditor
    assert Client().post("/sign-in", {"username": "auditor", "password": "wrong"}).status_code == 200
    assert Client().post("/sign-in", {"username": "Auditor", "password": PASSWORD}).url == "/"


def test_people_change_their_own_password(people):
    new = "another long passphrase"
    people.auditor.browser.post(
        "/account/password", {"old_password": PASSWORD, "new_password1": new, "new_password2": new}
    )
    assert User.objects.get().check_password(new)
    assert "Filings" in people.auditor.page("/")
