"""Defines what a filed file states, before anything is decided about it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal

from lineage_app.formats.filed_files.currencies import Currency
from lineage_app.formats.tables.files import BadLine
from lineage_app.formats.tables.sheets import Cell
from tieout_engine.errors import BadInput
from tieout_engine.formats.notations.amounts import Mark
from tieout_engine.formats.notations.units import UNITS, is_count
from tieout_engine.money import DOLLAR
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import quoted

MAX_TEXT_LENGTH = 4000
# Excel's, with the usual German, French and Spanish ones, and those of LibreOffice and Google Sheets.
_SPREADSHEET_ERROR = re.compile(r"#(N/A|N/D|NV|GETTING_DATA|DIV/0!|¡DIV/0!|[¡¿]?[A-Z]{3,12}[!?])|Err:[0-9]{3}")
_WHOLE = re.compile(r"0{0,20}([0-9]{1,40}?)(?:\.0)?")

Format = Literal["XBRL", "SDF", "CSV", "XLSX"]


@dataclass(frozen=True)
class Options:
    """Holds a person's answers to the questions that a file can raise. An empty one leaves it to the file."""

    unit: Literal["units", "dollars", "thousands", "millions", ""] = ""
    rounding: Decimal | None = None
    decimal_mark: Mark | Literal[""] = ""
    period: date | None = None
    period_start: date | None = None
    filer: str = ""
    sheet: str = ""
    column: str = ""
    repeats: Literal["first", "last", ""] = ""
    dashes: Literal["zero", "blank", ""] = ""
    currency: Literal["report", "dollars", ""] = ""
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
    # Why it cannot be its line's value.
    fault: str = ""
    kind: LineKind = LineKind.AMOUNT
    # The other currency that its cell's number format shows.
    currency: str = ""
    # Set where several sheets are read.
    sheet: str = ""
    # In XBRL, the first day of a flow's period.
    start: date | None = None
    # The unit to which the value is said to be accurate.
    precision: Decimal | None = None
    # Its fault is that it is in another currency.
    is_foreign: bool = False
    # Whether a ratio is stated as a percentage or as a fraction. Otherwise it is as its line has it.
    is_percentage: bool | None = None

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

    def __init__(self, lines: Sequence[Line], currency: str = DOLLAR) -> None:
        self.lines, self.currency = {line.code: line for line in lines}, Currency(currency)
        spellings = Counter(map(loose_name, self.lines))
        self._loose = {loose_name(code): code for code in self.lines if spellings[loose_name(code)] == 1}
        self.has_kinds = any(line.kind != LineKind.AMOUNT for line in lines)

    def find(self, written: str) -> str | None:
        return written if written in self.lines else self._loose.get(loose_name(written))

    def unit_of(self, written: str) -> str:
        return self.lines[code].unit if (code := self.find(written)) else ""

    def kind_of(self, written: str, *captions: str) -> LineKind:
        """Returns the kind of a code's line. In a report without kinds, a caption can say that it is a count."""
        line = self.lines.get(self.find(written) or "")
        if self.has_kinds:
            return line.kind if line else LineKind.AMOUNT
        return LineKind.COUNT if any(map(is_count, [line.title if line else "", *captions])) else LineKind.AMOUNT


def checked_text(text: str) -> str | None:
    """Returns a text line's value, or None for a blank. Raises BadInput if it cannot be one."""
    if len(text) > MAX_TEXT_LENGTH:
        raise BadInput(f"Text can have {MAX_TEXT_LENGTH:,} characters at most.")
    if _SPREADSHEET_ERROR.fullmatch(text.strip()):
        raise BadInput(f"{quoted(text)} is a spreadsheet’s error, and not a value.")
    return text or None


def a_kind(kind: LineKind) -> str:
    return "an amount" if kind == LineKind.AMOUNT else f"a {kind}"


def loose_name(name: str) -> str:
    """Returns what is left of a code or a filer's name however a spreadsheet has treated its case and its zeros."""
    return found[1] if (found := _WHOLE.fullmatch(name)) else name.casefold()
