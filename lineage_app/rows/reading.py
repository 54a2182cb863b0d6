"""The one door to the data: every read of rows starts at `open_rows`, which takes the reader."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import duckdb
from django.conf import settings
from msgspec import structs

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.common.errors import WrongState
from lineage_app.graph.tags import known_about
from lineage_app.graph.traces import Table, Trace
from lineage_app.rows import values
from lineage_app.rows.contents import open_content
from lineage_app.rows.verdicts import Unproven
from lineage_app.rows.workspace import on_failure, parquet, workspace
from lineage_app.snapshots import store

_SORT_KEYS = {
    "source": "file_row_number",
    "key": "TRY_CAST(key AS HUGEINT) {way}, key",
    "occurred_at": "occurred_at",
    "contribution": "contribution",
}
_COLUMNS = "source, _row, key, occurred_at, contribution"


class SourceRow(NamedTuple):
    source: str
    table: Table
    number: int  # in its snapshot, from 1
    key: str
    occurred_at: str | None
    contribution: Decimal | None


class FieldValue(NamedTuple):
    name: str
    type: str
    text: str | None
    is_masked: bool


def open_rows(answer: str, trace: Trace, *, reader: User) -> "SourceRows":
    reader.require(Ability.READ_ROWS)
    path = store.derived_path(answer)
    if not path.exists():
        raise WrongState("The file of this line's source rows is missing from the store. Restore it from a backup.")
    return SourceRows(path, trace)


@dataclass(frozen=True)
class SourceRows:
    """The rows behind a cell. It narrows, sorts, counts and slices, as a queryset does."""

    path: Path
    trace: Trace
    conditions: tuple[str, ...] = ()
    parameters: tuple[Any, ...] = ()
    order: str = ""

    def containing(self, text: str) -> Self:
        searched = "concat_ws(' ', key, occurred_at, CAST(contribution AS VARCHAR))"
        return self._where(f"contains(lower({searched}), lower(?))", text)

    def from_source(self, source: str) -> Self:
        return self._where("source = ?", source)

    def order_by(self, key: str, *tie_breakers: str) -> Self:
        way = "DESC" if key.startswith("-") else "ASC"
        return replace(self, order=f"{_SORT_KEYS[key.lstrip('-')].format(way=way)} {way}, file_row_number")

    def count(self) -> int:
        return int(next(self._run("count(*)"))[0])

    def total(self) -> Decimal:
        return Decimal(next(self._run("sum(contribution)"))[0] or 0)

    def __getitem__(self, page: slice) -> list[SourceRow]:
        if self.conditions or self.order:
            return list(self._rows(f"LIMIT {page.stop - page.start} OFFSET {page.start}"))
        return list(self._where(f"file_row_number BETWEEN {page.start} AND ?", page.stop - 1))

    def __iter__(self) -> Iterator[SourceRow]:
        return self._rows("")

    def find(self, source: str, number: int) -> SourceRow | None:
        return next(iter(self.from_source(source)._where("_row = ?", min(number, 2**62) - 1)), None)

    def fields_of(self, row: SourceRow) -> list[FieldValue]:
        """The whole row, from its snapshot. A column tagged `pii`, then or since, is never read."""
        table = structs.replace(row.table, tags=[*row.table.tags, *known_about(row.table.dataset_pk).tags])
        try:
            with workspace() as space, on_failure("The row could not be read from its snapshot."):
                content = open_content(row.table, space, verify=False)
                masked = {number for number, name in enumerate(content.names) if table.is_personal(name)}
                shown = [
                    "NULL" if n in masked else values.as_text(f"c{n}", kind) for n, kind in enumerate(content.types)
                ]
                texts = space.row(f"SELECT {', '.join(shown)} FROM {content.relation} WHERE _row = {row.number - 1}")
        except (Unproven, OSError) as problem:
            raise WrongState("The row's snapshot is missing from the store, or damaged. Upload it again.") from problem
        columns = enumerate(zip(content.names, content.types, texts, strict=True))
        return [FieldValue(name, kind, text, n in masked) for n, (name, kind, text) in columns]

    def _where(self, condition: str, value: object) -> Self:
        return replace(self, conditions=(*self.conditions, condition), parameters=(*self.parameters, value))

    def _rows(self, limit: str) -> Iterator[SourceRow]:
        order = f"ORDER BY {self.order}" if self.order else ""
        for source, row, key, occurred_at, contribution in self._run(_COLUMNS, f"{order} {limit}"):
            yield SourceRow(source, self.trace.tables[source], row + 1, key, occurred_at, contribution)

    def _run(self, columns: str, tail: str = "") -> Iterator[tuple[Any, ...]]:
        """In this process, because both the file and the SQL are our own."""
        query = f"SELECT {columns} FROM {parquet(self.path)} WHERE {' AND '.join(self.conditions) or 'TRUE'} {tail}"
        with closing(_database().cursor()) as cursor:
            cursor.execute(query, self.parameters)
            while rows := cursor.fetchmany(2048):
                yield from rows


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "memory_limit": "400MB",
            "temp_directory": str(settings.TIEOUT_HOME / f"sorting-{os.getpid()}"),
        }
    )
