"""Opens a snapshot as typed rows. A row is identified by its snapshot and its number in the file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.errors import BadInput
from tieout_engine.sql.parser import folded
from tieout_engine.tables.conversion import TypeMismatch, as_parquet
from tieout_engine.text import quoted
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import Workspace, on_failure

# Starts the name of a result that Tieout worked out itself, where a snapshot's name would stand.
DERIVED = "derived:"
# Each one's name and type, and the positions of those that are INT96.
_Columns = tuple[list[tuple[str, str]], frozenset[int]]


class UnreadableCsv(Unproven):
    def __init__(self, reason: str, problem: BadInput) -> None:
        # Unlike the detail, it says nothing of any value, so an engineer who may not see rows can correct the file.
        self.cause = problem.message
        super().__init__(f"{reason} {self.cause}", detail=problem.detail if isinstance(problem, TypeMismatch) else "")


@dataclass(frozen=True)
class Content:
    """Describes an opened snapshot, and builds the SQL that reads its Parquet file."""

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

    def value(self, column: int) -> str:
        """Returns the SQL for a column, in a query of the file."""
        return self.readings.get(column) or values.name(self.names[column])

    def select(self, columns: Iterable[str]) -> str:
        return f"(SELECT {', '.join(columns)} FROM {parquet(self.path)})"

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


def open_content(table: Table, space: Workspace, *, verify: bool = True) -> Content:
    """Opens a table's snapshot. Raises Unproven, saying what is needed, if its rows cannot be read."""
    name = quoted(table.name)
    if not table.snapshot:
        raise Unproven(f"No snapshot of {name} was recorded. The pipeline has to name one in its event, and upload it.")
    if table.has_expired:
        raise Unproven(f"The snapshot of {name} has expired. Upload it again, if there is a copy.")
    if not table.is_stored:
        raise Unproven(f"The snapshot of {name} has not been uploaded.")
    is_derived = table.snapshot.startswith(DERIVED)
    if verify and not is_derived and not space.store.is_intact(table.snapshot):
        reason = f"The stored snapshot of {name} is missing or no longer has its hash. Upload it again."
        raise Unproven(reason, status=Status.BROKEN)
    unreadable = f"The snapshot of {name} cannot be read."
    store = space.store
    path = store.derived_path(table.snapshot.removeprefix(DERIVED)) if is_derived else store.path_of(table.snapshot)
    is_csv = not is_parquet(path)
    with on_failure(unreadable):
        try:
            path = as_parquet(table, space) if is_csv else path
        except BadInput as problem:
            raise UnreadableCsv(unreadable, problem) from problem
        columns, legacy = _columns(path, space)
    is_untyped = is_csv and not any(each.type for each in table.fields)
    content = Content(path, [name for name, _ in columns], [kind for _, kind in columns], is_untyped, is_csv, legacy)
    if content.position("file_row_number") is not None:
        raise Unproven(f"The snapshot of {name} has a column named file_row_number, which hides the rows' own numbers.")
    return content


def _state_of(path: Path, space: Workspace) -> tuple[Path, int, int, int]:
    status = path.stat()
    return path, status.st_ino, status.st_size, status.st_ctime_ns


@cached(LRUCache(256), key=_state_of, lock=Lock())
def _columns(path: Path, space: Workspace) -> _Columns:
    """Returns a file's columns, from a cache while it is untouched, since reading them takes a session of its own."""
    space.open_to_read([path])
    columns = space.columns(f"SELECT * FROM {parquet(path)}")
    if not (times := {name: n for n, (name, kind) in enumerate(columns) if kind == "TIMESTAMP"}):
        return columns, frozenset()
    legacy = space.rows(f"SELECT name FROM parquet_schema({values.literal(path)}) WHERE type = 'INT96'")
    return columns, frozenset(times[name] for (name,) in legacy if name in times)


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    # A CSV's first column could be named PAR1, but it would not be followed by binary.
    return start.startswith(b"PAR1") and any(byte < 9 or 13 < byte < 32 for byte in start)
