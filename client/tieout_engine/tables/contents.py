"""Opens a snapshot as typed rows. A row is identified by its snapshot and its number in the file, or in its parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.formats.parquet import is_parquet
from tieout_engine.formats.part_lists import is_list
from tieout_engine.sql.parser import folded
from tieout_engine.tables import parts
from tieout_engine.tables.conversion import TypeMismatch, as_parquet, table_of
from tieout_engine.tables.parquet_files import schema_of
from tieout_engine.tables.part_columns import INT96, leaves_unread
from tieout_engine.tables.part_layouts import layout_of
from tieout_engine.tables.workbooks import saved_outputs
from tieout_engine.text import quoted
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workbooks.files import is_workbook
from tieout_engine.workspace import Workspace, on_failure

# Starts the name of a result that Tieout worked out itself, where a snapshot's name would stand.
DERIVED = "derived:"


class UnreadableCsv(Unproven):
    def __init__(self, reason: str, problem: BadInput) -> None:
        # Unlike the detail, it says nothing of any value, so an engineer who may not see rows can correct the file.
        self.cause = problem.message
        super().__init__(f"{reason} {self.cause}", detail=problem.detail if isinstance(problem, TypeMismatch) else "")


@dataclass(frozen=True)
class Content:
    """Describes an opened snapshot, and builds the SQL that reads it."""

    # What a session is opened with, to read it. Of a list of parts, it need not be a file.
    path: Path
    names: list[str]
    types: list[str]
    # A CSV for which no type was declared, so that every column is text.
    is_untyped: bool
    is_csv: bool = False
    # The columns that Spark wrote as INT96: instants, which DuckDB reads as times in UTC without a zone.
    legacy_instants: frozenset[int] = frozenset()
    # SQL for the columns that an engine reads in its own way.
    readings: Mapping[int, str] = field(default_factory=dict)
    # Of a list of parts: the relation that stands for a file, which has the column `parts.ENTRY` too,
    source: str = ""
    # the number of each entry's first row, followed by the number of rows,
    starts: Sequence[int] = ()
    # the first part with rows, if all are CSV,
    first_part: Table | None = None
    # the columns that some part lacks, and so has as NULL,
    lacking: frozenset[int] = frozenset()
    # and whether any part has a column that the table does not.
    has_unread_columns: bool = False

    def value(self, column: int) -> str:
        """Returns the SQL for a column, in a query of the file."""
        return self.readings.get(column) or values.name(self.names[column])

    def select(self, columns: Iterable[str]) -> str:
        return f"(SELECT {', '.join(columns)} FROM {self.source or parquet(self.path)})"

    @property
    def table(self) -> str:
        """Returns a SQL relation of the rows, with the columns under their own names."""
        return self.select(f"{self.value(n)} AS {values.name(name)}" for n, name in enumerate(self.names))

    @property
    def relation(self) -> str:
        """Returns a SQL relation with the columns as c0, c1… and the row's number as _row, so no name can clash."""
        return self.select([*(f"{self.value(n)} AS c{n}" for n in range(len(self.names))), "file_row_number AS _row"])

    def position(self, column: str) -> int | None:
        return next((number for number, name in enumerate(self.names) if folded(name) == folded(column)), None)

    def positions(self, columns: set[str]) -> list[int]:
        """Returns the indexes of those of the columns that it has, in the file's order. The names must be folded."""
        return [number for number, name in enumerate(self.names) if folded(name) in columns]


def expect(tables: Iterable[Table], space: Workspace) -> None:
    """Lets one session read the columns of all these tables' snapshots, where each would otherwise open its own."""
    names = (each.snapshot for each in tables if each.is_stored and not each.snapshot.startswith(DERIVED))
    space.expected = list(map(space.store.path_of, names))


def open_content(table: Table, space: Workspace, *, verify: bool = True, rows: range | None = None) -> Content:
    """Opens a table's snapshot. Raises Unproven, saying what is needed, if its rows cannot be read.

    A caller that reads only some `rows`, or none, can say so. The others may then be left out. The files that
    hold those rows are checked even without `verify`.
    """
    name = quoted(table.name)
    if not table.snapshot:
        raise Unproven(
            f"No snapshot of {name} was recorded. The pipeline has to name one in its event, and upload it. "
            "If it gave a pointer or a lake table's version, that has not been fetched."
        )
    if table.has_expired:
        raise Unproven(f"The snapshot of {name} has expired. Upload it again, if there is a copy.")
    if not table.is_stored:
        raise Unproven(f"The snapshot of {name} has not been uploaded.")
    is_derived = table.snapshot.startswith(DERIVED)
    if (verify or rows) and not is_derived and not space.store.is_intact(table.snapshot):
        reason = f"The stored snapshot of {name} is missing or no longer has its hash. Upload it again."
        raise Unproven(reason, status=Status.BROKEN)
    unreadable = f"The snapshot of {name} cannot be read."
    store = space.store
    path = store.derived_path(table.snapshot.removeprefix(DERIVED)) if is_derived else store.path_of(table.snapshot)
    with on_failure(unreadable):
        try:
            content = _open_list(table, space, verify, rows) if is_list(path) else _open_file(table, path, space)
        except BadInput as problem:
            raise UnreadableCsv(unreadable, problem) from problem
    if content.position("file_row_number") is not None:
        raise Unproven(f"The snapshot of {name} has a column named file_row_number, which hides the rows' own numbers.")
    return content


def has_rows(content: Content, space: Workspace) -> bool:
    with on_failure("A snapshot's rows could not be counted."):
        space.open_to_read([content.path])
        return bool(space.rows(f"SELECT 1 FROM {content.relation} LIMIT 1"))


def _open_file(table: Table, path: Path, space: Workspace) -> Content:
    path = saved_outputs(table, space) if is_workbook(path) else path
    is_csv = not is_parquet(path)
    path = as_parquet(table, space) if is_csv else path
    columns, legacy = schema_of(path, space)
    is_untyped = is_csv and not any(each.type for each in table.fields)
    return Content(path, [name for name, _ in columns], [kind for _, kind in columns], is_untyped, is_csv, legacy)


def _open_list(table: Table, space: Workspace, verify: bool, rows: range | None) -> Content:
    key = digest_of(table.snapshot, table.fields, table.csv_encoding)
    if known := space.opened.get(key):
        return cast(Content, known)
    layout = layout_of(table, space, verify=verify, may_use_index=rows is not None)
    path, source = parts.relation_of(table, layout, space, rows)
    files = [each for each in layout.placed if each.part.name]
    is_csv = any(each.rows for each in files) and all(each.is_csv for each in files)
    content = Content(
        path,
        [each.name for each in layout.columns],
        [each.read_as for each in layout.columns],
        is_untyped=is_csv and not any(each.type for each in table.fields),
        is_csv=is_csv,
        legacy_instants=frozenset(n for n, each in enumerate(layout.columns) if each.type == INT96),
        source=source,
        starts=layout.starts,
        lacking=frozenset(n for _, columns in layout.shapes for n, each in enumerate(columns) if each.is_absent),
        has_unread_columns=any(leaves_unread(*each) for each in layout.shapes),
        first_part=next((table_of(each.part, table) for each in files if is_csv and each.rows), None),
    )
    if verify and rows is None:
        space.opened[key] = content
    return content
