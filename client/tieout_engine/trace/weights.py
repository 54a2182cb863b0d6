"""Defines weights, which say how much each row counts toward each cell, as a relation of (cell, _row, weight).

A row that only goes into something that is not a sum, such as an average, has the weight 0.
DuckDB silently drops decimals when it has to unify two wide types, so each relation carries its scale.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple, Self

from tieout_engine import money
from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.sql.blocks import ROWS
from tieout_engine.verdicts import Check, Verdict
from tieout_engine.workspace import Workspace

# The two sides of cell N's ratio are followed as the cells N + SIDE and N + 2 × SIDE.
SIDE = 1_000_000
MAX_EXACT_SCALE, INEXACT_SCALE = 24, 18
# True of a group of weights that come to more than any one of them, so that their row counts again.
ADDS_UP = "abs(sum(weight)) > max(abs(weight)) * (1 + 1e-9)"

Value = tuple[str, str]  # SQL, and its type


class Total(NamedTuple):
    amount: Decimal = money.ZERO
    # The sum without signs, and the number of rows. Between them they bound what floating point can lose.
    gross: Decimal = money.ZERO
    rows: int = 0


Totals = dict[int, Total]


@dataclass(frozen=True)
class Weights:
    query: str
    scale: int = 0
    # Whether a cell and a row appear together once at most, and whether floating point has had a hand in them.
    is_unique: bool = True
    is_inexact: bool = False

    @classmethod
    def added_up(cls, several: Sequence[Self]) -> Self:
        """Returns the sum of several sets of weights, with one entry for each cell and row. That shows a fan-out."""
        if len(several) == 1 and several[0].is_unique:
            return several[0]
        scale = max(each.scale for each in several)
        kind = f"DECIMAL(38, {scale})" if scale else "BIGINT"  # most weights are 1 or -1, and this is much quicker
        parts = " UNION ALL ".join(
            f"SELECT cell, _row, CAST(weight AS {kind}) AS weight FROM ({w.query})" for w in several
        )
        query = f"SELECT cell, _row, CAST(sum(weight) AS {kind}) AS weight FROM ({parts}) GROUP BY ALL"
        return cls(query, scale, True, any(each.is_inexact for each in several))

    def moved(self, query: str, *, is_unique: bool = True) -> Self:
        """Returns the same weights on other rows, which the query gives."""
        return replace(self, query=query, is_unique=is_unique and self.is_unique)

    def multiplied(
        self,
        row: str,
        rows: str,
        factors: Sequence[Value],
        divisors: Sequence[Value] = (),
        also: str = "",
        is_rate: bool = False,
    ) -> Self:
        """Returns the weights in the FROM clause `rows`, times the factors and over the divisors. A 0 stays 0.

        A rate in floating point is read to more decimals than an amount is, since an amount will multiply it.
        """
        readings = [values.as_decimal(*each, INEXACT_SCALE if is_rate else values.READING_SCALE) for each in factors]
        scale = self.scale + sum(decimals for _, decimals in readings)
        has_floats = any(values.is_float(kind) for _, kind in factors)
        product = " * ".join(["weight", *(reading for reading, _ in readings)])
        if is_inexact := bool(divisors or scale > MAX_EXACT_SCALE or (has_floats and len(factors) + self.scale > 1)):
            product = " * ".join(f"CAST({sql} AS DOUBLE)" for sql in ("weight", *(sql for sql, _ in factors)))
            product += "".join(f" / CAST({sql} AS DOUBLE)" for sql, _ in divisors)
            product, scale = f"CAST(CAST({product} AS VARCHAR) AS DECIMAL(38, {INEXACT_SCALE}))", INEXACT_SCALE
        if factors or divisors:
            product = f"CASE WHEN weight <> 0 THEN {product} ELSE CAST(0 AS DECIMAL(38, {scale})) END"
        query = f"SELECT cell, {row} AS _row, {product} AS weight{also} FROM {rows}"
        return replace(self, query=query, scale=scale, is_inexact=self.is_inexact or is_inexact or has_floats)

    def times(self, relation: str, column: int, types: Sequence[str]) -> Self:
        """Returns each row's contribution, which is its weight times its value in a column."""
        if column == ROWS:
            return self
        return self.multiplied(
            "_row", f"({self.query}) JOIN {relation} r USING (_row)", [(f"r.c{column}", types[column])]
        )

    def zeroed(self) -> "Weights":
        return Weights(f"SELECT cell, _row, 0 AS weight FROM ({self.query})", 0, self.is_unique)

    def where(self, condition: str) -> Self:
        return self.moved(f"SELECT * FROM ({self.query}) WHERE {condition}")

    def in_file(self, space: Workspace) -> Self:
        """Returns the weights from a file that it writes, so that they outlive the hop's database."""
        return self.moved(f"SELECT * FROM {parquet(space.file(self.query))}")

    def cells(self, space: Workspace) -> set[int]:
        return {cell for (cell,) in space.rows(f"SELECT DISTINCT cell FROM ({self.query})")}

    def totals(self, space: Workspace) -> Totals:
        rows = space.rows(f"SELECT cell, sum(weight), sum(abs(weight)), count(*) FROM ({self.query}) GROUP BY cell")
        return {cell: Total(Decimal(amount or 0), Decimal(gross or 0), count) for cell, amount, gross, count in rows}


# By column, counted from the left.
Demand = dict[int, Weights]


def summed(several: Iterable[Totals]) -> Totals:
    result: Totals = {}
    for totals in several:
        add_to(result, totals)
    return result


def add_to(totals: Totals, more: Totals) -> None:
    both = {
        cell: Total(money.total([old.amount, new.amount]), money.total([old.gross, new.gross]), old.rows + new.rows)
        for cell, new in more.items()
        if (old := totals.get(cell))
    }
    totals |= more | both


class Trait(Enum):
    """Names something that was met on a cell's way back, and that matters further on."""

    # One of several equal rows is credited; a count is a factor; one amount over another is a factor.
    CREDITS_ONE = auto()
    TIMES_COUNT = auto()
    TIMES_RATIO = auto()
    # A part of it is money, or a part of it is a count or a rate.
    HAS_MONEY = auto()
    HAS_NO_UNIT = auto()
    # Other rows could have made it something other than zero.
    COULD_BE_NONZERO = auto()


@dataclass
class BackwardPass:
    """Holds the result of taking weights back across one hop: the inputs' weights, and all that is not from rows."""

    # By the input's index.
    inputs: dict[int, Demand] = field(default_factory=dict)
    rounding: Totals = field(default_factory=dict)
    # The value of what is not a sum, and why it is not; and minus the value of each side of a ratio.
    opaque: Totals = field(default_factory=dict)
    not_sums: dict[int, str] = field(default_factory=dict)
    sides: Totals = field(default_factory=dict)
    # Amounts from no row, by their SQL: those with weights, those with the weight 0, and those within a rate.
    constants: dict[str, Totals] = field(default_factory=lambda: defaultdict(dict))
    weightless: dict[str, Totals] = field(default_factory=lambda: defaultdict(dict))
    in_rates: dict[str, Totals] = field(default_factory=lambda: defaultdict(dict))
    advice: dict[str, str] = field(default_factory=dict)
    # The cells that reach something that is 0 whatever the rows hold, and its SQL.
    zeros: dict[int, str] = field(default_factory=dict)
    traits: dict[int, set[Trait]] = field(default_factory=lambda: defaultdict(set))
    is_inexact: bool = False
    is_single_precision: bool = False
    # The cells whose rows cannot be followed any further, and why.
    stopped: dict[int, str] = field(default_factory=dict)
    # The same, where the verdict names rows.
    refused: dict[int, Verdict] = field(default_factory=dict)
    # The cells whose weights the hop has itself confirmed by the nudge check.
    nudged: set[int] = field(default_factory=set)
    failed: dict[Check, set[int]] = field(default_factory=dict)
    assumptions: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def lines(self) -> set[int]:
        """Returns the lines of which it has anything to say, apart from their weights."""
        pieces = [*self.constants.values(), *self.weightless.values(), *self.in_rates.values()]
        amounts = chain(self.rounding, self.opaque, self.not_sums, self.sides, *pieces)
        remarks = chain(self.zeros, self.traits, self.stopped, self.refused, self.assumptions, *self.failed.values())
        return {cell % SIDE for cell in chain(amounts, remarks)}

    def stop(self, cells: Iterable[int], reason: str) -> None:
        for cell in cells:
            self.stopped.setdefault(cell % SIDE, reason)

    def fail(self, check: Check, cells: Iterable[int]) -> None:
        self.failed.setdefault(check, set()).update(cell % SIDE for cell in cells)

    def meet(self, trait: Trait, cells: Iterable[int]) -> None:
        for cell in cells:
            self.traits[cell % SIDE].add(trait)

    def assume(self, cells: Iterable[int], assumption: str) -> None:
        for cell in cells:
            self.assumptions[cell % SIDE].append(assumption)
