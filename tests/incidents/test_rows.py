"""Which filings and lines bad source rows reached, and by how much."""

from decimal import Decimal

import pytest
from django.utils import timezone

from lineage_app.proofs.rows.queries import open_rows
from reviews.filings.models import Filing, Progress
from reviews.incidents import reach
from reviews.incidents.faults import BadRows
from reviews.incidents.reach import named_rows
from tests.support.bank import ENTRIES, NET, SOME_ENTRIES
from tests.support.closing import BALANCES, Close
from tests.support.desk import TOTAL
from tests.support.sharing import shared
from tieout_engine.errors import BadInput
from tieout_engine.hops.replay import Replay
from tieout_engine.names import Name

DATASET = Name("warehouse", "entries")
MARCH, JUNE, SEPTEMBER = "2026-03-31", "2026-06-30", "2026-09-30"


def rows_of(*amounts):
    return [(f"e{number}", "a", "credit", amount) for number, amount in enumerate(amounts, 1) if amount is not None]


def file(bank, period, source, sql=TOTAL, **more):
    bank.parameters["reporting_date"] = period
    bank.sql("report", sql, source)
    return bank.file(0, period=period, **more)


def measured(fault):
    """Returns each reached line's values, or else its remark, by period and code."""
    reach.check(fault)
    return {
        (str(filing.period), line.code): line.remark if line.after is None else (line.before, line.after)
        for filing in reach.filings_reached(fault)
        for line in reach.measure(fault, filing).lines
    }


def test_a_sum_is_measured_from_its_stored_rows_with_no_replay(bank, monkeypatch):
    shared(bank.simple_line)
    monkeypatch.delattr(Replay, "run")
    fault, filing = BadRows(DATASET, [["e2"], ["e4"], ["e9"]], values={"amount": "3.25"}), Filing.objects.get()
    impact = reach.measure(fault, filing)
    [line] = impact.lines
    assert (line.before, line.after) == (Decimal("77.25"), Decimal("104.25"))
    [row] = open_rows(line.rows["changed"].answer, impact.sources, reader=bank.people.auditor.user, subject={})
    assert (row.key, row.before, row.after) == ("e2", Decimal("-30.25"), Decimal("-3.25"))
    assert reach.unmatched_keys(fault) == [["e9"]]

    assert measured(BadRows(DATASET, where="account = 'b'")) == {(SEPTEMBER, "L1"): (Decimal("77.25"), 69.75)}
    assert measured(BadRows(DATASET, [["e4"]])) == {}
    assert measured(BadRows(DATASET, [["e1"]], values={"account": "z"})) == {}


def test_a_right_amount_can_be_written_as_people_write_it(bank):
    shared(bank.simple_line)
    for text, amount in {"$1,000.00": 1000, "$1,000": 1000, "(1,000.50)": -1000.5, "1.000": 1}.items():
        [(_, after)] = measured(BadRows(DATASET, [["e2"]], values={"amount": text})).values()
        assert after == 107.5 - amount, text
    for text in ("1,000", "10,00", "$1,000.005", "€1,000.00"):
        with pytest.raises(BadInput, match="cannot hold"):
            reach.check(BadRows(DATASET, [["e2"]], values={"amount": text}))


@pytest.mark.slow
def test_a_row_that_was_left_out_and_should_count_is_found_by_a_rerun(bank):
    shared(bank.simple_line)
    fault = BadRows(DATASET, [["e4"]], values={"kind": "credit"})
    [line] = reach.measure(fault, Filing.objects.get()).lines
    assert (line.after, list(line.rows), line.row_count) == (Decimal("1076.25"), ["new"], 1)


@pytest.mark.slow
def test_a_fault_that_cannot_be_looked_for_is_refused_by_its_field(bank, monkeypatch):
    shared(bank.simple_line)
    monkeypatch.setattr(named_rows, "MAX_KEYS", 2)
    stored, one = bank.source().snapshot, [["e1"]]
    refusals = [
        (BadRows(Name("warehouse", "other"), one), "dataset: No event"),
        (BadRows(DATASET), "keys: Name the rows"),
        (BadRows(DATASET, one * 3), "keys: There are more than 2"),
        (BadRows(DATASET, [["e1", "a"]]), "keys: Key 1 has 2 values"),
        (BadRows(Name("warehouse", "staged"), one), "keys: .* has no key"),
        (BadRows(DATASET, one, values={"amont": "1"}), "values: .* no column “amont”"),
        (BadRows(DATASET, one, values={"amount": "1.005"}), "values: .* cannot hold"),
        (BadRows(DATASET, where="amont > 1"), "where: .* no column"),
        (BadRows(DATASET, where="amount >"), "where: The SQL could not be parsed"),
        (BadRows(DATASET, where="amount + 1"), "where: The filter is not one condition"),
        (BadRows(DATASET, where="id = 'a'; SELECT 1"), "where: The filter is not one condition"),
        (BadRows(DATASET, where="id IN (SELECT id FROM staged)"), "where: A filter cannot use"),
        (BadRows(DATASET, where="COLUMNS(*) = 'a'"), "where: A filter cannot use"),
        (BadRows(DATASET, where="#2 = 'a'"), "where: A filter cannot use"),
        (BadRows(DATASET, where="kind > 1"), "where: The filter cannot be run"),
        (BadRows(DATASET, where="id = 'a' OR " * 1000 + "true"), "where: The filter is longer"),
        (BadRows(DATASET, one, wrong=bank.source(rows=rows_of(1)).snapshot), "wrong: No event"),
        (BadRows(DATASET, corrected=stored), "wrong: Name the snapshot"),
        (BadRows(DATASET, wrong=stored, corrected="sha256:" + "0" * 64), "corrected: .* not stored"),
    ]
    for fault, message in refusals:
        with pytest.raises(BadInput, match=message):
            reach.check(fault)


@pytest.mark.slow
def test_a_masked_column_cannot_be_guessed_at(bank):
    bank.send(*bank.events({"namespace": "warehouse", "name": "out"}, bank.source(pii="account")))
    for fault in (
        BadRows(DATASET, where="upper(ACCOUNT) LIKE 'A%'"),
        BadRows(DATASET, [["e1"]], values={"account": "a"}),
    ):
        with pytest.raises(BadInput, match="personal data"):
            reach.check(fault)


@pytest.mark.slow
def test_an_expired_filing_is_not_measured(bank):
    shared(bank.simple_line)
    Progress.objects.update(expired_at=timezone.now())
    assert "expired" in measured(BadRows(DATASET, [["e1"]]))[SEPTEMBER, "L1"]


@pytest.mark.slow
def test_another_period_is_affected_only_while_it_has_the_old_value(bank):
    wrong = bank.source(rows=rows_of(900, 1))
    file(bank, MARCH, wrong)
    file(bank, JUNE, bank.source(rows=rows_of(900, 2), suffix="csv"))
    file(bank, SEPTEMBER, bank.source(rows=rows_of(90, 3)))
    both = {(MARCH, "L1"): (901, 91), (JUNE, "L1"): (902, 92)}
    by_key = {"keys": [["e1"]], "values": {"amount": "90"}}
    assert measured(BadRows(DATASET, **by_key)) == both

    file(bank, "2026-12-31", bank.source(rows=rows_of(950, 4)))
    assert all("more than one wrong value" in remark for remark in measured(BadRows(DATASET, **by_key)).values())
    assert measured(BadRows(DATASET, **by_key, wrong=wrong.snapshot)) == both
    assert measured(BadRows(DATASET, **by_key, where="amount = 900")) == both
    assert measured(BadRows(DATASET, wrong=wrong.snapshot, corrected=bank.source(rows=rows_of(90, 1)).snapshot)) == both


@pytest.mark.slow
def test_a_missing_row_is_added_only_where_it_is_known_to_belong(bank):
    wrong = bank.source(rows=rows_of(1))
    file(bank, MARCH, wrong)
    file(bank, JUNE, bank.source(rows=rows_of(2)))
    file(bank, SEPTEMBER, bank.source(rows=rows_of(3, 50)))
    file(bank, "2026-12-31", bank.source(rows=rows_of(4)), f"{TOTAL} WHERE id = 'e1'")
    found = measured(BadRows(DATASET, wrong=wrong.snapshot, corrected=bank.source(rows=rows_of(1, 50)).snapshot))
    assert "Whether they belong" in found.pop((JUNE, "L1"))
    assert found == {(MARCH, "L1"): (1, 51)}


@pytest.mark.slow
def test_one_of_two_equal_rows_can_be_dropped(bank):
    wrong = bank.source(rows=rows_of(5, 1) + rows_of(5))
    file(bank, MARCH, wrong)
    file(bank, JUNE, bank.source(rows=rows_of(5, 2)))
    fault = BadRows(DATASET, wrong=wrong.snapshot, corrected=bank.source(rows=rows_of(5, 1)).snapshot)
    assert measured(fault) == {(MARCH, "L1"): (11, 6)}


@pytest.mark.slow
def test_without_a_key_only_the_wrong_snapshot_itself_is_measured(bank):
    wrong, later, right = (bank.source(rows=rows_of(*each), row_key=None) for each in [(9, 1), (9, 1, 2), (8, 1)])
    file(bank, MARCH, wrong)
    file(bank, JUNE, later)
    found = measured(BadRows(DATASET, wrong=wrong.snapshot, corrected=right.snapshot))
    assert "no key" in found.pop((JUNE, "L1"))
    assert found == {(MARCH, "L1"): (10, 9)}


@pytest.mark.slow
def test_counts_ratios_and_blank_lines_are_reached(bank):
    Close(bank).ready().start(rounding="0.01")
    found = {code: after for (_, code), (_, after) in measured(BadRows(DATASET, [["e3"], ["e4"]])).items()}
    assert found == {"b": 0, "all": 130.25, "count": 2, "share": 100}
    moved = measured(BadRows(DATASET, [["e3"]], values={"account": "c"}))
    assert moved == {(SEPTEMBER, "b"): (1006.5, 999), (SEPTEMBER, "c"): (0, 7.5)}


@pytest.mark.slow
def test_rows_are_followed_through_code_and_under_another_name(bank):
    source = bank.source()
    copied = bank.upload(bank.compute("copied", "FROM entries", source))
    bank.send(*bank.events(copied, source.mention(also=["core.entries"])))
    bank.sql("report", NET.format("copied"), copied)
    bank.file("77.25")
    assert measured(BadRows(Name("warehouse", "core.entries"), [["e1"]])) == {(SEPTEMBER, "L1"): (77.25, -22.75)}
    assert measured(BadRows(Name("warehouse", "copied"), where="id = 'e1'")) == {(SEPTEMBER, "L1"): (77.25, -22.75)}
    [assumption] = reach.measure(BadRows(DATASET, [["e1"]]), Filing.objects.get()).assumptions
    assert "“make_copied” is code" in assumption


@pytest.mark.slow
def test_a_line_is_not_called_unaffected_on_the_word_of_sql_that_was_not_run(bank):
    bank.sql("report", f"{TOTAL} WHERE id = 'e1'", bank.source(), really=TOTAL)
    bank.file("1136.75")
    assert "not proven" in measured(BadRows(DATASET, [["e2"]], values={"account": "z"}))[SEPTEMBER, "L1"]


@pytest.mark.slow
def test_a_trace_that_stops_short_of_the_dataset_is_not_measured(bank):
    bank.sql("staged", "FROM entries", bank.source())
    unexplained = bank.source("staged", ENTRIES, SOME_ENTRIES[:2], system_of_record=None)
    bank.sql("report", NET.format("staged"), unexplained)
    bank.file("69.75")
    assert "ends at “staged”" in measured(BadRows(DATASET, [["e1"]]))[SEPTEMBER, "L1"]


@pytest.mark.slow
def test_a_key_that_is_padded_otherwise_is_not_passed_over(bank):
    wrong, right = (bank.source(rows=[("7", "a", "credit", amount), ("07", "a", "credit", 1)]) for amount in (900, 90))
    file(bank, MARCH, wrong)
    file(bank, JUNE, bank.source(rows=[("007 ", "a", "credit", 900)]))
    file(bank, SEPTEMBER, bank.source(rows=[("7", "a", "credit", 5), ("07", "a", "credit", 900)]))
    found = measured(BadRows(DATASET, wrong=wrong.snapshot, corrected=right.snapshot))
    assert found == {(MARCH, "L1"): (901, 91), (JUNE, "L1"): (900, 90)}
    found = measured(BadRows(DATASET, [["7"]]))
    assert "spaces or zeros" in found.pop((JUNE, "L1"))
    assert found == {(MARCH, "L1"): (901, 1), (SEPTEMBER, "L1"): (905, 900)}


@pytest.mark.slow
def test_a_bad_value_is_not_lost_sight_of_when_its_column_is_renamed(bank):
    wrong, right = (bank.source(rows=rows_of(amount, 1)) for amount in (900, 90))
    file(bank, MARCH, wrong)
    for period, amount in (JUNE, 900), (SEPTEMBER, 800):
        renamed = bank.source(columns=ENTRIES.replace("amount", "net"), rows=rows_of(amount, 1), amount="net")
        file(bank, period, renamed, TOTAL.replace("amount", "net"))
    found = measured(BadRows(DATASET, wrong=wrong.snapshot, corrected=right.snapshot))
    assert "“amount” may have been renamed “net”" in found.pop((JUNE, "L1"))
    assert found == {(MARCH, "L1"): (901, 91)}


@pytest.mark.slow
def test_a_column_made_in_code_is_not_guessed_at(bank):
    flagged = bank.code("flagged", "SELECT *, amount > 50 AS is_large FROM entries", bank.source())
    bank.sql("report", "SELECT sum(amount) AS value FROM flagged WHERE is_large", flagged)
    bank.file("1099")
    assert "not proven" in measured(BadRows(DATASET, [["e1"]], values={"amount": "60"}))[SEPTEMBER, "L1"]


@pytest.mark.slow
def test_a_blank_line_that_cannot_be_measured_is_listed(bank):
    Close(bank).ready().start(rounding="0.01")
    Progress.objects.update(expired_at=timezone.now())
    assert "expired" in measured(BadRows(DATASET, [["e3"]], values={"account": "c"}))[SEPTEMBER, "c"]


@pytest.mark.slow
def test_a_status_that_was_wrong_in_one_period_is_not_taken_to_be_wrong_in_another(bank):
    wrong, sql = bank.source(rows=rows_of(900, 1)), NET.format("entries")
    file(bank, MARCH, bank.source(rows=rows_of(950, 1)), sql)
    file(bank, JUNE, wrong, sql)
    found = measured(BadRows(DATASET, [["e1"]], values={"kind": "void"}, wrong=wrong.snapshot))
    assert "may be bad" in found.pop((MARCH, "L1"))
    assert found == {(JUNE, "L1"): (901, 1)}


@pytest.mark.slow
def test_a_zero_that_is_filed_for_a_blank_cell_is_measured(bank):
    bank.sql("report", "SELECT account, max(amount) AS value FROM entries GROUP BY account", bank.source())
    bank.file(0, where={"account": "c"})
    assert measured(BadRows(DATASET, [["e1"]])) == {}


@pytest.mark.slow
def test_a_blank_line_whose_job_did_not_run_for_the_period_is_not_reached(bank):
    close = Close(bank).ready()
    bank.parameters["reporting_date"] = "2026-12-31"
    bank.sql("balances", BALANCES, bank.source(rows=rows_of(1)))
    close.start(values={"a": "1"})
    assert measured(BadRows(DATASET, [["e2"]])) == {}
