"""Defines the inputs of the nudge check: a hop's SQL and snapshots, and what the tracer says of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from tieout_engine.backends.recorded_sql import Script
from tieout_engine.tables.contents import Content

# An input, and a column of it.
InputColumn = tuple[int, int]


@dataclass(frozen=True)
class NudgeInput:
    script: Script
    inputs: Sequence[Content]
    output: Content
    # The output's columns that the cells depend on, each with the column of the SQL's result that fills it.
    filled_by: Mapping[int, int]
    # Queries of (cell, _row, weight): how much each row counts toward each cell.
    output_weights: Mapping[int, str]
    input_weights: Mapping[InputColumn, str]
    seed: str


@dataclass(frozen=True)
class Claim:
    """States that a cell is the weighted sum of its rows, or else that no other row has a part in it."""

    cell: int
    is_sum: bool
    amounts: frozenset[InputColumn]
    # The cell, less its rows and its constants. Only rounding can account for that.
    rounding: Decimal
    # The size of all that is added up, and how many rows it is in. They bound what floating point can lose.
    gross: float
    rows: int
    is_inexact: bool
    # Whether one amount over another is used as a rate.
    has_rate_from_amounts: bool
    # Whether a later hop credits one of several equal rows, and whether that could stand for them all.
    credits_one: bool
    is_multiplied_by_count: bool
    # How much of the cell may be left once its rows, its constants and its rounding are taken off.
    allowance: float = 0.01
