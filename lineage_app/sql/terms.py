"""Takes an amount's expression apart into signed terms, so that it equals their sum on every row.

Only values that are not NULL are ever taken apart, so neither is any term that applies.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice

from sqlglot import exp

from lineage_app.sql.coverage import function_name
from lineage_app.sql.expressions import flowing_columns, has_window
from lineage_app.sql.parsing import Declined

MAX_TERMS = 500
_KEEP_AMOUNTS = (exp.DataType.NUMERIC_TYPES | exp.DataType.TEXT_TYPES) - {exp.DataType.Type.BIT}


class Kind(Enum):
    COLUMN = auto()  # goes on to a source's row
    ROUNDING = auto()  # one of a pair: a value after rounding, and minus the value before
    CONSTANT = auto()  # written in the SQL, and from no row
    OPAQUE = auto()  # not a sum of rows


@dataclass(frozen=True)
class Term:
    """sign × factors × value, on the rows where every guard holds."""

    kind: Kind
    value: exp.Expr
    sign: int = 1
    factors: tuple[exp.Expr, ...] = ()
    guards: tuple[exp.Expr, ...] = ()
    # Why it is opaque, or what was assumed.
    remark: str = ""

    @property
    def column(self) -> exp.Column | None:
        return self.value if self.kind is Kind.COLUMN and isinstance(self.value, exp.Column) else None


def terms_of(expression: exp.Expr, is_amount: Callable[[exp.Expr], bool]) -> list[Term]:
    whole = Term(Kind.OPAQUE, expression)
    if has_window(expression):
        return [replace(whole, remark="a window function")]
    terms = list(islice(_Splitter(is_amount).split(expression, whole), MAX_TERMS + 1))
    if len(terms) > MAX_TERMS:
        raise Declined(f"An amount in the SQL has more than {MAX_TERMS} terms.")
    return terms


@dataclass
class _Splitter:
    is_amount: Callable[[exp.Expr], bool]

    def split(self, node: exp.Expr, so_far: Term) -> Iterator[Term]:
        match node:
            case exp.Null():
                return
            case exp.Column():
                yield replace(so_far, kind=Kind.COLUMN, value=node)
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
            case exp.Round() | exp.Cast() if isinstance(node, exp.Round) or node.to.this in _KEEP_AMOUNTS:
                yield from self.split(node.this, so_far)
                yield replace(so_far, kind=Kind.ROUNDING, value=node)
                yield replace(_negated(so_far), kind=Kind.ROUNDING, value=node.this)
            case exp.Abs():
                sign = exp.case().when(exp.paren(node.this) < 0, "-1").else_("1")
                yield from self.split(node.this, replace(so_far, factors=(*so_far.factors, sign)))
            case exp.Case() | exp.If() | exp.Coalesce() | exp.Greatest() | exp.Least():
                chooser, branches = _branches(node)
                for number, branch in enumerate(branches):
                    yield from self.split(branch, replace(so_far, guards=(*so_far.guards, chooser.eq(number))))
            case _:
                yield replace(so_far, kind=Kind.OPAQUE, value=node, remark=_described(node))

    def _product(self, node: exp.Mul, so_far: Term) -> Iterator[Term]:
        sides = [node.left, node.right]
        candidates = [side for side in sides if self.is_amount(side)]
        if len(candidates) == 2:
            yield replace(so_far, kind=Kind.OPAQUE, value=node, remark="a product of two amounts")
            return
        carrier = (candidates or [side for side in sides if flowing_columns(side)] or sides)[0]
        if not candidates:
            taken = "left" if carrier is node.left else "right"
            remark = f"Neither side of a product is tagged `amount`, so the {taken} one was taken to carry the money."
            so_far = replace(so_far, remark=remark)
        factor = node.right if carrier is node.left else node.left
        yield from self.split(carrier, replace(so_far, factors=(*so_far.factors, factor)))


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


def _described(node: exp.Expr) -> str:
    if isinstance(node, exp.Div | exp.IntDiv):
        return "a division"
    return "a subquery" if isinstance(node, exp.Query) else function_name(node)
