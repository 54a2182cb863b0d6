"""Provides the workspace in which a proof's queries run, and turns a failed query into a verdict."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from tieout_engine import memory
from tieout_engine.backends import values
from tieout_engine.backends.base import Backend, LimitReached, Limits, QueryFailed
from tieout_engine.backends.sandbox import Sandbox
from tieout_engine.digests import file_sha256
from tieout_engine.sql.parser import Declined, Nondeterministic
from tieout_engine.sql.translation.floats import UNSURE
from tieout_engine.store import Store
from tieout_engine.text import shortened, storable
from tieout_engine.verdicts import Fault, Unproven, Verdict

T = TypeVar("T")

FRESH_SECONDS = 1
# A session takes longer to open for each file that it may read, and years of daily builds have thousands.
NEARBY_FILES = 250
# DuckDB's errors about the SQL or a file. Any other may go on to quote a value, which may be personal data.
_WITHOUT_VALUES = re.compile(rf"(Binder|Catalog|Parser|Permission|IO) Error: .*|Invalid Input Error: {UNSURE} .*")
_FOLDERS = re.compile(r"""(?<=["'])/[^"']*/""")
_BEFORE_A_VALUE = re.compile(
    r"[A-Za-z ]* Error:( (Could not (convert|parse) string|Could not cast|Overflow in [a-z]+))?"
)


class Workspace:
    """Joins a backend and a store, with scratch space: a database for the hop in hand, and files that outlive it."""

    def __init__(self, backend: Backend, store: Store, folder: Path, limits: Limits) -> None:
        self.backend, self.store, self.folder, self.limits = backend, store, folder, limits
        self.shared = folder / "shared"
        self.shared.mkdir()
        # The files that `open_to_read` is likely to be asked for, in that order or the reverse.
        self.expected: list[Path] = []
        # The digests of the files that `keep` has published.
        self.kept: set[str] = set()
        # The lists of parts that have been opened, since that can take a copy of their rows.
        self.opened: dict[str, Any] = {}
        self._stands_for: dict[Path, list[Path]] = {}
        self._numbers = count()
        self._opened_at = -math.inf
        # The files that the session can read, while nothing but Tieout's own SQL has run in it.
        self._readable: set[Path] | None = None

    def open(
        self,
        database: Path | None = None,
        *,
        files: Iterable[Path] = (),
        folders: Iterable[Path] = (),
        time_zone: str = "UTC",
    ) -> None:
        self._readable, self._opened_at = None, -math.inf
        files = {each for file in files for each in self._stands_for.get(file, [file])}
        self.backend.open(database, files=files, folders=folders, time_zone=time_zone)
        self._opened_at = time.monotonic()

    @property
    def is_fresh(self) -> bool:
        """Returns whether the session has nearly all its time left, and has had little in which to fill its memory."""
        return time.monotonic() - self._opened_at < FRESH_SECONDS

    def open_to_read(self, files: Iterable[Path]) -> None:
        """Opens a session for Tieout's own queries, unless the one in hand will do. Opening takes longer than most."""
        wanted = set(files)
        if not (self.is_fresh and self._readable is not None and wanted <= self._readable):
            at = next((n for n, each in enumerate(self.expected) if each in wanted), 0)
            wanted.update(self.expected[max(at - NEARBY_FILES, 0) : at + NEARBY_FILES])
            self.open_afresh(wanted)
            self._readable = wanted

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[list[Any]]:
        try:
            return self.backend.rows(sql, parameters)
        except QueryFailed:
            self._opened_at = -math.inf  # it may have ended the session
            raise

    def row(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        [row] = self.rows(sql, parameters)
        return row

    def columns(self, query: str) -> list[tuple[str, str]]:
        """Returns the names and types that a query gives, without running it."""
        return [(name, kind) for name, kind, *_ in self.rows(f"DESCRIBE {query}")]

    def keep(self, draft: Path) -> str:
        """Publishes a derived file under the digest of its bytes, and returns that."""
        self.kept.add(digest := file_sha256(draft))
        self.store.publish(draft, self.store.derived_path(digest))
        return digest

    def open_afresh(self, files: Iterable[Path] = ()) -> None:
        """Opens a session on an empty database, which can read these files and those that pass from hop to hop."""
        self.open(self.new_database(), files=files, folders=[self.shared])

    def new_database(self) -> Path:
        """Returns the path for a new scratch database, and deletes the one before."""
        for old in self.folder.glob("_tieout_*.duckdb*"):
            if old.is_file():
                old.unlink()
        return self.folder / f"{self.new_name()}.duckdb"

    def new_name(self) -> str:
        return f"_tieout_{next(self._numbers)}"

    def new_file(self, suffix: str = ".parquet") -> Path:
        return self.shared / (self.new_name() + suffix)

    def standing_for(self, files: Iterable[Path]) -> Path:
        """Returns a path with which a session is opened to read all these files."""
        self._stands_for[path := self.new_file(".parts")] = list(files)
        return path

    def table(self, query: str) -> str:
        """Keeps a query's result as a temporary table, and returns its name. It lasts as long as the session."""
        name = self.new_name()
        self.rows(f"CREATE TEMP TABLE {name} AS {query}")
        return name

    def table_of_all(self, queries: Iterable[str]) -> str:
        """Keeps the results of some queries as one temporary table. Thousands would be too many for a UNION."""
        first, *others = queries
        name = self.table(first)
        for each in others:
            self.rows(f"INSERT INTO {name} {each}")
        return name

    def file(self, query: str) -> Path:
        path = self.new_file()
        # With a small dictionary, a column of keys is soon found not to be worth one.
        options = "FORMAT parquet, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 2048"
        self.rows(f"COPY ({query}) TO {values.literal(path)} ({options})")
        return path

    def count(self, query: str) -> int:
        return int(self.row(f"SELECT count(*) FROM ({query})")[0])

    def types(self, relation: str) -> dict[str, str]:
        return dict(self.columns(f"SELECT * FROM {relation}"))


@contextmanager
def workspace(store: Store, limits: Limits) -> Iterator[Workspace]:
    with store.scratch_folder() as folder, Sandbox(folder, limits) as backend:
        yield Workspace(backend, store, folder, limits)


@contextmanager
def on_failure(reason: str, *, retrying: tuple[type[Exception], ...] = (OSError,)) -> Iterator[None]:
    """Turns a failure into Unproven, since it proves nothing either way. Those in `retrying` may pass, and go on up."""
    try:
        with memory.limited():
            yield
    except LimitReached as limit:
        raise Unproven(f"{reason} {limit}", fault=Fault.LIMIT) from limit
    except QueryFailed as failure:
        message = _FOLDERS.sub("", str(failure).partition("\n")[0])
        raise Unproven(reason, detail=shortened(storable(_without_values(message)), 400)) from failure
    except Declined as declined:
        cause = Fault.NONDETERMINISM if isinstance(declined, Nondeterministic) else None
        raise Unproven(str(declined), fault=cause) from declined
    except Unproven:
        raise
    except retrying:
        raise
    except Exception as fault:  # trying again would fail again, and leave the line pending for ever
        logging.getLogger(__name__).exception(reason)
        raise Unproven(f"{reason} That is a fault in Tieout, and the log has the details.") from fault


def together(
    work: Callable[[Sequence[int]], T], cells: Sequence[int], reason: str
) -> tuple[list[T], dict[int, Verdict]]:
    """Does work for many cells at once, and returns its results and the verdict on each cell for which it failed.

    After a failure each half is tried on its own, so that one cell's fault is not another's.
    """
    try:
        with on_failure(reason):
            return [work(cells)], {}
    except Unproven as unproven:
        if len(cells) == 1:
            return [], {cells[0]: unproven.verdict}
    middle = len(cells) // 2
    (first, failed), (second, also_failed) = (together(work, half, reason) for half in (cells[:middle], cells[middle:]))
    return first + second, failed | also_failed


def _without_values(message: str) -> str:
    if _WITHOUT_VALUES.match(message):
        return message
    start = _BEFORE_A_VALUE.match(message)
    return f"{start[0] if start else 'DuckDB failed:'} … The rest may quote the data, and is left out."
