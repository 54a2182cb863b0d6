"""Exact arithmetic on amounts. Python's default context would round at 28 digits, and DuckDB's decimals have 38."""

from collections.abc import Iterable
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import reduce

ZERO = Decimal(0)
CENT = Decimal("0.01")
_exact = Context(prec=200, traps=[Inexact, InvalidOperation])


def total(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(_exact.add, amounts, ZERO)


def difference(amount: Decimal, less: Decimal) -> Decimal:
    return _exact.subtract(amount, less)


def in_units(amount: Decimal, unit: Decimal) -> Decimal:
    """How many of a unit, which must be a power of ten."""
    return _exact.normalize(_exact.divide(amount, unit))


def from_units(count: Decimal, unit: Decimal) -> Decimal:
    return _exact.multiply(count, unit)


def to_nearest(amount: Decimal, unit: Decimal) -> Decimal:
    """Halves round away from zero."""
    units, left_over = _exact.divmod(amount.copy_abs(), unit)
    if _exact.multiply(left_over, 2) >= unit:
        units = _exact.add(units, 1)
    return _exact.multiply(units, unit).copy_sign(amount)


def plain(amount: Decimal, *, places: int = 2, separators: bool = False) -> str:
    """Every significant digit, at least `places` decimals, no exponent and no negative zero."""
    whole, _, fraction = format(amount if amount else ZERO, ",f" if separators else "f").partition(".")
    fraction = fraction.rstrip("0").ljust(places, "0")
    return f"{whole}.{fraction}" if fraction else whole


def accounting(amount: Decimal, *, places: int = 2, symbol: str = "") -> str:
    """With separators, and a negative amount in parentheses."""
    text = symbol + plain(amount.copy_abs(), places=places, separators=True)
    return f"({text})" if amount < 0 else text


def dollars(amount: Decimal) -> str:
    return accounting(amount, symbol="$")
