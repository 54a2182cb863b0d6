from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.models import AddressLockout
from lineage_app.accounts.queries import MAX_GUESSING_ADDRESSES
from lineage_app.accounts.sessions import client_address
from lineage_app.core.errors import NotAllowed
from tests.accounts.support import is_in, journalled, sign_in, whole_journal
from tests.support import PASSWORD
from tests.support.desk import TOTAL
from tests.support.people import People


def guess(name, times=5, **more):
    for _ in range(times):
        sign_in(name, "a bad guess", **more)


def test_five_wrong_passwords_in_a_row_lock_an_address_out_for_a_time(people):
    assert people.auditor
    for _ in range(2):
        guess("auditor", 4)
        assert is_in(sign_in("auditor"))
    guess("auditor")
    assert not is_in(sign_in("auditor"))
    assert [each["user"] for each in journalled("user_locked")] == ["auditor"]
    assert "a bad guess" not in whole_journal()
    AddressLockout.objects.update(locked_until=timezone.now() - timedelta(seconds=1))
    assert is_in(sign_in("auditor"))


def test_a_stranger_cannot_tell_an_unknown_name_from_a_wrong_password_or_a_lock(people):
    assert people.auditor
    assert people.engineer
    guess("auditor")
    replies = [sign_in("nobody"), sign_in("engineer", "wrong"), sign_in("auditor")]
    assert len({each.reply.context["form"].non_field_errors()[0] for each in replies}) == 1


def test_a_strangers_guesses_keep_nobody_from_signing_in_elsewhere_or_from_deciding(desk, people):
    change, officer = desk.propose("report", TOTAL), people.risk_officer.user
    guess("risk_officer", 12, address="127.0.0.2")
    assert [is_in(sign_in("risk_officer", address=each)) for each in ("127.0.0.1", "127.0.0.2")] == [True, False]
    assert "From <code>127.0.0.2</code>" in people.admin.page(officer.get_absolute_url())
    desk.decide(change)


def test_guesses_from_many_addresses_close_an_account_to_all_but_its_owners(people):
    assert is_in(sign_in(people.auditor.user.username))
    for number in range(MAX_GUESSING_ADDRESSES):
        guess("auditor", 1, address=f"127.0.1.{number}")
    assert [is_in(sign_in("auditor", address=each)) for each in ("127.0.0.1", "127.0.0.2")] == [True, False]
    call_command("unlock", "auditor")
    assert is_in(sign_in("auditor", address="127.0.0.2"))


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "192.0.2.9, 192.0.2.1", "192.0.2.1"),
        (2, "192.0.2.9, 192.0.2.1:4711, 192.0.2.2", "192.0.2.1"),
        (1, "[2001:db8::1]:4711", "2001:db8::/64"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
        (1, "nonsense", "unknown"),
    ],
)
def test_only_the_proxies_are_believed_about_an_address(rf, settings, proxies, forwarded, address):
    settings.TIEOUT_PROXIES = proxies
    assert client_address(rf.get("/", headers={"X-Forwarded-For": forwarded})) == address


def test_guesses_at_a_decision_and_at_a_password_change_add_up(desk, people):
    change, officer = desk.propose("report", TOTAL), people.risk_officer
    officer.browser.post("/account/password", {"old_password": "guess"})
    for _ in range(4):
        desk.decide(change, password="guess", expect=403)
    assert "Too many wrong attempts" in desk.decide(change, expect=403)["detail"]
    assert "Locked" in people.admin.page(f"/people/{officer.user.pk}")
    people.admin.browser.post(f"/people/{officer.user.pk}/unlock")
    desk.decide(change)
    assert journalled("user_unlocked") == [{"user": "risk_officer"}]


def test_an_admin_cannot_keep_unlocking_an_approver_or_unlock_themselves_but_the_server_can(people):
    officer, admin = people.risk_officer.user, people.admin
    for status in (302, 409):
        guess("risk_officer")
        assert admin.browser.post(f"/people/{officer.pk}/unlock").status_code == status
    guess("admin")
    assert admin.browser.post(f"/people/{admin.user.pk}/unlock").status_code == 403
    call_command("unlock", "risk_officer")
    assert is_in(sign_in("risk_officer"))


@pytest.mark.needs_postgresql
@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer.")
def test_guesses_that_arrive_together_get_no_more_answers(committing):
    user = People().risk_officer.user

    def answer(password):
        try:
            require_password(user, password)
        except NotAllowed as refusal:
            return refusal.message
        finally:
            connection.close()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(answer, ["guess"] * 12)).count("That is not your password.") == 4
        assert "Too many" in pool.submit(answer, PASSWORD).result()
