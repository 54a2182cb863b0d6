"""People on the demo bank, in a browser. They share one file so that it loads once, and the auditor goes first."""

import csv
import subprocess
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.support.live import TIEOUT

expect.set_options(timeout=30_000)


@pytest.fixture
def deposits(demo, sign_in):
    page = sign_in(demo, "auditor", demo.demo_password)
    page.locator("#filings").get_by_role("row").filter(has_text="2026-09-30").get_by_role("link").click()
    page.get_by_role("row").filter(has_text="Deposits in domestic offices").get_by_role("link", name="4,218").click()
    return page


def test_from_sign_in_to_a_source_transaction(deposits):
    expect(deposits.get_by_role("heading", name="Ties to $4,217,893.41")).to_be_visible()
    rows = deposits.locator("#rows")
    expect(rows.locator("tfoot")).to_contain_text("4,217,893.41")
    system, _, key, time, contribution = rows.locator("tbody tr").first.locator("td").all_inner_texts()
    assert (system, time[-4:]) == ("core_banking", " UTC")

    rows.get_by_role("link", name=key).click()
    expect(deposits.get_by_role("heading", name=f"Transaction {key}")).to_be_visible()
    expect(deposits.get_by_role("row").filter(has_text="amount")).to_contain_text(contribution.replace(",", ""))


def test_the_exported_transactions_add_up_to_the_cent(deposits):
    with deposits.expect_download() as export:
        deposits.locator("#rows").get_by_role("link", name="Export CSV").click()
    with export.value.path().open() as file:
        assert sum(Decimal(row["Contribution ($)"]) for row in csv.DictReader(file)) == Decimal("4217893.41")


def test_the_transactions_sort_page_and_filter_in_place_and_in_the_address(deposits):
    rows = deposits.locator("#rows")
    rows.get_by_role("link", name="Contribution").click()
    expect(rows.locator("tbody .amount-cell").first).to_contain_text("(")
    rows.get_by_role("link", name="Next").click()
    expect(rows.get_by_text("26–50 of")).to_be_visible()
    key = rows.locator("tbody .code-cell").first.inner_text()
    rows.get_by_role("searchbox").fill(key)
    deposits.keyboard.press("Enter")
    expect(rows.locator("tbody tr")).to_have_count(1)
    deposits.locator(".box").filter(has_text="stage_entries").click()
    expect(deposits.locator(".step h3")).to_have_text("stage_entries")
    deposits.reload()
    expect(deposits.locator(".step h3")).to_have_text("stage_entries")
    expect(rows.locator("tbody .code-cell")).to_have_text([key])


def test_a_hop_is_chosen_by_keyboard_and_shows_its_logic(deposits):
    deposits.locator(".box").filter(has_text="stage_entries").focus()
    deposits.keyboard.press("Enter")
    expect(deposits.locator(".step")).to_contain_text("Keeps only rows where status is 'posted'.")
    expect(deposits.locator(".box").filter(has_text="stage_accounts")).to_have_count(0)
    deposits.locator("#fold").click()
    expect(deposits.locator(".box").filter(has_text="stage_accounts")).to_have_count(1)


def test_from_a_hop_to_its_rows_and_to_those_that_it_left_out(deposits):
    deposits.locator(".box").filter(has_text="stage_entries").click()
    expect(deposits.locator(".step h3")).to_have_text("stage_entries")
    deposits.get_by_role("link", name="Its rows in this line").click()
    expect(deposits.locator("#rows tfoot")).to_contain_text("4,217,893.41")
    deposits.get_by_role("link", name="13.a Deposits").click()
    deposits.get_by_role("link", name="Rows that it left out").click()
    expect(deposits.locator("#rows tbody tr").first).to_contain_text("posted")


def test_from_the_movement_to_a_new_transaction_and_on_to_every_line_that_it_reached(deposits):
    deposits.get_by_role("link", name="Why it moved").click()
    expect(deposits.locator("#movement")).to_have_text("$152,000.00")
    deposits.locator(".waterfall a").filter(has_text="Rows that came in").focus()
    deposits.keyboard.press("Enter")
    expect(deposits.locator("#rows tfoot")).to_contain_text("151,526.38")
    deposits.locator("#rows tbody a").first.click()
    deposits.get_by_role("link", name="Follow it to every line").click()
    for caption in ("Deposits in domestic offices", "21 Total liabilities"):
        expect(deposits.locator("#reached").get_by_role("link", name=caption)).to_have_count(1)


def test_a_sample_is_drawn_with_a_seed(deposits):
    deposits.get_by_role("link", name="Draw a sample").click()
    deposits.get_by_label("Seed").fill("workpaper-7")
    deposits.get_by_role("button", name="Draw").click()
    expect(deposits.locator("#seed")).to_have_text("workpaper-7")
    expect(deposits.locator("#rows tbody tr")).to_have_count(25)


def test_from_the_consumers_hop_to_its_dead_lettered_item(deposits):
    deposits.locator(".picture a", has_text="consume_entries").click()
    expect(deposits.locator(".step")).to_contain_text("Dead-lettered at “validate”: 1 item.")
    deposits.get_by_role("link", name="item records").click()
    deposits.locator(".flow a", has_text="Dead-lettered").click()
    deposits.locator("#items tbody a").click()
    expect(deposits.locator(".timeline")).to_contain_text("UnknownStatus")


def test_the_api_reference_loads(demo, sign_in):
    page = sign_in(demo, "engineer", demo.demo_password)
    page.goto("/api/docs")
    expect(page.get_by_text("/api/v1/backfills").first).to_be_visible()


def test_the_demo_keeps_its_data_apart(demo):
    assert [path.name for path in (demo.folder / "home").iterdir()] == ["demo"]


def decide(page, password, comment, button="Approve"):
    page.get_by_label("Comment").fill(comment)
    page.get_by_label("Your password").fill(password)
    page.get_by_role("button", name=button, exact=True).click()


def test_a_change_goes_from_proposal_to_approval(demo, sign_in):
    engineer = sign_in(demo, "engineer", demo.demo_password)
    engineer.get_by_role("link", name="Jobs").click()
    engineer.get_by_role("link", name="report_assets").click()
    engineer.get_by_role("link", name="Propose a change").click()
    engineer.get_by_label("Version").fill("d41f0c7")
    engineer.get_by_label("SQL").fill(engineer.get_by_label("SQL").input_value().replace(", 'RCON2160'", ""))
    engineer.get_by_label("Reason").fill("Other assets move to a line of their own.")
    engineer.get_by_label("Attachments").set_input_files({"name": "memo.txt", "mimeType": "text/plain", "buffer": b"x"})
    engineer.get_by_role("button", name="Propose and validate").click()
    expect(engineer.locator("#effect")).to_have_text("$44,027.63", timeout=120_000)

    officer = sign_in(demo, "risk_officer", demo.demo_password)
    officer.locator("#queue").get_by_role("row").filter(has_text="report_assets").get_by_role("link").click()
    expect(officer.locator("#impact tbody tr")).to_contain_text(["12 Total assets"])
    expect(officer.locator("#sql del")).to_contain_text("RCON2160")
    expect(officer.get_by_role("link", name="memo.txt")).to_be_visible()
    decide(officer, "not the password", "It agrees with the memo.")
    expect(officer.get_by_text("That is not your password.")).to_be_visible()
    decide(officer, demo.demo_password, "It agrees with the memo.")
    expect(officer.locator(".lede")).to_contain_text("Approved")


def test_a_change_is_proposed_from_the_command_line(demo, tmp_path):
    token = demo.run("add-token", "pipeline", TIEOUT_HOME=str(demo.folder / "home/demo"), DATABASE_URL="").stdout
    (tmp_path / "model.sql").write_text("SELECT nothing FROM rc_ledger")
    command = [TIEOUT.with_name("tieout-client"), "propose", "demo_bank", "report_funding", "--version=e1"]
    command += ["--reason=A typo.", f"--sql={tmp_path / 'model.sql'}"]
    settings = {"TIEOUT_URL": demo.url, "TIEOUT_TOKEN": token}
    failed, again = (subprocess.run(command, env=settings, capture_output=True, text=True) for _ in range(2))
    assert (failed.returncode, "Reproducibility: failed" in failed.stdout) == (1, True)
    assert (again.returncode, "is already open" in again.stderr) == (1, True)


def test_a_filing_goes_from_its_last_finding_to_attestation(demo, sign_in):
    preparer, officer = (sign_in(demo, name, demo.demo_password) for name in ("preparer", "risk_officer"))
    preparer.get_by_role("link", name="Sign as prepared").click()
    sign_off = preparer.url
    expect(preparer.locator("#blockers li")).to_have_count(1)
    preparer.get_by_role("link", name="Mapping table changed").click()
    preparer.get_by_role("link", name="Propose a waiver").click()
    preparer.get_by_label("Reason").fill("Money market accounts bear interest.")
    preparer.get_by_role("button", name="Propose it").click()
    expect(preparer.get_by_text("$1,131,130.22", exact=True)).to_be_visible()
    officer.goto(preparer.url)
    decide(officer, demo.demo_password, "The old mapping was wrong.")
    expect(officer.locator(".lede")).to_contain_text("Approved")

    attester = sign_in(demo, "attester", demo.demo_password)
    for page, meaning in ((preparer, "prepared"), (officer, "reviewed"), (attester, "attested")):
        page.goto(sign_off)
        page.get_by_label("Your password").fill(demo.demo_password)
        page.get_by_role("button", name=f"Sign as {meaning}").click()
        expect(page.locator("#signatures .status-agreed").filter(has_text=meaning)).to_be_visible()
    attester.goto("/")
    expect(attester.locator("#filings .status").filter(has_text="Attested")).to_have_count(2)
