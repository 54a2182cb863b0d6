"""Builds the SQL that reads and compares values without ever rounding them unnoticed."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

_INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")
_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")
# An amount held as text or floating point is read to this many decimals.
READING_SCALE = 10
# A longer list is quicker to join than to parse.
_MAX_LISTED = 20
# A time of day with up to {decimals} decimals. Cast to a type without a zone, DuckDB would drop an offset or a PM.
CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{{1,{decimals}}}0*)?)?"
IN_UTC = r"( ?(Z|UTC|[+-]00(:?00)?))?"


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def parquet(*paths: Path) -> str:
    files = literal(paths[0]) if len(paths) == 1 else f"[{', '.join(map(literal, paths))}]"
    # Writers leave NaN out of a file's statistics, by which DuckDB would pass or skip a whole group of rows.
    return f"read_parquet({files}, hive_partitioning = false, can_have_nan = true)"


def relation_of(columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a SQL relation of the rows, given each column's name and type. VALUES is far slower to parse."""
    fields = ", ".join(
        f"CAST(fields[{n}] AS {kind}) AS {name(each)}" for n, (each, kind) in enumerate(columns.items(), 1)
    )
    listed = f"""from_json({literal(json.dumps(list(rows)))}, '[["VARCHAR"]]')"""
    return f"(SELECT {fields} FROM (SELECT unnest({listed}) AS fields))"


def is_among(value: str, numbers: Collection[int]) -> str:
    """Returns a SQL condition that a value is one of some whole numbers, of which there can be very many."""
    listed = ", ".join(map(str, numbers))
    if not 0 < len(numbers) <= _MAX_LISTED:
        listed = f"SELECT unnest(CAST('[{listed}]' AS BIGINT[]))"
    return f"({value} IN ({listed}))"


def pattern_of(text: str) -> str:
    """Returns a value's pattern, such as 99/99/9999 for 02/09/2026, for a message that must not quote the value."""
    return "".join("9" if each.isdigit() else "x" if each.isalnum() else each for each in text)


def exact_scale(kind: str) -> int | None:
    """Returns the number of decimals of an exact numeric type, or None for any other type."""
    if found := _DECIMAL.fullmatch(kind):
        return int(found[2])
    return 0 if _INTEGER.fullmatch(kind) else None


def whole_digits(kind: str) -> int:
    """Returns the most digits that an exact numeric type has before its point."""
    found = _DECIMAL.fullmatch(kind)
    return int(found[1]) - int(found[2]) if found else 20


def is_float(kind: str) -> bool:
    return kind in ("FLOAT", "DOUBLE")


def is_instant(kind: str) -> bool:
    return kind in ("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS")


def is_number(kind: str) -> bool:
    return is_float(kind) or exact_scale(kind) is not None


def as_decimal(value: str, kind: str, reading_scale: int = READING_SCALE) -> tuple[str, int]:
    """Returns SQL that casts a value to a decimal, and the scale of that decimal."""
    scale = 0 if kind == "BOOLEAN" else exact_scale(kind)
    if scale is None:
        # By way of text, so that the double nearest to 0.1 reads as 0.1.
        return f"CAST(CAST({value} AS VARCHAR) AS DECIMAL(38, {reading_scale}))", reading_scale
    return f"CAST({value} AS DECIMAL(38, {scale}))", scale


def comparable(value: str, kind: str, other_kind: str) -> str:
    """Returns SQL for a value in a form that equals the other side's only if the two are the same value.

    Left to itself, DuckDB would cast one side to the other's type, and call 1.005 equal to 1.01.
    """
    if kind == other_kind:
        return value
    kinds, text = {kind, other_kind}, f"CAST({value} AS VARCHAR)"
    if all(is_number(each) or each == "VARCHAR" for each in kinds):
        return plain_number(text, kind)
    if all(each == "DATE" or each.startswith("TIMESTAMP") or each == "VARCHAR" for each in kinds):
        common = next((each for each in ("TIMESTAMPTZ_NS", "TIMESTAMP_NS") if each in kinds), "TIMESTAMPTZ")
        if common == "TIMESTAMP_NS" and any(map(is_instant, kinds)):
            common = "TIMESTAMPTZ_NS"
        if kind == "VARCHAR":
            value = f"CASE WHEN {_casts_exactly(text, common)} THEN {value} END"
        elif common == "TIMESTAMPTZ_NS" and not kind.endswith("_NS"):
            value = f"CAST({value} AS TIMESTAMPTZ)"  # straight to nanoseconds, a date would ignore the session's zone
    elif kinds == {"BOOLEAN", "VARCHAR"}:
        common = "BOOLEAN"
    elif "BOOLEAN" in kinds and any(map(is_number, kinds)):
        return f"CAST(CAST({value} AS INTEGER) AS VARCHAR)" if kind == "BOOLEAN" else plain_number(text, kind)
    else:
        return text
    return f"COALESCE(CAST(TRY_CAST({value} AS {common}) AS VARCHAR), '?' || {text})"


def plain_number(text: str, kind: str) -> str:
    """Returns the one spelling of a number that is written as `text`: no exponent, and no needless zero or sign."""
    if exact_scale(kind) is None:
        digits = rf"regexp_replace({text}, '^-|\.|[eE].*', '', 'g')"
        exponent = f"CAST(split_part(lower({text}), 'e', 2) AS INTEGER)"
        small = f"'0.' || repeat('0', -{exponent} - 1) || {digits}"
        large = f"rpad({digits}, {exponent} + 1, '0') || '.' || substr({digits}, {exponent} + 2)"
        spelled = f"regexp_extract({text}, '^-?') || CASE WHEN {exponent} < 0 THEN {small} ELSE {large} END"
        has_exponent = rf"regexp_full_match({text}, '-?[1-9](\.\d+)?[eE][+-]\d{{1,3}}')"
        text = f"CASE WHEN {has_exponent} THEN {spelled} WHEN {text} = '-0.0' THEN '0' ELSE {text} END"
    with_zero = rf"regexp_replace({text}, '^(-?)\.', '\10.')"
    return rf"regexp_replace({with_zero}, '^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$', '\1\2')"


def _casts_exactly(text: str, moment: str) -> str:
    """Returns a SQL condition that a cast to the timestamp type `moment` drops nothing of the text."""
    if moment == "TIMESTAMP_NS":
        return rf"regexp_full_match(trim({text}), '[^\sT]+([ T]{CLOCK.format(decimals=9)}{IN_UTC})?')"
    return rf"NOT regexp_matches({text}, '\.\d{{{6 if moment == 'TIMESTAMPTZ' else 9},}}[1-9]')"


def all_same(left: Sequence[str], right: Sequence[str]) -> str:
    return " AND ".join(f"{a} IS NOT DISTINCT FROM {b}" for a, b in zip(left, right, strict=True)) or "TRUE"


def row_filter(wanted: Sequence[tuple[str, str, str]]) -> str:
    """Returns the SQL condition that finds a line's row, given each column, its type and SQL for its text."""
    return all_same(
        [comparable(column, kind, "VARCHAR") for column, kind, _ in wanted],
        [comparable(text, "VARCHAR", kind) for _, kind, text in wanted],
    )


def as_text(value: str, kind: str) -> str:
    """Returns SQL that gives a value as text for display. The session has to be in UTC."""
    text = f"CAST({value} AS VARCHAR)"
    return rf"regexp_replace({text}, '\+00$', ' UTC')" if is_instant(kind) else text
