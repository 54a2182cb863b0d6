"""The pack of a form with every kind of line, closed as a working copy."""

import csv
import io
import json

import pytest

from tests.evidence.packs import FILING, HEADER, LINE, ROWS
from tests.support.closing import LINES, Close
from tests.support.desk import MEMO
from tieout_client.packs import ENTRIES

pytestmark = pytest.mark.one_database

# A total of rows, whose code looks like a formula.
TOTAL = {**LINES[0], "code": "=sum", "where": {}, "total": True}
A, B, C, ALL, COUNT, SHARE, SIGNER, SUM = range(8)


@pytest.fixture
def close(bank):
    return Close(bank).ready(lines=[*LINES, TOTAL], currency="EUR")


def refusal(pack, changes):
    return pack.verify(content=pack.forged(changes), expect=1)


def revisions_in(pack, cause):
    envelopes = (json.loads(json.loads(each)["envelope"]) for each in pack.members[ENTRIES].splitlines())
    numbers = [each["entry"] for each in envelopes if each["kind"] == "draft_revised"]
    return [number for number in numbers if pack.read(f"journal/{number}.json")["cause"] == cause]


def without_entry(pack, number):
    entries = pack.members[ENTRIES].splitlines(keepends=True)
    kept = [each for each in entries if json.loads(json.loads(each)["envelope"])["entry"] != number]
    return {ENTRIES: b"".join(kept), f"journal/{number}.json": None}


@pytest.mark.quick
@pytest.mark.slow
def test_every_kind_of_line_is_verified_and_proven_again(close, pack_of):
    pack = pack_of(close.start(from_pipeline=True, values={"signer": "<CFO>"}))
    said = pack.verify("--replay", "--prove")
    assert "Lines, as the server found them: 1 blank, 1 entered, 6 proven." in said
    assert said.endswith("read again: 1. Not read again: 0.\nLines proven again: 6. Not proven again: 0.\n")
    assert ("€130.25" in pack.workpaper, "&lt;CFO&gt;" in pack.workpaper, "$" in pack.workpaper) == (True, True, False)
    rows = list(csv.DictReader(io.StringIO(pack.members[ROWS].decode())))
    assert [row["key"] for row in rows if row["line"] == "'=sum"] == ["e1", "e2", "e3", "e4"]

    of_a_as_b = pack.members[ROWS].replace(b"\r\na,", b"\r\nb,", 1)
    for changes, message in [
        (pack.editing(FILING, {("currency",): "USD"}), "currency is not the one in the journal"),
        (pack.editing(LINE, {("filed",): "CEO"}, SIGNER), "signer is not as it was filed"),
        (pack.editing(LINE, {("status",): "proven"}, SIGNER), "its value does not allow that"),
        (pack.editing(LINE, {("status",): "entered"}, A), "its value does not allow that"),
        (pack.editing(LINE, {("status",): "proven"}, C), "its value does not allow that"),
        (pack.editing(LINE, {("filed",): "0"}, C), "c is not as it was filed"),
        (pack.editing(LINE, {("definition", "total"): False}, SUM), "is not as it was filed"),
        (pack.editing(LINE, {("definition", "kind"): "amount"}, SHARE), "is not as it was filed"),
        (pack.editing(FILING, {("lines",): pack.filing["lines"][:C] + pack.filing["lines"][ALL:]}), "lacks some"),
        ({LINE: pack.members[LINE] * 2}, "has a line that the pack does not list"),
        ({ROWS: of_a_as_b}, "Line a has other rows"),
        ({ROWS: pack.members[ROWS] + b"c,1,d,1,k,,0\r\n"}, "for which the pack lists none"),
        (pack.replacing(ROWS, "30.25", "3025e-2"), "rows.csv cannot be read"),
        ({ROWS: pack.members[ROWS].replace(HEADER, b"line\r\n")}, "has other columns"),
    ]:
        assert message in refusal(pack, changes)

    # Each line's rows are its own, even where another line has the one that is swapped in.
    other_row = pack.members[ROWS].replace(b",1,e1,", b",3,e3,", 1)
    said = pack.verify("--prove", content=pack.forged({ROWS: other_row}), expect=1)
    assert said.endswith("Lines proven again: 5. Not proven again: 1.\n")

    one_line = pack_of(None, f"/filings/{close.filing}/lines/signer")
    assert "This pack has only the line signer." in one_line.verify("--prove", "--replay")


def test_a_blank_cannot_hide_the_value_of_its_cell(close, desk, pack_of):
    pack = pack_of(line := close.start(from_pipeline=True, values={"b": None}))
    assert "Lines left blank although their cells have a value: b." in pack.verify("--prove")
    assert "The line is blank, and its cell holds €1,006.50." in pack.workpaper
    assert "its value does not allow that" in refusal(pack, pack.editing(LINE, {("status",): "blank"}, B))

    rows = b"".join(each for each in pack.members[ROWS].splitlines(keepends=True) if not each.startswith(b"b,"))
    hidden = pack.editing(LINE, {("status",): "blank", ("computed",): None}, B) | {ROWS: rows}
    content = pack.forged(hidden | pack.editing(FILING, {("lines", B, "rows"): None}))
    assert "Line b is called blank, and its cell holds €1,006.50." in pack.verify("--prove", content=content, expect=1)

    desk.waive_all()
    desk.sign(line)
    signed = pack_of(line)
    assert "Lines left blank although their cells have a value: b." in signed.verify()
    hidden = signed.editing(LINE, {("status",): "blank", ("computed",): None}, B)
    assert "Line b is not what was signed" in refusal(signed, hidden)


def test_no_revision_of_a_draft_can_be_left_out(close, desk, pack_of):
    line = close.start()
    for signer in ("CFO", "CEO", "CRO"):
        close.post("/values", {"values": {"signer": signer}})
    draft = pack_of(line)
    filled, (_, second, last) = revisions_in(draft, "pipeline")[0], revisions_in(draft, "typed")
    assert "is not as it was filed" in refusal(draft, without_entry(draft, filled))
    assert "lacks a change to line signer" in refusal(draft, without_entry(draft, second))
    assert "and lacks it" in refusal(draft, {f"journal/{last}.json": None})
    assert "is about another filing" in refusal(draft, draft.editing(FILING, {("id",): line.filing + 1}))

    close.define([*LINES, TOTAL], currency="EUR", title="Renamed")
    close.post("/refresh")
    desk.baseline()
    desk.sign(line)
    signed = pack_of(line)
    assert "Verified: Renamed" in signed.verify("--prove")
    as_before = signed.editing(FILING, {("title",): "Form"}) | without_entry(signed, *revisions_in(signed, "refreshed"))
    assert "lacks a change that the draft had when it was signed" in refusal(signed, as_before)


def test_an_entry_over_several_lines_has_to_be_on_each_as_it_was_approved(close, desk, pack_of):
    line = close.start(rounding="1000")
    body = {"lines": {"a": "5", "b": "-5"}, "reason": "Reclassified.", "attachments": MEMO}
    desk.decide(number := close.post("/adjustments", body)["id"])
    pack = pack_of(line)
    assert pack.verify("--prove").endswith("Not proven again: 0.\n")
    assert "is not the one that was approved" in refusal(
        pack, pack.editing(LINE, {("adjustments", 0, "amount"): "5"}, B)
    )
    on_another = pack.editing(LINE, {("adjustments",): pack.read(LINE)["adjustments"]}, SUM)
    assert "is not the one that was approved" in refusal(pack, on_another)
    assert f"Adjustment {number} is missing from line a" in refusal(pack, pack.rewriting({("adjustments",): []}))
