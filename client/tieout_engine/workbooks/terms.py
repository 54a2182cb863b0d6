"""Defines the terms of an amount: the cells that it comes from, each with its weight, and what is left over."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Block
from tieout_engine.workbooks.shapes import CellFault
from tieout_engine.workbooks.trees import (
    Node,
)

K = TypeVar("K")
# A cell of pasted data, as its sheet, column and row. The column 0 stands for the row itself, which a count takes.
Datum = tuple[int, int, int]
ROUNDING = "rounding"


class Typed(NamedTuple):
    """Stands for an amount that is typed in a cell or in a formula."""

    name: str
    cell: str
    advice: str = ""


class Ratio(NamedTuple):
    # Its numerator and denominator, if it is a quotient and not a number that is added to one.
    sides: tuple[Node, ...]
    cell: Area
    is_money: bool


@dataclass(frozen=True)
class InRate:
    """Stands for a typed amount that is mixed with money in a factor, into which no amount is followed."""

    name: str


@dataclass(frozen=True)
class Assumed:
    sentence: str


@dataclass(eq=False, slots=True)
class Terms:
    data: dict[Datum, float] = field(default_factory=dict)
    # Other formulas' cells, each as its block and lane, and ranges that many formulas may share.
    inner: "dict[tuple[Block, int] | Terms, float]" = field(default_factory=dict)
    # Each with its amount, and not a weight. A fault stops the tracing.
    rest: dict[Typed | InRate | Ratio | Assumed | CellFault | str, float] = field(default_factory=dict)
    gross: float = 0


def add_weight(weights: dict[K, float], key: K, weight: float) -> None:
    weights[key] = weights.get(key, 0) + weight
