"""Lays cells out as a spreadsheet does, leaving out the rows and columns that have nothing to show."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from tieout_engine import money
from tieout_engine.workbooks.addresses import letters, on_sheet
from tieout_engine.workbooks.shapes import NamedCell, SheetPreview

# Of a data sheet's preview, under its headers.
DATA_ROWS = 4
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


@dataclass
class GridCell:
    """A cell, or a range that starts at one."""

    sheet: str
    row: int
    column: int
    address: str
    value: str = ""
    formula: str = ""
    # The outputs that it is.
    names: list[str] = field(default_factory=list)
    # What is wrong with it, in a few words each.
    faults: list[str] = field(default_factory=list)
    is_masked: bool = False
    # For a range: where it lies, its column's header, and the page of its rows.
    span: str = ""
    header: str = ""
    rows_at: str = ""
    # In a preview, for a cell that can be picked as an output: whether it is.
    is_picked: bool | None = None

    @property
    def is_number(self) -> bool:
        return is_number(self.value)

    @property
    def shown(self) -> str:
        """Returns its value with every digit. Only a formula's gets separators, since a typed number may be an id."""
        is_amount = self.is_number and (self.formula or self.names)
        places = 2 if "." in self.value else 0
        return money.accounting(Decimal(self.value), places=places, exact=True) if is_amount else self.value


class Grid:
    """The cells of one sheet."""

    def __init__(self, sheet: str, cells: Iterable[GridCell]) -> None:
        self.sheet, self._at = sheet, defaultdict[tuple[int, int], list[GridCell]](list)
        for cell in cells:
            self._at[cell.row, cell.column].append(cell)
        self._columns = sorted({column for _, column in self._at})

    @property
    def letters(self) -> list[str]:
        return list(map(letters, self._columns))

    @property
    def rows(self) -> Iterator[tuple[int, list[list[GridCell]]]]:
        for row in sorted({row for row, _ in self._at}):
            yield row, [self._at.get((row, column), []) for column in self._columns]


def preview_cells(
    sheet: SheetPreview, names: Iterable[NamedCell], *, is_data: bool, picked: Collection[str]
) -> Iterator[GridCell]:
    """Yields the cells of a sheet's preview. Outside the data, a formula without a name can be picked."""
    named = defaultdict(list)
    for each in names:
        named[each.cell].append(each.name)
    for row, values in enumerate(sheet.cells[: sheet.header_row + DATA_ROWS] if is_data else sheet.cells, start=1):
        for column, value in enumerate(values, start=1):
            address, formula = on_sheet(sheet.name, place := f"{letters(column)}{row}"), sheet.formulas.get(place, "")
            cell = GridCell(sheet.name, row, column, address, value, formula, named.get(address, []))
            if address in picked or (formula and not (is_data or cell.names)):
                cell.is_picked = address in picked
            if value or formula:
                yield cell
