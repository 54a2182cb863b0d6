"""Reads what Parquet files say of themselves: their columns, and how many rows they have."""

from collections.abc import Collection
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from tieout_engine.backends import values
from tieout_engine.names import Field
from tieout_engine.workspace import Workspace

# DuckDB takes longer for each file, the more of them one scan has.
FILES_AT_ONCE = 400
_SCHEMA = ("name", "type", "type_length", "repetition_type", "num_children", "converted_type", "scale", "precision")


class Schema(NamedTuple):
    columns: tuple[Field, ...]
    # The positions of those that are INT96.
    legacy_instants: frozenset[int]


def _state_of(path: Path, space: Workspace) -> tuple[Path, int, int, int]:
    status = path.stat()
    return path, status.st_ino, status.st_size, status.st_ctime_ns


@cached(LRUCache(256), key=_state_of, lock=Lock())
def schema_of(path: Path, space: Workspace) -> Schema:
    """Returns a file's columns, from a cache while it is untouched, since reading them takes a session of its own."""
    space.open_to_read([path])
    columns = tuple(Field(*each) for each in space.columns(f"SELECT * FROM {values.parquet(path)}"))
    if not (times := {name: n for n, (name, kind) in enumerate(columns) if kind == "TIMESTAMP"}):
        return Schema(columns, frozenset())
    legacy = space.rows(f"SELECT name FROM parquet_schema({values.literal(path)}) WHERE type = 'INT96'")
    return Schema(columns, frozenset(times[name] for (name,) in legacy if name in times))


def survey(paths: Collection[Path], space: Workspace) -> dict[Path, tuple[Schema, int]]:
    """Returns the columns and the number of rows of each of many files, most of which have the same columns."""
    if not paths:
        return {}
    space.open_to_read(paths)
    signature = (
        f"[row({', '.join(f'field.{each}' for each in _SCHEMA)}, field.logical_type) FOR field IN parquet_schema]"
    )
    files = list(map(values.literal, paths))
    found = [
        row
        for start in range(0, len(files), FILES_AT_ONCE)
        for row in space.rows(
            f"SELECT parquet_schema[1].file_name, md5(CAST({signature} AS VARCHAR)), "
            # Rows are numbered through the row groups, whatever total the file claims.
            "list_sum([chunk.row_group_num_rows FOR chunk IN parquet_metadata IF chunk.column_id = 0]) "
            f"FROM parquet_full_metadata([{', '.join(files[start : start + FILES_AT_ONCE])}])"
        )
    ]
    by_text = {str(path): path for path in paths}
    examples = {alike: by_text[file] for file, alike, _ in found}
    schemas = {alike: schema_of(path, space) for alike, path in examples.items()}
    return {by_text[file]: (schemas[alike], int(rows or 0)) for file, alike, rows in found}
