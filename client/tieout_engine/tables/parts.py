"""Reads a list of parts as one table, whose rows are numbered through the parts in order.

Large parts are read where they lie. Many small ones are joined into one file, which goes with the workspace.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from tieout_engine.backends import values
from tieout_engine.errors import BadInput
from tieout_engine.formats.part_lists import MAX_DEPTH, read_list
from tieout_engine.sql.parser import folded
from tieout_engine.store import Store
from tieout_engine.tables.conversion import FILE_NUMBER
from tieout_engine.tables.parquet_files import FILES_AT_ONCE
from tieout_engine.tables.part_columns import Column, constant_column
from tieout_engine.tables.part_layouts import Layout, Placed, converted
from tieout_engine.text import quoted
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import Workspace

# The column with the number of the list's entry that a row is from.
ENTRY = "_tieout_entry"
# Every query opens each part, so with more parts than this, and fewer rows in each, one file is quicker.
FEW_PARTS, FEW_ROWS = 4, 20_000
# Consecutive parts of one shape are one scan, which is a branch of every query.
MAX_SCANS = 50


class _Located(NamedTuple):
    placed: Placed
    # A Parquet file with its rows.
    path: Path

    @property
    def scan(self) -> tuple[int, Path | None]:
        """Returns what is equal for the parts that one scan can read."""
        return self.placed.shape, self.path if self.placed.shared else None


def relation_of(table: Table, layout: Layout, space: Workspace, rows: range | None) -> tuple[Path, str]:
    """Returns what a session has to be able to read, and a SQL relation with `file_row_number` and ENTRY.

    With `rows`, it has only the parts that hold any of them.
    """
    wanted = [each for each in layout.placed if each.rows and (rows is None or _overlap(each.rows, rows))]
    if rows and not all(space.store.is_intact(name) for each in wanted for name in each.part.files):
        raise Unproven(f"A part of {quoted(table.name)} is missing or no longer has its hash.", status=Status.BROKEN)
    files = [_Located(each, _file_of(each, table, space)) for each in wanted]
    scans = [list(some) for _, some in groupby(files, lambda each: each.scan)]
    is_scattered = len(wanted) > max(FEW_PARTS, sum(len(each.rows) for each in wanted) / FEW_ROWS)
    if len(scans) <= MAX_SCANS and not is_scattered:
        return space.standing_for(each.path for each in files), _union(scans, layout)

    by_file = [list(some) for _, some in groupby(files, lambda each: each.path)]
    batches = (chain(*by_file[n : n + FILES_AT_ONCE]) for n in range(0, len(by_file), FILES_AT_ONCE))
    pieces = [_joined(list(batch), layout, space) for batch in batches]
    joined = space.file(f"FROM {values.parquet(*pieces)}") if pieces[1:] else pieces[0]
    for piece in pieces if pieces[1:] else ():
        piece.unlink()
    # A column of nothing but NULL has no type in Parquet.
    columns = ", ".join(_named(each, values.name(each.name)) for each in layout.columns)
    numbers = f"file_row_number + {wanted[0].rows.start} AS file_row_number, {ENTRY}"
    return joined, f"(SELECT {columns}, {numbers} FROM {values.parquet(joined)})"


def intact_checker(store: Store) -> Callable[[str], bool]:
    """Returns a test that a snapshot and all of its parts have their hashes. It reads a part that many share once."""

    @cache
    def is_intact(name: str, depth: int = 0) -> bool:
        with suppress(BadInput):
            if depth <= MAX_DEPTH and has_its_hash(name):
                listed = read_list(store.path_of(name))
                return listed is None or all(is_intact(each, depth + 1) for each in listed.files)
        return False

    has_its_hash = cache(store.is_intact)
    return is_intact


def _joined(files: Sequence[_Located], layout: Layout, space: Workspace) -> Path:
    """Returns one file with the rows of these parts, in order."""
    scans = defaultdict(list)
    for each in files:
        scans[each.scan].append(each)
    space.open_afresh(each.path for each in files)
    is_in_order = len(scans) == len(list(groupby(each.scan for each in files)))
    order = "" if is_in_order else "ORDER BY file_row_number"
    return space.file(f"SELECT * EXCLUDE (file_row_number) FROM {_union(scans.values(), layout)} {order}")


def _overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def _file_of(placed: Placed, table: Table, space: Workspace) -> Path:
    """Returns a Parquet file of the rows of a part that count."""
    if placed.shared:
        return placed.shared.path
    part = placed.part
    path = converted(part, table, space) if placed.is_csv else space.store.path_of(part.name)
    if not part.deleted:
        return path
    space.open_afresh([path, deleted := space.store.path_of(part.deleted)])
    is_left = f"file_row_number NOT IN (SELECT pos FROM {values.parquet(deleted)})"
    left = space.file(f"SELECT * FROM {values.parquet(path)} WHERE {is_left} ORDER BY file_row_number")
    if space.count(f"FROM {values.parquet(left)}") != len(placed.rows):  # or two rows could get one number
        raise BadInput(f"The {part.called(part.deleted)} has to have one column, `pos`, of whole numbers.")
    return left


def _union(scans: Iterable[list[_Located]], layout: Layout) -> str:
    selects = []
    for files in scans:
        shape, columns = layout.shapes[files[0].placed.shape]
        if files[0].placed.shared:
            numbered = {placed.shared.number: placed for placed, _ in files if placed.shared}
            is_wanted = _looked_up(dict.fromkeys(numbered, True), FILE_NUMBER, "BOOLEAN")
            own = f"(SELECT *, file_row_number FROM {values.parquet(files[0].path)} WHERE {is_wanted})"
            selects.append(_select(own, numbered, columns, FILE_NUMBER))
        elif any(folded(name) == "file_index" for name, _ in shape.schema.columns):  # it hides DuckDB's own
            selects += [_select(values.parquet(path), {0: placed}, columns, "0") for placed, path in files]
        else:
            numbered = {n: each.placed for n, each in enumerate(files)}
            selects.append(_select(values.parquet(*(each.path for each in files)), numbered, columns, "file_index"))
    nothing = ", ".join(_named(each, "NULL") for each in layout.columns)
    none = f"SELECT {nothing}, 0::BIGINT AS file_row_number, 0::BIGINT AS {ENTRY} LIMIT 0"
    return f"({' UNION ALL '.join(selects) or none})"


def _select(source: str, parts: Mapping[int, Placed], columns: Sequence[Column], index: str) -> str:
    """Returns a query of some parts' rows. Over `source`, `index` gives a key of `parts`."""
    shifts = {n: each.rows.start - (each.shared.first_row if each.shared else 0) for n, each in parts.items()}
    own = [
        f"file_row_number + {_looked_up(shifts, index)} AS _tieout_row",
        f"{_looked_up({n: each.entry for n, each in parts.items()}, index)} AS {ENTRY}",
    ]
    for constant in range(len(next(iter(parts.values())).part.constants)):
        texts = {n: each.part.constants[constant].value for n, each in parts.items()}
        own.append(f"{_looked_up(texts, index, 'VARCHAR')} AS {constant_column(constant)}")
    listed = ", ".join(_named(each, each.sql) for each in columns)
    return f"SELECT {listed}, _tieout_row AS file_row_number, {ENTRY} FROM (SELECT *, {', '.join(own)} FROM {source})"


def _looked_up(by_number: Mapping[int, object], number: str, kind: str = "BIGINT") -> str:
    """Returns SQL for the value that a number has, or NULL."""
    listed = values.literal(json.dumps([by_number.get(n) for n in range(max(by_number) + 1)]))
    return f"""from_json({listed}, '["{kind}"]')[CAST({number} AS BIGINT) + 1]"""


def _named(column: Column, sql: str) -> str:
    return f"CAST({sql} AS {column.read_as}) AS {values.name(column.name)}"
