"""From an empty server to an attested filing, with the manual's commands and the home page's links."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.support import PASSWORD
from tests.support.dbt import with_dbt
from tests.support.manual import commands, shell

pytestmark = pytest.mark.one_database

MANUAL = "first-filing.md"
FIRST_PASSWORD = "what the admin chose"
# The guide refreshes itself while the workers are busy.
PATIENCE = 90_000


def next_step(page):
    page.goto("/")
    return page.locator("#first-steps [aria-current=step]")


def follow(page, link):
    next_step(page).get_by_role("link", name=link).click(timeout=PATIENCE)


def submit(page, button, typed):
    for label, value in typed.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name=button, exact=True).click()


def add_the_attester_on_the_pages(live, sign_in, admin, officer):
    follow(admin, "See who has an account")
    admin.get_by_label("Risk officer").check()
    submit(admin, "Add", {"Username": "attester", "Password": FIRST_PASSWORD})
    officer.goto("/")
    officer.get_by_role("link", name="Confirm access for attester").click()
    submit(officer, "Confirm", {"Your password": PASSWORD})
    page = sign_in(live, "attester", FIRST_PASSWORD)
    expect(page.get_by_text("Your role is not in effect yet.")).to_be_visible()
    page.get_by_role("link", name="I have an activation code").click()
    typed = {"Username": "attester", "Password": FIRST_PASSWORD, "New password": PASSWORD}
    typed |= {"New password again": PASSWORD, "Activation code": officer.locator("#secret").inner_text()}
    submit(page, "Activate", typed)
    return page


def test_the_guide_leads_from_an_empty_server_to_an_attested_filing(live, sign_in):
    environment = with_dbt(live.env | {"PATH": f"{live.program.parent}{os.pathsep}{live.env['PATH']}"}, live.folder)
    *people, _ = commands(MANUAL, "Add the people").splitlines()
    first_account = people[0].replace("add-user engineer", "add-user NAME")
    assert first_account in live.request("GET", "/sign-in", "")[1].decode()
    assert first_account in live.output
    shell("\n".join(people), live.folder, environment)
    engineer, preparer, reviewer = (sign_in(live, name, PASSWORD) for name in ("engineer", "preparer", "reviewer"))

    follow(engineer, "Create a token")
    submit(engineer, "Create token", {"What it is for": "dbt"})
    exports, token = engineer.locator("#exports").inner_text(), engineer.locator("#secret").inner_text()
    expect(next_step(engineer)).to_contain_text("tieout-client dbt --also MODEL build")
    built = shell(f"{exports}\n{commands(MANUAL, 'Run the pipeline')}", live.folder, environment)
    assert "Took snapshots of 3 of the project's tables." in built
    live.settle(token)

    expect(next_step(engineer)).to_contain_text("A preparer: preparer")
    follow(preparer, "Define a report")
    line = {"Code": "RCON2200", "Caption": "Deposits", "Dataset": "call_report_rc", "Column": "deposits"}
    submit(preparer, "Save the report", {"Title": "Schedule RC", **line})
    follow(preparer, "Confirm 1 source")
    submit(preparer, "Submit it", {"Reason": "The ledger."})
    decision = {"Comment": "Read it.", "Your password": PASSWORD}
    follow(reviewer, "Decide on correction 1")
    submit(reviewer, "Approve", decision)

    follow(preparer, "Start a draft")
    submit(preparer, "Create and trace", {"Entity": "bank"})
    expect(preparer.locator("#lines")).to_contain_text("Proven", timeout=PATIENCE)
    filing = preparer.url
    follow(engineer, "Propose a baseline")
    submit(engineer, "Propose the baseline", {"Reason": "It is what runs today."})
    follow(reviewer, "Decide on baseline 2")
    submit(reviewer, "Approve", decision)

    def sign(page, meaning):
        follow(page, f"Sign as {meaning}")
        submit(page, f"Sign as {meaning}", {"Your password": PASSWORD})

    sign(preparer, "prepared")
    live.settle(token)
    sign(reviewer, "reviewed")
    live.settle(token)
    expect(next_step(engineer)).to_contain_text("tieout add-user NAME --role risk_officer")
    sign(add_the_attester_on_the_pages(live, sign_in, engineer, reviewer), "attested")

    preparer.goto("/")
    expect(preparer.locator("#first-steps")).to_have_count(0)
    preparer.goto(filing)
    preparer.get_by_role("link", name=re.compile("^215$")).click()
    expect(preparer.locator(".verdict")).to_contain_text("214,610.66")
    expect(preparer.locator("#rows tbody .code-cell")).to_have_text(["E1", "E2", "E4"])
