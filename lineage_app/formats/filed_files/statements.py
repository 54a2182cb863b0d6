"""Defines what a filed file states, before anything is decided about it."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal

from lineage_app.formats.tables.files import BadLine
from lineage_app.formats.tables.sheets import Cell
from tieout_engine.formats.notations.amounts import Mark
from tieout_engine.formats.notations.units import UNITS
from tieout_engine.text import quoted

_WHOLE = re.compile(r"0{0,20}([0-9]{1,40}?)(?:\.0)?")

Format = Literal["XBRL", "SDF", "CSV", "XLSX"]


@dataclass(frozen=True)
class Options:
    """Holds a person's answers to the questions that a file can raise. An empty one leaves it to the file."""

    unit: Literal["dollars", "thousands", "millions", ""] = ""
    rounding: Decimal | None = None
    decimal_mark: Mark | Literal[""] = ""
    period: date | None = None
    period_start: date | None = None
    filer: str = ""
    sheet: str = ""
    column: str = ""
    repeats: Literal["first", "last", ""] = ""
    dashes: Literal["zero", "blank", ""] = ""
    currency: Literal["dollars", ""] = ""
    encoding: str = ""


@dataclass(frozen=True, slots=True)
class Fact:
    line: int
    code: str
    cell: Cell
    # Each day that its date could mean.
    periods: frozenset[date] = frozenset()
    filer: str = ""
    unit: Decimal | None = None
    # Why it cannot be an amount.
    fault: str = ""
    is_count: bool = False
    # The other currency that its cell's number format shows.
    currency: str = ""
    # Set where several sheets are read.
    sheet: str = ""
    # In XBRL: the first day of a flow's period, and the unit to which the value is accurate.
    start: date | None = None
    precision: Decimal | None = None

    @property
    def place(self) -> str:
        """Returns the fact's line number and sheet, to follow the word "line" in a message."""
        return f"{self.line:,} of the sheet {quoted(self.sheet)}" if self.sheet else f"{self.line:,}"


@dataclass
class Statement:
    format: Format
    facts: list[Fact] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)
    # What its titles and headings, or its format, say of all the facts.
    units: set[Decimal] = field(default_factory=set)
    is_scaled: bool = False
    # Its period is known only from a month, a quarter or a cover sheet, so the user has to confirm the day.
    is_period_implied: bool = False
    titles: list[str] = field(default_factory=list)
    sheet: str = ""
    column: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def unit(self) -> Decimal | None:
        """Returns the one unit that the file states, if nothing puts that in doubt."""
        is_settled = len(self.units) == 1 and self.units <= set(UNITS.values()) and not self.is_scaled
        return min(self.units) if is_settled else None


class Codes:
    """Finds a report's codes in any letter case and without leading zeros, unless two differ by that alone."""

    def __init__(self, codes: Collection[str], counts: Collection[str] = ()) -> None:
        spellings = Counter(map(loose_name, codes))
        self._exact, self._counts = set(codes), set(counts)
        self._loose = {loose_name(code): code for code in codes if spellings[loose_name(code)] == 1}

    def find(self, written: str) -> str | None:
        return written if written in self._exact else self._loose.get(loose_name(written))

    def is_count(self, written: str) -> bool:
        return self.find(written) in self._counts


def loose_name(name: str) -> str:
    """Returns what is left of a code or a filer's name however a spreadsheet has treated its case and its zeros."""
    return found[1] if (found := _WHOLE.fullmatch(name)) else name.casefold()
