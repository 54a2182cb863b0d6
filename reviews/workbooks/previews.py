"""Reads the file that a preparer is sending. Nothing here opens a stored workbook, which may hold personal data."""

import re
from collections.abc import Iterable
from dataclasses import replace

from lineage_app.core.replay_limits import limits
from lineage_app.formats.tables.files import check_size, some_of
from lineage_app.snapshots import store
from reviews.workbooks.grids import is_number
from tieout_engine.errors import BadInput, Refused
from tieout_engine.formats.notations.units import units_in
from tieout_engine.text import quoted
from tieout_engine.workbooks import questions
from tieout_engine.workbooks.addresses import on_sheet, read_range, split_sheet
from tieout_engine.workbooks.files import oversized
from tieout_engine.workbooks.shapes import Preview, SheetPreview

ROWS, COLUMNS = 60, 12
MAX_SHEETS = 200
# Someone is waiting for the page.
MAX_SECONDS = 120
_SCALING = re.compile(r"(/\s*(1000|1000000|10\^[36])|\*\s*0?\.(000)?001)(?![\d.])")


def preview_of(content: bytes) -> Preview:
    """Returns the start of each sheet, and saves nothing. Raises BadInput, on the field `file`, if it cannot."""
    allowed = replace(limits(), seconds=min(limits().seconds, MAX_SECONDS))
    try:
        check_size(len(content))
        with store.staged([content]) as file:
            preview = questions.preview(file.draft, allowed, rows=ROWS, columns=COLUMNS)
        if len(preview.sheets) > MAX_SHEETS:
            raise oversized(f"have {MAX_SHEETS} sheets")
    except Refused as refusal:
        raise BadInput(refusal.message, field="file") from refusal
    return preview


def sheet_named(preview: Preview, name: str, *, field: str) -> SheetPreview:
    if sheet := next((each for each in preview.sheets if each.name.casefold() == name.casefold()), None):
        return sheet
    names = some_of(each.name for each in preview.sheets)
    raise BadInput(f"The workbook has no sheet {quoted(name)}. It has {names}.", field=field)


def is_scaled(sheet: SheetPreview) -> bool:
    """Returns whether a sheet's titles or formulas suggest that it works out amounts in thousands or millions."""
    units = (unit for row in sheet.cells for text in row if not is_number(text) for unit in units_in(text))
    return bool(sheet.formulas) and (any(map(_SCALING.search, sheet.formulas.values())) or max(units, default=1) > 1)


def cell_at(preview: Preview, address: str) -> str:
    """Returns a cell's address as the engine spells it. Raises BadInput unless it is a cell that a sheet uses."""
    name, place = split_sheet(address.strip().removeprefix("="))
    if not (name and (found := read_range(place, 0)) and found[0].is_cell):
        raise BadInput(f"Write {quoted(address)} as one cell with its sheet, like form!B7.", field="cells")
    sheet, cell = sheet_named(preview, name, field="cells"), found[0]
    if cell.top > sheet.rows or cell.left > sheet.columns:
        raise BadInput(f"{quoted(address)} is empty.", field="cells")
    return on_sheet(sheet.name, cell.a1)


def outputs_with(preview: Preview, cells: Iterable[str]) -> list[str]:
    """Returns the output's columns: every defined name of one cell, and the address of each cell that was picked."""
    return list(dict.fromkeys([*(each.name for each in preview.names), *(cell_at(preview, each) for each in cells)]))
