"""People's days on the demo bank, in a browser. They share one load of it, so the tests run in this order."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.journeys.demo.examiner import TestTheExaminersDay
from tests.journeys.demo.preparer import TestThePreparersDay
from tests.journeys.demo.risk_officer import TestTheRiskOfficersDay
from tests.journeys.demo.steps import (
    CLIENT,
    CURRENT,
    open_filing,
)
from tests.support.phones import HIDDEN_ON_A_PHONE, PHONE

__all__ = ["TestTheExaminersDay", "TestThePreparersDay", "TestTheRiskOfficersDay"]
pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def sessions():
    """Each person's cookies. A person signs in once, since checking a password is slow on purpose."""
    return {}


@pytest.fixture
def person(demo, sessions, open_page, sign_in):
    def at_home(name):
        if name in sessions:
            return open_page(demo, sessions[name])
        page = sign_in(demo, name, demo.demo_password)
        page.wait_for_url("/")
        sessions[name] = page.context.cookies()
        return page

    return at_home


def run_on(demo, *arguments):
    return demo.run(*arguments, TIEOUT_HOME=str(demo.folder / "home/demo"), DATABASE_URL="", REDIS_URL="")


def test_it_verifies(demo):
    assert (verified := run_on(demo, "verify")).returncode == 0, verified.stdout


def test_a_change_is_proposed_from_the_command_line(demo, tmp_path):
    token = run_on(demo, "add-token", "pipeline").stdout
    (tmp_path / "model.sql").write_text("SELECT nothing FROM rc_balances")
    command = [CLIENT, "propose", "demo_bank", "report_totals", "--version=e1"]
    command += ["--reason=A typo.", f"--sql={tmp_path / 'model.sql'}"]
    settings = {"TIEOUT_URL": demo.url, "TIEOUT_TOKEN": token}
    failed, again = (subprocess.run(command, env=settings, capture_output=True, text=True) for _ in range(2))
    assert (failed.returncode, "Reproducibility: failed" in failed.stdout) == (1, True)
    assert (again.returncode, "is already open" in again.stderr) == (1, True)


def test_the_main_pages_show_their_statuses_and_amounts_on_a_phone(person):
    page = person("risk_officer")
    page.set_viewport_size(PHONE)
    open_filing(page, CURRENT)
    page.wait_for_url("**/filings/*")
    filing = page.url
    line = f"{filing}/lines/RCON2200"
    pages = [filing + page for page in ("", "/schedules/RC", "/edits", "/sign-off")]
    for address in ("/", "/queue", "/proposals", "/search?q=000001", *pages, line):
        assert page.goto(address).ok
        assert page.evaluate(HIDDEN_ON_A_PHONE) == [], address


def test_the_api_reference_loads(person):
    (page := person("engineer")).goto("/api/docs")
    expect(page.get_by_text("/api/v1/backfills").first).to_be_visible()


def test_the_demo_keeps_its_data_apart(demo):
    assert [path.name for path in (demo.folder / "home").iterdir()] == ["demo"]
