"""Defines rows and cells, splits text into them, and chooses the separator or the sheets to read."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from lineage_app.formats.tables.files import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, AmbiguousFile, some_of
from tieout_engine.errors import TooLarge
from tieout_engine.formats.csv_snapshots import SEPARATORS
from tieout_engine.text import counted, quoted
from tieout_engine.workbooks.addresses import letters

MAX_LINES_IN_A_CELL = 20
_GUARDED = re.compile(r"'+\s*[=+@\t\r-]")

# A number is one that a workbook holds as a number, so no decimal mark is in doubt.
Cell = str | Decimal


class Row(NamedTuple):
    line: int
    cells: list[Cell]
    # Why its cells may not be where they were meant to be.
    fault: str = ""

    def cell(self, column: int | None) -> Cell:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def text(self, column: int | None) -> str:
        return text_of(self.cell(column)).strip()

    @property
    def texts(self) -> list[str]:
        return [text_of(cell).strip() for cell in self.cells]

    def width_fault(self, header: "Row", separator: str, *, least: int = 0, spare: int = 0) -> str:
        """Returns why a row of text has too many or too few fields, if it has. It may end in `spare` empty ones."""
        count, width = len(self.cells), len(header.cells)
        size = f"It has {counted(count, 'field')}, and the header has {width}."
        if count > width + spare or any(self.texts[width:]):
            return f"{size} Put quotation marks around a field that holds {quoted(separator)}."
        return size if count < least else ""


@dataclass(frozen=True)
class Sheet:
    # Blank ones are left out.
    rows: list[Row]
    name: str = ""
    separator: str = ""
    is_hidden: bool = False
    # A number format shows its numbers smaller than they are held.
    is_scaled: bool = False
    # By line and column: the currency that a cell's number format shows.
    currencies: dict[tuple[int, int], str] = field(default_factory=dict)


def spare_fields(header: Row, rows: list[Row]) -> int:
    """Returns how many separators end every row, and not the header. In only some rows, one is a stray."""
    return max(min((len(row.cells) for row in rows), default=0) - len(header.cells), 0)


def text_of(cell: Cell) -> str:
    return format(cell, "f") if isinstance(cell, Decimal) else cell


def unguarded(cell: Cell) -> str:
    """Returns a cell's text without the apostrophe that an export puts before what a spreadsheet would run."""
    return text[1:] if _GUARDED.match(text := text_of(cell)) else text


def guarded(text: str) -> str:
    """Returns a text that only looks guarded with one more apostrophe, so that `unguarded` gives it back."""
    return f"'{text}" if _GUARDED.match(text) else text


def normalised(heading: str) -> str:
    """Returns a heading in lower case, without its punctuation."""
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


def letter_of(column: int) -> str:
    """Returns the letters of a column that is counted from 0."""
    return letters(column + 1)


def splits_of(text: str, lines_in_a_cell: int = MAX_LINES_IN_A_CELL) -> Iterator[Sheet]:
    """Yields the text as a sheet under each separator that it holds. The caller judges which is right."""
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS or sum(map(text.count, SEPARATORS)) > MAX_CELLS:
        raise TooLarge(f"A file can have {MAX_ROWS:,} lines and {MAX_CELLS:,} cells at most.", field="file")
    lines = io.StringIO(text, newline="").readlines()
    for separator in SEPARATORS:
        if separator in text:
            yield Sheet(
                [row for row in rows_in(lines, separator, lines_in_a_cell) if any(row.texts)], separator=separator
            )


def rows_in(
    lines: list[str], separator: str, lines_in_a_cell: int = MAX_LINES_IN_A_CELL, columns: int = MAX_COLUMNS
) -> Iterator[Row]:
    at = 0
    while at < len(lines):
        # A reader for each row, so that a stray quote spoils one line and not all that follow.
        some = map(lines.__getitem__, range(at, min(at + lines_in_a_cell, len(lines))))
        reader = csv.reader(some, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            fields, fault, taken = next(reader), "", reader.line_num
        except csv.Error:
            fields, fault, taken = lines[at].split(separator), "It has a stray quotation mark, or a huge cell.", 1
        if any(fields[columns:]):
            fault = f"It has more than {columns:,} columns."
        yield Row(at + 1, list(fields[:columns]), fault)
        at += taken


def best_split(text: str, fit: Callable[[Sheet], int]) -> Sheet:
    """Returns the text as a sheet, under the separator for which `fit` is highest."""
    return max(splits_of(text), key=fit, default=Sheet([]))


def chosen_sheets(sheets: list[Sheet], fitting: list[Sheet], named: str) -> list[Sheet]:
    """Returns the named sheet, or else the fitting ones that are visible.

    Where none fits, the caller gets one to say what is missing from.
    """
    if named and sheets:
        for sheet in sheets:
            if sheet.name.strip().casefold() == named.strip().casefold():
                return [sheet]
        names = some_of(sheet.name for sheet in sheets)
        raise AmbiguousFile({"sheet": f"The workbook has no sheet {quoted(named)}. It has {names}."})
    visible = [sheet for sheet in fitting if not sheet.is_hidden]
    if fitting and not visible:
        raise AmbiguousFile({"sheet": f"The sheet {quoted(fitting[0].name)} is hidden. Name the sheet to read."})
    return visible or sheets[:1] or [Sheet([])]
