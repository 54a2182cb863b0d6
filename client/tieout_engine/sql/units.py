"""Works out the unit of every column, from the sources' tags onward: money, a count, a rate or a label."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import partial

from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from tieout_engine.digests import digest_of
from tieout_engine.sql.blocks import Block, Constants, Group, Plan, Scan, Select, Union, Windowed
from tieout_engine.sql.expressions import COUNTS, POINTERS, RANKINGS, branches_of, function_of, shown
from tieout_engine.units import ANY_ROW, Measure, Unit, after_function, combined, mixed, of_number, product, quotient

KEEP_AMOUNTS = (exp.DataType.NUMERIC_TYPES | exp.DataType.TEXT_TYPES) - {exp.DataType.Type.BIT}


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
                return Measure(Unit.NOTHING, ANY_ROW)
            case exp.Query():
                return Measure(Unit.UNTAGGED)
            case exp.Predicate() | exp.Connector() | exp.Not() | exp.Boolean() | exp.Sign():
                return Measure(Unit.SIGN, ANY_ROW)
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
                return Measure(Unit.NOTHING, ANY_ROW)
            case exp.Add() | exp.Sub():
                sides = of(node.left, node.right)
                # Two signs can add up to more than one.
                is_literal = all(each.unit is Unit.SIGN for each in sides)
                return combined(sides, Unit.LITERAL) if is_literal else mixed(sides, partial(shown, node))
            case exp.Mul():
                return product(*of(node.left, node.right))
            case _ if is_division(node) or isinstance(node, exp.IntDiv):
                top, bottom = of(*list(node.iter_expressions())[:2])
                result = quotient(top, bottom, partial(shown, node))
                return after_function(result) if isinstance(node, exp.IntDiv) else result
            case exp.Case() | exp.If() | exp.Coalesce() | exp.Greatest() | exp.Least():
                return mixed(of(*filter(_can_be_taken, branches_of(node))), partial(shown, node))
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
                return [Measure(Unit.NOTHING, ANY_ROW) for _ in columns]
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


def _united(branches: list[Measure], name: str) -> Measure:
    homes = tuple(each.home for each in branches)
    return replace(mixed(branches, f"{name} in a UNION"), home=None if None in homes else hash(homes))


def _of_function(node: exp.Expr, arguments: list[Measure]) -> Measure:
    """Returns the measure of a function's result, which has the unit of its data. One of literals is a literal."""
    from_rows = [each.unit for each in arguments if each.unit not in (Unit.NOTHING, Unit.SIGN, Unit.LITERAL)]
    if from_rows:
        return after_function(combined(arguments, max(from_rows)))
    keeps_zero = isinstance(node, exp.Floor | exp.Ceil | exp.Trunc)
    is_zero = keeps_zero and {each.unit for each in arguments} == {Unit.NOTHING}
    return replace(combined(arguments, Unit.NOTHING if is_zero else Unit.LITERAL), home=None)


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
