"""An examiner's day."""

import csv
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import msgspec
import pytest
from playwright.sync_api import expect

from lineage_app.journal.sealing.keys import Keys
from tests.evidence.packs import ROWS, members_of, signed
from tests.journeys.demo.steps import (
    CURRENT,
    PRIOR,
    WHILE_WORKERS_RUN,
    download,
    follow,
    open_filing,
    open_from_queue,
    press,
    row,
)

VERIFIER = Path(__file__).parents[3] / ".venv/verify/bin"


class TestTheExaminersDay:
    @pytest.fixture
    def filing(self, person):
        open_filing(page := person("auditor"), CURRENT)
        return page

    @pytest.fixture
    def deposits(self, filing):
        filing.get_by_role("link", name="RC", exact=True).click()
        row(filing, "Deposits in domestic offices").get_by_role("link", name="4,218").click()
        return filing

    def test_matches_the_filing_to_the_filed_file(self, filing):
        open_filing(filing, PRIOR)
        filed = download(filing, filing.locator("#filed-file").get_by_role("link", name="Download")).path().read_bytes()
        follow(filing, "Match to a filed file")
        copies = {"Every line agrees": filed, " differs": filed.replace(b";4066;", b";4129;")}
        for result, copy in copies.items():
            chosen = {"name": "copy.sdf", "mimeType": "text/plain", "buffer": copy}
            filing.get_by_label("File", exact=True).set_input_files(chosen)
            press(filing, "Match")
            expect(filing.locator("#result h2")).to_contain_text(result)
        expect(filing.locator("#matched tbody tr").first).to_contain_text("63,000.00")

    def test_reads_the_movements_and_follows_a_new_transaction_to_every_line(self, filing):
        follow(filing, "Trend")
        expect(moved := row(filing, "Deposits in domestic offices").first).to_contain_text("152")
        moved.get_by_role("link", name="4,218").click()
        follow(filing, "Why it moved")
        expect(filing.locator("#movement")).to_have_text("$152,000.00")
        filing.locator(".waterfall a").filter(has_text="Rows that came in").focus()
        filing.keyboard.press("Enter")
        expect(filing.locator("#rows tfoot")).to_contain_text("151,526.38")
        filing.locator("#rows tbody a").first.click()
        follow(filing, "Follow it to every line")
        for caption in (re.compile("13.a Deposits in domestic offices$"), "21 Total liabilities"):
            expect(filing.locator("#reached").get_by_role("link", name=caption)).to_have_count(1)

    def test_reads_the_bridge_and_opens_a_source_transaction(self, deposits):
        expect(deposits.get_by_role("heading", name="Ties to $4,217,893.41")).to_be_visible()
        expect(row(deposits, "Rounding to the nearest 1,000")).to_contain_text("106.59")
        rows = deposits.locator("#rows")
        expect(rows.locator("tfoot")).to_contain_text("4,217,893.41")
        with download(deposits, rows.get_by_role("link", name="Export CSV")).path().open() as file:
            assert sum(Decimal(each["Contribution ($)"]) for each in csv.DictReader(file)) == Decimal("4217893.41")

        system, _, key, time, contribution = rows.locator("tbody tr").first.locator("td").all_inner_texts()
        assert (system, time[-4:]) == ("core_banking", " UTC")
        follow(deposits, key)
        expect(deposits.get_by_role("heading", name=f"Transaction {key}")).to_be_visible()
        expect(row(deposits, "amount")).to_contain_text(contribution.replace(",", ""))

    def test_sorts_pages_and_filters_the_transactions_in_place_and_in_the_address(self, deposits):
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

    def test_chooses_a_hop_by_keyboard_and_drills_into_the_rows_included_and_left_out(self, deposits):
        deposits.locator(".box").filter(has_text="stage_entries").focus()
        deposits.keyboard.press("Enter")
        expect(deposits.locator(".step")).to_contain_text("Keeps only rows where status is 'posted'.")
        expect(deposits.locator(".box").filter(has_text="products")).to_have_count(0)
        deposits.locator("#fold").click()
        expect(deposits.locator(".box").filter(has_text="products")).to_have_count(1)

        follow(deposits, "Its rows in this line")
        expect(deposits.locator("#rows tfoot")).to_contain_text("4,217,893.41")
        follow(deposits, "13.a Deposits", "Rows that it left out")
        expect(deposits.locator("#rows tbody tr").first).to_contain_text("posted")

    def test_reads_the_rule_that_the_pandas_step_agrees_with(self, deposits):
        deposits.locator(".box").filter(has_text="report_deposits").click()
        expect(deposits.locator(".step")).to_contain_text("This job is code, and this SQL did not run.")

    def test_follows_risk_weighted_assets_through_a_workbook_to_the_postings(self, filing):
        filing.get_by_role("link", name="RC-R", exact=True).click()
        row(filing, "Risk-weighted assets").get_by_role("link", name="3,164").click()
        expect(filing.get_by_role("heading", name="Ties to $3,163,984.2")).to_be_visible()
        expect(filing.locator("#rows tbody")).to_contain_text("core_banking")
        filing.locator(".box").filter(has_text="report_capital").click()
        expect(filing.locator(".step")).to_contain_text("workbook")

    def test_finds_the_signed_quarter_as_it_was_signed(self, filing):
        open_filing(filing, PRIOR)
        filing.get_by_role("link", name="RC", exact=True).click()
        row(filing, "Deposits in domestic offices").get_by_role("link", name="4,066").click()
        expect(filing.get_by_role("heading", name="Ties to $4,066,367.03")).to_be_visible()
        expect(filing.locator("#since-signing")).to_have_count(0)

    def test_sees_a_stream_folded_and_the_rows_that_are_on_their_way(self, deposits):
        expect(deposits.get_by_text("21 rows of ledger_entries were still on their way")).to_be_visible()
        for job, runs in (("ledger_service", "11 runs"), ("consume_entries", "9 runs")):
            expect(deposits.locator(".box").filter(has_text=job)).to_contain_text(runs)
        expect(deposits.locator(".box").filter(has_text="By key")).to_contain_text(["Batches"] * 2)

    def test_finds_the_item_that_was_dead_lettered(self, deposits):
        deposits.locator(".picture a", has_text="validate_entries").click()
        expect(deposits.locator(".step")).to_contain_text("Dead-lettered at “validate”: 1 item.")
        follow(deposits, "item records")
        deposits.locator(".flow a", has_text="Dead-lettered").click()
        deposits.locator("#items tbody a").click()
        expect(deposits.locator(".timeline")).to_contain_text("UnknownStatus")

    def test_opens_the_lineage_graph_by_keyboard_and_follows_a_column_to_its_lines(self, deposits):
        def box(name):
            return deposits.locator(".node").filter(has=deposits.locator(".box-title").get_by_text(name, exact=True))

        follow(deposits, "Lineage")
        expect(box("report_deposits")).to_contain_text(f"Proven for {CURRENT}")
        box("report_deposits").locator(".box").focus()
        for key in ("ArrowLeft", "Tab", "Enter"):  # to its input, and on to the writers of that
            deposits.keyboard.press(key)
        expect(box("deposit_balances")).to_be_in_viewport()
        expect(deposits.locator(".handle:focus")).to_have_attribute("aria-expanded", "true")
        deposits.reload()
        expect(box("deposit_balances")).to_have_count(1)

        deposits.get_by_label("Hops").select_option("9")
        expect(box("postings")).to_be_in_viewport()
        deposits.get_by_label("Hops").select_option("1")
        deposits.get_by_label("Find a dataset or a job").press_sequentially("deposit_bal")
        deposits.locator(".graph-found a", has_text="marts.deposit_balances").click()
        expect(deposits.locator("h1")).to_have_text("Lineage of marts.deposit_balances")
        box("marts.deposit_balances").get_by_role("link", name="Show 6 columns").click()
        box("marts.deposit_balances").get_by_role("link", name="balance DECIMAL").click()
        expect(box("marts.account_balances").locator(".is-linked")).to_have_count(2)
        deposits.get_by_role("link", name="13.a Deposits").first.click()
        expect(deposits.locator("#trace")).to_be_visible()

    def test_breaks_deposits_down_by_branch_and_by_product(self, deposits):
        follow(deposits, "Break it down")
        deposits.locator(".choices").get_by_role("link", name="accounts").click()
        for column, part, amount in (("branch", "Riverside", "856,881.03"), ("product_code", "MMA", "1,131,130.22")):
            deposits.locator(".choices").get_by_role("link", name=column).click(timeout=WHILE_WORKERS_RUN)
            expect(row(deposits, part).first).to_contain_text(amount, timeout=WHILE_WORKERS_RUN)

    def test_draws_the_same_sample_twice_from_one_seed(self, deposits):
        drawn = []
        for link in ("Draw a sample", "Samples"):
            follow(deposits, link)
            deposits.get_by_label("Seed").fill("workpaper-7")
            press(deposits, "Draw")
            expect(deposits.locator("#seed")).to_have_text("workpaper-7")
            expect(deposits.locator("#rows tbody tr")).to_have_count(25)
            drawn.append(deposits.locator("#rows tbody .code-cell").all_inner_texts())
        assert drawn[0] == drawn[1]

    def test_compares_each_version_that_ran_with_its_approval(self, filing):
        follow(filing, "Versions that ran")
        expect(filing.locator("#unapproved")).to_have_text("0")
        expect(row(filing, "Before the run")).to_have_count(14)
        expect(row(filing, "deposit_balances")).to_contain_text(re.compile("b7e2d40.*risk_officer", re.S))
        ran = row(filing, "stage_entries")
        fingerprint = ran.locator(".hash").inner_text()
        ran.get_by_role("link", name="risk_officer").click()
        expect(filing.locator("main")).to_contain_text(fingerprint)

    def test_asks_a_question_on_the_line_and_gets_an_answer(self, deposits, person):
        follow(deposits, "Questions and review")
        deposits.get_by_text("Ask a question").click()
        deposits.get_by_label("Your question").fill("Where is the held posting?")
        press(deposits, "Ask")
        expect(deposits.locator("#review")).to_contain_text("auditor asks")

        open_from_queue(preparer := person("preparer"), "Answer auditor")
        preparer.get_by_text("Answer", exact=True).click()
        preparer.get_by_label("Your answer").fill("It never posted.")
        press(preparer, "Send the answer")
        expect(preparer.locator("#review")).to_contain_text("It never posted.")
        deposits.reload()
        expect(deposits.locator("#review")).to_contain_text("It never posted.")

    def test_exports_the_evidence_and_proves_it_again_with_the_client_alone(self, demo, filing, tmp_path):
        if not VERIFIER.exists():
            pytest.skip("The client is not installed on its own. `make test-all` installs it.")
        assert subprocess.run([VERIFIER / "python", "-c", "import django"], env={}, capture_output=True).returncode
        follow(filing, "Evidence pack")
        pack = filing.get_by_role("link", name="Download")
        expect(pack).to_be_visible(timeout=WHILE_WORKERS_RUN)
        for link in (pack, filing.get_by_role("link", name="the public key")):
            file = download(filing, link)
            file.save_as(tmp_path / file.suggested_filename)
        _, *arguments = filing.locator("pre").filter(has_text="tieout-client verify").inner_text().split()

        def verify():
            command = [VERIFIER / "tieout-client", *arguments]
            done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
            return done.returncode, done.stderr + done.stdout

        status, said = verify()
        assert (status, said.splitlines()[-1]) == (0, "Lines proven again: 191. Not proven again: 0."), said
        assert "no approval covers" not in said

        # With the server's own key, one amount is credited to a row that does not exist.
        members = members_of((path := tmp_path / arguments[1]).read_bytes())
        members[ROWS] = re.sub(rb"(\n[^,]+,\d+,[^,]+),\d+,", rb"\1,99999999,", members[ROWS], count=1)
        keys = msgspec.json.decode((demo.folder / "home/demo/journal-key").read_bytes(), type=Keys)
        path.write_bytes(signed(members, keys.current))
        status, said = verify()
        assert (status, said.splitlines()[-1]) == (1, "Lines proven again: 190. Not proven again: 1."), said
        assert "Its rows are not those in the pack" in said
