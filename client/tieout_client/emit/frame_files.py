"""Writes a frame of pandas, Polars, Ibis or Arrow as Parquet. None of them is imported unless the pipeline uses it.

Hops are linked by hash, so the same columns and rows give the same bytes, whichever library holds them and however.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieout_client.emit.databases import MAX_DIGITS, Columns

SAMPLE_ROWS = 1000
_FRAMES = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "LazyFrame", "Series"),
    "ibis": ("Table", "Value"),
    "pyarrow": ("Table",),
}
_SQL_TYPES = {
    "large_string": "VARCHAR",
    "bool": "BOOLEAN",
    "int8": "TINYINT",
    "int16": "SMALLINT",
    "int32": "INTEGER",
    "int64": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "date32[day]": "DATE",
}


@dataclass(frozen=True)
class Frame:
    """Makes a frame the source of a snapshot that `write` writes."""

    rows: Any


def library_of(value: object) -> str:
    """Returns the name of the library that a frame belongs to. It is empty for anything else."""
    for name, kinds in _FRAMES.items():
        if (module := sys.modules.get(name)) and isinstance(value, tuple(getattr(module, kind) for kind in kinds)):
            return name
    return ""


def is_lazy(frame: object) -> bool:
    return "polars" in sys.modules and isinstance(frame, sys.modules["polars"].LazyFrame)


def write(frame: Any, path: Path) -> Columns:
    """Writes the frame, and returns its columns' types."""
    _write(table := as_arrow(frame), path)
    return columns_of(table)


def as_parquet(table: Any) -> bytes:
    """Returns the bytes that `write` would write, for a table from `as_arrow`."""
    import pyarrow

    _write(table, sink := pyarrow.BufferOutputStream())
    return bytes(sink.getvalue())


def columns_of(table: Any) -> Columns:
    return {field.name: _sql_type(field.type) for field in table.schema}


def _write(table: Any, where: Any) -> None:
    import pyarrow.parquet

    # Proofs read whole snapshots, so statistics would only cost time, as would a dictionary of amounts or keys.
    texts = [field.name for field in table.schema if field.type == pyarrow.large_string() and len(table) > SAMPLE_ROWS]
    labels = [name for name in texts if len(table[name][:SAMPLE_ROWS].unique()) < SAMPLE_ROWS / 2]
    pyarrow.parquet.write_table(table, where, store_schema=False, write_statistics=False, use_dictionary=labels)


def as_arrow(frame: Any) -> Any:
    """Returns an Arrow table of the frame, without anything that tells one library or layout from another."""
    import pyarrow

    if (library := library_of(frame)) == "pandas":
        frame = frame.to_frame(name="value" if frame.name is None else frame.name) if frame.ndim == 1 else frame
        pairs = [*((name, level) for name, level in _levels(frame.index) if name not in frame.columns), *frame.items()]
        names = ["_".join(filter(None, map(str, name if isinstance(name, tuple) else [name]))) for name, _ in pairs]
        columns = [pyarrow.array(_with_labels(column), from_pandas=True) for _, column in pairs]
    else:
        table = _table_of(frame, library)
        names, columns = table.column_names, table.columns
    if len(set(names)) < len(names):
        raise ValueError("Two of the frame's columns have the same name.")
    return pyarrow.Table.from_arrays(list(map(_plain, columns)), names).combine_chunks()


def _levels(index: Any) -> Iterator[tuple[Any, Any]]:
    """Yields the levels of an index under the names that `reset_index` gives, unless they only number the rows."""
    for number, name in enumerate(index.names):
        level = index.get_level_values(number)
        if name is not None:
            yield name, level
        elif not level.inferred_type.startswith(("integer", "mixed", "empty")):
            yield "index" if index.nlevels == 1 else f"level_{number}", level


def _with_labels(column: Any) -> Any:
    """Returns pandas' periods and intervals as they are printed, such as 2026Q3, since SQL has no such types."""
    if str(getattr(column.dtype, "categories", column).dtype).startswith(("period", "interval")):
        return column.astype("category").map(str, na_action="ignore")
    return column


def _table_of(frame: Any, library: str) -> Any:
    if library == "ibis":
        table = frame.as_table()
        is_in_memory = type(table.op()).__name__ == "InMemoryTable"
        return table.op().data.to_pyarrow(table.schema()) if is_in_memory else table.to_pyarrow()
    if library == "polars":
        frame = frame.collect() if is_lazy(frame) else frame
        return sys.modules["pyarrow"].table(frame.to_frame() if hasattr(frame, "to_frame") else frame)
    return frame


def _plain(column: Any) -> Any:
    """Returns the column in one type for all text and categories, and one for all decimals of a scale."""
    import pyarrow

    kind = column.type.value_type if pyarrow.types.is_dictionary(column.type) else column.type
    if str(kind) in ("string", "string_view"):
        kind = pyarrow.large_string()
    elif pyarrow.types.is_decimal(kind) and kind.precision <= MAX_DIGITS:
        kind = pyarrow.decimal128(MAX_DIGITS, kind.scale)  # or pandas would give just the digits that it has seen
    return column if kind == column.type else column.cast(kind)


def _sql_type(kind: Any) -> str:
    if (name := str(kind)).startswith("decimal"):
        return f"DECIMAL({kind.precision},{kind.scale})"
    if name.startswith("timestamp"):
        return "TIMESTAMPTZ" if kind.tz else "TIMESTAMP"
    return _SQL_TYPES.get(name, name)
