"""An admin alone comes by no account that reads rows, signs or decides."""

from datetime import date

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from lineage_app.accounts.actions import confirmations, passwords, tokens
from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.models import AccessRequest, Authenticator, User
from lineage_app.core.errors import NotAllowed, WrongState
from reviews.evidence.integrity.checks.editable_rows import check_access_requests
from reviews.proposals.models import Proposal
from reviews.proposals.queries import deciders
from tests.accounts.support import is_in, journalled, sign_in, whole_journal
from tests.support import PASSWORD
from tests.support.desk import TOTAL, version
from tieout_engine.errors import BadInput

GIVEN, OWN = "what the admin chose", "what only the owner knows"


def add(admin, *roles):
    admin.browser.post("/people", {"username": "joiner", "password": GIVEN, "roles": roles})
    return User.objects.get(username="joiner")


def save(admin, user, *roles, **more):
    reply = admin.browser.post(f"/people/{user.pk}", {"roles": roles, "is_active": "on"} | more)
    user.refresh_from_db()
    return reply.status_code


def reset(admin, user, password=GIVEN):
    return admin.browser.post(f"/people/{user.pk}/reset", {"password": password})


def latest():
    return AccessRequest.objects.latest("pk")


def confirm(person):
    return confirmations.confirm(latest(), password=PASSWORD, actor=person.user)


def activate(name, code, password=GIVEN, new=OWN):
    typed = {"username": name, "password": password, "code": code, "new_password": new, "again": new}
    return Client().post("/sign-in/activate", typed).status_code == 302


def roles_of(user):
    return User.objects.get(pk=user.pk).roles


@pytest.mark.parametrize("role", ["preparer", "risk_officer", "auditor", "admin"])
def test_a_new_account_gets_its_role_from_two_people_and_a_password_that_neither_knows(people, role):
    joiner = add(people.admin, role)
    assert (joiner.roles, is_in(sign_in("joiner", GIVEN)), activate("joiner", "a guess")) == ([], False, False)
    with pytest.raises(NotAllowed, match="You asked for this"):
        confirm(people.admin)
    assert "Confirm access for joiner" in people.risk_officer.page("/queue")
    address = latest().get_absolute_url()
    assert "not your password" in people.risk_officer.browser.post(address, {"password": "guess"}).text
    code = people.risk_officer.browser.post(address, {"password": PASSWORD}).context["code"]
    assert code not in people.admin.page(address) + people.risk_officer.page(address) + whole_journal()
    assert not any(
        [activate("joiner", "a guess"), activate("joiner", code, "a guess"), activate("joiner", code, new=GIVEN)]
    )
    assert roles_of(joiner) == []
    assert activate("joiner", code)
    assert (roles_of(joiner), is_in(sign_in("joiner", GIVEN)), is_in(sign_in("joiner", OWN))) == ([role], False, True)
    assert not activate("joiner", code, OWN, GIVEN)
    assert [len(journalled(f"access_{step}")) for step in ("asked", "confirmed", "done")] == [1, 1, 1]


def test_an_admin_who_used_the_account_first_keeps_nothing_of_it(people):
    joiner = add(people.admin, "engineer", "risk_officer")
    browser = sign_in("joiner", GIVEN)
    tokens.add_token(joiner, actor=joiner)
    Authenticator.objects.create(user=joiner, encrypted_secret="unused", last_step=0)
    assert (joiner.roles, is_in(browser)) == (["engineer"], True)
    assert activate("joiner", confirm(people.risk_officer))
    assert (is_in(browser), joiner.tokens.filter(revoked_at=None).count(), Authenticator.objects.count()) == (
        False,
        0,
        0,
    )
    with pytest.raises(NotAllowed, match="changed elsewhere"):
        passwords.change_password("a change that was under way", actor=joiner)


def test_a_role_for_someone_whose_password_no_admin_chose_takes_effect_on_confirmation(people):
    user = people.auditor.user
    for _ in range(2):
        save(people.admin, user, "auditor", "preparer")
    assert (user.roles, AccessRequest.objects.count()) == (["auditor"], 1)
    assert (confirm(people.risk_officer), roles_of(user)) == ("", ["preparer", "auditor"])
    assert people.auditor.get("/status")
    save(people.admin, user, "auditor")
    assert user.roles == ["auditor"]


def test_nobody_confirms_their_own_role_or_holds_both_secrets(people):
    other = people.add("other", "admin")
    save(people.admin, other.user, "admin", "risk_officer")
    with pytest.raises(NotAllowed, match="your own account"):
        confirm(other)
    joiner = add(other, "auditor")
    save(people.admin, joiner, "risk_officer")
    with pytest.raises(NotAllowed, match="You chose"):
        confirm(other)


def test_whoever_holds_the_code_cannot_choose_the_password_afterwards(people):
    joiner, other = add(people.admin, "risk_officer"), people.add("other", "admin")
    code = confirm(other)
    assert "You may know the activation code" in reset(other, joiner, PASSWORD).text
    assert not activate("joiner", code, PASSWORD)
    reset(people.admin, joiner, "another that the admin chose")
    assert activate("joiner", code, "another that the admin chose")


def test_a_role_that_waits_outlasts_a_reset_and_its_holder_can_be_deactivated(people):
    joiner = add(people.admin, "preparer")
    reset(people.admin, joiner, PASSWORD)
    assert (latest().state, latest().changes) == ("asked", {"roles": ["preparer"]})
    people.risk_officer.browser.post(f"{latest().get_absolute_url()}/refuse")
    assert (save(people.admin, joiner), save(people.admin, joiner, is_active=""), joiner.is_active) == (200, 302, False)


def test_a_reset_and_a_role_can_both_wait(people):
    user = people.auditor.user
    save(people.admin, user, "auditor", "preparer")
    role = latest()
    reset(people.admin, user)
    assert activate("auditor", confirm(people.risk_officer))
    confirmations.confirm(role, password=PASSWORD, actor=people.risk_officer.user)
    assert roles_of(user) == ["preparer", "auditor"]


def test_a_clearance_waits_and_its_removal_does_not(people):
    user = people.auditor.user
    save(people.admin, user, "auditor", is_cleared="on")
    assert (user.is_cleared, latest().summary) == (False, "Clear them to unmask personal data")
    confirm(people.risk_officer)
    assert User.objects.get(pk=user.pk).is_cleared
    save(people.admin, user, "auditor")
    assert not user.is_cleared


@pytest.mark.parametrize(
    "wider",
    [
        {"entities": ["north", "south"]},
        {"entities": []},
        {"first_period": None},
        {"last_period": date(2027, 1, 1)},
        {"last_day": None},
    ],
)
def test_a_limit_is_narrowed_at_once_and_widened_by_two(people, wider):
    user, day = people.auditor.user, date(2026, 9, 30)
    narrow = {"entities": ["north"], "first_period": day, "last_period": day, "last_day": date(2999, 1, 1)}
    for wanted in (narrow, narrow | wider, narrow | wider):
        assert limit_access(user.pk, **wanted, actor=people.admin.user).limit._asdict() == narrow
    save(people.admin, user, "auditor")
    assert AccessRequest.objects.get().is_open
    confirm(people.risk_officer)
    assert User.objects.get(pk=user.pk).limit._asdict() == narrow | wider
    assert check_access_requests() == 1


def test_the_reset_of_an_approver_changes_nothing_until_the_owner_brings_both_secrets(people):
    officer = people.risk_officer
    Authenticator.objects.create(user=officer.user, encrypted_secret="unused", last_step=0)
    assert is_in(officer.browser)
    reset(people.admin, officer.user)
    password_hash = latest().password
    for _ in range(5):
        sign_in("risk_officer", GIVEN)
    code = confirm(people.add("second", "risk_officer"))
    assert (is_in(sign_in("risk_officer", GIVEN)), is_in(officer.browser)) == (False, True)
    assert activate("risk_officer", code)
    assert (is_in(officer.browser), is_in(sign_in("risk_officer", OWN))) == (False, True)
    officer.api("GET", "/status", expect=401)
    assert password_hash not in whole_journal() + latest().password


def test_taking_the_role_away_resetting_and_giving_it_back_gains_an_admin_nothing(people):
    user = people.risk_officer.user
    save(people.admin, user, "engineer")
    reset(people.admin, user)
    assert is_in(sign_in("risk_officer", GIVEN))
    save(people.admin, user, "engineer", "risk_officer")
    assert confirm(people.add("second", "risk_officer"))
    assert roles_of(user) == ["engineer"]


def test_an_approvers_name_and_address_wait_too_and_can_be_refused(people):
    user = people.preparer.user
    save(people.admin, user, "preparer", email="admin@example.com", full_name="Someone Else")
    assert (user.email, user.full_name) == ("", "")
    people.risk_officer.browser.post(f"{latest().get_absolute_url()}/refuse")
    with pytest.raises(WrongState, match="refused"):
        confirm(people.risk_officer)
    save(people.admin, user, "preparer", email="new@example.com")
    confirm(people.risk_officer)
    assert User.objects.get(pk=user.pk).email == "new@example.com"


def test_deactivation_is_at_once_and_coming_back_is_not(people):
    user = people.preparer.user
    reset(people.admin, user)
    save(people.admin, user, "preparer", is_active="")
    assert (user.is_active, latest().state) == (False, "withdrawn")
    save(people.admin, user, "preparer")
    assert (user.roles, is_in(people.preparer.browser)) == ([], False)
    people.preparer.api("GET", "/status", expect=401)
    confirm(people.risk_officer)
    assert roles_of(user) == ["preparer"]


def test_a_code_lapses(people):
    add(people.admin, "preparer")
    code = confirm(people.risk_officer)
    AccessRequest.objects.update(lapses_at=timezone.now())
    assert not activate("joiner", code)
    assert "Lapsed" in people.admin.page("/access-requests")


def test_a_lone_admin_is_told_how_to_go_on_and_the_server_needs_nobody(people, monkeypatch, capsys):
    add(people.admin, "preparer")
    assert "tieout add-user" in people.admin.page(latest().get_absolute_url())
    call_command("confirm", latest().pk)
    assert activate("joiner", capsys.readouterr().out.split()[-1])
    assert check_access_requests() == 1
    assert reset(people.admin, people.admin.user).status_code == 403
    monkeypatch.setenv("TIEOUT_PASSWORD", OWN)
    call_command("reset_user", "admin")
    call_command("add_user", "deputy", "--role=risk_officer")
    assert (is_in(sign_in("admin", OWN)), User.objects.get(username="deputy").roles) == (True, ["risk_officer"])


def test_a_limit_is_not_lifted_by_a_role_that_waits_or_by_a_reset(people):
    admin, user = people.admin, people.auditor.user
    save(admin, user, "auditor", "preparer")
    with pytest.raises(BadInput, match="one role is auditor"):
        limit_access(user.pk, entities=["north"], actor=admin.user)
    save(admin, user, "auditor")
    limit_access(user.pk, entities=["north"], actor=admin.user)
    assert (save(admin, user, "auditor", "preparer"), latest().state) == (200, "withdrawn")
    reset(admin, user)
    assert activate("auditor", confirm(people.risk_officer))
    assert "Your access is limited: north" in sign_in("auditor", OWN).get("/").text


def test_an_admin_who_decides_does_not_decide_for_an_engineer_whose_password_they_chose(people, desk):
    both, engineer = people.add("both", "admin", "risk_officer"), people.engineer
    earlier = Proposal.objects.get(pk=desk.propose("report", TOTAL))
    edited = Proposal.objects.get(pk=desk.propose("edited", TOTAL))
    reset(both, engineer.user)
    engineer.token = tokens.add_token(engineer.user, actor=engineer.user)
    later = Proposal.objects.get(pk=desk.propose("another", TOTAL))
    engineer.api("PUT", f"/changes/{edited.pk}", version("edited", TOTAL, reason="Other words."))
    reset(people.admin, engineer.user)  # which does not make it anyone else's proposal
    assert [deciders(each) for each in (earlier, edited, later)] == [[both.user], [], []]
    body = {"decision": "approve", "comment": "Read it.", "password": PASSWORD}
    assert "You chose" in both.api("POST", f"/changes/{later.pk}/decisions", body, expect=403).text
