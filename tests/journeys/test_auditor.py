"""An auditor on the demo bank, in a browser."""

import csv
from decimal import Decimal

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


@pytest.fixture
def deposits(demo, sign_in):
    page = sign_in(demo, "auditor", demo.demo_password)
    page.get_by_role("row").filter(has_text="2026-09-30").get_by_role("link").click()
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


def test_the_api_reference_loads(demo, sign_in):
    page = sign_in(demo, "engineer", demo.demo_password)
    page.goto("/api/docs")
    expect(page.get_by_text("/api/v1/lineage/batch").first).to_be_visible()


def test_the_demo_keeps_its_data_apart(demo):
    assert [path.name for path in (demo.folder / "home").iterdir()] == ["demo"]
