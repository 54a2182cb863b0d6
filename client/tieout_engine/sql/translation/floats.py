"""Translates floating point, where each engine has its own rules for rounding, single precision and NaN."""

from collections.abc import Sequence

from sqlglot import exp

from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.values import FLOAT, SINGLE, Family, Value, as_decimal, build

ROUNDED = "a floating-point number is rounded, and its last binary digit can decide which way"
# Starts the error with which a replay stops at a value that it cannot be sure of.
UNSURE = "Tieout cannot tell"
# The shortest spelling of a double has 17 digits at most.
_DIGITS = 18
# Further out than this, which way a half goes is lost in the cents.
_MOST_DECIMALS = 6


def as_exact(x: Value, decimals: int, context: Context) -> exp.Expr:
    """Returns the decimal that the engine rounds a floating-point number to."""
    context.doubt(ROUNDED)
    if context.engine is Engine.SPARK:
        spelled = build("CAST(x AS TEXT)", x=x)
    elif context.engine is Engine.POSTGRESQL:  # which keeps as many digits as are always right
        last = f"CAST({5 if x.kind.precision else 14} - FLOOR(LOG10(GREATEST(ABS(x), 1e-8))) AS INT)"
        spelled = build(f"CAST(ROUND(CAST(x AS DOUBLE), {last}) AS TEXT)", x=x)
    else:
        return as_decimal(rounded(x, decimals, context), max(decimals, 0))
    if decimals >= 0:
        return as_decimal(spelled, decimals)
    return build(f"ROUND(x, {decimals})", x=as_decimal(spelled, _DIGITS))


def rounded(x: Value, decimals: int, context: Context) -> exp.Expr:
    """Returns the engine's ROUND of a floating-point number."""
    context.doubt(ROUNDED)
    if context.engine is Engine.SPARK:
        return build("CAST(x AS DOUBLE)", x=as_exact(x, decimals, context))
    if context.engine is Engine.POSTGRESQL:
        return build("ROUND_EVEN(x, 0)", x=x)
    if not 0 < decimals <= _MOST_DECIMALS:
        return build(f"ROUND(x, {decimals})", x=x)
    # Neither Snowflake nor BigQuery says whether 1.005, which is held as a little less, is a half. 0.125 is one.
    size = f"ABS(x) * 1e{decimals}"
    is_unsure = f"ABS({size} % 1 - 0.5) < {size} * 4e-16 AND x * {2 ** (decimals + 1)} % 1 <> 0"
    why = f"{UNSURE} which way {context.engine} rounds a floating-point number that is next to a half. Use decimals."
    return build(f"ROUND(x, CASE WHEN {is_unsure} THEN ERROR('{why}') ELSE {decimals} END)", x=x)


def widened(given: Sequence[Value], context: Context, *, is_choice: bool = False) -> list[Value]:
    """Returns values that meet, with single precision made double where the engine does that.

    DuckDB would narrow the other side instead, and find that 0.1 in single precision equals 0.1.
    """
    others = {each.family for each in given if each.kind != SINGLE} - {Family.NULL}
    if context.engine is Engine.POSTGRESQL:
        stays = others <= ({Family.UNTYPED, Family.INTEGER, Family.DECIMAL} if is_choice else {Family.UNTYPED})
    else:
        stays = context.engine is Engine.SPARK and others <= {Family.UNTYPED, Family.INTEGER}
    return list(given) if stays else [as_double(each) for each in given]


def as_double(value: Value) -> Value:
    """Widens a number in single precision, and leaves any other."""
    return Value(build("CAST(x AS DOUBLE)", x=value), FLOAT) if value.kind == SINGLE else value


def with_nan_unordered(comparison: exp.Expr) -> exp.Expr:
    """Returns a comparison in which NaN is unordered, as in BigQuery. In DuckDB it is the greatest number."""
    sides = {"a": comparison.this, "b": comparison.expression, "compared": comparison}
    has_nan = "(ISNAN(a) OR ISNAN(b)) AND a IS NOT NULL AND b IS NOT NULL"
    return build(f"CASE WHEN {has_nan} THEN {isinstance(comparison, exp.NEQ)} ELSE compared END", **sides)
