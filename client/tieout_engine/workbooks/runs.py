"""Defines what the confined process is told of a workbook's run, and what it finds."""

from typing import Literal

from msgspec import Struct

from tieout_engine.units import Measure
from tieout_engine.workbooks.shapes import CellFault

# Stands for a row itself, as `ROWS` does, where a column of an input would.
COUNTED = -1


class InputRows(Struct):
    # Has an object on each line, with the columns as c0, c1… A date is its number in Excel.
    path: str
    names: list[str]
    kinds: list[Literal["whole", "decimal", "date", "other"]]
    key: list[int]
    measures: list[Measure]


class Run(Struct):
    inputs: list[InputRows]
    fields: list[str]
    # Whether the inputs' measures come from the whole trace, and not only from their own tags.
    knows_units: bool = True
    seed: str = ""
    # Where to write the weights, as CSV: the output's column, the side, a row, its input, its column and its weight.
    weights_path: str = ""
    # The reporting date that the workbook was saved for, and the one to run it for.
    periods: tuple[str, str] = ("", "")
    # Its output is what its logic gives on these inputs, so the rows and the values that it saved do not count.
    is_what_if: bool = False


class Amounts(Struct):
    """Holds what an output, or a side of a ratio, has apart from its rows."""

    value: float
    # The size of all that was added and taken away on the way, which bounds what floating point can lose.
    gross: float
    rounding: float
    ratios: float
    # By name: the amount, and the number of cells that have it.
    constants: dict[str, tuple[float, int]]


class Output(Struct):
    measure: Measure
    # The columns that it depends on, each with its input.
    reads: list[tuple[int, int]]
    # The whole, and then a ratio's two sides. Empty unless it was followed to its rows.
    parts: list[Amounts] = []
    # Typed amounts that have a hand in it without adding to it.
    in_rates: list[str] = []
    assumptions: list[str] = []
    is_nudged: bool = False
    # Its place, if it is 0 whatever the rows hold.
    zero: str = ""


class Analysis(Struct):
    outputs: dict[str, Output]
    faults: list[CellFault]
    advice: dict[str, str]
    # Each input and column that has weights, with the most decimals that any of them has.
    scales: list[tuple[int, int, int]]
    notes: list[str]
