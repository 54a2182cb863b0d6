"""Holds a workbook in memory, by column. A formula that is filled down is held once."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from tieout_engine.workbooks.addresses import Area, on_sheet
from tieout_engine.workbooks.shapes import CellFaultKind
from tieout_engine.workbooks.trees import Node

# Day 0 of Excel's dates, and how much later it is in a workbook that counts from 1904.
EPOCH, DAYS_TO_1904 = date(1899, 12, 30), 1462
_BOTTOM = attrgetter("bottom")
_NUMBER = re.compile(r"\s*(\(?)([+-]?)\$?((?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\)?\s*")


class Error(str):
    """Stands for an error's value, such as #N/A."""


Value = float | str | bool | None


def number_in(value: Value) -> float | None:
    """Returns a number, or the number that some text spells."""
    if isinstance(value, str):
        found = _NUMBER.fullmatch(value)
        return float(found[3].replace(",", "")) * (-1 if found[1] or found[2] == "-" else 1) if found else None
    return value if type(value) is float else None


def as_operand(value: Value) -> float | None:
    """Returns a value as an operator reads it."""
    return float(value or 0) if value is None or type(value) in (float, bool) else number_in(value)


def as_text(value: Value) -> str:
    """Returns a value as Excel would show it without a format. Digits after the fifteenth are only noise."""
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value + 0:.15g}" if isinstance(value, float) else str(value or "")


def as_output(value: Value) -> float | str | None:
    return value if value is None or type(value) is float else as_text(value) or None


@dataclass(eq=False, slots=True)
class Block:
    """Holds a formula, and the cells of one column that it fills. Each of those is a lane, counted from 0."""

    sheet: int
    column: int
    top: int
    bottom: int
    # As the file has it, and the row and column for which that was written.
    text: str = ""
    written_at: tuple[int, int] = (0, 0)
    is_array: bool = False
    # For its first cell, once it has been parsed.
    tree: Node | None = None

    @property
    def lanes(self) -> range:
        return range(self.bottom - self.top + 1)

    @property
    def area(self) -> Area:
        return Area(self.sheet, self.top, self.column, self.bottom, self.column)

    def cell(self, lane: int) -> Area:
        return Area.cell(self.sheet, self.top + lane, self.column)


class ExcelTable(NamedTuple):
    # Its rows of data, without the header and the totals.
    body: Area
    headers: list[str]
    has_header: bool
    has_totals: bool


@dataclass
class Cells:
    """Holds what is on one sheet."""

    # By column, each row's saved value. A list starts with None, and may stop before the sheet does.
    values: dict[int, list[Value]] = field(default_factory=dict)
    blocks: dict[int, list[Block]] = field(default_factory=dict)
    hidden: set[int] = field(default_factory=set)
    # The rows under a filter that is in use.
    filtered: list[range] = field(default_factory=list)
    # Cells that look typed, and that something other than a formula of their own has filled.
    filled: list[tuple[Area, CellFaultKind]] = field(default_factory=list)
    # The formulas that each fill many cells, at the first of those. They are logic, though they are never calculated.
    arrays: list[Block] = field(default_factory=list)
    # Of a sheet that Tieout added: the cell whose formula it is a part of.
    host: Area | None = None

    @property
    def height(self) -> int:
        return max(map(len, self.values.values()), default=1) - 1


@dataclass
class Book:
    sheet_names: list[str]
    # Reads a sheet, which is done only if it is needed.
    read: Callable[[int], Cells]
    # By the sheet that it belongs to, if any, and its name in lower case: the name, and its formula.
    names: dict[tuple[int | None, str], tuple[str, str]] = field(default_factory=dict)
    tables: dict[str, ExcelTable] = field(default_factory=dict)
    has_macros: bool = False
    counts_from_1904: bool = False
    # Its writer could not calculate, and saved 0 for any formula whose value it was not given.
    is_uncalculated: bool = False
    _sheets: dict[int, Cells] = field(default_factory=dict)

    def __getitem__(self, sheet: int) -> Cells:
        if sheet not in self._sheets:
            self._sheets[sheet] = self.read(sheet)
        return self._sheets[sheet]

    def add(self, cells: Cells) -> int:
        self._sheets[len(self.sheet_names)] = cells
        self.sheet_names.append("")
        return len(self.sheet_names) - 1

    def sheet_named(self, name: str) -> int | None:
        return next((n for n, each in enumerate(self.sheet_names) if each.casefold() == name.casefold()), None)

    def address(self, area: Area) -> str:
        area = self[area.sheet].host or area
        return on_sheet(self.sheet_names[area.sheet], area.a1)

    def serial(self, moment: date) -> float:
        """Returns the number that stands for a date, or for a date and a time."""
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, datetime.min.time())
        since = moment.replace(tzinfo=None) - datetime.combine(EPOCH, datetime.min.time())
        return since / timedelta(days=1) - DAYS_TO_1904 * self.counts_from_1904

    def value(self, sheet: int, row: int, column: int) -> Value:
        values = self[sheet].values.get(column, ())
        return values[row] if row < len(values) else None

    def columns_in(self, area: Area) -> list[int]:
        """Returns the columns of an area that have anything in them."""
        values = self[area.sheet].values
        columns = area.columns if len(area.columns) < len(values) else sorted(values)
        return [column for column in columns if column in values and column in area.columns]

    def blocks_in(self, area: Area) -> Iterator[Block]:
        for column in self.columns_in(area):
            blocks = self[area.sheet].blocks.get(column, [])
            for n in range(bisect_left(blocks, area.top, key=_BOTTOM), len(blocks)):
                if blocks[n].top > area.bottom:
                    break
                yield blocks[n]

    def block_at(self, sheet: int, row: int, column: int) -> Block | None:
        blocks = self[sheet].blocks.get(column, [])
        n = bisect_left(blocks, row, key=_BOTTOM)
        return blocks[n] if n < len(blocks) and blocks[n].top <= row else None

    def typed_in(self, area: Area) -> Iterator[tuple[int, int, Value]]:
        """Yields the row, the column and the value of each cell that has a value and no formula."""
        for column in self.columns_in(area):
            values, start = self[area.sheet].values[column], area.top
            formulas = [(each.top, each.bottom) for each in self.blocks_in(area._replace(left=column, right=column))]
            for top, bottom in [*formulas, (area.bottom + 1, 0)]:
                rows = range(start, min(top, len(values)))
                yield from ((row, column, values[row]) for row in rows if values[row] is not None)
                start = bottom + 1
