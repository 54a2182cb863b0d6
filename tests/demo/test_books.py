from datetime import date
from decimal import Decimal
from itertools import chain

import duckdb
import openpyxl
import pytest

from reviews.demo import books, report
from reviews.demo.pipeline import Quarter


@pytest.mark.parametrize(
    ("today", "current"),
    [("2027-01-01", "2026-12-31"), ("2027-03-31", "2026-12-31"), ("2028-04-01", "2028-03-31")],
)
def test_the_quarter_being_closed_is_the_last_that_has_ended(today, current):
    assert str(books.Calendar.on(date.fromisoformat(today)).current) == current


@pytest.mark.many_cases
@pytest.mark.parametrize("month", [1, 4, 7, 10])
def test_the_report_balances_and_foots_in_any_quarter(tmp_path, month):
    calendar = books.Calendar.on(date(2028, month, 1))
    ledger = books.generate(calendar)
    for period, deposits in ((calendar.prior, "4066367.03"), (calendar.current, "4217893.41")):
        values = Quarter(ledger, period, tmp_path).values()
        assert (values["RCON2200"], values["RCON2170"]) == (Decimal(deposits), values["RCON3300"])
        for rule in report.definition()["rules"]:
            plus, minus = (sum(values.get(code, 0) for code in rule[side]) for side in ("plus", "minus"))
            assert values[rule["total"]] == plus - minus, rule


def test_the_amounts_are_the_same_in_any_quarter(tmp_path):
    calendars = [books.Calendar.on(date(2028, month, 1)) for month in (1, 4)]
    first, second = (Quarter(books.generate(each), each.current, tmp_path).values() for each in calendars)
    assert first == second


def test_each_entry_is_sent_once_and_consumed_once_in_other_batches_and_some_are_on_their_way(tmp_path):
    ledger, sent, consumed = books.generate(calendar := books.Calendar.on(date(2028, 1, 1))), [], []
    for period in (calendar.prior, calendar.current):
        quarter = Quarter(ledger, period, tmp_path)
        for written in quarter.batches[1::2]:
            (sent if written.name == "ledger_entries" else consumed).append(entry_ids(written))
        assert [*chain(*consumed)] == [*chain(*sent[:-1])] == entry_ids(quarter.extracts["landing.entries"])
    assert [*chain(*sent)] == [posting["posting_id"] for posting in ledger.postings]
    assert not any(batch in sent for batch in consumed)


def entry_ids(extract):
    return [key for (key,) in duckdb.sql(f"SELECT entry_id FROM {extract.scan}").fetchall()]


@pytest.mark.slow
def test_the_workbook_is_longer_in_the_second_quarter_and_the_same_in_every_load(tmp_path):
    ledger = books.generate(calendar := books.Calendar.on(date(2028, 1, 1)))
    (again := tmp_path / "again").mkdir()
    loads = (calendar.prior, tmp_path), (calendar.current, tmp_path), (calendar.current, again)
    prior, current, repeated = (Quarter(ledger, *each).extracts["rc_capital"] for each in loads)
    lengths = [openpyxl.load_workbook(each.path)["rc_balances"].max_row for each in (prior, current)]
    assert (lengths[0] < lengths[1], current.snapshot) == (True, repeated.snapshot)
