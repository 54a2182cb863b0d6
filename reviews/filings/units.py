"""The units that a filing's amounts can be in."""

from decimal import Decimal

from tieout_engine import money

UNITS = {
    Decimal("0.01"): "to the cent",
    Decimal(1): "in whole {}",
    Decimal(1000): "in thousands of {}",
    Decimal(1000000): "in millions of {}",
}


def unit_for(rounding: Decimal) -> Decimal:
    """Returns what the form counts in: the rounding where that is thousands or millions, or else 1."""
    return rounding if rounding > 1 and rounding in UNITS else Decimal(1)


def in_words(rounding: Decimal, currency: str) -> str:
    words = UNITS.get(rounding) or f"rounded to the nearest {money.plain(rounding, places=0)}"
    return words.format(money.name_of(currency))
