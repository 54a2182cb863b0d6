"""How much each row counts toward each cell: a relation of (cell, _row, weight).

DuckDB silently drops decimals when it has to unify two wide types, so each relation carries its scale.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Self

from lineage_app.common import money
from lineage_app.rows import values
from lineage_app.rows.verdicts import Check
from lineage_app.rows.workspace import Workspace, parquet

ByCell = dict[int, Decimal]


@dataclass(frozen=True)
class Weights:
    query: str
    scale: int = 0

    @classmethod
    def added_up(cls, several: Sequence[Self]) -> Self:
        """One entry for each cell and row, which is how a join's fan-out shows."""
        scale = max(each.scale for each in several)
        parts = (f"SELECT cell, _row, CAST(weight AS DECIMAL(38, {scale})) AS weight FROM ({w.query})" for w in several)
        return cls(f"SELECT cell, _row, sum(weight) AS weight FROM ({' UNION ALL '.join(parts)}) GROUP BY ALL", scale)

    def in_file(self, space: Workspace) -> "Weights":
        """So that it outlives the hop's database."""
        return Weights(f"SELECT * FROM {parquet(space.file(self.query))}", self.scale)

    def cells(self, space: Workspace) -> set[int]:
        return {cell for (cell,) in space.rows(f"SELECT DISTINCT cell FROM ({self.query})")}

    def times(self, relation: str, column: int, kind: str) -> "Weights":
        """Each weight multiplied by its row's value in a column: its contribution."""
        value, scale = values.as_decimal(f"r.c{column}", kind)
        query = f"SELECT cell, _row, weight * {value} AS weight FROM ({self.query}) JOIN {relation} r USING (_row)"
        return Weights(query, self.scale + scale)

    def totals(self, space: Workspace) -> ByCell:
        totals = space.rows(f"SELECT cell, sum(weight) FROM ({self.query}) GROUP BY cell")
        return {cell: Decimal(amount or 0) for cell, amount in totals}


# By column, counted from the left.
Demand = dict[int, Weights]


def summed(several: Iterable[ByCell]) -> ByCell:
    result: ByCell = {}
    for amounts in several:
        for cell, amount in amounts.items():
            result[cell] = money.total([result.get(cell, money.ZERO), amount])
    return result


@dataclass
class Passage:
    """What came of taking weights back across one hop."""

    # By the input's index.
    inputs: dict[int, Demand] = field(default_factory=dict)
    rounding: ByCell = field(default_factory=dict)
    constants: ByCell = field(default_factory=dict)
    # The cells whose rows cannot be followed any further, and why.
    stopped: dict[int, str] = field(default_factory=dict)
    failed: dict[Check, set[int]] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=dict)

    def stop(self, cells: Iterable[int], reason: str) -> None:
        for cell in cells:
            self.stopped.setdefault(cell, reason)

    def fail(self, check: Check, cells: Iterable[int]) -> None:
        self.failed.setdefault(check, set()).update(cells)
