"""Cuts a table into parts, so that unchanged rows give unchanged parts. The same rows give the same name.

The rows are sorted, since engines keep no order. A part ends at a row that its hash chooses, and not at a count, which
one new row would shift in all later parts.
"""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from tieout_client.emit.databases import described, own_duckdb
from tieout_engine.backends import values
from tieout_engine.formats.part_lists import Part, build_tree

# A part has at least so many rows, and half as many again on average. A day's changes cost the parts that they touch.
FEWEST_ROWS = 512
# A table that would have more parts gets ones four times as large.
MOST_PARTS = 4096


def count_rows(path: Path) -> int:
    with own_duckdb() as database:
        return int(database.execute(f"SELECT count(*) FROM {_read(path)}").fetchone()[0])


def cut(path: Path, order: Sequence[str], folder: Path) -> str:
    """Writes a Parquet file's parts and lists into a folder, each under its hash, and returns the snapshot's hash.

    The rows are sorted by the columns in `order`, and then by all. Raises ValueError if the file cannot be cut.
    """
    with own_duckdb() as database:
        database.execute(f"SET temp_directory = {values.literal(folder.with_suffix('.sorting'))}")
        names = _sort(database, path, order)
        ends = list(_ends(database, len(names)))
        # With more threads, the bytes could depend on the machine.
        database.execute("SET threads = 1")
        folder.mkdir()
        columns = ", ".join(f"c{n} AS {values.name(name)}" for n, name in enumerate(names))
        draft, options, parts = folder / "draft", _options(), []
        for start, stop in pairwise([0, *ends]):
            rows = f"SELECT {columns} FROM sorted WHERE sorted.rowid >= {start} AND sorted.rowid < {stop}"
            database.execute(f"COPY ({rows}) TO {values.literal(draft)} ({options})")
            with draft.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            draft.replace(folder / digest)
            parts.append(Part(f"sha256:{digest}"))
    tree = build_tree(parts)
    for name, content in tree.lists.items():
        (folder / name.removeprefix("sha256:")).write_bytes(content)
    return tree.name.removeprefix("sha256:")


def _read(path: Path) -> str:
    return f"read_parquet({values.literal(path)}, hive_partitioning = false)"


def _sort(database: Any, path: Path, order: Sequence[str]) -> list[str]:
    """Makes the table `sorted`, whose columns are c0, c1…, and returns their names."""
    if database.execute(f"FROM parquet_schema({values.literal(path)}) WHERE type = 'INT96'").fetchall():
        raise ValueError("A file with INT96 times cannot be cut into parts, which would lose their zone.")
    names = list(described(database, _read(path)))
    numbers = {name.lower(): n for n, name in enumerate(names)}
    if unknown := [name for name in order if name.lower() not in numbers]:
        raise ValueError(f"The table cannot be cut in the order of {unknown[0]!r}, which is not one of its columns.")
    keys = dict.fromkeys([*(numbers[name.lower()] for name in order), *range(len(names))])
    columns = ", ".join(f"#{n + 1} AS c{n}" for n in range(len(names)))
    by = ", ".join(f"c{n}" for n in keys)
    database.execute(f"CREATE TABLE sorted AS FROM (SELECT {columns} FROM {_read(path)}) ORDER BY {by}")
    return names


def _ends(database: Any, width: int) -> Iterator[int]:
    """Yields the number of rows up to the end of each part. An empty table has one part, which gives its columns."""
    [(count,)], fewest = database.execute("SELECT count(*) FROM sorted").fetchall(), FEWEST_ROWS
    while count > MOST_PARTS * fewest * 3 // 2:
        fewest *= 4
    row = ", ".join(f"c{n}" for n in range(width))
    is_chosen = f"hash({row}) % {fewest // 2} = 0"
    # Only the last of equal rows, or a table of them could have each one chosen, and memory would not hold that.
    chosen = database.execute(f"SELECT max(rowid) + 1 FROM sorted WHERE {is_chosen} GROUP BY {row} ORDER BY 1")
    start, most = 0, 8 * fewest
    for end in [*(end for (end,) in chosen.fetchall() if end < count), count]:
        while end - start > most:
            yield (start := start + most)
        if end - start >= fewest or end == count:
            yield (start := end)


def _options() -> str:
    import duckdb

    # The later encodings take far less room for sorted keys.
    has_later_encodings = tuple(map(int, duckdb.__version__.split(".")[:2])) >= (1, 2)
    return f"FORMAT parquet, COMPRESSION zstd{', PARQUET_VERSION v2' * has_later_encodings}"
