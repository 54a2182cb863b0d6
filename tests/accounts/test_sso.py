"""Against an OIDC provider on loopback."""

import html
import re
import time
from dataclasses import replace
from datetime import date, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.utils import timezone

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.actions.users import add_user
from lineage_app.accounts.models import Identity, User
from lineage_app.accounts.provider_settings import read_provider
from reviews.proposals.models import Decision
from tests.accounts.provider import CLIENT_ID, CLIENT_SECRET, new_key, running_provider
from tests.accounts.support import is_in, journalled, sign_in, whole_journal
from tests.signoff.test_signing import waived_line
from tests.support import PASSWORD
from tests.support.desk import TOTAL
from tests.support.services import free_port

OFFICERS = "CN=Risk,OU=Groups"
VARIABLES = {
    "TIEOUT_OIDC_ISSUER": "https://provider.invalid",
    "TIEOUT_OIDC_CLIENT_ID": CLIENT_ID,
    "TIEOUT_OIDC_CLIENT_SECRET": CLIENT_SECRET,
    "TIEOUT_OIDC_GROUPS_FOR_RISK_OFFICER": f"{OFFICERS}; deputies",
    "TIEOUT_OIDC_GROUPS_FOR_PREPARER": "finance",
    "TIEOUT_OIDC_GROUPS_FOR_AUDITOR": "audit",
    "TIEOUT_OIDC_WAITING_GROUPS": "outsiders",
}


class Visitor:
    """Someone with an identity at the provider."""

    def __init__(self, server):
        self.server = server

    def answer(self, address, subject="s-1", key=None, error=None, user_info=(), **claims):
        usual = {"preferred_username": "officer", "name": "Risk Officer", "email": "officer@example.com"}
        usual |= {"sub": subject, "groups": [OFFICERS], "auth_time": int(time.time())}
        return self.server.authorize(address, usual | claims, key=key, error=error, user_info=user_info)

    def sign_in(self, **claims):
        browser = Client()
        address = browser.get("/sign-in/sso?next=/reports").url
        browser.reply = browser.get(self.answer(address, **{"auth_time": int(time.time()) - 10} | claims))
        return browser

    def as_an_auditor(self):
        self.sign_in(groups=["audit"])
        User.objects.filter(uses_sso=True).update(is_active=True)
        return self.sign_in(groups=["audit"])

    def act(self, browser, path, typed, **claims):
        """Sends a form, and signs in again when asked to."""
        address = browser.post(path, typed | {"password": "-"})["Refresh"].removeprefix("0; url=")
        assert {"prompt": ["login"], "max_age": ["0"]}.items() <= parse_qs(urlsplit(address).query).items()
        return browser.post(*held_form(browser.get(self.answer(address, **claims))))


def held_form(page):
    action, state = re.search(r'"held-act".*?action="(.*?)".*?"held_act" value="(.*?)"', page.text, re.DOTALL).groups()
    return html.unescape(action), {"held_act": state}


@pytest.fixture(scope="module")
def server():
    with running_provider() as server:
        yield server


@pytest.fixture
def provider(db, server, settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    settings.TIEOUT_OIDC = read_provider(VARIABLES | {"TIEOUT_OIDC_ISSUER": server.issuer})
    return Visitor(server)


@pytest.fixture
def approval(desk):
    change = desk.propose("report", TOTAL)
    typed = {"choice": "approve", "comment": "Long thoughts.", "digest": desk.change(change)["digest"]}
    return f"/proposals/{change}/decide", typed


def test_roles_follow_the_groups_at_each_sign_in(provider, settings):
    settings.TIEOUT_REQUIRE_TOTP = True  # which is for local accounts
    first = provider.sign_in(groups=["deputies", "audit", "staff"])
    officer = User.objects.get()
    assert (first.reply.url, is_in(first)) == ("/reports", True)
    assert (officer.signing_name, officer.roles) == ("Risk Officer (officer)", ["risk_officer", "auditor"])
    add_token(officer, actor=officer)
    provider.sign_in(groups="audit", preferred_username="renamed")
    assert "None of your groups" in provider.sign_in(groups=[]).reply.text
    assert [each["roles"] for each in journalled("user_changed_by_provider")] == [["auditor"], []]
    assert (User.objects.count(), is_in(first), officer.tokens.filter(revoked_at=None).count()) == (1, False, 0)


def test_groups_can_be_nested_in_a_claim_and_a_stranger_gets_no_account(provider, settings):
    settings.TIEOUT_OIDC = replace(settings.TIEOUT_OIDC, groups_claim="realm_access.roles")
    assert (provider.sign_in().reply.status_code, User.objects.count()) == (403, 0)
    provider.sign_in(realm_access={"roles": ["audit"]}, preferred_username="Prüf er\x00", email="none", name=7)
    assert list(User.objects.values_list("username", "email", "roles")) == [("Pr_f_er_u0000", "", ["auditor"])]


def test_an_identity_never_becomes_a_local_account(provider):
    local = add_user("Officer", roles=["admin"], password=PASSWORD, email="officer@example.com", actor=None)
    assert provider.sign_in().get("/people").status_code == 403
    provider.sign_in(subject="s-2")
    assert [each.user.username for each in Identity.objects.order_by("pk")] == ["officer-2", "officer-3"]
    assert (User.objects.get(pk=local.pk).roles, is_in(sign_in("officer-2"))) == (["admin"], False)


def test_someone_who_signs_with_a_local_account_cannot_sign_with_a_second(provider):
    add_user("local", roles=["preparer"], password=PASSWORD, email="OFFICER@example.com", actor=None)
    assert "must not sign twice" in provider.sign_in().reply.text
    assert not Identity.objects.exists()
    assert is_in(provider.as_an_auditor())
    assert "must not sign twice" in provider.sign_in().reply.text
    assert Identity.objects.get().user.roles == ["auditor"]


def test_an_admin_with_a_local_account_cannot_be_their_own_second_person(provider, people):
    asked = add_user("newcomer", roles=["preparer"], password=PASSWORD, actor=people.admin.user).access_requests.get()
    page = provider.act(provider.sign_in(), asked.get_absolute_url(), {})
    asked.refresh_from_db()
    assert ("could be one person" in page.text, asked.state) == (True, "asked")


def test_groups_do_not_lift_a_limit_and_losing_them_still_ends_access(provider, people):
    browser = provider.as_an_auditor()
    user = limit_access(Identity.objects.get().pk, entities=["north"], actor=people.admin.user)
    add_token(user, actor=user)
    promoted = provider.sign_in(groups=["audit", "finance"])
    user.refresh_from_db()
    assert (user.roles, is_in(promoted), promoted.get("/reports").status_code) == (["auditor"], True, 403)
    assert "limited" in provider.sign_in(groups=["finance"]).reply.text
    assert (is_in(browser), user.tokens.filter(revoked_at=None).count()) == (False, 0)
    limit_access(user.pk, entities=["north"], last_day=date(2020, 1, 1), actor=people.admin.user)
    assert "access ended" in provider.sign_in(groups=["audit"]).get("/").text


def test_an_auditor_sees_nothing_until_an_admin_has_had_the_chance_to_set_a_limit(provider, people):
    first = provider.sign_in(groups=["audit"])
    assert ("until an admin grants it access" in first.reply.text, is_in(first)) == (True, False)
    assert "Grant access to officer" in people.admin.page("/queue")
    user = limit_access(Identity.objects.get().pk, entities=["north"], actor=people.admin.user)
    people.admin.browser.post(user.get_absolute_url(), {"is_active": "on"})
    assert "Your access is limited: north" in provider.sign_in(groups=["audit"]).get("/").text
    assert not is_in(provider.sign_in(subject="s-2", groups=["finance", "outsiders"]))


@pytest.mark.parametrize("later", [["audit"], ["finance", OFFICERS, "outsiders"]])
def test_someone_who_becomes_an_auditor_later_waits_for_an_admin_too(provider, people, later):
    earlier = provider.sign_in(groups=["finance"])
    user = Identity.objects.get().user
    add_token(user, actor=user)
    User.objects.update(created_at=user.created_at.replace(year=2020))
    for _ in range(2):
        held = provider.sign_in(groups=later)
        assert ("until an admin grants it access" in held.reply.text, is_in(held)) == (True, False)
    assert "Grant access to officer" in people.admin.page("/queue")
    people.admin.browser.post(user.get_absolute_url(), {"is_active": "on"})
    assert is_in(provider.sign_in(groups=later, name="A new name"))
    assert (is_in(earlier), user.tokens.filter(revoked_at=None).exists()) == (False, False)
    assert "Grant access to officer" not in people.admin.page("/queue")


def test_becoming_an_auditor_does_not_ask_an_admin_to_let_in_someone_deactivated(provider, people):
    provider.sign_in()
    people.admin.browser.post(Identity.objects.get().user.get_absolute_url(), {"is_active": ""})
    assert "deactivated" in provider.sign_in(groups=["audit"]).reply.text
    assert "Grant access to officer" not in people.admin.page("/queue")


def test_groups_that_the_token_lacks_are_asked_for_and_unknown_ones_take_nothing_away(provider):
    assert is_in(provider.sign_in(groups=None, user_info={"groups": ["finance"]}))
    add_token(user := User.objects.get(), actor=user)
    for claims, reason in [
        ({}, "did not say which groups"),
        ({"_claim_names": {"groups": "src1"}}, "too many groups"),
        ({"user_info": {"sub": "another", "groups": [OFFICERS]}}, "did not confirm"),
    ]:
        browser = provider.sign_in(groups=None, **claims)
        assert (reason in browser.reply.text, is_in(browser)) == (True, False)
    assert (User.objects.get().roles, user.tokens.get().revoked_at) == (["preparer"], None)


def test_tokens_lapse_while_their_owner_does_not_sign_in(provider):
    provider.sign_in()
    headers = {"Authorization": f"Bearer {add_token(User.objects.get(), actor=None)}"}
    User.objects.update(last_login=timezone.now() - timedelta(days=31))
    assert Client().get("/api/v1/status", headers=headers).status_code == 401
    provider.sign_in()
    assert Client().get("/api/v1/status", headers=headers).status_code == 200


def test_a_token_that_is_not_for_this_sign_in_is_refused(provider):
    for wrong in [
        *({"aud": "another"}, {"iss": "https://other.invalid"}, {"nonce": "old"}, {"nonce": None}, {"exp": 1}),
        *({"sub": None}, {"iat": None}, {"key": new_key()}, {"error": "access_denied"}),
    ]:
        reply = provider.sign_in(**wrong).reply
        assert (reply.status_code, "did not confirm" in reply.text, User.objects.count()) == (403, True, 0), wrong


def test_an_answer_works_once_and_only_in_the_browser_that_asked(provider):
    browser = Client()
    address = browser.get("/sign-in/sso").url
    assert "code_challenge_method=S256" in address
    back = provider.answer(address)
    assert [each.get(back).status_code for each in (Client(), browser, browser)] == [403, 302, 403]
    assert parse_qs(urlsplit(back).query)["code"][0] not in whole_journal()


def test_an_admin_can_deactivate_such_an_account_and_nothing_else(provider, people):
    assert provider.sign_in().get("/account/password").status_code == 403
    officer = User.objects.get()
    assert (
        "has no password here" in people.admin.browser.post(f"/people/{officer.pk}/reset", {"password": PASSWORD}).text
    )
    people.admin.browser.post(f"/people/{officer.pk}", {"roles": ["admin"], "email": "admin@example.com"})
    officer.refresh_from_db()
    assert (officer.roles, officer.email, officer.is_active) == (["risk_officer"], "officer@example.com", False)
    assert "deactivated" in provider.sign_in().reply.text


def test_after_a_timeout_the_provider_has_to_ask_again(provider, wait):
    browser = provider.sign_in()
    wait(31 * 60)
    browser.post("/sign-out")
    for auth_time, is_let_in in [(int(time.time()) - 11 * 60 * 60, False), (None, False), (int(time.time()), True)]:
        address = browser.get("/sign-in/sso").url
        assert "prompt=login" in address
        browser.get(provider.answer(address, auth_time=auth_time))
        assert is_in(browser) == is_let_in


def test_a_decision_goes_through_as_typed_after_each_fresh_sign_in(provider, approval):
    browser, (path, typed), now = provider.sign_in(), approval, int(time.time())
    assert 'type="password"' not in browser.get(path.removesuffix("/decide"), follow=True).text
    assert provider.act(browser, path, typed, auth_time=now).status_code == 302
    assert list(Decision.objects.values_list("comment", "made_by__username")) == [("Long thoughts.", "officer")]
    revocation = typed | {"choice": "revoke"}
    assert "did not have you sign in again" in provider.act(browser, path, revocation, auth_time=now).text
    assert provider.act(browser, path, revocation, auth_time=now + 1).status_code == 302
    assert [each["auth_time"] for each in journalled("reauthenticated")] == [now, now + 1]


def test_without_a_fresh_sign_in_nothing_is_decided_and_nothing_typed_is_lost(provider, approval, settings):
    browser, now = provider.sign_in(auth_time=int(time.time()) - 600), int(time.time())
    for claims, reason in [
        ({"auth_time": now - 300}, "did not have you sign in again"),
        ({"auth_time": now + 3600}, "did not have you sign in again"),
        ({"auth_time": None}, "has to send auth_time"),
        ({"subject": "s-2"}, "someone other than officer"),
        ({"error": "access_denied"}, "did not confirm"),
    ]:
        page = provider.act(browser, *approval, **claims).text
        assert (reason in page, "Long thoughts." in page) == (True, True), claims
    settings.TIEOUT_OIDC = replace(settings.TIEOUT_OIDC, issuer=f"http://127.0.0.1:{free_port()}")
    page = browser.post(*held_form(browser.post(approval[0], approval[1] | {"password": "-"}))).text
    assert ("cannot be reached" in page, "Long thoughts." in page, Decision.objects.count()) == (True, True, 0)


def test_a_confirmation_is_for_the_held_act_alone(provider, approval, wait):
    browser, (path, typed) = provider.sign_in(), approval

    def held(*, confirmed=True):
        wait(2)
        address = browser.post(path, typed | {"password": "-"}).context["address"]
        if confirmed:
            browser.get(provider.answer(address))
        return {"held_act": parse_qs(urlsplit(address).query)["state"][0]}

    assert "has not confirmed" in browser.post(path, held(confirmed=False)).text
    assert browser.post("/proposals/999/decide", held()).status_code == 409
    late = held()
    wait(121)
    assert "has not confirmed" in browser.post(path, late).text
    form = held() | {"choice": "reject"}
    assert [browser.post(path, form).status_code for _ in range(2)] == [302, 409]
    assert Decision.objects.get().choice == "approve"


def test_neither_a_token_nor_a_role_just_lost_decides(provider, approval):
    browser, (path, typed) = provider.sign_in(), approval
    headers = {"Authorization": f"Bearer {add_token(User.objects.get(username='officer'), actor=None)}"}
    body = {"decision": "approve", "comment": "Read it.", "password": ""}
    reply = Client().post(f"/api/v1{path.removesuffix('decide')}decisions", body, "application/json", headers=headers)
    assert (reply.status_code, "in a browser" in reply.text) == (403, True)
    assert provider.act(browser, path, typed, groups=["finance"]).status_code == 403
    assert not Decision.objects.exists()


@pytest.mark.slow
def test_a_filing_is_signed_the_same_way(provider, desk):
    line = waived_line(desk)
    typed = {"meaning": "prepared", "digest": desk.sign_off(line)["digest"]}
    provider.act(provider.sign_in(groups=["finance"]), f"/filings/{line.filing}/sign-off", typed, groups=["finance"])
    assert [each["name"] for each in desk.sign_off(line)["signatures"]] == ["Risk Officer (officer)"]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"TIEOUT_OIDC_ISSUER": "http://provider.invalid"}, "https://"),
        ({"TIEOUT_OIDC_CLIENT_SECRET": ""}, "TIEOUT_OIDC_CLIENT_SECRET"),
        ({"TIEOUT_OIDC_GROUPS_FOR_OWNER": "x"}, "names no role"),
        ({name: "" for name in VARIABLES if "GROUPS" in name}, "Nobody could sign in"),
    ],
)
def test_bad_settings_are_named(changes, complaint):
    with pytest.raises(ImproperlyConfigured, match=complaint):
        read_provider(VARIABLES | changes)
