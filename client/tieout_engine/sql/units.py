"""Works out the unit of every column, from the sources' tags onward: money, a count, a rate or a label."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from enum import IntEnum, auto

from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from tieout_engine.digests import digest_of
from tieout_engine.sql.blocks import Block, Constants, Group, Plan, Scan, Select, Union, Windowed
from tieout_engine.sql.expressions import COUNTS, POINTERS, RANKINGS, branches_of, function_of, shown

KEEP_AMOUNTS = (exp.DataType.NUMERIC_TYPES | exp.DataType.TEXT_TYPES) - {exp.DataType.Type.BIT}
_ANY_ROW = 0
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
    home, scale = _ANY_ROW if size <= 1 else None, float(size) or 1
    is_odd_fraction = scale < 0.01 and not _is_power_of_ten(scale)
    return Measure(unit, home, scale=scale, has_odd_scale=not is_scale(scale), has_odd_divisor=is_odd_fraction)


def as_money(measure: Measure) -> Measure:
    return measure if measure.unit is Unit.NOTHING else replace(measure, unit=Unit.MONEY)


def combined(measures: Iterable[Measure], unit: Unit | None = None) -> Measure:
    """Returns the measure of a value that is made from several, or chosen among them."""
    measures = list(measures)
    homes = {each.home for each in measures} - {_ANY_ROW} or {_ANY_ROW}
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


def number_in(node: exp.Expr) -> Decimal | None:
    """Returns the value of a number that is written out, with or without a sign, quotes or a cast."""
    if isinstance(node, exp.Paren | exp.Cast | exp.Neg):
        inner = number_in(node.this)
        return -inner if inner and isinstance(node, exp.Neg) else inner
    try:
        number = Decimal(node.name) if isinstance(node, exp.Literal) else None
    except InvalidOperation:
        return None
    return number if number is not None and number.is_finite() else None


def is_division(node: exp.Expr) -> bool:
    return isinstance(node, exp.Div) or (isinstance(node, exp.Anonymous) and node.name.lower() == "decimal_division")


class Units:
    """Works out the measure of each column of each of a plan's blocks."""

    def __init__(self, plan: Plan, inputs: Sequence[Sequence[Measure]]) -> None:
        self._inputs = inputs
        self.of: dict[Block, list[Measure]] = {}
        # The blocks that have no rows, whatever the inputs hold.
        self._empty: set[Block] = set()
        for block in plan.blocks:
            if isinstance(block, Select) and _is_always_empty(block, self._empty):
                self._empty.add(block)
            self.of[block] = self._of_block(block)

    @property
    def digest(self) -> str:
        """Returns a digest of the inputs' measures. Homes are numbered, since they differ between processes."""
        measures = [each for columns in self._inputs for each in columns]
        homes = list(dict.fromkeys(each.home for each in measures))
        return digest_of([replace(m, home=None if m.home is None else homes.index(m.home)) for m in measures])

    def has_money(self, block: Block) -> bool:
        return any(each.unit is Unit.MONEY for each in self.of[block])

    def measure(self, node: exp.Expr, select: Select | None) -> Measure:
        """Returns the measure of an expression over a block's sources."""

        def of(*nodes: exp.Expr) -> list[Measure]:
            return [self.measure(each, select) for each in nodes]

        match node:
            case exp.Column() if select:
                source, column = select.position_of(node)
                found = self.of[select.sources[source].block][column]
                return replace(found, home=found.home and hash((source, found.home)))
            case exp.Null():
                return Measure(Unit.NOTHING, _ANY_ROW)
            case exp.Query():
                return Measure(Unit.UNTAGGED)
            case exp.Predicate() | exp.Connector() | exp.Not() | exp.Boolean() | exp.Sign():
                return Measure(Unit.SIGN, _ANY_ROW)
            case _ if (number := number_in(node)) is not None:
                return of_number(number)
            case exp.Paren() | exp.Neg() | exp.Nullif() | exp.Abs() | exp.Round():
                return self.measure(node.this, select)
            case exp.Cast():
                [inner] = of(node.this)
                if node.to.this in exp.DataType.NUMERIC_TYPES and inner.unit is Unit.LABEL:
                    return replace(inner, unit=Unit.UNTAGGED)
                is_kept = node.to.this in KEEP_AMOUNTS or inner.unit < Unit.LABEL or inner.unit is Unit.LITERAL
                return inner if is_kept else replace(inner, unit=Unit.LABEL)
            case exp.Add() | exp.Sub() if _comes_to_nothing(node):
                return Measure(Unit.NOTHING, _ANY_ROW)
            case exp.Add() | exp.Sub():
                sides = of(node.left, node.right)
                # Two signs can add up to more than one.
                is_literal = all(each.unit is Unit.SIGN for each in sides)
                return combined(sides, Unit.LITERAL) if is_literal else mixed(sides, node)
            case exp.Mul():
                return product(*of(node.left, node.right))
            case _ if is_division(node) or isinstance(node, exp.IntDiv):
                return quotient(*of(*list(node.iter_expressions())[:2]), node)  # type: ignore[call-arg, arg-type]
            case exp.Case() | exp.If() | exp.Coalesce() | exp.Greatest() | exp.Least():
                return mixed(of(*filter(_can_be_taken, branches_of(node))), node)
        arguments = of(*(each for each in node.iter_expressions() if each.find(exp.Column, exp.Query)))
        return _of_function(node, arguments)

    def _of_block(self, block: Block) -> list[Measure]:
        columns = range(len(block.columns))
        match block:
            case Scan():
                return [replace(each, is_aggregated=False) for each in self._inputs[block.input]]  # they are on file
            case Constants():
                listed = ([self.measure(each, None) for each in block.values(n)] for n in columns)
                return [combined(each) if each else Measure(Unit.LITERAL) for each in listed]
            case Select() if block in self._empty:
                return [Measure(Unit.NOTHING, _ANY_ROW) for _ in columns]
            case Select():
                return [self.measure(output, block) for output in block.outputs]
            case Group():
                keys = (replace(each, home=None) for each in self.of[block.members])
                measures = [_aggregated(function, each) for function, each in zip(block.aggregates, keys, strict=True)]
                is_empty = block.members in self._empty
                return [
                    replace(each, unit=Unit.NOTHING) if is_empty or _is_always_null(block.members, n) else each
                    for n, each in enumerate(measures)
                ]
            case Windowed():
                return [_aggregated(*each) for each in zip(block.windows, self.of[block.members], strict=True)]
            case Union():
                return [_united([self.of[branch][n] for branch in block.branches], block.columns[n]) for n in columns]


def _comes_to_nothing(node: exp.Add | exp.Sub) -> bool:
    left, right = node.left.unnest(), node.right.unnest()
    if isinstance(left, exp.Null) or isinstance(right, exp.Null):
        return True
    if isinstance(node, exp.Sub):
        return bool(left == right)
    return any(isinstance(one, exp.Neg) and one.this.unnest() == other for one, other in ((left, right), (right, left)))


def _is_never_true(condition: exp.Expr | None) -> bool:
    if condition is None or condition.find(exp.Query):
        return False
    parts = condition.flatten() if isinstance(condition, exp.And) else [condition]
    fixed = (each for each in parts if not each.find(exp.Column))
    return any(simplify(exp.paren(each)).unnest() in (exp.false(), exp.null()) for each in fixed)


def _is_always_empty(block: Select, empty: set[Block]) -> bool:
    is_empty = False
    for source in block.sources:
        side, condition = (source.join.side, source.join.args.get("on")) if source.join else ("", None)
        if side in ("RIGHT", "FULL"):
            is_empty = False
        elif not side and not (source.join and source.join.kind == "ANTI"):
            is_empty = is_empty or _is_never_true(condition) or source.block in empty
    return is_empty or _is_never_true(block.where)


def _is_always_null(select: Block, column: int) -> bool:
    if not isinstance(select, Select):
        return False
    output = select.outputs[column]
    taken = filter(_can_be_taken, branches_of(output)) if isinstance(output, exp.Case | exp.If) else [output]
    return all(isinstance(each, exp.Null) for each in taken)


def _can_be_taken(branch: exp.Expr) -> bool:
    choice = branch.parent
    is_searched = isinstance(choice, exp.If) and not (isinstance(choice.parent, exp.Case) and choice.parent.this)
    return not (choice and is_searched and branch.arg_key == "true" and _is_never_true(choice.this))


def mixed(measures: list[Measure], piece: exp.Expr | str) -> Measure:
    """Returns the measure of values that are added or chosen among. A literal beside money is a constant amount."""
    result = combined(measures)
    is_amount = result.unit is Unit.MONEY or (result.unit is Unit.UNTAGGED and (result.is_total or result.scale > 1e4))
    if is_amount and not result.typed and any(each.unit is Unit.LITERAL for each in measures):
        return replace(result, typed=piece if isinstance(piece, str) else shown(piece))
    return result


def _united(branches: list[Measure], name: str) -> Measure:
    homes = tuple(each.home for each in branches)
    return replace(mixed(branches, f"{name} in a UNION"), home=None if None in homes else hash(homes))


def product(left: Measure, right: Measure) -> Measure:
    low, high = sorted((left.unit, right.unit))
    left = replace(left, scale=left.scale * right.scale)
    right = replace(right, scale=left.scale)
    if low is Unit.NOTHING:
        return combined([left, right], low)
    if low >= Unit.SQUARED:
        return combined([left, right], Unit.SQUARED)
    return combined([left, right], Unit.RATE if (low, high) == (Unit.RATE, Unit.LITERAL) else high)


def quotient(top: Measure, bottom: Measure, node: exp.Expr | str) -> Measure:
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
    if isinstance(node, exp.IntDiv):
        result = _after_function(result)
    is_typed = bottom.unit is Unit.MONEY and top.unit is Unit.LITERAL and not result.typed
    result = replace(result, typed=node if isinstance(node, str) else shown(node)) if is_typed else result
    return replace(result, is_total=False) if is_ratio(bottom) else result


def _of_function(node: exp.Expr, arguments: list[Measure]) -> Measure:
    """Returns the measure of a function's result, which has the unit of its data. One of literals is a literal."""
    from_rows = [each.unit for each in arguments if each.unit not in (Unit.NOTHING, Unit.SIGN, Unit.LITERAL)]
    if from_rows:
        return _after_function(combined(arguments, max(from_rows)))
    keeps_zero = isinstance(node, exp.Floor | exp.Ceil | exp.Trunc)
    is_zero = keeps_zero and {each.unit for each in arguments} == {Unit.NOTHING}
    return replace(combined(arguments, Unit.NOTHING if is_zero else Unit.LITERAL), home=None)


def _after_function(measure: Measure) -> Measure:
    return replace(measure, scale=1, scale_before_function=measure.scale)


def _aggregated(call: exp.Expr | None, argument: Measure) -> Measure:
    if call is None:
        return argument
    function = function_of(call)
    if isinstance(function, RANKINGS):
        return Measure(Unit.LABEL)
    if isinstance(function, (*POINTERS, exp.Min, exp.Max)):
        return replace(argument, home=None)
    if isinstance(function, COUNTS) or (isinstance(function, exp.Sum) and argument.unit is Unit.SIGN):
        return Measure(Unit.COUNT, None, True, True)
    unit = Unit.RATE if argument.unit is Unit.SIGN else argument.unit
    return replace(argument, unit=unit, home=None, is_total=isinstance(function, exp.Sum), is_aggregated=True)
