"""A preparer takes a workbook that LibreOffice calculated from its upload to a proven line, with no engineer."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.pages.test_accessibility import SERIOUS, WIDER_THAN_THE_WINDOW
from tests.support import PASSWORD, tables
from tests.support.bank import ENTRIES, PERIOD, SOME_ENTRIES
from tests.support.events import dataset, event
from tests.workbooks.books import net_workbook

pytestmark = pytest.mark.one_database

PATIENCE = 90_000


def record_the_ledger(live, folder):
    """What a pipeline has done before: it read the entries, which are a system of record."""
    tags = {"system_of_record": True, "row_key": "id", "amount": "amount", "pii": "account"}
    entries, token = tables.from_rows(folder, "entries", ENTRIES, SOME_ENTRIES, tags=tags), live.token("ci", "engineer")
    live.send("PUT", f"/snapshots/{entries.snapshot}", token, entries.path.read_bytes())
    run = {"inputs": [entries.mention()], "outputs": [dataset("archive")], "parameters": {"reporting_date": PERIOD}}
    for kind in ("START", "COMPLETE"):
        sent = event(kind, "archive", "run-1", datetime(2026, 10, 1, tzinfo=UTC), **run)
        assert live.request("POST", "/api/v1/lineage", token, sent)[0] == 201
    live.settle(token)
    return token


def look_at(page, name):
    page.evaluate(AXE_SCRIPT)
    assert page.evaluate(SERIOUS, {"preload": False}) + page.evaluate(WIDER_THAN_THE_WINDOW) == []
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"workbook-{name}.png"), full_page=True)


def test_a_workbook_goes_from_its_upload_to_a_proven_line(live, sign_in, office, tmp_path):
    (draft := tmp_path / "Net deposits 2026Q3.xlsx").write_bytes(net_workbook(cells={"B4": ("=B2-B3", 0)}))
    [workbook] = office.saved(draft)
    token = record_the_ledger(live, tmp_path)
    assert live.run("add-user", "preparer", "--role=preparer").returncode == 0
    page = sign_in(live, "preparer", PASSWORD)

    for link in ("Reports", "Workbooks", "Upload a workbook"):
        page.get_by_role("link", name=link, exact=True).first.click()
    page.get_by_label("File").set_input_files(workbook)
    page.get_by_label("Entity").fill("bank")
    page.get_by_label("Period end").fill(PERIOD)
    page.get_by_role("button", name="Preview").click()
    source = page.get_by_role("region", name="Sheet Pasted", exact=True).locator("option:checked")
    expect(source).to_contain_text(f"entries for {PERIOD}", timeout=PATIENCE)
    page.get_by_label("Output Form!B4").check()
    look_at(page, "preview")
    page.get_by_role("button", name="Record the workbook").click()

    expect(page.get_by_role("heading", name="What comes next")).to_be_visible(timeout=PATIENCE)
    look_at(page, "next")
    upload = page.url
    page.get_by_role("link", name="Define a report from them").click()
    page.get_by_role("button", name="Save the report").click()
    page.goto(upload)
    page.get_by_role("link", name="Propose this version").click()
    page.get_by_label("Reason").fill("It is how we file.")
    page.get_by_role("button", name=re.compile("^Propose")).click()
    live.settle(token)
    page.goto(upload)
    expect(page.locator("#next")).to_contain_text("Awaiting a decision")

    page.get_by_role("link", name="Create a filing of Net deposits").click()
    page.get_by_role("button", name="Create and trace").click()
    expect(page.locator("#lines")).to_contain_text("Proven", timeout=PATIENCE)
    live.settle(token)
    page.goto(f"{page.url}/lines/form_b4")
    expect(page.locator(".verdict-proven")).to_contain_text("Ties to $77.25")
    expect(page.locator("#cells .is-output")).to_contain_text("=B2-B3", timeout=PATIENCE)
    look_at(page, "line")
    page.locator("#cells").get_by_role("link", name="Rows in this line").first.click()
    expect(page.locator("#rows tbody .code-cell")).to_have_text(["e1", "e2", "e3"])
