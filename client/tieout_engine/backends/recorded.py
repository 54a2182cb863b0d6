"""Runs a hop's recorded SQL, with its inputs under the names that it uses for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tieout_engine.backends import values
from tieout_engine.backends.base import Backend

Name = Sequence[str]


@dataclass(frozen=True)
class Tables:
    """Those that the SQL names, each in its parts."""

    # With the input that each is.
    read: Sequence[tuple[Name, int]]
    changed: Sequence[Name]
    created: Sequence[Name]
    # For SQL that ends in no query: the one that is the output.
    target: Name | None


def run_recorded(
    backend: Backend,
    sql: str,
    parameters: Mapping[str, str],
    tables: Tables,
    inputs: Sequence[Path],
    output_columns: Sequence[tuple[str, str]],
    *,
    into: str,
) -> None:
    """In a session that can read the inputs and nothing else. `output_columns` are names and types."""
    read, changed = {_quoted(name): index for name, index in tables.read}, set(map(_quoted, tables.changed))
    for name in (*(name for name, _ in tables.read), *tables.changed, *tables.created):
        if len(name) == 3:
            backend.rows(f"ATTACH IF NOT EXISTS ':memory:' AS {values.name(name[0])}")
        if len(name) > 1:
            backend.rows(f"CREATE SCHEMA IF NOT EXISTS {_quoted(name[:-1])}")
    for table, index in read.items():
        backend.rows(
            f"CREATE {'TABLE' if table in changed else 'VIEW'} {table} AS SELECT * FROM {values.parquet(inputs[index])}"
        )
    for table in sorted(changed - read.keys()):
        backend.rows(
            f"CREATE TABLE {table} ({', '.join(f'{values.name(name)} {kind}' for name, kind in output_columns)})"
        )
    backend.keep_result(into, sql, parameters, written_to=_quoted(tables.target) if tables.target else None)


def _quoted(name: Name) -> str:
    return ".".join(map(values.name, name))
