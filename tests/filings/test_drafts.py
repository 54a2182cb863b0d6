"""Lines of every kind, and a draft as a working copy."""

from decimal import Decimal

import pytest
from django.core.management import call_command

from lineage_app.accounts.models import User
from lineage_app.core.errors import WrongState
from reviews.filings.actions.drafts import refresh_draft, set_values
from reviews.filings.models import Document, Filing, LineProof
from tests.support.bank import SOME_ENTRIES, settle
from tests.support.closing import LINES, Close

PIPELINES = {"a": "130.00", "b": "1007.00", "all": "1137.00", "count": "4", "share": "11.458104"}


@pytest.fixture
def close(bank):
    return Close(bank).ready()


def preparer():
    return User.objects.get(username="preparer")


def test_a_draft_starts_from_the_pipelines_values(close):
    close.start()
    assert close.values == PIPELINES
    assert set(close.statuses.values()) == {"proven"}
    assert close.get()["blank"] == ["c", "signer"]
    assert close.bank.findings() == []
    call_command("verify")


def test_only_amounts_are_rounded_to_the_unit_filed(close):
    close.start(
        rounding="1000", values={"b": "1000", "count": "4", "share": "11.4581", "signer": "007"}, from_pipeline=True
    )
    assert close.values == {
        "a": "0.00",
        "b": "1000.00",
        "all": "1000.00",
        "count": "4",
        "share": "11.4581",
        "signer": "007",
    }
    assert close.statuses == dict.fromkeys(PIPELINES, "proven") | {"signer": "entered"}
    assert [line.on_form for line in Filing.objects.get().lines.all()] == ["0", "1", "", "1", "4", "11.4581%", "007"]


@pytest.mark.parametrize(("filed", "status"), [("11.46", "proven"), ("11.4600", "broken"), ("11", "broken")])
def test_a_ratio_is_held_to_the_decimals_filed_and_to_at_least_two(close, filed, status):
    close.start(values={"share": filed}, from_pipeline=True)
    assert close.statuses["share"] == status


@pytest.mark.slow
def test_a_count_is_whole(close):
    refusal = close.start(values={"count": "4.5"}, expect=400)
    assert ("is not a whole number" in refusal["detail"], Filing.objects.count()) == (True, 0)


@pytest.mark.slow
def test_a_blank_whose_cell_has_a_value_is_a_finding(close, desk):
    close.start(values={code: value for code, value in PIPELINES.items() if code != "b"})
    [finding] = desk.open_findings("unexplained_amount")
    assert (finding["message"], finding["blocking"]) == ("The line is blank, and its cell holds $1,006.50.", True)
    set_values(Filing.objects.get(), values={}, from_pipeline=["b"], actor=preparer())
    settle()
    assert (close.values, desk.open_findings("unexplained_amount")) == (PIPELINES, [])


@pytest.mark.slow
def test_a_refresh_moves_the_values_that_agreed_and_keeps_those_that_were_typed(close):
    close.start(values=PIPELINES | {"count": "5", "signer": "CFO"})
    marks = dict(LineProof.objects.values_list("line__code", "review_digest"))
    close.run([*SOME_ENTRIES, ("e5", "a", "credit", "70.00")])
    assert close.values["a"] == "130.00"
    refresh_draft(Filing.objects.get(), actor=preparer())
    settle()
    assert close.values == PIPELINES | {
        "a": "200.00",
        "all": "1207.00",
        "count": "5",
        "share": "16.594158",
        "signer": "CFO",
    }
    assert close.statuses == dict.fromkeys(PIPELINES, "proven") | {"signer": "entered"}
    kept = {code for code, mark in LineProof.objects.values_list("line__code", "review_digest") if mark == marks[code]}
    assert kept == {"b", "c", "signer"}
    call_command("verify")


@pytest.mark.slow
def test_a_refresh_takes_up_the_reports_new_definition(close):
    close.start()
    close.define([LINES[0] | {"code": "first"}, *LINES[1:]])
    refresh_draft(Filing.objects.get(), actor=preparer())
    settle()
    assert (next(iter(close.values.items())), close.get()["blank"]) == (("first", "130.00"), ["c", "signer", "a"])
    call_command("verify")


@pytest.mark.slow
def test_a_typed_value_is_never_shown_with_the_status_of_the_one_before(close):
    close.start()
    set_values(Filing.objects.get(), values={"a": Decimal(131)}, actor=preparer())
    assert close.statuses["a"] == "pending"
    settle()
    assert (close.values["a"], close.statuses["a"]) == ("131.00", "broken")


@pytest.mark.slow
def test_the_first_signature_ends_the_working_copy(close, desk):
    line = close.start(values={"signer": "CFO"}, from_pipeline=True)
    desk.baseline()
    desk.sign(line)
    with pytest.raises(WrongState, match="is signed"):
        refresh_draft(Filing.objects.get(), actor=preparer())
    call_command("verify")


@pytest.mark.slow
def test_lines_of_one_dataset_share_their_trace_and_their_hops(close):
    close.start()
    proven = LineProof.objects.filter(status="proven")
    assert len(set(proven.values_list("trace_document", "hops_document"))) == 2
    assert Document.objects.count() < 10


@pytest.mark.slow
def test_text_is_carried_from_what_was_signed_and_not_from_a_draft_amendment(close, desk):
    signed = close.start(values={"signer": "The CFO"}, from_pipeline=True)
    desk.baseline()
    for meaning in ("prepared", "reviewed", "attested"):
        desk.sign(signed, meaning)
    close.start(values={"signer": "Nobody yet"}, from_pipeline=True, reason="A correction.")
    close.start(period="2030-03-31", carry_text=True)
    assert close.values["signer"] == "The CFO"


@pytest.mark.slow
def test_the_api_gives_each_kind_of_line_as_it_is_filed(close, people):
    close.define([LINES[0] | {"title": "Deposits > Domestic: > Time"}, *LINES[1:]])
    close.start(values={"share": "11.4600", "count": 4, "signer": "#1 in the office"})
    lines = {code: close.get(f"/lines/{code}") for code in ("share", "count", "a", "c")}
    assert {code: (each["filed"], each["status"]) for code, each in lines.items()} == {
        "share": ("11.4600", "broken"),
        "count": ("4", "proven"),
        "a": (None, "broken"),
        "c": (None, "blank"),
    }
    assert (lines["count"]["computed"], lines["a"]["computed"]) == ("4", "130.25")
    assert "1.a Deposits: Domestic: Time in Form" in people.auditor.page("/findings")
    assert "error" in close.post("/values", {"values": {"signer": "#REF!"}}, expect=400)["detail"]
