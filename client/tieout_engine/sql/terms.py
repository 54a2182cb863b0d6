"""Takes an amount's expression apart into signed terms, so that it equals their sum on every row.

Only values that are not NULL are ever taken apart, so neither is any term that applies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice

from sqlglot import exp

from tieout_engine.sql.blocks import Select
from tieout_engine.sql.coverage import function_name
from tieout_engine.sql.expressions import flowing_columns
from tieout_engine.sql.flows import Flows, reaches
from tieout_engine.sql.parsing import Declined

MAX_TERMS = 500
_KEEP_AMOUNTS = (exp.DataType.NUMERIC_TYPES | exp.DataType.TEXT_TYPES) - {exp.DataType.Type.BIT}


class Kind(Enum):
    COLUMN = auto()  # goes on to a source's row
    ROUNDING = auto()  # one of a pair: a value after rounding, and minus the value before
    CONSTANT = auto()  # written in the SQL, and from no row
    OPAQUE = auto()  # not a sum of rows; the terms of what goes into it follow, with the sign 0
    SIDE = auto()  # minus the whole of a ratio's numerator or denominator; its own terms follow
    UNREACHABLE = auto()  # its rows cannot be found


@dataclass(frozen=True)
class Term:
    """sign × factors ÷ divisors × value, on the rows where every guard holds."""

    kind: Kind
    value: exp.Expr
    sign: int = 1
    factors: tuple[exp.Expr, ...] = ()
    divisors: tuple[exp.Expr, ...] = ()
    guards: tuple[exp.Expr, ...] = ()
    # Why it is opaque, or what was assumed.
    remark: str = ""
    # 1 within a ratio's numerator and 2 within its denominator. Such a term counts toward that side alone.
    side: int = 0

    @property
    def column(self) -> exp.Column | None:
        return self.value if self.kind is Kind.COLUMN and isinstance(self.value, exp.Column) else None


def terms_of(select: Select, column: int, flows: Flows) -> list[Term]:
    expression = select.outputs[column]
    terms = list(islice(_Splitter(select, flows).split(expression, Term(Kind.OPAQUE, expression)), MAX_TERMS + 1))
    if len(terms) > MAX_TERMS:
        raise Declined(f"An amount in the SQL has more than {MAX_TERMS} terms.")
    return _merged(terms)


def _merged(terms: list[Term]) -> list[Term]:
    """`CASE side WHEN 'debit' THEN -amount ELSE amount END` as one term with a sign, which halves the work."""
    first = terms[0] if terms else None
    if not (first and first.column and len(first.guards) == 1 and len(terms) > 1):
        return terms
    chooser, sign = first.guards[0].this, exp.Case()
    for term in terms:
        is_alike = len(term.guards) == 1 and term.guards[0].this == chooser and abs(term.sign) == 1
        if not is_alike or replace(term, sign=first.sign, guards=first.guards) != first or first.side:
            return terms
        sign.when(term.guards[0].expression.copy(), exp.Literal.number(term.sign), copy=False)
    if len({term.guards[0] for term in terms}) < len(terms):
        return terms
    sign.set("this", chooser.copy())
    return [replace(first, sign=1, factors=(*first.factors, sign), guards=(sign.is_(exp.null()).not_(),))]


def is_indicator(expression: exp.Expr) -> bool:
    """Whether it can only be 0 or 1, so that its sum is a count."""
    if isinstance(expression, exp.Case | exp.If):
        return all(map(is_indicator, _branches(expression)[1]))
    if isinstance(expression, exp.Cast | exp.Paren):
        return is_indicator(expression.this)
    if isinstance(expression, exp.Literal):
        return expression.is_int and expression.name in ("0", "1")
    return isinstance(expression, exp.Null | exp.Predicate)


@dataclass
class _Splitter:
    select: Select
    flows: Flows

    def split(self, node: exp.Expr, so_far: Term) -> Iterator[Term]:
        match node:
            case exp.Null():
                return
            case exp.Column():
                yield replace(so_far, kind=Kind.COLUMN, value=node)
            case exp.Query():
                yield replace(so_far, kind=Kind.UNREACHABLE, value=node, remark="a subquery that cannot be joined in")
            case _ if not node.find(exp.Column, exp.Query):
                yield replace(so_far, kind=Kind.CONSTANT, value=node)
            case exp.Paren() | exp.Nullif():
                yield from self.split(node.this, so_far)
            case exp.Neg():
                yield from self.split(node.this, _negated(so_far))
            case exp.Add() | exp.Sub():
                yield from self.split(node.left, so_far)
                yield from self.split(node.right, _negated(so_far) if isinstance(node, exp.Sub) else so_far)
            case exp.Mul():
                yield from self._product(node, so_far)
            case exp.Div():
                yield from self._quotient(node, so_far)
            case exp.Anonymous() if node.name.lower() == "decimal_division":
                left, right = (exp.paren(each) for each in node.expressions[:2])
                yield from self._rounded(node, exp.Div(this=left, expression=right), so_far)
            case exp.Round() | exp.Cast() if isinstance(node, exp.Round) or node.to.this in _KEEP_AMOUNTS:
                yield from self._rounded(node, node.this, so_far)
            case exp.Abs():
                sign = exp.case().when(exp.paren(node.this) < 0, "-1").else_("1")
                yield from self.split(node.this, replace(so_far, factors=(*so_far.factors, sign)))
            case exp.Case() | exp.If() | exp.Coalesce() | exp.Greatest() | exp.Least():
                chooser, branches = _branches(node)
                for number, branch in enumerate(branches):
                    yield from self.split(branch, replace(so_far, guards=(*so_far.guards, chooser.eq(number))))
            case _:
                yield from self._opaque(node, so_far, function_name(node))

    def _rounded(self, node: exp.Expr, exact: exp.Expr, so_far: Term) -> Iterator[Term]:
        yield from self.split(exact, so_far)
        if so_far.sign:
            yield replace(so_far, kind=Kind.ROUNDING, value=node)
            yield replace(_negated(so_far), kind=Kind.ROUNDING, value=exact)

    def _opaque(self, node: exp.Expr, so_far: Term, what: str) -> Iterator[Term]:
        yield replace(so_far, kind=Kind.OPAQUE, value=node, remark=what)
        for argument in (
            each for each in node.iter_expressions() if each.find(exp.Column, exp.Query) or _takes_amounts(node)
        ):
            # A function can have a value where one of its arguments has none.
            present = () if isinstance(argument, exp.Query) else (exp.paren(argument).is_(exp.null()).not_(),)
            yield from self.split(
                argument, Term(Kind.OPAQUE, node, 0, guards=(*so_far.guards, *present), side=so_far.side)
            )

    def _is_amount(self, node: exp.Expr) -> bool:
        return reaches(node, self.select, self.flows.amounts)

    def _product(self, node: exp.Mul, so_far: Term) -> Iterator[Term]:
        sides = [node.left, node.right]
        candidates = list(filter(self._is_amount, sides))
        if len(candidates) == 2:
            yield from self._opaque(node, so_far, "a product of two amounts")
            return
        carrier = (candidates or [side for side in sides if flowing_columns(side)] or sides)[0]
        if not candidates:
            taken = "left" if carrier is node.left else "right"
            remark = f"Neither side of a product is tagged `amount`, so the {taken} one was taken to carry the money."
            so_far = replace(so_far, remark=remark)
        factor = node.right if carrier is node.left else node.left
        yield from self.split(carrier, replace(so_far, factors=(*so_far.factors, factor)))

    def _quotient(self, node: exp.Div, so_far: Term) -> Iterator[Term]:
        """An amount divided by a rate is still a sum of rows. One divided by a total or another amount is not."""
        by_total = self._is_amount(node.right) or reaches(node.right, self.select, self.flows.totals)
        if not by_total and (self._is_amount(node.left) or not flowing_columns(node.right)):
            yield from self.split(node.left, replace(so_far, divisors=(*so_far.divisors, node.right)))
            return
        yield from self._opaque(node, so_far, "a ratio")
        for side, operand in enumerate((node.left, node.right), start=1) if so_far.sign and not so_far.side else ():
            whole = Term(Kind.SIDE, operand, guards=so_far.guards, side=side)
            yield _negated(whole)
            yield from self.split(operand, whole)


def _takes_amounts(node: exp.Expr) -> bool:
    """Whether a constant among its arguments is an amount, as the 2 of `power(x, 2)` is not."""
    return isinstance(node, exp.Div | exp.Array) or function_name(node) in ("ADD", "SUBTRACT", "LIST_VALUE")


def _negated(term: Term) -> Term:
    return replace(term, sign=-term.sign)


def _branches(node: exp.Expr) -> tuple[exp.Case, list[exp.Expr]]:
    """The values that the node chooses among, and an expression for the number of the one that it takes."""
    chooser = exp.Case()
    if isinstance(node, exp.Case):
        chooser.set("this", node.this and node.this.copy())
        conditions = [each.this for each in node.args["ifs"]]
        branches = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default") or exp.null()]
    elif isinstance(node, exp.If):
        conditions, branches = [node.this], [node.args["true"], node.args.get("false") or exp.null()]
    else:
        branches = [node.this, *node.expressions]
        wrapped = [exp.paren(branch) for branch in branches[:-1]]
        is_coalesce = isinstance(node, exp.Coalesce)
        conditions = [each.is_(exp.null()).not_() if is_coalesce else each.eq(node.copy()) for each in wrapped]
    for number, condition in enumerate(conditions):
        chooser.when(condition.copy(), exp.Literal.number(number), copy=False)
    return chooser.else_(exp.Literal.number(len(conditions)), copy=False), branches
