"""Defines one term of an amount, and the guards that choose the rows that it applies to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from sqlglot import exp

from tieout_engine.sql.blocks import ROWS, Select
from tieout_engine.sql.expressions import as_sql
from tieout_engine.sql.operators import ROW
from tieout_engine.sql.parser import RESERVED

# The length of SQL from which a guard is worth a column of its own.
_LONG = 500


class TermKind(Enum):
    COLUMN = auto()  # goes on to a source's row
    ROUNDING = auto()  # one of a pair: a value after rounding, and minus the value before
    CONSTANT = auto()  # written in the SQL, and from no row
    OPAQUE = auto()  # not a sum of rows; the terms of what goes into it follow, with the sign 0
    SIDE = auto()  # minus the whole of a ratio's numerator or denominator; its own terms follow
    UNREACHABLE = auto()  # its rows cannot be found


@dataclass(frozen=True)
class Guard:
    """Holds a condition as SQL text, not as a tree, because a long CASE is in the guard of each of its arms."""

    sql: str
    # The aliases of the sources that it reads.
    tables: frozenset[str]
    # What makes a condition of it, where it gives the number of an arm.
    test: str = ""

    @classmethod
    def of(cls, condition: exp.Expr) -> "Guard":
        return cls(as_sql(condition), frozenset(column.table for column in condition.find_all(exp.Column)))


@dataclass(frozen=True)
class Term:
    """Stands for sign × factors ÷ divisors × value, on the rows where every guard holds."""

    kind: TermKind
    value: exp.Expr
    sign: int = 1
    factors: tuple[exp.Expr, ...] = ()
    divisors: tuple[exp.Expr, ...] = ()
    guards: tuple[Guard, ...] = ()
    # Why it is opaque or cannot be reached. For a constant, what else would prove the line.
    remark: str = ""
    # 1 within a ratio's numerator and 2 within its denominator. Such a term counts toward that side alone.
    side: int = 0
    # Within a ratio, the most that a literal factor can be and still be the ratio's scale.
    scale: int = 0
    # The SQL by which a constant in it is known, where that is more than the constant itself.
    piece: str = ""
    # Whether a number is taken out of it further on, so that text or a list can hide an amount.
    is_read_as_number: bool = False

    @property
    def column(self) -> exp.Column | None:
        return self.value if self.kind is TermKind.COLUMN and isinstance(self.value, exp.Column) else None

    @property
    def operands(self) -> tuple[exp.Expr, ...]:
        """Returns the divisors, the factors and the value. A column's value is left to the block that it is from."""
        if self.kind is TermKind.UNREACHABLE or not self.sign:
            return ()
        return (*self.divisors, *self.factors, *(() if self.kind is TermKind.COLUMN else (self.value,)))

    def goes_to(self, select: Select) -> tuple[int | None, int]:
        """Returns the index of the source that the term comes from, if any, and its column there."""
        if self.column is None:
            return None, 0
        if self.column.name == ROW:
            return [source.alias for source in select.sources].index(self.column.table), ROWS
        return select.position_of(self.column)


def guarded(sql: str, guards: tuple[Guard, ...]) -> str:
    """Returns the SQL inside a CASE for each guard, so that it is evaluated only where the original would be."""
    for guard in reversed(guards):
        sql = f"CASE WHEN {guard.sql}{guard.test} THEN {sql} END"
    return sql


def share_long_guards(terms: Sequence[Term]) -> tuple[list[Term], list[list[str]]]:
    """Returns the terms with a column in place of each long guard, and those columns, each list after the last."""
    guards, layers = [term.guards for term in terms], []
    for depth in range(max(map(len, guards), default=0)):
        names: dict[tuple[str, tuple[Guard, ...]], str] = {}
        for n, own in enumerate(guards):
            if own[depth:] and len(own[depth].sql) >= _LONG:
                name = names.setdefault((own[depth].sql, own[:depth]), f"{RESERVED}_guard_{depth}_{len(names)}")
                guards[n] = (*own[:depth], replace(own[depth], sql=name), *own[depth + 1 :])
        layers += [[f"{guarded(*guard)} AS {name}" for guard, name in names.items()]] if names else []
    return [replace(term, guards=own) for term, own in zip(terms, guards, strict=True)], layers
