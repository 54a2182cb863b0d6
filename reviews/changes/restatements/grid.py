"""Lays a restatement out with a row for each line of a report and entity, and a column for each period."""

from collections.abc import Iterator
from copy import copy
from datetime import date
from typing import NamedTuple, Self

from django.db.models import Min

from lineage_app.core.batches import batches
from reviews.changes.restatements.results import Restatement
from reviews.changes.validation.outcomes import LineImpact
from reviews.filings.models import Filing

_FILING = "recomputation__filing"
# A row's report, entity and code.
_Key = tuple[int, str, str]


class Period(NamedTuple):
    """A column. A draft amendment stands beside the signed filing, and so has one of its own."""

    ends: date
    is_draft_amendment: bool

    @classmethod
    def of(cls, filing: Filing) -> Self:
        return cls(filing.period, filing.amends_id is not None and not filing.is_frozen)

    def __str__(self) -> str:
        return f"{self.ends}, draft amendment" if self.is_draft_amendment else str(self.ends)


class Row(NamedTuple):
    cells: dict[Period, LineImpact]

    @property
    def latest(self) -> LineImpact:
        return self.cells[max(self.cells)]


class Grid:
    """The rows, for a `Listing`. Only those of one page are read."""

    def __init__(self, restatement: Restatement, *, with_unmoved: bool) -> None:
        self._lines = restatement.lines
        self._filings = {each.result.pk: each.filing for each in restatement.filings if each.result}
        self.periods = sorted(set(map(Period.of, self._filings.values())))
        listed = self._lines if with_unmoved else self._lines.filter(is_unmoved=False)
        key = f"{_FILING}__report", f"{_FILING}__entity", "code"
        self._keys = listed.values_list(*key).alias(place=Min("position")).order_by(*key[:2], "place", "code")

    def count(self) -> int:
        return self._keys.count()

    def containing(self, text: str) -> Self:
        """Returns the rows that have the text in their line's names."""
        found = copy(self)
        found._keys = self._keys.filter(names__icontains=text)
        return found

    def __getitem__(self, part: slice) -> list[Row]:
        return self._rows(list(self._keys[part]))

    def __iter__(self) -> Iterator[Row]:
        for keys in batches(list(self._keys), 500):
            yield from self._rows(list(keys))

    def _rows(self, keys: list[_Key]) -> list[Row]:
        rows = {key: Row({}) for key in keys}
        for line in self._lines.filter(code__among={code for *_, code in keys}):
            filing = self._filings[line.recomputation_id]
            if (key := (filing.report_id, filing.entity, line.code)) in rows:
                rows[key].cells[Period.of(filing)] = line.impact
        return [row for row in rows.values() if row.cells]
