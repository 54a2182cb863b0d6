"""Converts and compares the values in a formula. Numbers are fractions, so that a quotient is exact too."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from fractions import Fraction

from lineage_app.formats.formulas.trees import Value
from tieout_engine import money

MAX_BITS = 20_000
MAX_TEXT_LENGTH = 20_000
_NUMBER = re.compile(r"[-+]?[0-9]{1,60}(\.[0-9]{1,60})?")
_ANSWERS = dict.fromkeys(("true", "yes", "y"), True) | dict.fromkeys(("false", "no", "n"), False)
_KINDS = {Fraction: "a number", str: "text", bool: "TRUE or FALSE", date: "a date"}


class NotRun(Exception):
    """Raised where a formula has no value. The reason never quotes a value, which its reader may not be allowed."""


class Missing(NotRun):
    """Raised for an item that was not reported."""


def number(value: Value) -> Fraction:
    if isinstance(value, Fraction):
        return value
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        return Fraction(value)
    raise _mismatch(value, Fraction)


def as_decimal(value: Value) -> Decimal:
    """Returns a number as a decimal. Raises `decimal.Inexact` for one that has no end."""
    return Decimal(money.plain(money.in_units(*map(Decimal, number(value).as_integer_ratio())), places=0))


def whole(value: Value) -> int:
    """Returns a count of digits or characters."""
    return max(min(int(number(value)), MAX_TEXT_LENGTH), -MAX_TEXT_LENGTH)


def truth(value: Value) -> bool:
    """Returns a condition's value. A yes-or-no item is filed as text."""
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and (answer := _ANSWERS.get(value.strip().casefold())) is not None:
        return answer
    raise _mismatch(value, bool)


def text(value: Value) -> str:
    if isinstance(value, Fraction) and value.denominator == 1 and value.numerator.bit_length() < 1000:
        return str(value.numerator)
    if isinstance(value, str):
        return value
    raise _mismatch(value, str)


def day(value: Value) -> date:
    """Returns a date, which an item can give as 2026-09-30 or 20260930."""
    if isinstance(value, date):
        return value
    with suppress(ValueError, NotRun):
        return date.fromisoformat(text(value).strip())
    raise _mismatch(value, date)


def comparable(left: Value, right: Value) -> tuple[Value, Value]:
    """Returns both values in one type. As in a spreadsheet, text is compared without regard to letter case."""
    kinds = {type(left), type(right)}
    if date in kinds:
        return day(left), day(right)
    if bool in kinds:
        return _flag(left), _flag(right)
    if Fraction in kinds:
        return number(left), number(right)
    with suppress(NotRun):
        return truth(left), truth(right)
    return text(left).casefold(), text(right).casefold()


def bounded(value: Value) -> Value:
    """Returns a result, unless it has grown too large to go on with."""
    if isinstance(value, Fraction) and value.numerator.bit_length() + value.denominator.bit_length() > MAX_BITS:
        raise NotRun("A number in it has too many digits.")
    if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
        raise NotRun("A text in it is too long.")
    return value


def _flag(value: Value) -> bool:
    return value in (1, "1") if value in (0, 1, "0", "1") else truth(value)


def _mismatch(value: Value, wanted: type) -> NotRun:
    return NotRun(f"It has {_KINDS[type(value)]} where it needs {_KINDS[wanted]}.")
