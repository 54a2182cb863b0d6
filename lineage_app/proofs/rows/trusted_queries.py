"""Runs DuckDB queries in this process. They need no sandbox, because both the file and the SQL are Tieout's own."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from django.conf import settings

from lineage_app.snapshots.store import scratch_folder
from tieout_engine.backends.values import literal, parquet

ROWS_AT_ONCE = 10_000
ROWS_SORTED_AT_ONCE = 60_000
# Large, since a reader in another thread waits for the interpreter after each.
_CSV_BYTES_AT_ONCE = 8 << 20


def run_query(query: str, parameters: Sequence[Any] = ()) -> Iterator[tuple[Any, ...]]:
    with closing(_database().cursor()) as cursor:
        cursor.execute(query, parameters)
        while rows := cursor.fetchmany(2048):
            yield from rows


def stream_query(query: str, parameters: Sequence[Any], *, order: str = "") -> Iterator[tuple[Any, ...]]:
    """Yields any number of rows with no query left open, since all readers share DuckDB's memory.

    The query has the column `file_row_number`, by which the rows are sorted unless `order` gives a total order.
    """
    ordered = f"FROM ({query}) ORDER BY {order or 'file_row_number'}"
    yield from (first := list(run_query(f"{ordered} LIMIT {ROWS_AT_ONCE}", parameters)))
    if len(first) < ROWS_AT_ONCE:
        return
    del first
    if not order:
        yield from islice(_by_ranges(query, parameters), ROWS_AT_ONCE, None)
        return
    with scratch_folder() as scratch:  # sorted once, and then read in the file's order
        file = scratch / "sorted.parquet"
        renamed = f"SELECT * RENAME (file_row_number AS _position) FROM ({ordered})"
        list(run_query(f"COPY ({renamed}) TO {literal(file)}", parameters))
        rows = _by_ranges(f"SELECT *, file_row_number FROM {parquet(file)}", ())
        yield from (row[:-1] for row in islice(rows, ROWS_AT_ONCE, None))


def stream_csv(columns: str, relation: str, path: Path, *, order: str) -> Iterator[bytes]:
    """Yields CSV without a header, from a relation over one file. Each range of the file's rows is sorted by itself."""
    [(count,)] = run_query(f"SELECT count(*) FROM {parquet(path)}")
    with scratch_folder() as scratch:
        for start in range(0, count, ROWS_SORTED_AT_ONCE):
            within = f"file_row_number BETWEEN {start} AND {start + ROWS_SORTED_AT_ONCE - 1}"
            query = f"SELECT {columns} FROM {relation} WHERE {within} ORDER BY {order}"
            options = r"FORMAT csv, HEADER false, NEW_LINE '\r\n'"
            list(run_query(f"COPY ({query}) TO {literal(scratch / 'rows.csv')} ({options})"))
            with (scratch / "rows.csv").open("rb") as file:
                yield from iter(partial(file.read, _CSV_BYTES_AT_ONCE), b"")


@lru_cache(maxsize=1024)
def column_names(path: Path) -> tuple[str, ...]:
    """Returns the columns of a derived file, which never changes."""
    return tuple(name for name, *_ in run_query(f"DESCRIBE FROM {parquet(path)}"))


def _by_ranges(query: str, parameters: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    [(first, last)] = run_query(f"SELECT min(file_row_number), max(file_row_number) FROM ({query})", parameters)
    for start in range(first, last + 1, ROWS_AT_ONCE):
        within = f"file_row_number BETWEEN {start} AND {start + ROWS_AT_ONCE - 1}"
        yield from list(run_query(f"FROM ({query}) WHERE {within} ORDER BY file_row_number", parameters))


@cache
def _database() -> Any:
    import duckdb  # here, since it is slow to load and most commands do without

    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "memory_limit": "400MB",
            "temp_directory": str(settings.TIEOUT_HOME / f"sorting-{os.getpid()}"),
        }
    )
