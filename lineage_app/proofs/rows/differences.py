"""Reads a derived file of differences, for a reader who may see rows."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.listings import Column
from lineage_app.journal import actions as journal
from lineage_app.proofs.rows.trusted_queries import run_query, stream_query
from lineage_app.snapshots.queries import derived_file
from tieout_engine.backends.values import literal, name, parquet
from tieout_engine.text import MASK

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Differences:
    """A file's rows, which filter, sort, count and slice like a queryset. Masking comes first, against probing."""

    path: Path
    # SQL for each column as it is shown.
    shown: Sequence[str]
    reader: User
    # Names the rows in the journal.
    subject: Mapping[str, int]
    text: str = ""
    order: str = ""

    def containing(self, text: str) -> Self:
        return replace(self, text=text)

    def order_by(self, key: str, *tie_breakers: str) -> Self:
        return replace(self, order=f"{key.lstrip('-')} {'DESC' if key.startswith('-') else 'ASC'}, file_row_number")

    def count(self) -> int:
        [(count,)] = run_query(f"SELECT count(*) FROM ({self._query})", [self.text])
        return int(count)

    def __getitem__(self, page: slice) -> list[Row]:
        tail = f"ORDER BY {self.order or 'file_row_number'} LIMIT {page.stop - page.start} OFFSET {page.start}"
        return [row[:-1] for row in run_query(f"{self._query} {tail}", [self.text])]

    def __iter__(self) -> Iterator[Row]:
        """Yields every row, and journals that as an export."""
        journal.record("rows_exported", {**self.subject, "filter": self.text}, actor=self.reader)
        return (row[:-1] for row in stream_query(self._query, [self.text], order=self.order))

    @property
    def _query(self) -> str:
        names = ", ".join(f"_shown{n}" for n in range(len(self.shown)))
        columns = ", ".join(f"{sql} AS _shown{n}" for n, sql in enumerate(self.shown))
        return (
            f"FROM (SELECT {columns}, file_row_number FROM {parquet(self.path)}) "
            f"WHERE contains(lower(concat_ws(' ', {names})), lower(?))"
        )


def open_differences(
    digest: str, shown: Sequence[str], subject: Mapping[str, int], *, reader: User, needs: Ability = Ability.READ_ROWS
) -> Differences:
    reader.require(needs)
    require_unlimited(reader)  # they are rows of whole snapshots, whichever filing those went to
    return Differences(derived_file(digest, "differences"), shown, reader, subject)


def masked_except(clear: Container[str], names: Sequence[str]) -> list[str]:
    """Returns the SQL that shows a file's `found_in` and its clear columns, and masks the rest."""
    return [name(each) if each in clear or not n else literal(MASK) for n, each in enumerate(names)]


def listing_columns(titles: Sequence[str]) -> list[Column]:
    return [Column(title, itemgetter(n), "code", sort=f"_shown{n}") for n, title in enumerate(titles)]
