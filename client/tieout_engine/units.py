"""Defines what a number can stand for, and the units of sums, products and quotients, in SQL or in a workbook."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import IntEnum, auto

ANY_ROW = 0
# Names a piece of logic. Writing out SQL is slow, so it can be left until it is needed.
Piece = str | Callable[[], str]
# What a ratio is scaled by: up to 12.5, as in risk weights; percentages and basis points, with or without the number
# of periods in a year; and counts of weeks and days. Any other literal beside a ratio is an amount that it shares out.
SMALL_SCALE = 12.5
SCALES = (
    *(100, 200, 400, 1000, 1200, 5200, 10_000, 36_000, 36_500, 36_525, 36_600),
    *(13, 24, 26, 28, 29, 30, 31, 52, 60, 89, 90, 91, 92, 180, 181, 182, 183, 184),
    *(252, 270, 273, 274, 360, 364, 365, 365.25, 366),
)  # fmt: skip


class Unit(IntEnum):
    """Lists what a number can stand for. Where two units meet in one column, the column has the later of the two."""

    NOTHING = auto()  # NULL or 0, whatever the rows hold
    SIGN = auto()  # 1, -1 or 0
    LABEL = auto()  # text, a date, or a number worked out from one
    RATE = auto()
    COUNT = auto()
    LITERAL = auto()  # written in the SQL
    UNTAGGED = auto()  # a source's number, which may be money
    SQUARED = auto()  # money times money, as on the way to a share of a total
    MONEY = auto()


@dataclass(frozen=True)
class Measure:
    """Describes what a column's numbers stand for, and how they were worked out."""

    unit: Unit
    # Two columns with the same home take their values from one source row. None where there is no one such row.
    home: int | None = None
    # Whether it is a sum or a count, and whether any aggregate had a hand in it.
    is_total: bool = False
    is_aggregated: bool = False
    # The SQL of an amount from no row that has been mixed into it.
    typed: str = ""
    # The product of the literals that have multiplied it; and the same before the last function that it went through.
    scale: float = 1
    scale_before_function: float | None = None
    # Whether one of them was no ratio's scale, and has not been divided out since.
    has_odd_scale: bool = False
    # Whether such a literal, other than a power of ten, has divided it. As a denominator, it then multiplies the ratio.
    has_odd_divisor: bool = False


def of_source(table: str, *, is_number: bool) -> Measure:
    return Measure(Unit.UNTAGGED if is_number else Unit.LABEL, hash(table) or 1)


def of_number(number: Decimal | float) -> Measure:
    size = Decimal(number).copy_abs()
    unit = Unit.LITERAL if size not in (0, 1) else Unit.SIGN if size else Unit.NOTHING
    home, scale = ANY_ROW if size <= 1 else None, float(size) or 1
    is_odd_fraction = scale < 0.01 and not _is_power_of_ten(scale)
    return Measure(unit, home, scale=scale, has_odd_scale=not is_scale(scale), has_odd_divisor=is_odd_fraction)


def as_money(measure: Measure) -> Measure:
    return measure if measure.unit is Unit.NOTHING else replace(measure, unit=Unit.MONEY)


def combined(measures: Iterable[Measure], unit: Unit | None = None) -> Measure:
    """Returns the measure of a value that is made from several, or chosen among them."""
    measures = list(measures)
    homes = {each.home for each in measures} - {ANY_ROW} or {ANY_ROW}
    return Measure(
        unit or max((each.unit for each in measures), default=Unit.NOTHING),
        homes.pop() if len(homes) == 1 else None,
        any(each.is_total for each in measures),
        any(each.is_aggregated for each in measures),
        next((each.typed for each in measures if each.typed), ""),
        max((each.scale for each in measures if each.unit is not Unit.NOTHING), default=1),
        next((each.scale_before_function for each in measures if each.scale_before_function), None),
        any(each.has_odd_scale for each in measures),
        any(each.has_odd_divisor for each in measures),
    )


def is_scale(size: float) -> bool:
    return size <= SMALL_SCALE or any(math.isclose(size, each) for each in SCALES)


def _is_power_of_ten(size: float) -> bool:
    return size > 0 and round(math.log10(size), 9).is_integer()


def is_ratio(divisor: Measure) -> bool:
    """Returns whether dividing by this gives a ratio. An amount divided by a rate is still a sum of rows."""
    return divisor.is_total or divisor.unit in (Unit.COUNT, Unit.SQUARED, Unit.MONEY)


def mixed(measures: list[Measure], piece: Piece) -> Measure:
    """Returns the measure of values that are added or chosen among. A literal beside money is a constant amount."""
    result = combined(measures)
    is_amount = result.unit is Unit.MONEY or (result.unit is Unit.UNTAGGED and (result.is_total or result.scale > 1e4))
    if is_amount and not result.typed and any(each.unit is Unit.LITERAL for each in measures):
        return replace(result, typed=_text(piece))
    return result


def product(left: Measure, right: Measure) -> Measure:
    low, high = sorted((left.unit, right.unit))
    left = replace(left, scale=left.scale * right.scale)
    right = replace(right, scale=left.scale)
    if low is Unit.NOTHING:
        return combined([left, right], low)
    if low >= Unit.SQUARED:
        return combined([left, right], Unit.SQUARED)
    return combined([left, right], Unit.RATE if (low, high) == (Unit.RATE, Unit.LITERAL) else high)


def quotient(top: Measure, bottom: Measure, piece: Piece) -> Measure:
    unit: Unit
    if top.unit is Unit.NOTHING:
        unit = top.unit
    elif bottom.unit is Unit.MONEY:
        unit = Unit.MONEY if top.unit is Unit.SQUARED else Unit.RATE
    elif top.unit >= Unit.UNTAGGED:
        unit = top.unit
    elif bottom.unit in (Unit.SIGN, Unit.LITERAL) and not bottom.is_total:
        unit = Unit.LITERAL if top.unit is Unit.SIGN else top.unit
    else:
        unit = Unit.LITERAL if top.unit is Unit.LITERAL and not is_ratio(bottom) else Unit.RATE
    result = replace(combined([top, bottom], unit), scale=top.scale / bottom.scale if bottom.scale else math.inf)
    # A weight is divided out in `amount * 85 / 100`, and a rate of exchange that both amounts have in their ratio.
    is_divided_out = result.scale <= SMALL_SCALE or (bottom.has_odd_scale and bottom.unit is Unit.MONEY)
    is_odd = (top.has_odd_scale and not is_divided_out) or (bottom.has_odd_divisor and not is_scale(result.scale))
    divides_oddly = bottom.unit is Unit.LITERAL and bottom.has_odd_scale and not _is_power_of_ten(bottom.scale)
    result = replace(result, has_odd_scale=is_odd, has_odd_divisor=top.has_odd_divisor or divides_oddly)
    is_typed = bottom.unit is Unit.MONEY and top.unit is Unit.LITERAL and not result.typed
    result = replace(result, typed=_text(piece)) if is_typed else result
    return replace(result, is_total=False) if is_ratio(bottom) else result


def after_function(measure: Measure) -> Measure:
    return replace(measure, scale=1, scale_before_function=measure.scale)


def _text(piece: Piece) -> str:
    return piece if isinstance(piece, str) else piece()
