"""Does exact arithmetic on amounts. Python's default context would round at 28 digits, and DuckDB has 38."""

from collections.abc import Iterable
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import reduce
from typing import NamedTuple

ZERO = Decimal(0)
CENT = Decimal("0.01")
DOLLAR = "USD"
# Any other currency goes by its code.
_CURRENCIES = {DOLLAR: ("$", "dollars"), "EUR": ("€", "euros"), "GBP": ("£", "pounds"), "JPY": ("¥", "yen")}
_exact = Context(prec=200, traps=[Inexact, InvalidOperation])
# A double holds about 16 digits, and a sum of many holds fewer. The least allows for operands that are not in sight,
# and the most leaves an amount with four decimals alone.
_NOISE, _LEAST_NOISE, _MOST_NOISE = Decimal("1e-14"), Decimal("1e-8"), Decimal("1e-4")


def total(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(_exact.add, amounts, ZERO)


def difference(amount: Decimal, less: Decimal) -> Decimal:
    return _exact.subtract(amount, less)


def in_units(amount: Decimal, unit: Decimal) -> Decimal:
    """Returns an amount as a number of units, such as thousands. The unit must be a power of ten."""
    return _exact.normalize(_exact.divide(amount, unit))


def from_units(count: Decimal, unit: Decimal) -> Decimal:
    return _exact.multiply(count, unit)


def to_nearest(amount: Decimal, unit: Decimal) -> Decimal:
    """Rounds an amount to a multiple of the unit. Halves round away from zero."""
    units, left_over = _exact.divmod(amount.copy_abs(), unit)
    if _exact.multiply(left_over, 2) >= unit:
        units = _exact.add(units, 1)
    return _exact.multiply(units, unit).copy_sign(amount)


def without_noise(amount: Decimal, beside: Decimal | None = None) -> Decimal:
    """Returns an amount without what floating point left in its last digits, for people to read.

    99006.34999999993 is 99006.35, and 0.00000000007 is 0, but 33.3333333333 and 0.000125 stay as they are. A difference
    has the noise of its operands, so give one of them as `beside`.
    """
    if amount.same_quantum(CENT):
        return amount
    size = max(amount.copy_abs(), (beside or ZERO).copy_abs())
    noise = min(max(size * _NOISE, _LEAST_NOISE), _MOST_NOISE)
    # Beyond the cents, only a run of five zeros or nines is taken for noise.
    for places in range(2, 7):
        short = to_nearest(amount, Decimal(1).scaleb(-places))
        if difference(amount, short).copy_abs() < (noise if places == 2 else Decimal(1).scaleb(-places - 5)):
            return short
    return amount


def plain(amount: Decimal, *, places: int = 2, separators: bool = False) -> str:
    """Formats an amount with every significant digit, at least `places` decimals, and no exponent or negative zero."""
    whole, _, fraction = format(amount if amount else ZERO, ",f" if separators else "f").partition(".")
    fraction = fraction.rstrip("0").ljust(places, "0")
    return f"{whole}.{fraction}" if fraction else whole


def accounting(amount: Decimal, *, places: int = 2, symbol: str = "", exact: bool = False) -> str:
    """Formats an amount for people: with separators, in parentheses if negative, and without noise unless `exact`."""
    amount = amount if exact else without_noise(amount)
    text = symbol + plain(amount.copy_abs(), places=places, separators=True)
    return f"({text})" if amount < 0 else text


def symbol_of(currency: str) -> str:
    return _CURRENCIES[currency][0] if currency in _CURRENCIES else f"{currency}\xa0"


def name_of(currency: str) -> str:
    """Returns the currency's name in the plural."""
    return _CURRENCIES[currency][1] if currency in _CURRENCIES else currency


class Scale(NamedTuple):
    """Says how one line's numbers are rounded and written."""

    step: Decimal
    prefix: str = ""
    suffix: str = ""
    places: int = 0

    def text(self, number: Decimal, *, exact: bool = False) -> str:
        """Formats a number in full, as in $4,217,893.41, 6,500 or 32.9427%."""
        return accounting(number, places=self.places, symbol=self.prefix, exact=exact) + self.suffix


def in_currency(amount: Decimal, currency: str) -> str:
    return accounting(amount, symbol=symbol_of(currency))
