import re
import time

import pyotp
import pytest

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.models import Authenticator
from tests.accounts.support import is_in, journalled, sign_in, whole_journal
from tests.support import PASSWORD

PAGE = "/account/authenticator"


class App:
    def __init__(self, browser):
        page = browser.get(PAGE).text
        assert "<svg" in page
        self.secret = re.search(r'id="key">([^<]+)', page)[1].replace(" ", "")
        self.first_code = self.code()
        self.recovery = browser.post(PAGE, {"code": self.first_code, "password": PASSWORD}).context["codes"]

    def code(self, ahead=0):
        return pyotp.TOTP(self.secret).at(int(time.time()) + ahead)


@pytest.fixture
def app(people):
    return App(people.auditor.browser)


def lets_in(code):
    browser = sign_in("auditor")
    assert not is_in(browser)
    browser.post("/sign-in/code", {"code": code})
    return is_in(browser)


def test_enrolling_takes_the_password_and_a_code_from_the_app(people):
    browser = people.auditor.browser
    code = pyotp.TOTP(browser.get(PAGE).context["key"].replace(" ", "")).now()
    assert "not your password" in browser.post(PAGE, {"code": code, "password": "guess"}).text
    assert "not the code" in browser.post(PAGE, {"code": "é23456", "password": PASSWORD}).text
    assert not Authenticator.objects.exists()


def test_a_code_works_once_and_only_near_its_time(app, wait):
    assert not lets_in(app.first_code)
    wait(300)
    assert [lets_in(app.code(ahead)) for ahead in (-90, 90)] == [False, False]
    code = app.code()
    assert [lets_in(code), lets_in(code), lets_in(app.code(-30))] == [True, False, False]


def test_a_recovery_code_works_once_and_is_not_stored(app):
    assert [lets_in(app.recovery[0].upper()), lets_in(app.recovery[0])] == [True, False]
    assert journalled("recovery_code_used") == [{"user": "auditor", "left": 9}]
    assert app.secret not in whole_journal()
    assert app.recovery[1].replace("-", "") not in (whole_journal() + str(Authenticator.objects.values())).replace(
        "-", ""
    )


def test_the_right_password_buys_no_more_guesses_at_the_code(app):
    assert not any(lets_in("no code") for _ in range(5))
    assert not lets_in(app.recovery[0])
    assert len(journalled("user_locked")) == 1


def test_the_second_step_leads_on_to_the_page_that_was_asked_for_and_does_not_wait_long(app, wait):
    prompt, slow = (sign_in("auditor", next="/reports") for _ in range(2))
    assert prompt.post("/sign-in/code", {"code": app.recovery[0]}).url == "/reports"
    wait(301)
    assert slow.post("/sign-in/code", {"code": app.recovery[1]}).url == "/sign-in"


def test_removing_it_takes_the_password_and_a_code(app, people):
    people.auditor.browser.post(PAGE, {"code": "no code", "password": PASSWORD})
    people.auditor.browser.post(PAGE, {"code": app.recovery[0], "password": "guess"})
    assert not is_in(sign_in("auditor"))
    people.auditor.browser.post(PAGE, {"code": app.recovery[0], "password": PASSWORD})
    assert is_in(sign_in("auditor"))


def test_where_it_is_required_a_session_without_it_reaches_only_enrolment(people, settings):
    settings.TIEOUT_REQUIRE_TOTP = True
    limit_access(people.auditor.user.pk, entities=["north"], actor=people.admin.user)  # who has to be able to enrol too
    assert people.auditor.get("/filings")  # tokens are as they were
    browser, other = sign_in("auditor"), sign_in("auditor")
    assert (browser.get("/").url, browser.get("/api/v1/status").status_code) == (PAGE, 403)
    App(browser)
    assert (is_in(browser), is_in(other)) == (True, False)


def test_the_database_holds_no_secret_in_clear(people):
    browser = people.auditor.browser
    offered = browser.get(PAGE).context["key"].replace(" ", "")
    assert offered not in str(dict(browser.session))
    assert App(browser).secret == offered
    assert offered not in str(list(Authenticator.objects.values()))


def test_after_the_secret_key_has_changed_the_old_one_or_a_recovery_code_lets_someone_in(app, settings, wait):
    old, settings.SECRET_KEY = settings.SECRET_KEY, "another key"
    wait(60)
    assert "secret key has changed" in sign_in("auditor").post("/sign-in/code", {"code": app.code()}).text
    assert lets_in(app.recovery[0])
    for settings.TIEOUT_OLD_SECRET_KEY in (old, ""):
        wait(60)
        assert lets_in(app.code())
