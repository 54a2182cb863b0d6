"""Translates changes of type: those that are written, and those that an engine makes when values meet."""

from collections.abc import Sequence

from sqlglot import exp

from tieout_engine.backends.recorded_sql import TIME_ZONES
from tieout_engine.sql.translation import floats, text_casts, values
from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.values import MOMENTS, NUMBERS, TEXTS, Family, Value, ValueKind, as_decimal, build

Type = exp.DataType.Type
# For a bare `numeric` whose values are not known beforehand.
OPEN_SCALE = 15
_NAMED = {
    Type.TINYINT: ValueKind(Family.INTEGER, 3),
    Type.SMALLINT: ValueKind(Family.INTEGER, 5),
    Type.INT: values.INTEGER,
    Type.BIGINT: values.BIGINT,
    Type.DOUBLE: values.FLOAT,
    Type.FLOAT: values.SINGLE,
    Type.BOOLEAN: values.BOOLEAN,
    Type.DATE: values.DATE,
    Type.TIMESTAMPTZ: values.INSTANT,
    Type.TIMESTAMPLTZ: values.INSTANT,
    Type.INTERVAL: ValueKind(Family.INTERVAL),
    **dict.fromkeys((Type.TEXT, Type.VARCHAR), values.TEXT),
    **dict.fromkeys((Type.TIMESTAMP, Type.TIMESTAMPNTZ, Type.DATETIME), values.TIMESTAMP),
}
_SPELLED = {
    Family.INTEGER: "BIGINT",
    Family.FLOAT: "DOUBLE",
    Family.TEXT: "TEXT",
    Family.BOOLEAN: "BOOLEAN",
    Family.DATE: "DATE",
    Family.TIMESTAMP: "TIMESTAMP",
    Family.INSTANT: "TIMESTAMPTZ",
    Family.INTERVAL: "INTERVAL",
}
_NARROW_INTEGERS = {3: "TINYINT", 5: "SMALLINT", 10: "INT"}
# What each engine spells as DuckDB does, besides whole numbers, dates and booleans.
_SPELLED_ALIKE = {
    Engine.POSTGRESQL: {Family.DECIMAL, Family.TIMESTAMP, Family.INSTANT},
    Engine.SNOWFLAKE: {Family.DECIMAL},
    Engine.BIGQUERY: {Family.TIMESTAMP},
    Engine.SPARK: {Family.DECIMAL, Family.TIMESTAMP},
}
_BARE_DECIMALS = {
    Engine.POSTGRESQL: ValueKind(Family.DECIMAL, 38, OPEN_SCALE, scale_varies=True),
    Engine.SNOWFLAKE: ValueKind(Family.DECIMAL, 38, 0),
    Engine.BIGQUERY: ValueKind(Family.DECIMAL, 38, 9),
    Engine.SPARK: ValueKind(Family.DECIMAL, 10, 0),
}


def named_kind(written: exp.DataType, context: Context) -> ValueKind:
    sizes = [int(each.name) for each in written.expressions if each.name.isdecimal()]
    kind = _NAMED.get(written.this) if isinstance(written.this, Type) else None
    if len(sizes) == len(written.expressions):
        if written.this is Type.DECIMAL and not sizes:
            return _BARE_DECIMALS[context.engine]
        if written.this is Type.DECIMAL:
            return ValueKind(Family.DECIMAL, min(sizes[0], values.MAX_DIGITS), sizes[1] if sizes[1:] else 0)
        if kind and kind.family is Family.TEXT and sizes:
            return ValueKind(Family.TEXT, sizes[0])
        if kind and not sizes:
            is_wide = context.engine in (Engine.SNOWFLAKE, Engine.BIGQUERY)  # they have one size, under many names
            wide = {Family.INTEGER: values.BIGINT, Family.FLOAT: values.FLOAT}
            return wide.get(kind.family, kind) if is_wide else kind
    raise context.untranslated(f"the type {written.sql()}")


def type_name(kind: ValueKind) -> str:
    if kind.family is Family.DECIMAL:
        return f"DECIMAL({kind.precision}, {kind.scale})"
    return "REAL" if kind.family is Family.FLOAT and kind.precision else _SPELLED[kind.family]


def cast(value: Value, to: ValueKind, context: Context, *, or_null: bool = False) -> Value:
    node, family, engine = value.node, value.family, context.engine
    if not _can_cast(family, to.family):
        raise context.untranslated(f"a cast from {family} to {to.family}")
    note_time_zone([value.kind, to], context)
    if to.scale_varies:  # a bare `numeric` keeps the digits that it is given
        known = as_number(value, context) if family is Family.UNTYPED else value
        if known.family is Family.DECIMAL:
            return known
        if known.family in (Family.INTEGER, Family.NULL):
            return Value(as_decimal(known, 0), ValueKind(Family.DECIMAL, 38))
        context.doubt(f"{family} is cast to numeric, of which the replay keeps {OPEN_SCALE} decimals")
    if family in TEXTS:
        node = text_casts.guard_cast(value, to.family, type_name(to), context)
    if family is Family.FLOAT and to.family is Family.DECIMAL:
        node = floats.as_exact(value, to.scale, context)
    if to.family is Family.INTEGER and family is Family.FLOAT:
        context.doubt(floats.ROUNDED)
    if to.family is Family.INTEGER and family in TEXTS and engine is Engine.SPARK:
        node = build("TRUNC(TRY_CAST(x AS DECIMAL(38, 18)))", x=node)  # DuckDB would round '1.7' up
    if to.family is Family.INTEGER and family in (Family.DECIMAL, Family.FLOAT):
        if engine is Engine.SPARK:
            node = build("TRUNC(x)", x=node)
        elif family is Family.FLOAT and engine is not Engine.POSTGRESQL:
            node = build("ROUND(x)", x=node)  # DuckDB's cast takes halves to the even number, as PostgreSQL's does
    if to.family is Family.INTEGER and engine in (Engine.POSTGRESQL, Engine.SPARK) and _may_overflow(value.kind, to):
        # The replay fails where PostgreSQL would have, and where Spark would have wrapped around.
        node = build(f"CAST(x AS {_NARROW_INTEGERS.get(to.precision, 'BIGINT')})", x=node)
    if to.family is Family.TEXT:
        node = _before_text_cast(Value(node, value.kind), context)
    node = build(f"{'TRY_CAST' if or_null else 'CAST'}(x AS {type_name(to)})", x=node)
    if to.family is Family.TEXT and to.precision and engine is Engine.POSTGRESQL:
        node = build(f"LEFT(x, {to.precision})", x=node)
    return Value(node, to)


def as_number(value: Value, context: Context) -> Value:
    """Returns a value as a number of its own type. DuckDB would round quoted text to the decimals that it meets."""
    if value.family in NUMBERS:
        if value.family is Family.FLOAT and value.kind.precision:
            context.doubt("single-precision numbers are widened at other points")
        return value
    if value.family is Family.NULL:
        return Value(build("CAST(x AS INT)", x=value), values.INTEGER)
    if value.family is Family.UNTYPED and (number := values.numeral(value.kind.text)):
        return Value(build(f"CAST(x AS {type_name(number[1])})", x=value), number[1])
    raise context.untranslated(f"{value.family} as a number")


def unify(given: Sequence[Value], context: Context, *, is_choice: bool = True) -> tuple[list[exp.Expr], ValueKind]:
    """Returns the values in forms that can be compared or chosen among without loss, and their common type."""
    families = {each.family for each in given} - {Family.NULL}
    typed = families - {Family.UNTYPED}
    if not typed:
        return [each.node for each in given], values.TEXT if families else ValueKind(Family.NULL)
    if typed <= NUMBERS:
        given = floats.widened(given, context, is_choice=is_choice)
        numbers = [v if v.family is Family.NULL else as_number(v, context) for v in given]
        is_cut = context.engine is Engine.SPARK and typed == {Family.INTEGER}
        if is_cut and any(a.node.is_string and b.kind.scale for a, b in zip(given, numbers, strict=True)):
            raise context.untranslated("a whole number together with a quoted fraction")
        return _unify_numbers(numbers, context)
    if len(typed) > 1 and not typed <= MOMENTS:
        raise context.untranslated(" together with ".join(sorted(typed)))
    note_time_zone([each.kind for each in given], context)
    kind = ValueKind(max(typed, key=list(Family).index))
    if kind.family in (Family.TEXT, Family.OTHER):
        return [each.node for each in given], kind
    return [cast(v, kind, context).node if v.family is Family.UNTYPED else v.node for v in given], kind


def note_time_zone(kinds: Sequence[ValueKind], context: Context) -> None:
    families = {kind.family for kind in kinds} - {Family.NULL}
    if Family.INSTANT in families and len(families) > 1 and context.parameters.keys().isdisjoint(TIME_ZONES):
        context.doubt("the run has no `time_zone` parameter, so UTC was taken for its session's")


def note_order(kind: ValueKind, context: Context) -> None:
    if kind.family is Family.FLOAT and context.has_nan:
        raise context.untranslated("the order of floating-point numbers, some of which are NaN")
    if kind.family in (Family.TEXT, Family.OTHER) and context.engine is Engine.POSTGRESQL:
        context.doubt("text is put in order by its bytes, and the database may have had another collation")


def _unify_numbers(given: list[Value], context: Context) -> tuple[list[exp.Expr], ValueKind]:
    given = literals_as_exact(given, context)
    kinds = [each.kind for each in given if each.family is not Family.NULL]
    if inexact := {kind.precision for kind in kinds if kind.family is Family.FLOAT}:
        return [each.node for each in given], ValueKind(Family.FLOAT, min(inexact))
    whole, scale = max(kind.whole_digits for kind in kinds), max(kind.scale for kind in kinds)
    if all(kind.family is Family.INTEGER for kind in kinds):
        return [each.node for each in given], ValueKind(Family.INTEGER, whole)

    def widened(value: Value) -> exp.Expr:
        # Where the widest whole part and the longest fraction do not fit together, DuckDB drops decimals.
        is_small = isinstance(value.node, exp.Literal) and len(value.node.name) <= 10 and scale <= 18
        is_safe = is_small or value.family is Family.NULL or value.kind.scale == scale
        return value.node if is_safe else as_decimal(value, scale)

    varies = any(kind.scale_varies or kind.scale != scale for kind in kinds)
    return list(map(widened, given)), ValueKind(Family.DECIMAL, min(whole + scale, values.MAX_DIGITS), scale, varies)


def literals_as_exact(given: list[Value], context: Context) -> list[Value]:
    """Returns the values with BigQuery's literals made exact beside a NUMERIC. Alone, 1.5 is floating point there."""
    if context.engine is not Engine.BIGQUERY or not any(each.family is Family.DECIMAL for each in given):
        return given
    numerals = [values.numeral(each.kind.text) if each.family is Family.FLOAT else None for each in given]
    return [
        Value(build(number[0]), number[1]) if number else each for each, number in zip(given, numerals, strict=True)
    ]


def _may_overflow(kind: ValueKind, to: ValueKind) -> bool:
    if kind.family is Family.INTEGER:
        return kind.precision > to.precision
    return kind.family is Family.FLOAT or (kind.family is Family.DECIMAL and kind.whole_digits >= to.precision - 1)


def _before_text_cast(value: Value, context: Context) -> exp.Expr:
    """Returns the value in a type that DuckDB spells as the engine does."""
    if not _is_spelled_alike(value.kind, context.engine):
        raise context.untranslated(f"{value.family} as text")
    if value.family is Family.DECIMAL and not value.kind.whole_digits:
        return as_decimal(value, value.kind.scale)  # or it would have no 0 before its point
    return build("CAST(x AS TIMESTAMPTZ)", x=value) if value.kind.stands_for_instant else value.node


def _is_spelled_alike(kind: ValueKind, engine: Engine) -> bool:
    if kind.scale_varies and kind.scale and engine is Engine.POSTGRESQL:
        return False  # each value has its own number of decimals there
    return kind.family in {*TEXTS, Family.INTEGER, Family.DATE, Family.BOOLEAN, *_SPELLED_ALIKE[engine]}


def _can_cast(source: Family, target: Family) -> bool:
    if source in TEXTS or source is target or target is Family.TEXT:
        return True
    return any({source, target} <= group for group in (NUMBERS, MOMENTS, {Family.BOOLEAN, Family.INTEGER}))
