"""Defines the interface of a query backend, with its limits and its errors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol


@dataclass(frozen=True)
class Limits:
    seconds: int = 900
    memory_mb: int = 1024
    disk_mb: int = 50 * 1024
    threads: int = 2


class QueryFailed(Exception):
    """The backend refused a statement. The message may quote the data."""


class LimitReached(QueryFailed):
    """The statement was stopped at a limit of time or memory."""


class Backend(Protocol):
    """Runs queries in sessions, each of which can reach only the files that it was opened with."""

    def open(
        self,
        database: Path | None = None,
        *,
        files: Iterable[Path] = (),
        folders: Iterable[Path] = (),
        time_zone: str = "UTC",
    ) -> None:
        """Starts a session, with a new deadline. Without a `database`, its tables are in memory."""

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[list[Any]]:
        """Runs one statement that Tieout wrote. Decimals and dates come back as text."""

    def keep_result(
        self,
        table: str,
        recorded_sql: str,
        parameters: Mapping[str, str],
        *,
        written_to: str | None = None,
        columns: str | None = None,
    ) -> None:
        """Runs someone else's SQL, untouched, and keeps its last query's result, or else the table `written_to`.

        With `columns`, a select list, only those are kept, and only for this session.
        """
