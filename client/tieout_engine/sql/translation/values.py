"""Defines translated expressions, each with the type that it has in the original engine."""

import re
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from tieout_engine.sql.parser import Declined

MAX_DIGITS = 38
MAX_BUILT_NODES = 50_000
# For DuckDB, sqlglot may write each argument of these up to three times.
REPEATING = (exp.Greatest, exp.Least, exp.ConcatWs, exp.Length, exp.StrPosition, exp.Left, exp.Right)
_NUMERAL = re.compile(r"\s*[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,2})?\s*")


class Family(StrEnum):
    INTEGER = "a whole number"
    DECIMAL = "a decimal"
    FLOAT = "a floating-point number"
    TEXT = "text"
    BOOLEAN = "a boolean"
    DATE = "a date"
    TIMESTAMP = "a timestamp"
    INSTANT = "a timestamp with a time zone"
    INTERVAL = "an interval"
    NULL = "NULL"
    # A quoted literal or a parameter, which takes the type of what it meets.
    UNTYPED = "quoted text"
    OTHER = "a value of an unusual type"


EXACT = {Family.INTEGER, Family.DECIMAL}
NUMBERS = {*EXACT, Family.FLOAT}
MOMENTS = {Family.DATE, Family.TIMESTAMP, Family.INSTANT}
TEXTS = {Family.TEXT, Family.UNTYPED, Family.NULL}


@dataclass(frozen=True)
class ValueKind:
    family: Family
    precision: int = 0
    scale: int = 0
    # PostgreSQL keeps a scale with each value. Where they can differ, `scale` is the largest.
    scale_varies: bool = False
    # The value, where it is untyped.
    text: str = ""
    # Set on a timestamp that the engine holds as an instant in the session's zone.
    stands_for_instant: bool = False

    @property
    def whole_digits(self) -> int:
        return self.precision - self.scale


class Value(NamedTuple):
    node: exp.Expr
    kind: ValueKind

    @property
    def family(self) -> Family:
        return self.kind.family


INTEGER, BIGINT = ValueKind(Family.INTEGER, 10), ValueKind(Family.INTEGER, 20)
FLOAT, TEXT, BOOLEAN = ValueKind(Family.FLOAT), ValueKind(Family.TEXT), ValueKind(Family.BOOLEAN)
SINGLE = ValueKind(Family.FLOAT, 7)
DATE, TIMESTAMP, INSTANT = ValueKind(Family.DATE), ValueKind(Family.TIMESTAMP), ValueKind(Family.INSTANT)
_STORED = {
    r"U?TINYINT": ValueKind(Family.INTEGER, 3),
    r"U?SMALLINT": ValueKind(Family.INTEGER, 5),
    r"U?INTEGER": INTEGER,
    r"U?(BIG|HUGE)INT": BIGINT,
    r"DOUBLE": FLOAT,
    r"FLOAT": SINGLE,
    r"VARCHAR": TEXT,
    r"BOOLEAN": BOOLEAN,
    r"DATE": DATE,
    r"TIMESTAMP(_\w+)?": TIMESTAMP,
    r"TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ_NS": INSTANT,
}


def stored_kind(duckdb_type: str) -> ValueKind:
    if found := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", duckdb_type):
        # A bare `numeric` is exported at the greatest width.
        return ValueKind(Family.DECIMAL, int(found[1]), int(found[2]), scale_varies=int(found[1]) == MAX_DIGITS)
    return next((kind for name, kind in _STORED.items() if re.fullmatch(name, duckdb_type)), ValueKind(Family.OTHER))


def numeral(text: str) -> tuple[str, ValueKind] | None:
    """Returns a number's plain spelling and its exact type, or None if the text is no number that fits."""
    if not _NUMERAL.fullmatch(text):
        return None
    plain = format(Decimal(text), "f")
    whole, _, fraction = plain.lstrip("-0").partition(".")
    if len(whole) + len(fraction) >= MAX_DIGITS:
        return None
    is_whole = text.strip().lstrip("+-").isdecimal() and abs(int(plain)) < 2**63
    return plain, ValueKind(Family.INTEGER if is_whole else Family.DECIMAL, len(whole + fraction) or 1, len(fraction))


def build(template: str, **parts: Value | exp.Expr) -> exp.Expr:
    """Parses a template of DuckDB SQL, and puts copies of the parts in place of their names."""
    nodes = {name: part.node if isinstance(part, Value) else part for name, part in parts.items()}
    tree = exp.Paren(this=_parsed(template).copy())
    slots = [column for column in tree.find_all(exp.Column) if column.name in nodes]
    sizes = {name: sum(1 for _ in node.walk()) for name, node in nodes.items()}
    if sum(sizes[slot.name] for slot in slots) > MAX_BUILT_NODES:
        raise Declined("An expression in the SQL is too intricate to translate. Split it over several CTEs.")
    for slot in slots:
        part = nodes[slot.name].copy()
        is_operand = isinstance(slot.parent, exp.Binary | exp.Neg | exp.Not)
        slot.replace(parenthesised(part) if is_operand else part)
    result: exp.Expr = tree.this.pop()
    return result


def size(node: exp.Expr) -> int:
    """Returns the most nodes that an expression can have once it is written out."""
    total, waiting = 0, [(node, 1)]
    while waiting:
        part, times = waiting.pop()
        total += times
        waiting += [(each, times * (3 if isinstance(part, REPEATING) else 1)) for each in part.iter_expressions()]
    return total


def parenthesised(node: exp.Expr) -> exp.Expr:
    return exp.Paren(this=node) if isinstance(node, exp.Binary | exp.Predicate | exp.Not | exp.Neg) else node


def as_decimal(value: Value | exp.Expr, scale: int, precision: int = MAX_DIGITS) -> exp.Expr:
    if not 0 <= scale <= precision:
        raise too_wide()
    return build(f"CAST(x AS DECIMAL({precision}, {scale}))", x=value)


def select_over(query: exp.Expr, outputs: list[exp.Expr]) -> None:
    """Puts in the query's place a selection from it, in which its columns are c0, c1…"""
    outer = exp.Select(expressions=outputs)
    query.replace(outer)
    columns = [exp.to_identifier(f"c{n}") for n in range(len(outputs))]
    alias = exp.TableAlias(this=exp.to_identifier("widened"), columns=columns)
    outer.set("from_", exp.From(this=exp.Subquery(this=query, alias=alias)))


def too_wide() -> Declined:
    return Declined(f"A value in the SQL needs more than the {MAX_DIGITS} digits that a replay has. Round it earlier.")


@lru_cache(maxsize=1000)
def _parsed(template: str) -> exp.Expr:
    return sqlglot.parse_one(template, "duckdb")
