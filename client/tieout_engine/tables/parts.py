"""Reads a list of parts as one table, whose rows are numbered through the parts in order.

Large parts are read where they lie. Many small ones are joined into one file, which goes with the workspace.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, groupby
from pathlib import Path
from threading import Lock
from typing import NamedTuple, TypeVar

from cachetools import TTLCache
from msgspec import UNSET, structs

from tieout_engine.backends import values
from tieout_engine.backends.base import LimitReached, QueryFailed
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.formats.part_lists import MAX_DEPTH, Expanded, Leaf, Part, PartList, expand, read_list
from tieout_engine.names import Field
from tieout_engine.sql.parser import folded
from tieout_engine.store import Store
from tieout_engine.tables.conversion import as_parquet
from tieout_engine.tables.parquet_files import FILES_AT_ONCE, Schema, is_parquet, survey
from tieout_engine.tables.part_columns import Column, Shape, constant_column, matched
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import Workspace

T = TypeVar("T")

# The column with the number of the list's entry that a row is from.
ENTRY = "_tieout_entry"
# Every query opens each part, so with more parts than this, and fewer rows in each, one file is quicker.
FEW_PARTS, FEW_ROWS = 4, 20_000
# Each stretch of parts of one shape is a branch of every query.
MAX_STRETCHES = 50
_NO_COLUMNS = Schema((), frozenset())


class Placed(NamedTuple):
    part: Part
    entry: int
    is_csv: bool
    # An index into the layout's shapes.
    shape: int
    # The numbers of its rows in the table.
    rows: range


@dataclass(frozen=True)
class Layout:
    """Says where a table's rows lie, and how each shape of part gives its columns."""

    placed: list[Placed]
    shapes: list[tuple[Shape, list[Column]]]
    # The number of each entry's first row, and last the number of rows.
    starts: list[int]

    @property
    def columns(self) -> list[Column]:
        return self.shapes[0][1]


# For pages, which read a few rows and verify nothing. It is sized in parts, and forgets what a damaged one said.
_recent: TTLCache[str, Layout] = TTLCache(200_000, ttl=600, getsizeof=lambda layout: len(layout.placed) + 100)
_recent_lock = Lock()


def layout_of(table: Table, space: Workspace, *, verify: bool) -> Layout:
    """Raises Unproven, as broken, if a part is missing or altered, and BadInput if the parts make no table."""
    key = digest_of(table.snapshot, table.fields, table.csv_encoding)
    with _recent_lock:
        if not verify and (known := _recent.get(key)):
            return known
    layout = _lay_out(table, _expand(table, space, verify), space)
    with _recent_lock, suppress(ValueError):  # too large to keep
        _recent[key] = layout
    return layout


def table_of(part: Part, whole: Table) -> Table:
    return structs.replace(whole, snapshot=part.name, encoding=part.encoding or UNSET)


def relation_of(table: Table, layout: Layout, space: Workspace, rows: range | None) -> tuple[Path, str]:
    """Returns what a session has to be able to read, and a SQL relation with `file_row_number` and ENTRY.

    With `rows`, it has only the parts that hold any of them.
    """
    wanted = [each for each in layout.placed if each.rows and (rows is None or _overlap(each.rows, rows))]
    files = [(each, _file_of(each, table, space)) for each in wanted]
    stretches = [list(some) for _, some in groupby(files, lambda pair: pair[0].shape)]
    is_scattered = len(wanted) > max(FEW_PARTS, sum(len(each.rows) for each in wanted) / FEW_ROWS)
    if len(stretches) <= MAX_STRETCHES and not is_scattered:
        return space.standing_for(path for _, path in files), _union(stretches, layout)

    pieces = [_joined(files[n : n + FILES_AT_ONCE], layout, space) for n in range(0, len(files), FILES_AT_ONCE)]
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


def _joined(files: Sequence[tuple[Placed, Path]], layout: Layout, space: Workspace) -> Path:
    """Returns one file with the rows of these parts, in order."""
    by_shape = defaultdict(list)
    for each in files:
        by_shape[each[0].shape].append(each)
    space.open_afresh(path for _, path in files)
    order = "ORDER BY file_row_number" if len(by_shape) > 1 else ""
    return space.file(f"SELECT * EXCLUDE (file_row_number) FROM {_union(by_shape.values(), layout)} {order}")


def _overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def _expand(table: Table, space: Workspace, verify: bool) -> Expanded:
    @cache
    def read(name: str) -> PartList | None:
        if verify and not space.store.is_intact(name):
            raise FileNotFoundError
        return _read(name, table, space)

    def read_part(part: Part) -> PartList | None:
        for name in reversed(part.files):
            try:
                inner = read(name)
            except FileNotFoundError as error:
                raise _damaged(table, part, name) from error
        return inner

    root = _read(table.snapshot, table, space)
    assert root
    return expand(root, read_part)


def _read(name: str, table: Table, space: Workspace) -> PartList | None:
    listed = read_list(space.store.path_of(name))
    if listed and table.tag(TagKey.PII):  # a path can have a partition's value, and every role reads the messages
        return listed._replace(parts=tuple(part._replace(label="") for part in listed.parts))
    return listed


def _damaged(table: Table, part: Part, file: str) -> Unproven:
    what = f"In the stored snapshot of {quoted(table.name)}, the {part.called(file)}"
    return Unproven(f"{what} is missing or no longer has its hash. Upload it again.", status=Status.BROKEN)


def _lay_out(table: Table, expanded: Expanded, space: Workspace) -> Layout:
    if not (leaves := expanded.leaves):
        raise BadInput("It is a list without parts, and states no columns.")
    parts = dict.fromkeys(leaf.part for leaf in leaves if leaf.part.name)
    stored = {part: space.store.path_of(part.name) for part in parts}
    paths = {part: path if is_parquet(path) else _converted(part, table, space) for part, path in stored.items()}
    facts = _naming_the_fault(list(parts), lambda some: survey({paths[part] for part in some}, space))
    sizes = {part: facts[path][1] for part, path in paths.items()}
    deleting = [part for part in parts if part.deleted]
    deleted = _naming_the_fault(deleting, lambda some: _count_deleted({part: sizes[part] for part in some}, space))

    shapes: dict[Shape, tuple[int, Part]] = {}
    placed, counts, start = [], [0] * (expanded.entry_count + 1), 0
    for leaf in leaves:
        part = leaf.part
        shape = _shape(leaf, facts[paths[part]][0] if part.name else _NO_COLUMNS)
        number, _ = shapes.setdefault(shape, (len(shapes), part))
        count = sizes.get(part, 0) - deleted.get(part, 0)
        placed.append(
            Placed(part, leaf.entry, paths.get(part) != stored.get(part), number, range(start, start + count))
        )
        counts[leaf.entry] += count
        start += count
    columns = matched({shape: part for shape, (_, part) in shapes.items()})
    return Layout(placed, list(columns.items()), [0, *accumulate(counts[:-1])])


def _shape(leaf: Leaf, schema: Schema) -> Shape:
    constants = tuple(Field(each.name, each.type) for each in leaf.part.constants)
    return Shape(schema, leaf.part.renamed, constants, leaf.stated)


def _converted(part: Part, table: Table, space: Workspace) -> Path:
    try:
        return as_parquet(table_of(part, table), space)
    except BadInput as problem:
        problem.message = f"The fault is in its {part.called()}. {problem.message}"
        raise


def _naming_the_fault(parts: Sequence[Part], read: Callable[[Sequence[Part]], T]) -> T:
    """Reads many parts at once. If that fails, it finds one that is at fault by halves, and raises BadInput."""
    try:
        return read(parts)
    except LimitReached:
        raise
    except QueryFailed as failure:
        if len(parts) == 1:
            either = ", or the file of its deleted rows," if parts[0].deleted else ""
            raise BadInput(f"Its {parts[0].called()}{either} is not a whole Parquet file.") from failure
        for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]):
            _naming_the_fault(half, read)
        raise


def _count_deleted(sizes: dict[Part, int], space: Workspace) -> dict[Part, int]:
    """Returns how many rows are deleted of each part, given how many it has."""
    if not sizes:
        return {}
    paths = [space.store.path_of(part.deleted) for part in sizes]
    space.open_to_read(paths)
    counts = dict.fromkeys(parts := list(sizes), 0)
    measures = "count(DISTINCT pos), min(pos), max(pos), count(*) - count(pos), any_value(typeof(pos))"
    for n, count, first, last, empty, kind in space.rows(
        f"SELECT file_index, {measures} FROM {values.parquet(*paths)} GROUP BY 1"
    ):
        if empty or not kind.endswith(("INT", "INTEGER")) or first < 0 or last >= sizes[parts[n]]:
            raise BadInput(f"The {parts[n].called(parts[n].deleted)} has a position that is not one of its rows.")
        counts[parts[n]] = count
    return counts


def _file_of(placed: Placed, table: Table, space: Workspace) -> Path:
    """Returns a Parquet file of the rows of a part that count."""
    part = placed.part
    path = _converted(part, table, space) if placed.is_csv else space.store.path_of(part.name)
    if not part.deleted:
        return path
    space.open_afresh([path, deleted := space.store.path_of(part.deleted)])
    is_left = f"file_row_number NOT IN (SELECT pos FROM {values.parquet(deleted)})"
    left = space.file(f"SELECT * FROM {values.parquet(path)} WHERE {is_left} ORDER BY file_row_number")
    if space.count(f"FROM {values.parquet(left)}") != len(placed.rows):  # or two rows could get one number
        raise BadInput(f"The {part.called(part.deleted)} has to have one column, `pos`, of whole numbers.")
    return left


def _union(stretches: Iterable[list[tuple[Placed, Path]]], layout: Layout) -> str:
    selects = []
    for stretch in stretches:
        shape, columns = layout.shapes[stretch[0][0].shape]
        if any(folded(name) == "file_index" for name, _ in shape.schema.columns):  # it hides DuckDB's own
            selects += [_select([each], columns, "0") for each in stretch]
        else:
            selects.append(_select(stretch, columns, "file_index"))
    nothing = ", ".join(_named(each, "NULL") for each in layout.columns)
    none = f"SELECT {nothing}, 0::BIGINT AS file_row_number, 0::BIGINT AS {ENTRY} LIMIT 0"
    return f"({' UNION ALL '.join(selects) or none})"


def _select(files: Sequence[tuple[Placed, Path]], columns: Sequence[Column], index: str) -> str:
    def by_file(kind: str, listed: Iterable[object]) -> str:
        as_json = values.literal(json.dumps(list(listed)))
        return f"""from_json({as_json}, '["{kind}"]')[CAST({index} AS BIGINT) + 1]"""

    placed = [each for each, _ in files]
    own = [
        f"file_row_number + {by_file('BIGINT', (each.rows.start for each in placed))} AS _tieout_row",
        f"{by_file('BIGINT', (each.entry for each in placed))} AS {ENTRY}",
        *(
            f"{by_file('VARCHAR', (each.part.constants[n].value for each in placed))} AS {constant_column(n)}"
            for n in range(len(placed[0].part.constants))
        ),
    ]
    rows = f"SELECT *, {', '.join(own)} FROM {values.parquet(*(path for _, path in files))}"
    listed = ", ".join(_named(each, each.sql) for each in columns)
    return f"SELECT {listed}, _tieout_row AS file_row_number, {ENTRY} FROM ({rows})"


def _named(column: Column, sql: str) -> str:
    return f"CAST({sql} AS {column.read_as}) AS {values.name(column.name)}"
