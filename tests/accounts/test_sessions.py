import json
import re

import pytest
from django.db import IntegrityError, connection, transaction
from django.template.loader import render_to_string

from lineage_app.accounts.models import User
from tests.accounts.support import is_in, journalled, sign_in


def test_a_session_lasts_while_it_is_used_and_ends_when_it_is_not(people, wait):
    browser = sign_in(people.auditor.user.username)
    ends_at = browser.session.get_expiry_date()
    for _ in range(3):
        wait(29 * 60)
        assert is_in(browser)
    assert browser.session.get_expiry_date() == ends_at
    wait(31 * 60)
    assert "after 30 minutes without activity" in browser.get("/", follow=True).text
    assert browser.get("/api/v1/status").status_code == 401
    assert journalled("signed_in") == [{"user": "auditor", "method": "password"}]


def test_signing_in_is_no_change_in_the_accounts_history(people):
    user = people.auditor.user
    assert is_in(sign_in("auditor"))
    user.refresh_from_db()
    assert (user.history.count(), user.last_login is None) == (1, False)


def test_a_page_that_refreshes_itself_keeps_nobody_signed_in(people, wait):
    headers = json.loads(re.search(r"hx-headers='(.*?)'", render_to_string("web/refreshes.html"))[1])
    browser = sign_in(people.auditor.user.username)
    for status in (200, 302):
        wait(20 * 60)
        assert browser.get("/", headers=headers).status_code == status


@pytest.mark.parametrize("onward", ["https://example.com/", "//example.com", "/\\example.com", "people"])
def test_signing_in_leads_to_no_other_site(people, onward):
    assert sign_in(people.auditor.user.username, next=onward).reply.url == "/"


def test_the_database_refuses_to_delete_a_person(db):
    User.objects.create(username="unknown-to-the-journal")
    with pytest.raises(IntegrityError, match="never deleted"), transaction.atomic():
        connection.cursor().execute("DELETE FROM accounts_user")
