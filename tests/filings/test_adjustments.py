"""Adjustments: what they move, how they roll up and balance, and when they lapse."""

from decimal import Decimal

import pytest
from django.core.management import call_command

from lineage_app.accounts.models import User
from reviews.filings import proof_updates
from reviews.filings.models import LineProof
from reviews.filings.roll_ups import keeps_footing, rolled_up
from tests.evidence.packs import Downloaded
from tests.support.bank import SOME_ENTRIES, Line, settle
from tests.support.closing import LINES, Close
from tests.support.desk import MEMO
from tests.support.forms import Tab
from tests.support.people import PASSWORD

# a + b = all, which is the only part of top. The pipeline has a = 130.25, b = 1,006.50, and no row for c.
TOP = LINES[3] | {"code": "top"}
RULES = [{"total": "all", "plus": ["a", "b", "c"], "tolerance": "1"}, {"total": "top", "plus": ["all"]}]
AS_RUN = {"a": "130.00", "b": "1007.00", "all": "1137.00", "top": "1137.00", "count": "4", "share": "11.458104"}
WITH_100 = AS_RUN | {"a": "230.00", "all": "1237.00", "top": "1237.00"}


@pytest.fixture
def close(bank):
    return Close(bank).ready(lines=[*LINES, TOP], rules=RULES)


def entry(close, lines, expect=201, **more):
    reply = close.post("/adjustments", {"lines": lines, "reason": "Late.", "attachments": MEMO, **more}, expect)
    return reply.get("id") or reply["detail"]


def line_of(close, code):
    return Line(close.bank, close.filing, code)


def proposal(close, number):
    return close.people.auditor.get(f"/proposals/{number}")


def is_proven(close):
    return set(close.statuses.values()) == {"proven"}


@pytest.mark.parametrize("start", [{}, {"values": AS_RUN}, {"values": WITH_100}])
def test_an_approved_adjustment_moves_the_line_and_its_totals_unless_they_hold_it_already(close, desk, start):
    number = desk.adjust(close.start(**start), "100")
    assert close.values == start.get("values", AS_RUN)
    assert proposal(close, number)["effect"] == "100.00"
    desk.decide(number)
    assert (close.values, is_proven(close), close.bank.findings()) == (WITH_100, True, [])
    assert line_of(close, "top").bridge["adjustment"] == 100
    desk.decide(number, "revoke")
    is_typed_in = start.get("values") == WITH_100
    assert (close.values, is_proven(close)) == ((WITH_100, False) if is_typed_in else (AS_RUN, True))
    call_command("verify")


@pytest.mark.parametrize(
    "steps",
    [
        [("a", "100"), ("all", "100"), ("top", "100")],
        [("top", "100"), ("all", "100"), ("a", "100")],
        [("a", "60"), ("all", "100"), ("top", "100"), ("a", "40")],
    ],
)
def test_adjusting_a_part_and_then_its_total_counts_once(close, desk, people, steps):
    close.start(values=WITH_100)
    for code, amount in steps:  # without waiting for the worker in between
        number = desk.adjust(line_of(close, code), amount)
        decision = {"decision": "approve", "comment": "Read.", "password": PASSWORD}
        people.risk_officer.api("POST", f"/proposals/{number}/decisions", decision, expect=201)
    settle()
    assert (close.values, is_proven(close)) == (WITH_100, True)
    assert proposal(close, number)["effect"] == "100.00"


@pytest.mark.slow
def test_an_entry_over_several_lines_is_approved_whole_and_can_be_required_to_balance(close, desk):
    close.start()
    assert "its amounts net to $30.00" in entry(close, {"a": "100", "b": "-70"}, 400, must_balance=True)
    number = entry(close, {"a": "100", "b": "-100"}, must_balance=True)
    assert "It balances: its amounts net to zero." in proposal(close, number)["details"]
    assert desk.blockers(line_of(close, "a")).count(f"Adjustment {number} is undecided") == 1
    desk.decide(number)
    assert (close.values, is_proven(close)) == (AS_RUN | {"a": "230.00", "b": "907.00"}, True)
    assert [each["code"] for each in close.get("/adjustments")["results"]] == ["b", "a"]


@pytest.mark.slow
def test_splitting_over_the_parts_of_a_total_does_not_evade_the_threshold(close, desk):
    close.start()
    desk.policy(threshold="100")
    first, second = entry(close, {"a": "60"}), entry(close, {"b": "60"})
    assert [proposal(close, each)["approvers_needed"] for each in (first, second)] == [1, 2]
    desk.decide(first, "reject")
    assert proposal(close, second)["effect"] == "60.00"


@pytest.mark.slow
def test_counts_and_ratios_are_adjusted_in_their_own_precision_and_are_not_money(close, desk):
    close.start(rounding="1000")
    desk.policy(threshold="100")
    assert "not a multiple of 1," in entry(close, {"count": "0.5"}, 400)
    assert "has no computed value" in entry(close, {"signer": "1"}, 409)
    assert "has no line “x”" in entry(close, {"x": "1"}, 400)
    assert proposal(close, entry(close, {"count": "7"}))["effect"] is None
    number = entry(close, {"count": "1", "share": "0.000006", "a": "1"})
    assert [proposal(close, number)[name] for name in ("effect", "approvers_needed")] == ["1.00", 2]
    for officer in (None, desk.second_officer):
        desk.decide(number, by=officer)
    assert (close.values["count"], close.values["share"], is_proven(close)) == ("5", "11.458110", True)


@pytest.mark.slow
def test_a_blank_cell_can_be_adjusted_and_is_never_called_proven(close, desk):
    close.start()
    desk.decide(number := entry(close, {"c": "100"}))
    assert (close.values["c"], close.values["top"], close.statuses["c"]) == ("100.00", "1237.00", "recorded")
    assert line_of(close, "c").bridge == {"adjustment": 100}
    close.run([*SOME_ENTRIES, ("e5", "c", "credit", "100.00")])
    close.post("/refresh")
    assert (desk.state(number), close.values["c"], close.values["top"]) == ("lapsed", "100.00", "1237.00")


@pytest.mark.slow
def test_a_refresh_keeps_an_adjustment_unless_its_own_line_changed(close, desk, monkeypatch, settings, mailoutbox):
    close.start()
    desk.decide(on_a := entry(close, {"a": "100"}))
    desk.decide(on_b := entry(close, {"b": "10"}))
    still_open = entry(close, {"a": "1", "b": "-1"})
    close.run([*SOME_ENTRIES, ("e5", "a", "credit", "100.00")])
    save_proofs, counted = proof_updates.save_proofs, set()

    def save_and_look(*arguments):
        save_proofs(*arguments)
        shown = LineProof.objects.filter(status="proven").values_list("adjustments", flat=True)
        counted.update(each["proposal_id"] for adjustments in shown for each in adjustments)

    settings.TIEOUT_EMAIL_URL = "smtp://127.0.0.1"  # the tests' backend keeps the mail
    User.objects.filter(username="preparer").update(email="preparer@bank.example")
    monkeypatch.setattr(proof_updates, "save_proofs", save_and_look)
    number = close.post("/refresh")["number"]
    assert [desk.state(each) for each in (on_a, on_b, still_open)] == ["lapsed", "approved", "lapsed"]
    assert counted == {on_b}
    assert [close.values[code] for code in ("a", "b", "top")] == ["230.00", "1017.00", "1247.00"]
    assert is_proven(close)
    assert close.get(f"/revisions/{number}")["lapsed_adjustments"] == [on_a, still_open]
    assert any(f"Adjustment {on_a} has lapsed. The pipeline gave $130.25" in each.body for each in mailoutbox)
    desk.decide(still_open, expect=409)
    assert f"?like={on_a}" in close.people.preparer.page(line_of(close, "a").path)
    call_command("verify")


@pytest.mark.slow
def test_an_entry_is_typed_on_a_lines_page_and_can_be_proposed_again(close, desk):
    tab, address = Tab(close.people.preparer.user), f"{close.start().path}/new-adjustment"
    typed = {"amount": "$1,000", "reason": "Late.", "attachments": ("memo.txt", b"Voucher 17")}
    assert "needs a code, a space and an amount" in tab.form(address).send(**typed, lines="b").text
    page = tab.form(address).send(**typed, lines="b\t(400.00)").text
    assert "Line top (2 Item all) is a total, and follows by $600.00." in page
    assert "It does not balance: its amounts net to $600.00." in page
    again = tab.form(f"{address}?like={close.get('/adjustments')['results'][0]['proposal']}")
    assert (again.values["amount"], again.values["lines"]) == (["1,000"], ["b -400"])


def numbers(**amounts):
    return {code: Decimal(amount) for code, amount in amounts.items()}


def test_totals_follow_through_every_level_and_never_round_a_loop():
    totals = {"B": numbers(T=1, A=-1), "G": numbers(X=1, T=-1), "T": numbers(A=1, B=1), "A": numbers(A=1)}
    assert rolled_up(numbers(A=5), totals) == {"T": 5, "G": -5}
    assert rolled_up(numbers(A=5, T=2), totals)["G"] == -2


def test_an_entry_balances_by_its_edits_only_where_one_sets_its_lines_against_each_other():
    sums = [numbers(loans=1, cash=1, assets=-1), numbers(deposits=1, debts=-1)]
    sheet, both = [*sums, numbers(assets=1, debts=-1)], numbers(loans=5, deposits=5)
    assert keeps_footing(both | numbers(assets=5, debts=5), both, sheet)
    assert not keeps_footing(both | numbers(assets=5, debts=5), both, sums)
    assert not keeps_footing(numbers(loans=5, cash=5, assets=10), numbers(loans=5, cash=5), sheet)


@pytest.mark.slow
def test_an_entry_rolls_up_and_balances_through_the_validity_edits(bank, desk):
    formulas = ["cc:all = cc:a + cc:c", "cc:top = cc:b + cc:c", "cc:all - cc:top = 0"]
    edits = [{"id": f"V{number}", "kind": "validity", "formula": each} for number, each in enumerate(formulas)]
    close = Close(bank).ready(lines=[*LINES, TOP], edits=edits)
    close.start()
    entry(close, {"a": "100", "b": "90"}, 400, must_balance=True)
    desk.decide(entry(close, {"a": "100", "b": "100"}, must_balance=True))
    assert close.values == WITH_100 | {"b": "1107.00"}


@pytest.mark.slow
def test_a_pack_verifies_with_adjustments_that_rolled_up_repeat_fill_a_blank_or_lapsed(close, desk, tmp_path):
    line = close.start()
    desk.decide(entry(close, {"b": "7"}))
    close.run([*SOME_ENTRIES, ("e5", "b", "credit", "7.00")])
    close.post("/refresh")
    for lines in ({"a": "100"}, {"all": "100"}, {"c": "5", "b": "-2"}):
        desk.decide(entry(close, lines))
    assert close.values["top"] == "1247.00"
    Downloaded(close.people.auditor, f"/filings/{line.filing}", tmp_path).verify()


@pytest.mark.slow
def test_what_is_undecided_lapses_with_its_draft_and_a_replacement_names_what_it_leaves_behind(close, desk, people):
    line = close.start()
    desk.decide(approved := desk.adjust(line, "100"))
    undecided = desk.adjust(line, "7")
    balance = close.post("/lines/b/ties", {"account": "1", "balance": "1", "tolerance": "9"}, expect=202)["proposal"]
    body = {"entity": "bank", "period": "2026-09-30", "rounding": "1"}
    reply = people.preparer.api("POST", "/reports/form/filings", body, expect=201).json()
    close.filing = reply["id"]
    settle()
    assert reply["left_behind"] == close.get()["left_behind"] == [approved, undecided]
    assert [desk.state(each) for each in (approved, undecided, balance)] == ["approved", "lapsed", "lapsed"]
    assert "was replaced or discarded" in people.auditor.page(f"/proposals/{undecided}")

    again = desk.adjust(Line(close.bank, close.filing, "a"), "7")
    assert close.get()["left_behind"] == [approved]
    close.post("/discard", {"reason": "The wrong entity."})
    assert desk.state(again) == "lapsed"
    call_command("verify")
