"""Works out where the rows of a list of parts lie: which files it has, with what columns and how many rows."""

import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from tieout_engine.backends import values
from tieout_engine.backends.base import LimitReached, QueryFailed
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.formats.parquet import is_parquet
from tieout_engine.formats.part_lists import Expanded, Part, PartList, expand, read_list
from tieout_engine.names import Field
from tieout_engine.sizes import MB
from tieout_engine.tables.conversion import CONVERSION, as_one_parquet, as_parquet, table_of
from tieout_engine.tables.parquet_files import Schema, schema_of, survey
from tieout_engine.tables.part_columns import Column, Shape, matched
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import Workspace

T = TypeVar("T")

# A list with more parts gets an index, so that a page need not open them all.
INDEXED_FROM = 200
# Converting a CSV takes a session, which for a small one is most of the cost. So a number of them share one.
SMALL_CSV_BYTES, FEWEST_TOGETHER, MOST_TOGETHER = MB // 4, 5, 2000


class Facts(NamedTuple):
    """Describes the file of a part."""

    schema: Schema
    # Without the deleted ones.
    row_count: int
    is_csv: bool


class Shared(NamedTuple):
    """Says where a small CSV part is in a file of `as_one_parquet`, which lasts as long as the workspace."""

    path: Path
    number: int
    first_row: int


class Placed(NamedTuple):
    part: Part
    entry: int
    is_csv: bool
    # An index into the layout's shapes.
    shape: int
    # The numbers of its rows in the table.
    rows: range
    shared: Shared | None


@dataclass(frozen=True)
class Layout:
    placed: list[Placed]
    # Each shape of part, with how it gives the table's columns.
    shapes: list[tuple[Shape, list[Column]]]
    # The number of each entry's first row, and last the number of rows.
    starts: list[int]

    @property
    def columns(self) -> list[Column]:
        return self.shapes[0][1]


class _Index(msgspec.Struct):
    # The entries that are lists, other than a tree's nodes.
    lists: set[str]
    schemas: list[Schema]
    # The facts of each leaf, with its schema by number.
    leaves: list[tuple[int, int, bool]]


def layout_of(table: Table, space: Workspace, *, verify: bool, may_use_index: bool) -> Layout:
    """Raises Unproven, as broken, if a part is missing or altered, and BadInput if the parts make no table."""
    form = digest_of("index of parts", CONVERSION, table.fields, table.csv_encoding)
    if may_use_index and not verify:
        with suppress(FileNotFoundError, zlib.error, msgspec.DecodeError):
            content = zlib.decompress(space.store.copy_path(table.snapshot, form).read_bytes())
            index = msgspec.json.decode(content, type=_Index)
            facts = [Facts(index.schemas[schema], count, is_csv) for schema, count, is_csv in index.leaves]
            return _lay_out(_expand(table, space, verify, index.lists)[0], facts, {})

    expanded, lists = _expand(table, space, verify)
    facts, shared = _facts_of([leaf.part for leaf in expanded.leaves], table, space)
    if verify and len(facts) > INDEXED_FROM and not (path := space.store.copy_path(table.snapshot, form)).exists():
        numbers = {schema: n for n, schema in enumerate(dict.fromkeys(each.schema for each in facts))}
        index = _Index(lists, list(numbers), [(numbers[schema], count, is_csv) for schema, count, is_csv in facts])
        (draft := space.new_file(".index")).write_bytes(zlib.compress(msgspec.json.encode(index)))
        space.store.publish(draft, path)
    return _lay_out(expanded, facts, shared)


def converted(part: Part, table: Table, space: Workspace) -> Path:
    try:
        return as_parquet(table_of(part, table), space, is_part=True)
    except BadInput as problem:
        problem.message = f"The fault is in its {part.called()}. {problem.message}"
        raise


def _expand(
    table: Table, space: Workspace, verify: bool, known_lists: Collection[str] | None = None
) -> tuple[Expanded, set[str]]:
    """Returns the leaves, and the entries that are lists. With those known, it opens no other part."""
    lists = set()

    @cache
    def read(name: str) -> PartList | None:
        if verify and not space.store.is_intact(name):
            raise FileNotFoundError
        return _read(name, table, space)

    def read_part(part: Part) -> PartList | None:
        if known_lists is not None and not (part.is_node or part.name in known_lists):
            return None
        for name in reversed(part.files):
            try:
                inner = read(name)
            except FileNotFoundError as error:
                raise _damaged(table, part, name) from error
        if inner and not part.is_node:
            lists.add(part.name)
        return inner

    root = _read(table.snapshot, table, space)
    assert root
    return expand(root, read_part), lists


def _read(name: str, table: Table, space: Workspace) -> PartList | None:
    listed = read_list(space.store.path_of(name))
    if listed and table.tag(TagKey.PII):  # a path can have a partition's value, and every role reads the messages
        return listed._replace(parts=tuple(part._replace(label="") for part in listed.parts))
    return listed


def _damaged(table: Table, part: Part, file: str) -> Unproven:
    what = f"In the stored snapshot of {quoted(table.name)}, the {part.called(file)}"
    return Unproven(f"{what} is missing or no longer has its hash. Upload it again.", status=Status.BROKEN)


def _lay_out(expanded: Expanded, facts: Sequence[Facts], shared: dict[int, Shared]) -> Layout:
    if not expanded.leaves:
        raise BadInput("It is a list without parts, and states no columns.")
    shapes: dict[Shape, tuple[int, Part]] = {}
    placed, counts, start = [], [0] * (expanded.entry_count + 1), 0
    for n, ((part, entry, stated), (schema, count, is_csv)) in enumerate(zip(expanded.leaves, facts, strict=True)):
        constants = tuple(Field(each.name, each.type) for each in part.constants)
        shape, _ = shapes.setdefault(Shape(schema, part.renamed, constants, stated), (len(shapes), part))
        placed.append(Placed(part, entry, is_csv, shape, range(start, start + count), shared.get(n)))
        counts[entry] += count
        start += count
    columns = matched({shape: part for shape, (_, part) in shapes.items()})
    return Layout(placed, list(columns.items()), [0, *accumulate(counts[:-1])])


def _facts_of(parts: Sequence[Part], table: Table, space: Workspace) -> tuple[list[Facts], dict[int, Shared]]:
    """Returns the facts of each part, and by their position those that have been converted together."""
    stored = {name: space.store.path_of(name) for name in {part.name for part in parts} - {""}}
    texts = {name: path.stat().st_size for name, path in stored.items() if not is_parquet(path)}
    small = [n for n, part in enumerate(parts) if texts.get(part.name, MB) <= SMALL_CSV_BYTES and not part.deleted]
    facts = {n: Facts(Schema((), frozenset()), 0, False) for n, part in enumerate(parts) if not part.name}
    shared, waiting = {}, [small[n : n + MOST_TOGETHER] for n in range(0, len(small), MOST_TOGETHER)]
    while waiting:
        if len(some := waiting.pop()) < FEWEST_TOGETHER:
            continue
        if not (joined := as_one_parquet(table, [parts[n] for n in some], space)):
            waiting += [some[: len(some) // 2], some[len(some) // 2 :]]
            continue
        path, counts = joined
        schema = Schema(schema_of(path, space).columns[:-1], frozenset())
        for number, (n, count, end) in enumerate(zip(some, counts, accumulate(counts), strict=True)):
            facts[n], shared[n] = Facts(schema, count, True), Shared(path, number, end - count)

    alone = dict.fromkeys(part for n, part in enumerate(parts) if n not in facts)
    paths = {part: converted(part, table, space) if part.name in texts else stored[part.name] for part in alone}
    found = _naming_the_fault(list(alone), lambda some: survey({paths[part] for part in some}, space))
    sizes = {part: found[path][1] for part, path in paths.items() if part.deleted}
    deleted = _naming_the_fault(list(sizes), lambda some: _count_deleted({part: sizes[part] for part in some}, space))
    for n, part in enumerate(parts):
        if n not in facts:
            schema, count = found[paths[part]]
            facts[n] = Facts(schema, count - deleted.get(part, 0), part.name in texts)
    return [facts[n] for n in range(len(parts))], shared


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
