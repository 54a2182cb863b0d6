"""Takes an amount's expression apart.

Only values that are not NULL are ever taken apart, so neither is any term that applies.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlglot import exp

from tieout_engine.sql.blocks import ROWS, Select
from tieout_engine.sql.coverage import function_name
from tieout_engine.sql.expressions import branches_of, shown
from tieout_engine.sql.operators import ROW
from tieout_engine.sql.terms.arms import Choice, check_count
from tieout_engine.sql.terms.term import Guard, Term, TermKind
from tieout_engine.sql.units import KEEP_AMOUNTS, Units, is_division, number_in
from tieout_engine.text import quoted
from tieout_engine.units import SCALES, SMALL_SCALE, Measure, Unit, is_ratio, is_scale

# The most that a literal can scale a ratio by, as it does for percentages and for basis points.
PERCENT, BASIS_POINTS = 100, 10_000
# Or else a percentage for a year of days or of four quarters, or basis points for a year of quarters or of months.
_ANNUAL = (36_000, 36_400, 36_500, 36_525, 36_600, 36_800, 40_000, 120_000)
# Of the two sides of a product, the later here carries the amount.
_CARRIERS = (
    *(Unit.NOTHING, Unit.SIGN, Unit.LITERAL, Unit.LABEL, Unit.COUNT),
    *(Unit.RATE, Unit.UNTAGGED, Unit.SQUARED, Unit.MONEY),
)
# Every operand of these is a part of the result, and none is a setting.
_OF_AMOUNTS = (exp.Div, exp.Array, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseLeftShift)
_TAG_IT = "They are multiplied, so give the tag `amount` to the source column that holds it."
_UNJOINED = "An amount comes from a subquery that cannot be joined in. Write it as a join."


def terms_of(
    select: Select,
    column: int,
    units: Units,
    values_of: Callable[[exp.Expr], list[exp.Expr]] = branches_of,
    *,
    with_constants: bool = True,
) -> list[Term]:
    """Returns the signed terms whose sum is a column of a block, or its row count for `ROWS`.

    `values_of` gives the values that a CASE or its like chooses among.
    """
    if column == ROWS:
        return _counting_terms(select, units)
    expression = select.outputs[column]
    if is_indicator(expression) and expression.find(exp.Column):  # a 1 that a row's own values chose counts that row
        return _counting_terms(select, units, Guard.of(exp.cast(exp.paren(expression), "BOOLEAN")))
    splitter = _Splitter(select, units, values_of, with_constants)
    terms = list(splitter.split(expression, Term(TermKind.OPAQUE, expression)))
    check_count(len(terms))
    return terms


def _counting_terms(select: Select, units: Units, *guards: Guard) -> list[Term]:
    """Returns the terms of a count. A joined row counts for the first table with money, or else its first table."""
    terms: list[Term] = []
    for source in sorted(select.sources, key=lambda each: not units.has_money(each.block)):
        row = exp.column(ROW, source.alias, quoted=True)
        terms.append(Term(TermKind.COLUMN, row, guards=(*guards, _is_present(row))))
        guards += (Guard.of(row.is_(exp.null())),)
    return terms or [Term(TermKind.CONSTANT, exp.Literal.number(1), guards=guards)]


def is_indicator(expression: exp.Expr) -> bool:
    """Returns whether an expression can only be 0 or 1, so that its sum is a count."""
    if isinstance(expression, exp.Case | exp.If):
        return all(map(is_indicator, branches_of(expression)))
    if isinstance(expression, exp.Cast | exp.Paren):
        return is_indicator(expression.this)
    if isinstance(expression, exp.Literal):
        return expression.is_int and expression.name in ("0", "1")
    return isinstance(expression, exp.Null | exp.Predicate)


@dataclass
class _Splitter:
    select: Select
    units: Units
    values_of: Callable[[exp.Expr], list[exp.Expr]]
    with_constants: bool

    def split(self, node: exp.Expr, so_far: Term) -> Iterator[Term]:
        match node:
            case exp.Null():
                return
            case exp.Column():
                yield replace(so_far, kind=TermKind.COLUMN, value=node)
            case exp.Query():
                yield replace(so_far, kind=TermKind.UNREACHABLE, value=node, remark=_UNJOINED)
            case _ if not node.find(exp.Column, exp.Query):
                yield from [replace(so_far, kind=TermKind.CONSTANT, value=node)] if self.with_constants else ()
            case exp.Paren() | exp.Nullif():
                yield from self.split(node.this, so_far)
            case exp.Neg():
                yield from self.split(node.this, _negated(so_far))
            case exp.Add() | exp.Sub():
                yield from self._added(node.left, self._unit(node.right), so_far)
                signed = _negated(so_far) if isinstance(node, exp.Sub) else so_far
                yield from self._added(node.right, self._unit(node.left), signed)
            case exp.Mul():
                yield from self._product(node, so_far)
            case exp.Div():
                yield from self._quotient(node, so_far)
            case _ if is_division(node):
                left, right = (exp.paren(each) for each in node.expressions[:2])
                yield from self._rounded(node, exp.Div(this=left, expression=right), so_far)
            case exp.Round() | exp.Cast() if isinstance(node, exp.Round) or node.to.this in KEEP_AMOUNTS:
                yield from self._rounded(node, node.this, so_far)
            case exp.Abs():
                sign = exp.case().when(exp.paren(node.this) < 0, "-1").else_("1")
                yield from self.split(node.this, replace(so_far, factors=(*so_far.factors, sign)))
            case exp.Case() | exp.If() | exp.Coalesce() | exp.Greatest() | exp.Least():
                # A CASE can lay out a form, whose lines have different units.
                is_form, alone = isinstance(node, exp.Case | exp.If), replace(so_far, guards=())
                beside = Unit.NOTHING if is_form else self._unit(node)
                arms = [list(self._added(branch, beside, alone)) for branch in self.values_of(node)]
                yield from Choice(node, lambda each: self.units.measure(each, self.select)).terms(arms, so_far.guards)
            case _ if self._unit(node) is Unit.LITERAL:
                yield replace(so_far, kind=TermKind.CONSTANT, value=node)
            case _:
                yield from self._opaque(node, so_far, function_name(node))

    def _unit(self, node: exp.Expr) -> Unit:
        return self.units.measure(node, self.select).unit

    def _added(self, node: exp.Expr, beside: Unit, so_far: Term) -> Iterator[Term]:
        """Yields the terms of an addend. A count, a rate or a flag that is added to money becomes a constant."""
        number = number_in(node)
        if beside is Unit.MONEY and Unit.SIGN <= self._unit(node) <= Unit.COUNT:
            yield replace(so_far, kind=TermKind.CONSTANT, value=node)
        elif beside is Unit.RATE and number is not None and abs(number) in (1, PERCENT):  # as in a rate of growth
            yield replace(so_far, kind=TermKind.OPAQUE, value=node, remark="a ratio")
        else:
            is_scaled = beside is not Unit.MONEY or self._unit(node) >= Unit.UNTAGGED
            yield from self.split(node, so_far if is_scaled else replace(so_far, scale=0))

    def _rounded(self, node: exp.Expr, exact: exp.Expr, so_far: Term) -> Iterator[Term]:
        is_number = isinstance(node, exp.Cast) and node.to.this in exp.DataType.NUMERIC_TYPES
        yield from self.split(exact, replace(so_far, is_read_as_number=so_far.is_read_as_number or is_number))
        if so_far.sign:
            yield replace(so_far, kind=TermKind.ROUNDING, value=node)
            yield replace(_negated(so_far), kind=TermKind.ROUNDING, value=exact)

    def _opaque(self, node: exp.Expr, so_far: Term, what: str) -> Iterator[Term]:
        yield replace(so_far, kind=TermKind.OPAQUE, value=node, remark=what)
        takes_number = so_far.is_read_as_number or isinstance(node, exp.Bracket)
        for argument in _arguments_of(node):
            if _may_be_an_amount(argument) or (takes_number and (argument.is_string or isinstance(argument, exp.Func))):
                # A function can have a value where one of its arguments has none.
                present = () if isinstance(argument, exp.Query) else (_is_present(argument),)
                within = Term(TermKind.OPAQUE, node, 0, guards=(*so_far.guards, *present), side=so_far.side)
                yield from self.split(argument, replace(within, scale=so_far.scale, is_read_as_number=takes_number))

    def _product(self, node: exp.Mul, so_far: Term) -> Iterator[Term]:
        left, right = (self.units.measure(side, self.select) for side in (node.left, node.right))
        if min(left.unit, right.unit) >= Unit.SQUARED:
            what = f"a product of two amounts, {quoted(shown(node))} (if one is a rate, take off its `amount` tag)"
            yield from self._opaque(node, so_far, what)
            return
        if left.unit is right.unit is Unit.UNTAGGED and (left.home is None or left.home != right.home):
            remark = f"Either {quoted(shown(node.left))} or {quoted(shown(node.right))} could be the money. {_TAG_IT}"
            yield replace(so_far, kind=TermKind.UNREACHABLE, value=node, remark=remark)
            return
        is_left = _CARRIERS.index(left.unit) >= _CARRIERS.index(right.unit)
        carrier, factor = (node.left, node.right) if is_left else (node.right, node.left)
        scaled, unit = replace(so_far, factors=(*so_far.factors, factor)), self._unit(carrier)
        carried, by = (left, right) if is_left else (right, left)
        if by.unit is Unit.RATE and carried.scale_before_function and by.scale > PERCENT:
            # The function may have left nothing of the amount.
            yield replace(so_far, kind=TermKind.CONSTANT, value=node)
            return
        if by.unit is not Unit.LITERAL or unit is Unit.LITERAL:
            yield from self.split(carrier, scaled)
            return
        # A literal either scales the other side, or is itself the amount, which the other side then scales.
        typed = replace(so_far, factors=(*so_far.factors, carrier), piece=shown(node), remark=_advice(carrier, unit))
        limit = _largest_scale(carried, number_in(factor), so_far.scale)
        is_fraction_of_scales = factor.find(exp.Div) and not by.has_odd_scale  # as in `* (400 / 3)`
        for scales, guards in _at_most(factor, limit, of_ratio=unit < Unit.SQUARED and not is_fraction_of_scales):
            term = replace(scaled if scales else typed, guards=(*so_far.guards, *guards))
            yield from self.split(carrier if scales else factor, term)

    def _quotient(self, node: exp.Div, so_far: Term) -> Iterator[Term]:
        top, bottom = (self.units.measure(side, self.select) for side in (node.left, node.right))
        is_literal = bottom.unit in (Unit.SIGN, Unit.LITERAL)
        if not is_ratio(bottom) and (top.unit >= Unit.SQUARED or is_literal):
            is_free = top.unit >= Unit.SQUARED or top.unit is Unit.LITERAL
            size = exp.Div(this=exp.Literal.number(1), expression=exp.paren(node.right))
            for scales, guards in _at_most(size, None if is_free else max(so_far.scale, 1)):
                term = replace(so_far, guards=(*so_far.guards, *guards))
                if scales:
                    yield from self.split(node.left, replace(term, divisors=(*so_far.divisors, node.right)))
                else:
                    yield replace(term, kind=TermKind.CONSTANT, value=node, remark=_advice(node.left, top.unit))
            return
        whole_ratio = self.units.measure(node, self.select)
        is_too_large = whole_ratio.scale > BASIS_POINTS and not _is_annual(whole_ratio.scale)
        if whole_ratio.unit is Unit.RATE and (whole_ratio.has_odd_scale or is_too_large):
            yield replace(so_far, kind=TermKind.CONSTANT, value=node)
            return
        # Between two amounts, or two of anything else, a literal is the ratio's scale. Beside one amount it is money.
        amounts = [each.unit >= Unit.SQUARED for each in (top, bottom)]
        scale = PERCENT if amounts[0] != amounts[1] else BASIS_POINTS
        yield from self._opaque(node, replace(so_far, scale=scale), "a ratio")
        for side, operand in enumerate((node.left, node.right), start=1) if so_far.sign and not so_far.side else ():
            whole = Term(TermKind.SIDE, operand, guards=so_far.guards, side=side, scale=scale)
            yield _negated(whole)
            yield from self.split(operand, whole)


def _largest_scale(other: Measure, literal: Decimal | None, of_ratio: int) -> float | None:
    """Returns the most that a literal can multiply something by without being an amount. None is no limit."""
    if other.unit >= Unit.SQUARED and other.scale_before_function:
        # `1000 * floor(x / 1000)` only rounds, but a function can also bring any amount to 1.
        undoes = literal is not None and math.isclose(float(literal) * other.scale_before_function, 1)
        return (1000 if undoes else PERCENT) / other.scale
    if other.unit >= Unit.SQUARED:
        return None
    if other.unit is not Unit.RATE:
        return of_ratio or int(other.unit is Unit.UNTAGGED)
    return math.inf if literal and _is_annual(abs(float(literal)) * other.scale) else BASIS_POINTS / other.scale


def _is_annual(scale: float) -> bool:
    return any(math.isclose(scale, each) for each in _ANNUAL)


def _at_most(size: exp.Expr, limit: float | None, *, of_ratio: bool = False) -> list[tuple[bool, tuple[Guard, ...]]]:
    """Returns whether a literal is within a limit, and is a ratio's scale if it has to be.

    Each answer that a row can give comes with the guards for it.
    """
    number = number_in(size)
    if isinstance(size, exp.Div) and number_in(size.left) == 1 and (divisor := number_in(size.right)):
        number = 1 / divisor
    if limit is None or number is not None:
        value = abs(float(number or 0))
        return [(limit is None or (value <= limit and (is_scale(value) or not of_ratio)), ())]
    amount = exp.Abs(this=exp.TryCast(this=size.copy(), to=exp.DataType.build("DOUBLE")))
    fits = exp.and_(amount <= limit, exp.or_(amount <= SMALL_SCALE, amount.isin(*SCALES)) if of_ratio else None)
    within = exp.paren(exp.or_(fits, amount.eq(1))).is_(exp.true())
    return [(True, (Guard.of(within),)), (False, (Guard.of(exp.not_(within)),))]


def _advice(other: exp.Expr, unit: Unit) -> str:
    return f"If {quoted(shown(other))} is money, tag its column `amount`." if unit is Unit.UNTAGGED else ""


def _arguments_of(function: exp.Expr) -> Iterator[exp.Expr]:
    """Yields a function's arguments. A named argument, or a field of a struct, comes without its name."""
    return (each.expression if isinstance(each, exp.PropertyEQ) else each for each in function.iter_expressions())


def _may_be_an_amount(argument: exp.Expr) -> bool:
    """Returns whether an argument may be an amount. A setting, such as the 2 of `power(x, 2)`, is not one."""
    function = argument.parent
    if function is None or argument.find(exp.Column, exp.Query) or isinstance(function, _OF_AMOUNTS):
        return True
    if isinstance(function, exp.PropertyEQ) and isinstance(function.parent, exp.Struct):
        return True
    if isinstance(function, exp.Pad) and not function.args.get("is_left"):  # it multiplies by a power of ten
        return function.args.get("fill_pattern") != exp.Literal.string(" ")
    if function_name(function) in ("ADD", "SUBTRACT", "+", "-", "LIST_VALUE", "XOR"):
        return True
    if (number := number_in(argument)) is None:
        return False
    is_first = next(function.iter_expressions()) is argument
    return is_first or (abs(number) > PERCENT and not isinstance(function, exp.IntDiv | exp.Mod))


def _is_present(value: exp.Expr) -> Guard:
    return Guard.of(exp.paren(value).is_(exp.null()).not_())


def _negated(term: Term) -> Term:
    return replace(term, sign=-term.sign)
