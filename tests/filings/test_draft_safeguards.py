"""A blank does not hide a value, and what a person accepted does not outlive a change to the line."""

import pytest

from reviews.filings.models import LineProof
from tests.evidence.integrity.superuser import ALL_IS_WELL, drop_triggers, verdict
from tests.support.closing import LINES, Close


def test_a_waiver_of_an_unproven_line_ends_when_its_value_changes(bank, desk):
    close = Close(bank)
    desk.run("balances")
    close.define(LINES[:1] + LINES[-1:])
    line = close.start(values={"a": "100"})
    desk.waive_all()
    close.post("/values", {"values": {"signer": "The controller"}})
    assert desk.blockers(line) == []

    close.post("/values", {"values": {"a": "1900000000"}})
    [finding] = desk.open_findings("line_not_proven")
    assert finding["message"].endswith("Filed as $1,900,000,000.00.")
    desk.sign(line, expect=409)


@pytest.mark.parametrize(
    ("held", "total", "reason"),
    [
        (["1900", "5"], False, "more than one row"),
        (["1,900"], False, "does not hold a number"),
        (["1900", "n/a"], True, "does not hold a number"),
        (["n/a"], False, None),
        (["0.00", None], False, None),
    ],
)
def test_a_blank_is_broken_by_figures_that_make_no_one_value(bank, held, total, reason):
    rows = [(f"e{n}", "a", value) for n, value in enumerate(held)]
    entries = bank.source(columns="id VARCHAR, code VARCHAR, amount VARCHAR", rows=rows)
    bank.sql("balances", "SELECT code, amount AS value FROM entries", entries)
    close = Close(bank)
    close.define([LINES[0] | {"total": total}, LINES[-1]])
    close.start(values={"signer": "The controller"})
    assert LineProof.objects.get(line__code="a").status == ("broken" if reason else "blank")
    messages = [each["message"] for each in bank.listed("/findings?state=open&kind=line_not_proven")]
    assert [reason in each for each in messages] == ([True] if reason else [])


@pytest.mark.slow
def test_naming_runs_does_not_hide_the_value_of_a_blank_on_another_dataset(bank):
    close = Close(bank).ready(lines=[LINES[0], LINES[3]])
    close.start(values={"a": "130"}, runs=["balances-1"])
    [finding] = bank.listed("/findings?state=open&kind=unexplained_amount")
    assert finding["message"] == "The line is blank, and its cell holds $1,136.75."

    # With a value, it has to rest on a run that the filing names.
    close.post("/values", {"values": {"all": "1137"}})
    assert close.statuses == {"a": "proven", "all": "broken"}


@pytest.mark.slow
def test_a_signature_covers_what_was_found_of_a_blank(bank, desk):
    line = Close(bank).ready(lines=LINES[:2]).start(values={"a": "130"})
    desk.waive_all()
    desk.sign(line)
    assert verdict() == ALL_IS_WELL
    drop_triggers()
    LineProof.objects.filter(line__code="b").update(computed=1)
    assert "The proof of a blank line of filing" in verdict()


@pytest.mark.slow
@pytest.mark.parametrize(("path", "body"), [("/values", {"values": {"signer": "The controller"}}), ("/refresh", {})])
def test_whoever_changes_a_draft_cannot_review_it(bank, desk, path, body):
    close, both = Close(bank).ready(lines=[LINES[0], LINES[-1]]), bank.people.add("both", "preparer", "risk_officer")
    line = close.start()
    close.post(path, body, by=both)
    desk.decide(desk.adjust(line, "5"))
    desk.baseline()
    both.api("POST", f"{line.path}/ticks", {}, expect=403)
    desk.sign(line)
    assert "You changed this filing" in desk.sign(line, "reviewed", by=both, expect=403)["detail"]
    desk.sign(line, "reviewed")  # approving an adjustment is not preparing


@pytest.mark.slow
def test_a_review_mark_is_for_the_lines_unit(bank):
    close, share = Close(bank).ready(lines=LINES[5:6]), LINES[5]
    close.start()
    before = LineProof.objects.get().review_digest
    close.define([share | {"unit": "bp"}])
    close.post("/refresh")
    assert LineProof.objects.get().review_digest not in ("", before)


@pytest.mark.slow
@pytest.mark.parametrize(("column", "is_stored", "status"), [("value", False, "recorded"), ("lacking", True, "broken")])
def test_a_blank_whose_cell_cannot_be_read_is_a_finding(bank, desk, column, is_stored, status):
    close = Close(bank)
    close.run() if is_stored else desk.run("balances")
    never_run = LINES[3] | {"dataset": {"namespace": "warehouse", "name": "yearly"}}
    close.define([LINES[2] | {"column": column}, never_run, LINES[-1]])
    close.start(values={"signer": "The controller"})
    statuses = dict(LineProof.objects.values_list("line__code", "status"))
    assert statuses == {"c": status, "all": "blank", "signer": "entered"}
    [finding] = desk.open_findings("line_not_proven")
    assert finding["message"].endswith("Filed as blank.")
