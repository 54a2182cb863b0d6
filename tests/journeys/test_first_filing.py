"""From an empty server to a proven line, with the manual's own commands and a browser."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.people import PASSWORD

pytestmark = pytest.mark.one_database

MANUAL = Path(__file__).parents[2] / "docs/pipelines.md"
FIRST_PASSWORD = "what the admin chose"


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("sha256sum")), reason="curl or sha256sum is missing.")
def test_an_admin_an_engineer_and_a_preparer_reach_a_proven_line(live, sign_in):
    commands = "\n".join(re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    path = f"{live.program.parent}:{live.env['PATH']}"
    script = commands.replace("http://127.0.0.1:8000", live.url)
    subprocess.run(["bash", "-ec", script], cwd=live.folder, env=live.env | {"PATH": path, "no_proxy": "*"}, check=True)

    live.token("admin", "admin")
    admin = sign_in(live, "admin", PASSWORD)
    admin.get_by_role("link", name="People").click()
    admin.get_by_label("Username").fill("preparer")
    admin.get_by_label("Password", exact=True).fill(FIRST_PASSWORD)
    admin.get_by_label("Preparer").check()
    admin.get_by_role("button", name="Add").click()
    expect(admin.get_by_text("Added preparer.")).to_be_visible()

    assert live.run("add-user", "officer", "--role=risk_officer").returncode == 0
    officer = sign_in(live, "officer", PASSWORD)
    officer.get_by_role("link", name="Queue", exact=True).click()
    officer.get_by_role("link", name="Confirm access for preparer").click()
    officer.get_by_label("Your password").fill(PASSWORD)
    officer.get_by_role("button", name="Confirm").click()

    page = sign_in(live, "preparer", FIRST_PASSWORD)
    expect(page.get_by_text("Your role is not in effect yet.")).to_be_visible()
    page.get_by_role("link", name="I have an activation code").click()
    typed = {"Username": "preparer", "Password": FIRST_PASSWORD, "New password": PASSWORD}
    typed |= {"New password again": PASSWORD, "Activation code": officer.locator("#secret").inner_text()}
    for label, value in typed.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Activate").click()
    expect(page.get_by_text("Your account is active")).to_be_visible()

    page.goto("/reports")
    page.get_by_role("link", name="Define a report").click()
    page.get_by_label("Title").fill("Totals")
    page.get_by_label("Short name").fill("totals")
    page.get_by_role("button", name="Add a line").click()
    line = {"Code": "T", "Caption": "Total", "Namespace": "finance", "Dataset": "report", "Column": "total"}
    for label, value in line.items():
        page.locator("#line-forms tr").last.get_by_label(label).fill(value)
    page.get_by_role("button", name="Save the report").click()

    page.get_by_role("link", name="Create a filing").click()
    page.get_by_label("Entity").fill("bank_001")
    page.get_by_label("Period end").fill("2026-09-30")
    page.get_by_label("The values below are").select_option(label="to the cent")
    page.get_by_label("Total").fill("$69.75")
    page.get_by_role("button", name="Create and trace").click()
    expect(page.locator("#lines")).to_contain_text("Proven", timeout=60_000)
    page.get_by_role("link", name="69.75").click()
    expect(page.locator("#rows tbody .code-cell")).to_have_text(["T1", "T2"])
