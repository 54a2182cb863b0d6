"""The binder: a whole filing as one document to print."""

import html
import re
from datetime import date

from django.utils.html import strip_tags

from lineage_app.accounts.actions.auditor_limits import limit_access
from reviews.filings.models import Freeze
from tests.support.bank import SOME_ENTRIES, settle
from tests.support.closing import LINES, Close
from tests.support.desk import MEMO
from tests.support.people import PASSWORD

EDIT = {"id": "Q1", "kind": "quality", "formula": "cc:a[P0] <= cc:a[-P1Q]", "message": "It has grown."}


def words_of(page):
    return re.sub(r"\s+", " ", html.unescape(strip_tags(page.replace("<td", " <td").replace("<dd", " <dd"))))


def closed_quarter(bank, desk):
    """September, with an explained edit, a comment, an adjustment, a typed tie and a waived blank."""
    september, bank.parameters = bank.parameters, bank.parameters | {"reporting_date": "2026-06-30"}
    also_at = [{"schedule": "RC-M", "number": "9", "form_column": "B", "column_title": "Domestic"}]
    lines, titles = [LINES[0] | {"also_at": also_at}, *LINES[1:]], [{"code": "RC", "title": "Balance <sheet>"}]
    close = Close(bank).ready(lines=lines, currency="EUR", edits=[EDIT], schedules=titles)
    close.start()
    bank.parameters = september
    close.run([*SOME_ENTRIES, ("e5", "a", "credit", "9000.00")])
    line = close.start(from_pipeline=True, values={"b": None, "signer": "<b>CFO</b>"})
    desk.decide(close.post("/adjustments", {"lines": {"a": "5"}, "reason": "Booked late.", "attachments": MEMO})["id"])
    close.post("/edits/Q1/explanation", {"text": "A deposit came in."})
    close.post("/lines/a/movement/comments", {"text": "The city's payroll."})
    close.post("/lines/all/ties", {"account": "1000", "balance": "10136.75", "tolerance": "0"})
    desk.baseline()
    desk.waive_all()
    assigned = {"schedules": ["CI"], "preparer": "preparer", "reviewer": "risk_officer"}
    bank.people.risk_officer.api("POST", "/reports/form/assignments", assigned)
    close.post("/schedules/CI/sign-offs", {"meaning": "prepared", "password": PASSWORD})
    return line


def test_the_binder_has_the_whole_close_and_the_workpaper_says_the_same(bank, desk, people, pack_of):
    line = closed_quarter(bank, desk)
    address = f"/filings/{line.filing}/binder"
    assert address in people.engineer.page(f"/filings/{line.filing}")
    page = people.engineer.page(address)
    assert ("<nav" in page, "<b>CFO" in page, "<sheet>" in page, "$" in page) == (False,) * 4
    binder, workpaper = words_of(page), words_of(pack_of(line).workpaper)
    for told in (
        "Draft. Nobody has signed it",
        "Amounts are in whole euros.",
        "Schedule RC: Balance <sheet>",
        "9 Item a Column B: Domestic",
        "Adjusted by €5.00",
        "a 9,135 ✓ Proven",
        "The line is blank, and its cell holds €1,006.50.",
        "count 5 ✓ Proven",
        "<b>CFO</b> ● Entered",
        "9135 <= 130",
        "A deposit came in.",
        "The city's payroll.",
        "“Booked late.”",
        "Typed by preparer, not read from the ledger",
        "Approved Waiver",
        "UTC Awaits risk_officer",
    ):
        assert (told in binder, told in workpaper) == (True, True), told

    reviewed = {"meaning": "reviewed", "password": PASSWORD}
    people.risk_officer.api("POST", f"/filings/{line.filing}/schedules/CI/sign-offs", reviewed, expect=201)
    desk.sign(line)
    assert "Draft. It is not attested yet." in words_of(people.auditor.page(address))
    for meaning in ("reviewed", "attested"):
        desk.sign(line, meaning)
    settle()
    attested = people.auditor.page(address)
    assert ("Draft" in attested, 'class="draft"' in attested, "I attest that" in attested) == (False, False, True)
    assert Freeze.objects.get().digest in binder

    limit_access(people.auditor.user.pk, first_period=date(2026, 7, 1), actor=people.admin.user)
    limited = words_of(people.auditor.page(address))
    assert ("9135 <= cc:a[-P1Q]" in limited, "payroll" in limited) == (True, False)
    assert people.auditor.browser.get(f"/filings/{line.filing - 1}/binder").status_code == 404
