"""Reads a snapshot as the engine that ran a hop would have seen the table."""

import re
from dataclasses import replace

from tieout_engine.backends import values
from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import Content
from tieout_engine.tables.conversion import states_zone
from tieout_engine.traces import Table
from tieout_engine.workspace import Workspace

_INSTANT, _LOCAL = "TIMESTAMP WITH TIME ZONE", "TIMESTAMP"
# By dialect, the declared types that have a zone and those that have none, where a file may store the other kind.
_DECLARED = {
    "spark": {_INSTANT: r"timestamp(_ltz)?", _LOCAL: r"timestamp_ntz"},
    "bigquery": {_INSTANT: r"timestamp", _LOCAL: r"datetime"},
    "snowflake": {_INSTANT: r"timestamp_?l?tz(\(\d\))?", _LOCAL: r"(timestamp(_?ntz)?|datetime)(\(\d\))?"},
}


def as_seen_by(dialect: str, table: Table, content: Content, space: Workspace) -> Content:
    """Returns the content with a zone on the times that are instants in that engine, and on no others."""
    declared = {folded(each.name): each.type.strip().lower() for each in table.fields}
    types, readings = list(content.types), {}
    for n, (name, stored) in enumerate(zip(content.names, content.types, strict=True)):
        patterns = _DECLARED.get(dialect, {}).items() if stored.startswith("TIMESTAMP") else ()
        meant = next((kind for kind, pattern in patterns if re.fullmatch(pattern, declared.get(folded(name), ""))), "")
        meant = _INSTANT if dialect == "spark" and n in content.legacy_instants else meant
        is_text = meant == _INSTANT and dialect == "spark" and content.is_csv
        if is_text and not states_zone(content.first_part or table, name, space):
            continue  # Spark reads such text in its session's zone, and not in UTC
        if meant and (meant == _INSTANT) != values.is_instant(stored):
            types[n], readings[n] = meant, f"CAST(timezone('UTC', {values.name(name)}) AS {meant})"
    return replace(content, types=types, readings=readings)


def with_own_offsets(dialect: str, table: Table, content: Content) -> list[int]:
    """Returns the columns whose values each have an offset in the engine, which their day and hour follow."""
    own = {folded(each.name) for each in table.fields if re.match(r"timestamp_?tz", each.type.strip().lower())}
    return content.positions(own) if dialect == "snowflake" else []


def as_read_by(dialect: str, table: Table, content: Content, space: Workspace) -> Content:
    """Does as `as_seen_by` for an input. DuckDB reads a CSV's `""` as NULL, though it writes empty text that way."""
    content = as_seen_by(dialect, table, content, space)
    texts = (n for n, kind in enumerate(content.types) if kind == "VARCHAR" and content.is_csv and dialect == "duckdb")
    return replace(content, readings={**content.readings, **{n: f"NULLIF({content.value(n)}, '')" for n in texts}})
