"""Parses days as people write them. 01/02/2026 can be two days, and the caller settles which."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>{'|'.join(_NAMES)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>\d{1,2})"
_YEAR = r"(?P<year>\d{4}|\d{2})"
_MONTH_FIRST, _DAY_FIRST = rf"{_MONTH}[./-]{_DAY}[./-]{_YEAR}", rf"{_DAY}[./-]{_MONTH}[./-]{_YEAR}"
_SPELLINGS = {
    spelling: re.compile(rf"(?<![0-9])(?<![0-9][./-]){spelling}(?![0-9])", re.IGNORECASE | re.ASCII)
    for spelling in (
        rf"(?P<year>\d{{4}})[./-]{_MONTH}[./-]{_DAY}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        _MONTH_FIRST,
        _DAY_FIRST,
        rf"{_DAY}[ .-]{{0,2}}{_NAME}[ ,-]{{0,2}}{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
}
# With the separator, because 30.09.2026 says nothing of how the writer of 01/02/2026 meant it.
_ORDERS = {_DAY_FIRST: {mark: f"d{mark}m" for mark in "./-"}, _MONTH_FIRST: {mark: f"m{mark}d" for mark in "./-"}}
_EVERY_ORDER = [order for orders in _ORDERS.values() for order in orders.values()]
_MONTH_OF_YEAR = re.compile(rf"\b{_NAME},?[ -](?P<year>20\d\d)\b", re.IGNORECASE | re.ASCII)
_QUARTERS = [
    re.compile(rf"\b{spelling}\b", re.IGNORECASE | re.ASCII)
    for spelling in (r"Q(?P<quarter>[1-4])[ /-](?P<year>20\d\d)", r"(?P<year>20\d\d)[ /-]?Q(?P<quarter>[1-4])")
]
_WEEKDAY = re.compile(r"\A(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? ", re.IGNORECASE)


def days_in(text: str) -> frozenset[date]:
    """Returns every day that some part of the text could mean."""
    text = " ".join(text.split())
    return frozenset(day for each in _SPELLINGS.values() for found in each.finditer(text) if (day := _day(found)))


def day_readings(text: str) -> dict[str, date]:
    """Returns the day that the whole text means, under each order of day and month. The year needs four digits."""
    readings, text = {}, _WEEKDAY.sub("", text)
    for spelling, pattern in _SPELLINGS.items():
        if (found := pattern.fullmatch(text)) and len(found["year"]) == 4 and (day := _day(found)):
            if spelling not in _ORDERS:
                return dict.fromkeys(_EVERY_ORDER, day)
            readings[_ORDERS[spelling][text[-5]]] = day
    return readings


def _day(found: re.Match[str]) -> date | None:
    year, month = found["year"], found["month"].lower()
    with suppress(ValueError):
        number = _NAMES.index(month) + 1 if month in _NAMES else int(month)
        return date(int(year if len(year) == 4 else f"20{year}"), number, int(found["day"]))
    return None


def dates_in(text: str) -> Iterator[tuple[str, set[date], str]]:
    """Yields, for each date in a text: the words since the last one, the days that it could be, and what follows."""
    text, end = " ".join(text.split()), 0
    spans = defaultdict(set)
    for found in (found for each in _SPELLINGS.values() for found in each.finditer(text)):
        if day := _day(found):
            spans[found.span()].add(day)
    for (start, stop), days in sorted(spans.items()):
        yield text[end:start], days, text[stop:]
        end = stop


def months_in(text: str) -> set[date]:
    """Returns the last day of each month or calendar quarter that a text names, as in "June 2026" or "Q2 2026"."""
    months = [(found["year"], _NAMES.index(found["month"].lower()) + 1) for found in _MONTH_OF_YEAR.finditer(text)]
    months += [(found["year"], 3 * int(found["quarter"])) for each in _QUARTERS for found in each.finditer(text)]
    return {date(int(year), month, calendar.monthrange(int(year), month)[1]) for year, month in months}


def is_month_end(day: date) -> bool:
    return day.day == calendar.monthrange(day.year, day.month)[1]
