from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from lineage_app.accounts.models import Lockout
from lineage_app.common.errors import NotAllowed
from tests.accounts.support import is_in, journalled, sign_in, whole_journal
from tests.support import PASSWORD
from tests.support.desk import TOTAL
from tests.support.people import People


def guess(name, times=5):
    for _ in range(times):
        sign_in(name, "a bad guess")


def test_five_wrong_passwords_in_a_row_lock_an_account_for_a_time(people):
    assert people.auditor
    for _ in range(2):
        guess("auditor", 4)
        assert is_in(sign_in("auditor"))
    guess("auditor")
    assert not is_in(sign_in("auditor"))
    assert [each["user"] for each in journalled("user_locked")] == ["auditor"]
    assert "a bad guess" not in whole_journal()
    Lockout.objects.update(locked_until=timezone.now() - timedelta(seconds=1))
    assert is_in(sign_in("auditor"))


def test_a_stranger_cannot_tell_an_unknown_name_from_a_wrong_password_or_a_lock(people):
    assert people.auditor
    assert people.engineer
    guess("auditor")
    replies = [sign_in("nobody"), sign_in("engineer", "wrong"), sign_in("auditor")]
    assert len({each.reply.context["form"].non_field_errors()[0] for each in replies}) == 1


def test_guesses_at_a_decision_at_sign_in_and_at_a_password_change_add_up(desk, people):
    change, officer = desk.propose("report", TOTAL), people.risk_officer
    guess("risk_officer", 2)
    officer.browser.post("/account/password", {"old_password": "guess"})
    for _ in range(2):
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
            user.require_password(password)
        except NotAllowed as refusal:
            return refusal.message
        finally:
            connection.close()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(answer, ["guess"] * 12)).count("That is not your password.") == 4
        assert "Too many" in pool.submit(answer, PASSWORD).result()
