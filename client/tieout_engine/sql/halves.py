"""Reads a stated rule's ROUND as code rounds: SQL takes a half away from zero, and most libraries to the even digit."""

from collections.abc import Iterator
from decimal import Decimal

import sqlglot
from sqlglot import exp

from tieout_engine.choices import Choices
from tieout_engine.sql.parser import parse

_MAX_PLACES = 10
# Each repeats its operand, so those within one another multiply.
_MAX_NESTED = 2
# Half of a half is a quarter, which every way of rounding takes to the same side.
_TO_EVEN = "CASE WHEN abs(:y - trunc(:y)) = 0.5 THEN 2 * round(:y * 0.5, 0) ELSE round(:y, 0) END"


class Halves(Choices):
    EVEN = "even", "ROUND in the rule is taken to round a half to the even digit, as the code does."
    EVEN_IN_FLOATS = (
        "even_in_floats",
        "ROUND in the rule is taken to round as pandas and NumPy do: in floating point, and a half to the even digit.",
    )


def with_halves(sql: str, halves: Halves) -> str:
    """Returns DuckDB's SQL with each ROUND written out so that it takes halves this way."""
    statements = parse(sql, "duckdb")
    for node, places in reversed(list(roundings(statements))):
        value, shift = exp.paren(node.this), Decimal(10) ** places
        scaled, back = f"(:x * {shift:f})", f"* {1 / shift:f}"
        if halves is Halves.EVEN_IN_FLOATS:
            value, back = exp.paren(_in_floats(node.this)), f"/ {shift:f}"
        written = sqlglot.parse_one(f"({_TO_EVEN.replace(':y', scaled)} {back})")
        for place in list(written.find_all(exp.Placeholder)):
            place.replace(value.copy())
        node.replace(written)
    return ";\n".join(each.sql("duckdb", comments=False) for each in statements)


def _in_floats(node: exp.Expr) -> exp.Expr:
    """Returns arithmetic as it is done in floating point, which decides whether its result is exactly a half."""
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return type(node)(this=_in_floats(node.left), expression=_in_floats(node.right))
    return exp.paren(_in_floats(node.this)) if isinstance(node, exp.Paren) else exp.cast(node, "DOUBLE")


def roundings(statements: list[exp.Expr]) -> Iterator[tuple[exp.Round, int]]:
    """Yields each ROUND to a fixed number of decimals, with that number, the outer ones first."""
    for node in (node for each in statements for node in each.find_all(exp.Round)):
        places = node.args.get("decimals") or exp.Literal.number(0)
        if (
            places.is_int
            and abs(int(places.to_py())) <= _MAX_PLACES
            and len(list(node.find_all(exp.Round))) <= _MAX_NESTED
        ):
            yield node, int(places.to_py())
