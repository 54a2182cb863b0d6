"""A preparer's day, which clears most of what blocks the draft."""

import re

import pytest
from playwright.sync_api import expect

from tests.journeys.demo.steps import (
    CURRENT,
    WHILE_WORKERS_RUN,
    follow,
    open_filing,
    open_from_queue,
    press,
    row,
)


class TestThePreparersDay:
    @pytest.fixture
    def preparer(self, person):
        open_filing(page := person("preparer"), CURRENT)
        return page

    def test_sees_five_blockers_and_nothing_overdue(self, preparer):
        expect(preparer.get_by_text("5 items block sign-off")).to_be_visible()
        for address in ("/", "/queue"):
            preparer.goto(address)
            expect(preparer.locator("main")).not_to_contain_text(re.compile("overdue", re.I))

    def test_explains_the_failed_edit(self, preparer):
        follow(preparer, "Edits")
        expect(preparer.locator("main")).to_contain_text(
            re.compile(r"Q200.*Failed.*40,000 >= 80,000.*Q210.*Explained", re.S)
        )
        preparer.get_by_role("link", name="Q200", exact=True).click()
        preparer.get_by_role("textbox", name="Explanation").fill("The largest is secured by property worth more.")
        press(preparer, "Explain it")
        expect(preparer.locator("main")).to_contain_text("Explained")

    def test_comments_on_the_movement_that_needs_it(self, preparer):
        follow(preparer, "1 movement has no comment")
        row(preparer, "Other borrowed money").get_by_role("link", name="comment required").click()
        expect(preparer.locator("#movement")).to_have_text("$120,000.00", timeout=WHILE_WORKERS_RUN)
        preparer.get_by_role("textbox", name="Why it moved").fill("A new advance funds the quarter's lending.")
        press(preparer, "Save the comment")
        expect(preparer.get_by_role("status")).to_contain_text("16 Other borrowed money is saved")

    def test_finds_the_ledger_break_in_suspense_and_proposes_an_entry(self, preparer):
        preparer.get_by_role("link", name="Ledger", exact=True).click()
        expect(row(preparer, "Outside tolerance")).to_contain_text("(2,750.00)")
        follow(preparer, "See the accounts")
        expect(row(preparer, "Suspense").first).to_contain_text("2,762.50")
        preparer.go_back()
        follow(preparer, "RCON2160", "Propose an adjustment")
        preparer.get_by_label("Amount, in").fill("2,750.00")
        preparer.get_by_label("Other lines in the same entry").fill("RCON2930 2,750.00")
        preparer.get_by_label("Reason").fill("An insurance claim was booked in the general ledger only.")
        claim = {"name": "claim.txt", "mimeType": "text/plain", "buffer": b"$2,750.00"}
        preparer.get_by_label("Attachments").set_input_files(claim)
        press(preparer, "Propose it")
        expect(preparer.locator(".lede")).to_contain_text("Awaiting a decision")

    def test_has_the_last_schedule_signed_off_by_its_own_people(self, demo, person):
        for name, meaning in (("schedule_preparer", "prepared"), ("schedule_reviewer", "reviewed")):
            open_from_queue(page := person(name), f"Sign off schedule RC-N as {meaning}")
            page.get_by_label("Your password").fill(demo.demo_password)
            press(page, f"Sign off as {meaning}")
            expect(page.locator(".lede")).to_contain_text(meaning.title())
