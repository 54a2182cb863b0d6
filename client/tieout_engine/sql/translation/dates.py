"""Translates dates and times. Weeks and parts of a second differ too much between engines, and are left out."""

import re

from sqlglot import exp

from tieout_engine.sql.translation import text_casts, values
from tieout_engine.sql.translation.casts import as_number, cast, note_time_zone
from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.values import MOMENTS, Family, Value, ValueKind, build

_DAYS_OR_MORE = {"YEAR", "QUARTER", "MONTH", "DAY"}
_UNITS = {*_DAYS_OR_MORE, "HOUR", "MINUTE"}
_POSTGRESQL_FIELDS = {"WEEK", "DOW", "ISODOW", "DOY", "ISOYEAR"}
_SPAN = re.compile(text_casts.SPAN, re.IGNORECASE)
_ZONE = re.compile(r"UTC|[A-Za-z]+(/[A-Za-z_-]+)+")
# PostgreSQL's SSSS, the seconds of the day, is parsed as %S%S.
_FORMAT = re.compile(r"(%[YmdHM]|%S(?!%S)|[-/:. ])+")


def interval(count: exp.Expr, unit: str, context: Context) -> Value:
    span = f"{count.name} {unit}".strip()
    if not isinstance(count, exp.Literal) or not _SPAN.fullmatch(span):
        raise context.untranslated("an interval that is not written in whole units")
    return Value(build("CAST(x AS INTERVAL)", x=exp.Literal.string(span)), ValueKind(Family.INTERVAL))


def shift(operator: str, left: Value, right: Value, context: Context) -> Value:
    """Translates + or − where a side is a date, a time or an interval."""
    if operator == "+" and right.family in MOMENTS:
        left, right = right, left
    if operator == "-" and Family.UNTYPED in (left.family, right.family) and Family.DATE in (left.family, right.family):
        left, right = (cast(side, values.DATE, context) for side in (left, right))
    node = build(f"a {operator} b", a=left, b=right)
    note_time_zone([left.kind, right.kind], context)
    match left.family, right.family:
        case Family.DATE, Family.INTEGER:
            return Value(build(f"a {operator} CAST(b AS INT)", a=left, b=right), values.DATE)
        case Family.DATE, Family.DATE if context.engine in (Engine.POSTGRESQL, Engine.SNOWFLAKE):
            return Value(node, values.INTEGER)
        case Family.DATE, Family.INTERVAL:
            is_days = not re.search("hour|minute|second", right.node.sql(), re.IGNORECASE)
            if is_days and context.engine in (Engine.SNOWFLAKE, Engine.SPARK):
                return Value(build("CAST(x AS DATE)", x=node), values.DATE)
            return Value(node, values.TIMESTAMP)
        case Family.TIMESTAMP | Family.INSTANT | Family.INTERVAL, Family.INTERVAL:
            return Value(node, left.kind)
    raise context.untranslated(f"{left.family} {operator} {right.family}")


def date_add(moment: Value, count: Value, unit: str, sign: str, context: Context) -> Value:
    """Translates DATEADD and its like, which keep a date a date."""
    moment, count, unit = _moment(moment, context), as_number(count, context), _unit(unit, context, {"WEEK", "SECOND"})
    if count.kind.scale or count.family is Family.FLOAT:
        raise context.untranslated("a fraction of a date's unit")
    span = "3 MONTH" if unit == "QUARTER" else f"1 {unit}"
    node = build(f"x {sign} CAST(n AS INT) * CAST('{span}' AS INTERVAL)", x=moment, n=count)
    if moment.family is not Family.DATE:
        return Value(node, moment.kind)
    is_days = unit in {*_DAYS_OR_MORE, "WEEK"}
    return Value(build("CAST(x AS DATE)", x=node), values.DATE) if is_days else Value(node, values.TIMESTAMP)


def date_diff(end: Value, start: Value, unit: str, context: Context) -> Value:
    """Translates DATEDIFF, which counts the boundaries crossed. Spark counts whole units, so only its days pass."""
    end, start, name = _moment(end, context), _moment(start, context), _unit(unit or "DAY", context)
    are_dates = end.family is start.family is Family.DATE
    if (context.engine is Engine.SPARK and unit) or (context.engine is Engine.BIGQUERY and not are_dates):
        raise context.untranslated("a difference between times in whole units")
    kind = values.INTEGER if context.engine is Engine.SPARK else values.BIGINT
    return Value(build(f"DATE_DIFF('{name}', a, b)", a=start, b=end), kind)


def date_trunc(moment: Value, unit: str, context: Context, *, to_date: bool = False) -> Value:
    moment, engine = _moment(moment, context), context.engine
    if engine is Engine.SPARK and unit.upper() not in (_DAYS_OR_MORE - {"DAY"} if to_date else _UNITS):
        raise context.untranslated(f"the unit {unit.upper()}")  # Spark gives NULL for one that it does not know
    unit = _unit(unit, context, {"WEEK"} if engine is Engine.POSTGRESQL else set())
    node = exp.Anonymous(this="DATE_TRUNC", expressions=[exp.Literal.string(unit), moment.node])
    if to_date or (moment.family is Family.DATE and engine in (Engine.SNOWFLAKE, Engine.BIGQUERY)):
        return Value(build("CAST(x AS DATE)", x=node), values.DATE)
    if moment.family is Family.DATE:  # the others make it midnight in the session's zone
        note_time_zone([values.DATE, values.INSTANT], context)
        return Value(node, ValueKind(Family.TIMESTAMP, stands_for_instant=engine is Engine.POSTGRESQL))
    return Value(node, moment.kind)


def date_part(moment: Value, unit: str, context: Context, *, as_float: bool = False) -> Value:
    is_postgresql = context.engine is Engine.POSTGRESQL
    unit = _unit(unit, context, _POSTGRESQL_FIELDS if is_postgresql else set())
    node = build(f"EXTRACT({unit} FROM x)", x=_moment(moment, context))
    if not is_postgresql:
        return Value(node, values.INTEGER)
    # Not a whole number there, which matters once it is divided.
    if as_float:
        return Value(build("CAST(x AS DOUBLE)", x=node), values.FLOAT)
    return Value(node, ValueKind(Family.DECIMAL, 20))


def last_day(moment: Value, unit: str, context: Context) -> Value:
    if unit.upper() not in ("", "MONTH"):
        raise context.untranslated(f"LAST_DAY of a {unit.lower()}")
    return Value(build("LAST_DAY(CAST(x AS DATE))", x=_moment(moment, context)), values.DATE)


def format_date(moment: Value, pattern: exp.Expr, context: Context) -> Value:
    if not (pattern.is_string and _FORMAT.fullmatch(pattern.name) and moment.family in MOMENTS):
        raise context.untranslated("a format other than a date's digits")
    return Value(build("STRFTIME(x, f)", x=_moment(moment, context), f=pattern), values.TEXT)


def at_time_zone(moment: Value, zone: Value, context: Context) -> Value:
    # PostgreSQL reads abbreviations and offsets by other rules than names.
    if not _ZONE.fullmatch(zone.kind.text) or moment.family not in (Family.TIMESTAMP, Family.INSTANT):
        raise context.untranslated("AT TIME ZONE other than on a timestamp, with a zone's full name")
    node = exp.Anonymous(this="TIMEZONE", expressions=[zone.node, moment.node])
    return Value(node, values.TIMESTAMP if moment.family is Family.INSTANT else values.INSTANT)


def _moment(value: Value, context: Context) -> Value:
    if value.family is Family.UNTYPED:
        return cast(value, values.DATE if len(value.kind.text) <= len("2026-09-30") else values.TIMESTAMP, context)
    if value.family not in MOMENTS:
        raise context.untranslated(f"{value.family} as a date")
    note_time_zone([value.kind, values.DATE], context)
    return value


def _unit(written: str, context: Context, also: set[str] | None = None) -> str:
    if (unit := written.upper().removesuffix("S")) not in _UNITS | (also or set()):
        raise context.untranslated(f"the unit {written.upper() or 'of a week'}")
    return unit
