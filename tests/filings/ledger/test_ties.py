"""Balances that a preparer types."""

import pytest

from tests.support.bank import NET, settle

TIE = {"account": "2000 Deposits", "balance": "77.30", "tolerance": "0.04"}


def typed(bank, line, expect, **changes):
    reply = bank.people.preparer.api("POST", f"{line.path}/ties", TIE | changes, expect=expect).json()
    settle()
    return reply


def states(bank, line):
    return [(tie["state"], tie["difference"]) for tie in bank.listed(f"{line.path}/ties")]


def test_a_break_is_a_finding_that_only_a_second_person_can_retype_away(bank, people, desk):
    bank.sql("report", NET.format("entries"), bank.source())
    line = bank.file("77", rounding="1", wait=False)
    assert typed(bank, line, 201)["state"] == "untested"
    assert (bank.findings(), line["status"]) == (["reconciliation_break"], "proven")
    assert "typed balance" in desk.open_findings("reconciliation_break")[0]["message"]

    wider = typed(bank, line, 202, tolerance="0.05")
    assert (wider["state"], states(bank, line)) == ("proposed", [("differs", "-0.05")])
    typed(bank, line, 409, balance="77.25")
    desk.decide(wider["proposal"], "reject")
    page = people.preparer.browser.post(f"{line.path}/new-tie", TIE | {"balance": "$77.29"}).url
    settle()
    assert (bank.findings(), "was $77.30" in people.risk_officer.page(page)) == (["reconciliation_break"], True)

    desk.decide(page.rpartition("/")[2])
    assert (states(bank, line), bank.findings()) == ([("tied", "-0.04"), ("differs", "-0.05")], [])
    for path in (line.path, f"/filings/{line.filing}/ledger"):
        assert "Typed by preparer, approved by risk_officer" in people.auditor.page(path)


@pytest.mark.parametrize(
    ("rounding", "balance", "tolerance"), [("1000", "1", "99999999999"), ("1000", "1", "100"), ("1", "9000", "2")]
)
def test_a_large_first_tolerance_takes_a_second_person(bank, rounding, balance, tolerance):
    line = bank.file("0", rounding=rounding)
    assert typed(bank, line, 202, balance=balance, tolerance=tolerance)["state"] == "proposed"
    assert bank.listed(f"/filings/{line.filing}/ledger/ties") == []


@pytest.mark.slow
def test_replacing_the_draft_is_no_way_to_retype_a_balance(bank):
    typed(bank, bank.simple_line(), 201)
    typed(bank, bank.file("77.25"), 202, balance="77.25")


@pytest.mark.slow
def test_replacing_the_draft_does_not_drop_a_break(bank, people):
    first = bank.simple_line()
    typed(bank, first, 201, balance="90.00")
    line = bank.file("77.25")
    assert (states(bank, line), bank.findings()) == ([("differs", "-12.75")], ["reconciliation_break"])
    assert "Typed by preparer" in people.auditor.page(line.path)
    typed(bank, line, 201, balance="90.00", reference="Read again.")
    assert len(states(bank, first)) == 1


def test_a_typed_balance_counts_approved_adjustments(bank, desk):
    line = bank.simple_line()
    typed(bank, line, 201, balance="80.00")
    desk.decide(desk.adjust(line, "2.75"))
    assert (states(bank, line), desk.open_findings("reconciliation_break")) == ([("tied", "0.00")], [])


def test_a_bad_amount_is_refused(bank, people):
    line = bank.file("1")
    for field, wrong in (("tolerance", "-1"), ("balance", "lots"), ("account", "")):
        assert typed(bank, line, 400, **{field: wrong})["errors"][0]["field"] == field
        assert "errorlist" in people.preparer.browser.post(f"{line.path}/new-tie", TIE | {field: wrong}).text
    assert bank.listed(f"{line.path}/ties") == []
