"""Two people's days on the demo bank, in a browser. They share one load of it, so the tests run in this order."""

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
from tests.support.live import TIEOUT
from tests.support.phones import HIDDEN_ON_A_PHONE, PHONE

pytestmark = pytest.mark.slow

CLIENT = TIEOUT.with_name("tieout-client")
VERIFIER = Path(__file__).parents[2] / ".venv/verify/bin"
JUNE, SEPTEMBER = "2026-06-30", "2026-09-30"
WHILE_WORKERS_RUN = 120_000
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


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name).click()
        page.wait_for_load_state()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def row(within, text):
    return within.get_by_role("row").filter(has_text=text)


def open_filing(page, period):
    page.goto("/")
    row(page.locator("#filings"), period).get_by_role("link").first.click()


def open_from_queue(page, text):
    page.goto("/queue")
    row(page.locator("#queue"), text).get_by_role("link").click()


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value


def decide(page, password, comment, button="Approve"):
    page.get_by_label("Comment").fill(comment)
    page.get_by_label("Your password").fill(password)
    press(page, button)


def test_a_change_is_proposed_from_the_command_line(demo, tmp_path):
    its_own = {"TIEOUT_HOME": str(demo.folder / "home/demo"), "DATABASE_URL": "", "REDIS_URL": ""}
    token = demo.run("add-token", "pipeline", **its_own).stdout
    (tmp_path / "model.sql").write_text("SELECT nothing FROM rc_ledger")
    command = [CLIENT, "propose", "demo_bank", "report_funding", "--version=e1"]
    command += ["--reason=A typo.", f"--sql={tmp_path / 'model.sql'}"]
    settings = {"TIEOUT_URL": demo.url, "TIEOUT_TOKEN": token}
    failed, again = (subprocess.run(command, env=settings, capture_output=True, text=True) for _ in range(2))
    assert (failed.returncode, "Reproducibility: failed" in failed.stdout) == (1, True)
    assert (again.returncode, "is already open" in again.stderr) == (1, True)


def test_the_main_pages_show_their_statuses_and_amounts_on_a_phone(person):
    page = person("risk_officer")
    page.set_viewport_size(PHONE)
    open_filing(page, SEPTEMBER)
    page.wait_for_url("**/filings/*")
    filing = page.url
    line = f"{filing}/lines/RCON2200"
    for address in ("/", "/queue", "/proposals", "/search?q=000001", filing, f"{filing}/sign-off", line):
        assert page.goto(address).ok
        assert page.evaluate(HIDDEN_ON_A_PHONE) == [], address


def test_the_api_reference_loads(person):
    (page := person("engineer")).goto("/api/docs")
    expect(page.get_by_text("/api/v1/backfills").first).to_be_visible()


def test_the_demo_keeps_its_data_apart(demo):
    assert [path.name for path in (demo.folder / "home").iterdir()] == ["demo"]


class TestTheExaminersDay:
    @pytest.fixture
    def filing(self, person):
        open_filing(page := person("auditor"), SEPTEMBER)
        return page

    @pytest.fixture
    def deposits(self, filing):
        row(filing, "Deposits in domestic offices").get_by_role("link", name="4,218").click()
        return filing

    def test_matches_the_filing_to_the_filed_file(self, filing):
        filed = download(filing, filing.locator("#filed-file").get_by_role("link", name="Download")).path().read_bytes()
        follow(filing, "Match to a filed file")
        copies = {"Every line agrees": filed, "1 of 24 lines differs": filed.replace(b";4218;", b";4281;")}
        for result, copy in copies.items():
            chosen = {"name": "copy.sdf", "mimeType": "text/plain", "buffer": copy}
            filing.get_by_label("File", exact=True).set_input_files(chosen)
            press(filing, "Match")
            expect(filing.locator("#result h2")).to_contain_text(result)
        expect(filing.locator("#matched tbody tr").first).to_contain_text("63,000.00")

    def test_reads_the_movements_and_follows_a_new_transaction_to_every_line(self, filing):
        follow(filing, "Trend")
        expect(moved := row(filing, "Deposits in domestic offices")).to_contain_text("152")
        moved.get_by_role("link", name="4,218").click()
        follow(filing, "Why it moved")
        expect(filing.locator("#movement")).to_have_text("$152,000.00")
        filing.locator(".waterfall a").filter(has_text="Rows that came in").focus()
        filing.keyboard.press("Enter")
        expect(filing.locator("#rows tfoot")).to_contain_text("151,526.38")
        filing.locator("#rows tbody a").first.click()
        follow(filing, "Follow it to every line")
        for caption in ("Deposits in domestic offices", "21 Total liabilities"):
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
        expect(deposits.locator(".box").filter(has_text="stage_accounts")).to_have_count(0)
        deposits.locator("#fold").click()
        expect(deposits.locator(".box").filter(has_text="stage_accounts")).to_have_count(1)

        follow(deposits, "Its rows in this line")
        expect(deposits.locator("#rows tfoot")).to_contain_text("4,217,893.41")
        follow(deposits, "13.a Deposits", "Rows that it left out")
        expect(deposits.locator("#rows tbody tr").first).to_contain_text("posted")

    def test_finds_the_item_that_a_consumer_dead_lettered(self, deposits):
        deposits.locator(".picture a", has_text="consume_entries").click()
        expect(deposits.locator(".step")).to_contain_text("Dead-lettered at “validate”: 1 item.")
        follow(deposits, "item records")
        deposits.locator(".flow a", has_text="Dead-lettered").click()
        deposits.locator("#items tbody a").click()
        expect(deposits.locator(".timeline")).to_contain_text("UnknownStatus")

    def test_opens_the_lineage_graph_by_keyboard_and_follows_a_column_to_its_lines(self, deposits):
        def box(name):
            return deposits.locator(".node").filter(has=deposits.locator(".box-title").get_by_text(name, exact=True))

        follow(deposits, "Lineage")
        expect(box("report_deposits")).to_contain_text("Proven for 2026-09-30")
        box("report_ledger").locator(".box").focus()
        for key in ("ArrowLeft", "Tab", "Tab", "Enter"):  # past its columns, to its writers
            deposits.keyboard.press(key)
        expect(box("marts.daily_movements")).to_be_in_viewport()
        expect(deposits.locator(".handle:focus")).to_have_attribute("aria-expanded", "true")
        deposits.reload()
        expect(box("marts.daily_movements")).to_have_count(1)

        deposits.get_by_label("Hops").select_option("9")
        expect(box("postings")).to_be_in_viewport()
        deposits.get_by_label("As of").fill("2026-08-01")
        expect(box("report_deposits")).to_contain_text("Proven for 2026-06-30")
        deposits.get_by_label("As of").fill("")
        deposits.get_by_label("Hops").select_option("1")
        deposits.get_by_label("Find a dataset or a job").press_sequentially("deposit_bal")
        deposits.locator(".graph-found a", has_text="marts.deposit_balances").click()
        expect(deposits.locator("h1")).to_have_text("Lineage of marts.deposit_balances")
        box("marts.deposit_balances").get_by_role("link", name="Show 3 columns").click()
        box("marts.deposit_balances").get_by_role("link", name="balance DECIMAL").click()
        expect(box("marts.account_balances").locator(".is-linked")).to_have_count(2)
        deposits.get_by_role("link", name="13.a Deposits").click()
        expect(deposits.locator("#trace")).to_be_visible()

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
        expect(row(filing, "deposit_balances")).to_contain_text(re.compile("b7e2d40.*risk_officer", re.S))
        ran = row(filing, "stage_entries")
        fingerprint = ran.locator(".hash").inner_text()
        ran.get_by_role("link", name="risk_officer").click()
        expect(filing.locator(".card").filter(has_text="stage_entries")).to_contain_text(fingerprint)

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
        assert (status, said.splitlines()[-1]) == (0, "Lines proven again: 24. Not proven again: 0."), said
        assert "no approval covers" not in said

        # With the server's own key, one amount is credited to a row that does not exist.
        members = members_of((path := tmp_path / arguments[1]).read_bytes())
        members[ROWS] = re.sub(rb"(sha256:\w+),\d+,", rb"\1,99999999,", members[ROWS], count=1)
        keys = msgspec.json.decode((demo.folder / "home/demo/journal-key").read_bytes(), type=Keys)
        path.write_bytes(signed(members, keys.current))
        status, said = verify()
        assert (status, said.splitlines()[-1]) == (1, "Lines proven again: 23. Not proven again: 1."), said
        assert "Its rows are not those in the pack" in said


class TestTheRiskOfficersDay:
    @pytest.fixture
    def officer(self, person):
        return person("risk_officer")

    @pytest.fixture
    def password(self, demo):
        return demo.demo_password

    def test_opens_a_queue_by_deadline_and_gives_a_finding_an_owner_and_a_date(self, officer, person):
        officer.goto("/queue")
        days = officer.locator("#queue tbody .day-cell").all_inner_texts()
        assert (len(days), days) == (3, sorted(days))
        follow(officer, "Findings", "Mapping table changed")
        officer.get_by_label("Owner").select_option("engineer")
        officer.get_by_label("Due").fill("2030-01-31")
        press(officer, "Save")
        expect(officer.get_by_text("is in the queue of engineer")).to_be_visible()
        expect(person("engineer").locator("#queue")).to_contain_text("Mapping table changed")

    def test_reads_a_change_returns_it_and_rejects_what_comes_back(self, officer, person, password):
        open_from_queue(officer, "stage_legacy_loans")
        for stated in ("are being sold", "REG-437", "Run 4f1c9a2 again."):
            expect(officer.locator(".facts")).to_contain_text(stated)
        expect(officer.locator("#sql ins")).to_contain_text("2019-07-01")
        expect(row(officer.locator("#impact"), "12 Total assets")).to_contain_text("(35,714.49)")
        decide(officer, password, "When does the sale close?", "Return")
        expect(officer.locator(".lede")).to_contain_text("Returned")

        open_from_queue(engineer := person("engineer"), "Edit or withdraw")
        expect(engineer.locator("#decisions")).to_contain_text("When does the sale close?")
        follow(engineer, "Edit")
        engineer.get_by_label("Reason").fill("There is no buyer yet.")
        press(engineer, "Save and validate")
        expect(engineer.locator(".lede")).to_contain_text("Awaiting a decision", timeout=WHILE_WORKERS_RUN)

        open_from_queue(officer, "stage_legacy_loans")
        decide(officer, password, "Then they are still held for investment.", "Reject")
        expect(officer.locator(".lede")).to_contain_text("Rejected")

    def test_ratifies_an_emergency_change_that_an_engineer_proposes(self, officer, person, password):
        (engineer := person("engineer")).goto("/jobs")
        follow(engineer, "report_assets", "Propose a change")
        engineer.get_by_label("Version").fill("d41f0c7")
        engineer.get_by_label("SQL").fill(engineer.get_by_label("SQL").input_value().replace(", 'RCON2160'", ""))
        engineer.get_by_label("Reason").fill("Other assets move to a line of their own.")
        memo = {"name": "memo.txt", "mimeType": "text/plain", "buffer": b"x"}
        engineer.get_by_label("Attachments").set_input_files(memo)
        engineer.get_by_label("Emergency").check()
        engineer.get_by_label("Ticket").fill("INC-7")
        engineer.get_by_label("Fall-back plan").fill("Run 4f1c9a2 again.")
        press(engineer, "Propose and validate")
        expect(engineer.locator("#effect")).to_have_text("$44,027.63", timeout=WHILE_WORKERS_RUN)

        open_from_queue(officer, "Ratify change")
        expect(officer.locator("#impact tbody tr")).to_contain_text(["12 Total assets"])
        expect(officer.locator("#sql del")).to_contain_text("RCON2160")
        expect(officer.get_by_role("link", name="memo.txt")).to_be_visible()
        decide(officer, "not the password", "It agrees with the memo.")
        expect(officer.get_by_text("That is not your password.")).to_be_visible()
        decide(officer, password, "It agrees with the memo.")
        expect(officer.locator(".lede")).to_contain_text("Approved")
        follow(officer, "Back to your queue")
        expect(row(officer, "Ratify change")).to_have_count(0)

    def test_reviews_an_adjustment_and_a_removal_from_scope(self, officer, person, password):
        (preparer := person("preparer")).goto("/filings/2/lines/RCON2930")
        follow(preparer, "Propose an adjustment")
        preparer.get_by_label("Amount").fill("180.00")
        preparer.get_by_label("Reason").fill("A courier's invoice came after the ledger had closed.")
        invoice = {"name": "invoice.txt", "mimeType": "text/plain", "buffer": b"$180.00"}
        preparer.get_by_label("Attachments").set_input_files(invoice)
        press(preparer, "Propose it")
        expect(preparer.locator(".lede")).to_contain_text("Awaiting a decision")
        for task, shown in (("removal from scope", "deposits_by_branch"), ("adjustment", "invoice.txt")):
            open_from_queue(officer, f"Decide on {task}")
            expect(officer.locator("main")).to_contain_text(shown)
            decide(officer, password, "It is as described.")
            expect(officer.locator(".lede")).to_contain_text("Approved")
        follow(officer, "The line")
        expect(officer.locator("#review")).to_contain_text(re.compile(r"\$180\.00.*Approved", re.S))

    def test_rejects_a_waiver_and_approves_a_better_one(self, officer, person, password):
        open_from_queue(officer, "Decide on waiver")
        decide(officer, password, "Say who changed the table.", "Reject")
        expect(officer.locator(".lede")).to_contain_text("Rejected")

        open_from_queue(preparer := person("preparer"), "Sign as prepared")
        expect(preparer.locator("#blockers li")).to_have_count(1, timeout=WHILE_WORKERS_RUN)
        follow(preparer, "Mapping table changed", "Propose a waiver")
        preparer.get_by_label("Reason").fill("Finance corrected it: money market accounts bear interest.")
        press(preparer, "Propose it")
        expect(preparer.get_by_text("$1,131,130.22", exact=True)).to_be_visible()

        open_from_queue(officer, "Decide on waiver")
        decide(officer, password, "The old mapping was wrong.")
        expect(officer.locator(".lede")).to_contain_text("Approved")

    def test_signs_the_filing_after_its_preparer_and_before_its_attester(self, officer, person, password):
        for page, meaning in (
            (person("preparer"), "prepared"),
            (officer, "reviewed"),
            (person("attester"), "attested"),
        ):
            open_from_queue(page, f"Sign as {meaning}")
            page.get_by_label("Your password").fill(password)
            press(page, f"Sign as {meaning}")
            expect(page.locator("#signatures .status-agreed").filter(has_text=meaning)).to_be_visible()
        expect(officer.locator("#exceptions")).to_contain_text(re.compile("Waiver.*Adjustment", re.S))
        officer.goto("/")
        expect(row(officer.locator("#filings"), "Attested")).to_have_count(2)

    def test_has_the_prior_filing_amended_and_the_examiner_reads_the_amendment(self, officer, person):
        open_filing(officer, JUNE)
        follow(officer, "Ask for an amendment")
        officer.get_by_label("Reason").fill("Money market accounts were on line 13.a.(1).")
        press(officer, "Ask")
        expect(officer.get_by_text("It is in the queue of preparer.")).to_be_visible()

        open_from_queue(preparer := person("preparer"), "Amendment requested")
        preparer.locator("#next-step").get_by_role("link").click()
        follow(preparer, "Amend it")
        preparer.get_by_label("Reason").fill("Money market accounts bear interest.")
        press(preparer, "Create and trace")
        amendment = preparer.url
        follow(preparer, "Type values")
        preparer.get_by_label("13.a.(1) Noninterest-bearing").fill("1,093")
        preparer.get_by_label("13.a.(2) Interest-bearing").fill("2,973")
        press(preparer, "Save")
        preparer.goto(amendment)
        expect(preparer.get_by_role("link", name="Compare the two")).to_be_visible()

        (examiner := person("auditor")).goto(preparer.url)
        follow(examiner, "Compare the two")
        expect(examiner.locator(".lede")).to_contain_text("It changes 2 values")
        expect(row(examiner, "13.a.(2)")).to_contain_text("1,102,000.00")
