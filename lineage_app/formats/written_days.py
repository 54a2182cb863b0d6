"""Days as people write them. 01/02/2026 is two days, and the caller settles which."""

import calendar
import re
from contextlib import suppress
from datetime import date

_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>{'|'.join(_NAMES)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>\d{1,2})"
_YEAR = r"(?P<year>\d{4}|\d{2})"
_SPELLINGS = [
    re.compile(rf"(?<![0-9])(?<![0-9][./-]){spelling}(?![0-9])", re.IGNORECASE | re.ASCII)
    for spelling in (
        rf"(?P<year>\d{{4}})[./-]{_MONTH}[./-]{_DAY}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_MONTH}[./-]{_DAY}[./-]{_YEAR}",
        rf"{_DAY}[./-]{_MONTH}[./-]{_YEAR}",
        rf"{_DAY}[ .-]{{0,2}}{_NAME}[ ,-]{{0,2}}{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
]


def days_in(text: str) -> frozenset[date]:
    """Every day that some part of the text could mean."""
    days = set()
    text = " ".join(text.split())
    for found in (found for spelling in _SPELLINGS for found in spelling.finditer(text)):
        year, month = found["year"], found["month"].lower()
        with suppress(ValueError):
            number = _NAMES.index(month) + 1 if month in _NAMES else int(month)
            days.add(date(int(year if len(year) == 4 else f"20{year}"), number, int(found["day"])))
    return frozenset(days)


def month_ends_in(text: str) -> frozenset[date]:
    """For a title, where any other day is more likely when it was printed."""
    return frozenset(day for day in days_in(text) if day.day == calendar.monthrange(day.year, day.month)[1])
