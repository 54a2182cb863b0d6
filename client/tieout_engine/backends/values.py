"""SQL for reading and comparing values without ever rounding them unnoticed."""

import re
from collections.abc import Sequence
from pathlib import Path

_INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")
_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")
# An amount held as text or floating point is read to this many decimals.
READING_SCALE = 10
# A time of day with up to {decimals} decimals. Cast to a type without a zone, DuckDB would drop an offset or a PM.
CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{{1,{decimals}}}0*)?)?"
IN_UTC = r"( ?(Z|UTC|[+-]00(:?00)?))?"


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def parquet(path: Path) -> str:
    return f"read_parquet({literal(path)}, hive_partitioning = false)"


def form_of(text: str) -> str:
    """For a message about a value that may be personal data: 02/09/2026 is 99/99/9999."""
    return "".join("9" if each.isdigit() else "x" if each.isalnum() else each for each in text)


def exact_scale(kind: str) -> int | None:
    """The decimals of an exact numeric type, or None for any other."""
    if found := _DECIMAL.fullmatch(kind):
        return int(found[2])
    return 0 if _INTEGER.fullmatch(kind) else None


def whole_digits(kind: str) -> int:
    """The most that an exact numeric type has before its point."""
    found = _DECIMAL.fullmatch(kind)
    return int(found[1]) - int(found[2]) if found else 20


def is_float(kind: str) -> bool:
    return kind in ("FLOAT", "DOUBLE")


def is_number(kind: str) -> bool:
    return is_float(kind) or exact_scale(kind) is not None


def as_decimal(value: str, kind: str, reading_scale: int = READING_SCALE) -> tuple[str, int]:
    """The value as a decimal, and its scale."""
    scale = 0 if kind == "BOOLEAN" else exact_scale(kind)
    if scale is None:
        # By way of text, so that the double nearest to 0.1 reads as 0.1.
        return f"CAST(CAST({value} AS VARCHAR) AS DECIMAL(38, {reading_scale}))", reading_scale
    return f"CAST({value} AS DECIMAL(38, {scale}))", scale


def comparable(value: str, kind: str, other_kind: str) -> str:
    """A form of the value that equals the other side's form only if the two are the same value.

    Left to itself, DuckDB would cast one side to the other's type, and call 1.005 equal to 1.01.
    """
    if kind == other_kind:
        return value
    kinds, text = {kind, other_kind}, f"CAST({value} AS VARCHAR)"
    if all(is_number(each) or each == "VARCHAR" for each in kinds):
        with_zero = rf"regexp_replace({text}, '^(-?)\.', '\10.')"
        return rf"regexp_replace({with_zero}, '^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$', '\1\2')"
    if all(each == "DATE" or each.startswith("TIMESTAMP") or each == "VARCHAR" for each in kinds):
        common = (
            "TIMESTAMP_NS" if "TIMESTAMP_NS" in kinds and "TIMESTAMP WITH TIME ZONE" not in kinds else "TIMESTAMPTZ"
        )
        if kind in ("VARCHAR", "TIMESTAMP_NS"):
            value = f"CASE WHEN {_is_kept_whole(text, common)} THEN {value} END"
    elif kinds == {"BOOLEAN", "VARCHAR"}:
        common = "BOOLEAN"
    else:
        return text
    return f"COALESCE(CAST(TRY_CAST({value} AS {common}) AS VARCHAR), '?' || {text})"


def _is_kept_whole(text: str, moment: str) -> str:
    """Whether a cast to that type drops nothing of the text."""
    if moment == "TIMESTAMPTZ":
        return rf"NOT regexp_matches({text}, '\.\d{{6,}}[1-9]')"
    return rf"regexp_full_match(trim({text}), '[^\sT]+([ T]{CLOCK.format(decimals=9)}{IN_UTC})?')"


def all_same(left: Sequence[str], right: Sequence[str]) -> str:
    return " AND ".join(f"{a} IS NOT DISTINCT FROM {b}" for a, b in zip(left, right, strict=True)) or "TRUE"


def selecting(wanted: Sequence[tuple[str, str, str | None]]) -> str:
    """The condition for a line's row. Each is a column, its type, and the value that it has to have."""
    return all_same(
        [comparable(column, kind, "VARCHAR") for column, kind, _ in wanted],
        [comparable("NULL" if value is None else literal(value), "VARCHAR", kind) for _, kind, value in wanted],
    )


def as_text(value: str, kind: str) -> str:
    """For showing. Sessions that show values run in UTC."""
    text = f"CAST({value} AS VARCHAR)"
    return rf"regexp_replace({text}, '\+00$', ' UTC')" if kind == "TIMESTAMP WITH TIME ZONE" else text
