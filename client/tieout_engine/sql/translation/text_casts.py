"""Guards a cast from text. The engines agree on the usual spellings of a value, and each has others of its own."""

import re

from sqlglot import exp

from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.floats import UNSURE
from tieout_engine.sql.translation.values import MOMENTS, NUMBERS, Family, Value, build

SPAN = r"(\s*-?\d+ +(year|month|week|day|hour|minute|second)s?)+\s*"
_NUMERAL = r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
_WHOLE = {Engine.SNOWFLAKE: _NUMERAL, Engine.SPARK: r"\d+(\.\d*)?"}
_TRUTH = "t|f|true|false|y|n|yes|no|1|0"
_ZONE = r"( ?(z|utc|[+-]\d\d(:?\d\d)?)| [a-z]+/[a-z_/]+)?"


def guard_cast(text: Value, to: Family, duckdb_type: str, context: Context) -> exp.Expr:
    """Returns the text, or an error where it is spelled in a way that the engine and DuckDB may read differently."""
    usual, own = _usual(to, context.engine), _own(to, context.engine)
    if text.family is Family.NULL or not usual:
        return text.node
    if text.family is Family.UNTYPED and re.fullmatch(usual, text.kind.text, re.IGNORECASE | re.ASCII):
        return text.node
    is_read = f"TRY_CAST(x AS {duckdb_type}) IS NOT NULL" + (f" OR REGEXP_FULL_MATCH(x, '(?i){own}')" if own else "")
    is_unsure = f"NOT REGEXP_FULL_MATCH(x, '(?i){usual}') AND ({is_read})"
    why = f"{UNSURE} how {context.engine} reads some text that is cast to {to}. Write it in the standard form."
    return build(f"CASE WHEN {is_unsure} THEN ERROR('{why}') ELSE x END", x=text)


def _usual(to: Family, engine: Engine) -> str:
    """Returns a pattern of the spellings that the engine and DuckDB read alike, or "" if they read all alike."""
    if to is Family.INTEGER:
        return r"\s*[+-]?" + _WHOLE.get(engine, r"\d+") + r"\s*"
    if to in NUMBERS:
        return rf"\s*[+-]?({_NUMERAL}|inf|infinity{'' if engine is Engine.BIGQUERY else '|nan'})\s*"
    if to in MOMENTS:
        return rf"\s*{_moment(to, engine)}\s*"
    if to is Family.BOOLEAN:
        return "true|false" if engine is Engine.BIGQUERY else _TRUTH
    return SPAN if to is Family.INTERVAL and engine is not Engine.POSTGRESQL else ""


def _moment(to: Family, engine: Engine) -> str:
    day, clock = r"\d{4}-\d\d?-\d\d?", r"[ t]([01]?\d|2[0-3]):\d\d"
    # Spark drops what is less than a microsecond, as DuckDB does.
    seconds = r":[0-5]\d(\.\d+)?" if to is Family.DATE or engine is Engine.SPARK else r":[0-5]\d(\.\d{1,6}0*)?"
    if engine is Engine.BIGQUERY:
        return day if to is Family.DATE else f"{day}({clock}{seconds}{_ZONE if to is Family.INSTANT else ''})?"
    if engine is Engine.POSTGRESQL:
        day = rf"(-?infinity|{day}|\d{{4}}/\d\d?/\d\d?)"
    return f"{day}({clock}({seconds})?{_ZONE})?"


def _own(to: Family, engine: Engine) -> str:
    """Returns a pattern of what else the engine may read, where DuckDB's TRY_CAST gives NULL."""
    if to is Family.BOOLEAN:
        return rf"\s*({_TRUTH}|on|off)\s*" if engine is not Engine.BIGQUERY else ""
    if to in MOMENTS and engine is Engine.SPARK:
        return r"\s*([+-]?\d{4,7}(-.*)?|t?\d\d?:.*|now|today|yesterday|tomorrow)\s*"
    if to in MOMENTS and engine is Engine.SNOWFLAKE:
        return r".*\d.*"
    return rf"\s*[+-]?({_NUMERAL}[df]|0x.*)\s*" if to in NUMBERS and engine is not Engine.POSTGRESQL else ""
