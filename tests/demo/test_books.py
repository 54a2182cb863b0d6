from datetime import date
from decimal import Decimal

import pytest

from reviews.demo import books, report
from reviews.demo.pipeline import Quarter


@pytest.mark.parametrize(
    ("today", "current"),
    [("2027-01-01", "2026-12-31"), ("2027-03-31", "2026-12-31"), ("2028-04-01", "2028-03-31")],
)
def test_the_quarter_being_closed_is_the_last_that_has_ended(today, current):
    assert str(books.Calendar.on(date.fromisoformat(today)).current) == current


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
