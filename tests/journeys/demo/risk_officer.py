"""A risk officer's day, which follows the preparer's."""

import re

import pytest
from playwright.sync_api import expect

from tests.journeys.demo.steps import (
    PRIOR,
    WHILE_WORKERS_RUN,
    decide,
    follow,
    open_filing,
    open_from_queue,
    press,
    row,
)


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
        assert (len(days), days) == (6, sorted(days))
        follow(officer, "Findings", "Mapping table changed")
        officer.get_by_label("Owner").select_option("engineer")
        officer.get_by_label("Due").fill("2030-01-31")
        press(officer, "Save")
        expect(officer.get_by_text("is in the queue of engineer")).to_be_visible()
        expect(person("engineer").locator("#queue")).to_contain_text("Mapping table changed")

    def test_reads_what_the_incident_did_to_the_prior_filing(self, officer):
        open_from_queue(officer, "demo_bank, in incident 1")
        expect(officer.locator("h1")).to_contain_text(PRIOR)
        expect(officer.locator("#misstatement")).to_contain_text(re.compile("RCON6631 is overstated.*Material", re.S))
        expect(row(officer.locator("#lines"), "RCON6636")).to_contain_text("($1,10")

    def test_follows_the_incident_to_the_holding_company(self, officer):
        open_from_queue(officer, "demo_holdings, in incident 1")
        expect(officer.locator("#misstatement")).to_contain_text(re.compile("BHDM6631 is overstated.*Material", re.S))
        follow(officer, "Noninterest-bearing deposits")
        expect(officer.locator(".incident")).to_contain_text("overstated by $1,102,044.80")

    def test_reads_a_change_returns_it_and_rejects_what_comes_back(self, officer, person, password):
        open_from_queue(officer, "stage_legacy_loans")
        for stated in ("are being sold", "REG-437", "Run 4f1c9a2 again."):
            expect(officer.locator(".facts")).to_contain_text(stated)
        expect(officer.locator("#sql ins").first).to_contain_text("2019-07-01")
        expect(row(officer.locator("#impact"), "4.b ")).to_contain_text("($16,814.23)")
        decide(officer, password, "When does the sale close?", "Return")
        expect(officer.locator(".lede")).to_contain_text("Returned")

        open_from_queue(engineer := person("engineer"), "Edit or withdraw")
        expect(engineer.locator("#decisions")).to_contain_text("When does the sale close?")
        engineer.get_by_role("link", name="Edit", exact=True).click()
        engineer.get_by_label("Reason").fill("There is no buyer yet.")
        press(engineer, "Save and validate")
        expect(engineer.locator(".lede")).to_contain_text("Awaiting a decision", timeout=WHILE_WORKERS_RUN)

        open_from_queue(officer, "stage_legacy_loans")
        decide(officer, password, "Then they are still held for investment.", "Reject")
        expect(officer.locator(".lede")).to_contain_text("Rejected")

    def test_ratifies_an_emergency_change_that_an_engineer_proposes(self, officer, person, password):
        (engineer := person("engineer")).goto("/jobs")
        follow(engineer, "report_uninsured", "Propose a change")
        engineer.get_by_label("Version").fill("d41f0c7")
        engineer.get_by_role("textbox", name="SQL").fill(
            engineer.get_by_role("textbox", name="SQL").input_value().replace("WHERE", "WHERE product = 'SAV' AND")
        )
        engineer.get_by_label("Reason").fill("Money market accounts are swept to other banks, and insured there.")
        memo = {"name": "memo.txt", "mimeType": "text/plain", "buffer": b"x"}
        engineer.get_by_label("Attachments").set_input_files(memo)
        engineer.get_by_label("Emergency").check()
        engineer.get_by_label("Ticket").fill("INC-7")
        engineer.get_by_label("Fall-back plan").fill("Run 4f1c9a2 again.")
        press(engineer, "Propose and validate")
        expect(engineer.locator("#effect")).to_have_text(
            re.compile(r"\$\d{2,3},\d{3}\.\d\d"), timeout=WHILE_WORKERS_RUN
        )

        open_from_queue(officer, "Ratify change")
        expect(officer.locator("#impact tbody tr")).to_contain_text(["Estimated uninsured deposits"])
        expect(officer.locator("#sql ins")).to_contain_text("SAV")
        expect(officer.get_by_role("link", name="memo.txt")).to_be_visible()
        decide(officer, "not the password", "It agrees with the memo.")
        expect(officer.get_by_text("That is not your password.")).to_be_visible()
        decide(officer, password, "It agrees with the memo.")
        expect(officer.locator(".lede")).to_contain_text("Approved")
        follow(officer, "Back to your queue")
        expect(row(officer, "Ratify change")).to_have_count(0)

    def test_reviews_an_adjustment_and_a_removal_from_scope(self, officer, password):
        for task, shown in (("removal from scope", "deposits_by_branch"), ("adjustment", "claim.txt")):
            open_from_queue(officer, f"Decide on {task}")
            expect(officer.locator("main")).to_contain_text(shown)
            decide(officer, password, "It is as described.")
            expect(officer.locator(".lede")).to_contain_text("Approved")
        officer.goto("/filings/2/lines/RCON2170")
        expect(officer.locator("#value")).to_contain_text(re.compile(r"\$2,750\.00.*Approved", re.S))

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
        expect(row(officer.locator("#filings"), "Attested")).to_have_count(3)

    def test_has_the_prior_filing_amended_and_the_examiner_reads_the_amendment(self, officer, person):
        open_filing(officer, PRIOR)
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
        preparer.get_by_label("Noninterest-bearing").fill("1,093")
        preparer.get_by_label(re.compile(r"\bInterest-bearing")).fill("2,973")
        press(preparer, "Save")
        preparer.goto(amendment)
        expect(preparer.get_by_role("link", name="Compare the two")).to_be_visible()

        (examiner := person("auditor")).goto(preparer.url)
        follow(examiner, "Compare the two")
        expect(examiner.locator(".lede")).to_contain_text("It changes 2 values")
        expect(row(examiner, "13.a.(2)")).to_contain_text("1,102,000.00")
