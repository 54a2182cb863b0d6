"""Reads a list of edits from a CSV file or a workbook."""

from collections.abc import Iterator
from typing import NamedTuple

from lineage_app.formats.tables.files import as_text, check_size, is_zip, unreadable
from lineage_app.formats.tables.sheets import Row, Sheet, best_split, chosen_sheets, normalised, spare_fields, unguarded
from lineage_app.formats.tables.workbooks import UNCALCULATED, read_workbook
from tieout_engine.text import quoted

ROWS_BEFORE_HEADER = 30
_HEADINGS = {
    "id": ("id", "edit", "edit id", "edit name", "edit number", "edit check"),
    "kind": ("kind", "type", "edit kind", "edit type"),
    "formula": ("formula", "expression", "edit formula", "edit test"),
    "message": ("message", "description", "edit message"),
}
_FIELDS = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
_NEEDED = ("id", "kind", "formula")


class ListedEdit(NamedTuple):
    # Such as "Line 4", with its sheet where several are read.
    place: str
    # By id, kind, formula and message.
    cells: dict[str, str]


def read_edit_list(content: bytes, *, encoding: str = "") -> list[ListedEdit]:
    """Reads every visible sheet that has the headings. Raises BadInput, which names the first bad line."""
    check_size(len(content))
    if is_zip(content):
        every = read_workbook(content)
        sheets = chosen_sheets(every, [sheet for sheet in every if _fit(sheet) > 1], "")
    else:
        sheets = [best_split(as_text(content, encoding), _fit)]
    if not (edits := [edit for sheet in sheets for edit in _edits_in(sheet, is_named=len(sheets) > 1)]):
        raise unreadable("There are no edits under the header.")
    return edits


def _edits_in(sheet: Sheet, *, is_named: bool) -> Iterator[ListedEdit]:
    header, where = _header(sheet), f"Sheet {quoted(sheet.name)}, line" if is_named else "Line"
    names = [_FIELDS.get(normalised(text)) for text in header.texts]
    if missing := [name for name in _NEEDED if name not in names]:
        lacks = f"{f'The sheet {quoted(sheet.name)}' if is_named else 'It'} has no column {' or '.join(missing)}"
        raise unreadable(f"{lacks}. It needs id, kind and formula, and can have message.")
    if repeated := [header.text(n) for n, name in enumerate(names) if name and name in names[:n]]:
        raise unreadable(f"{where} {header.line:,}: {quoted(repeated[0])} repeats a column. Remove one.")
    body = [row for row in sheet.rows if row.line > header.line and row.texts != header.texts]
    spare = spare_fields(header, body)
    for row in body:
        cells = {name: row.cell(n) for n, name in enumerate(names) if name}
        fault = row.fault or (sheet.separator and row.width_fault(header, sheet.separator, spare=spare))
        if UNCALCULATED in cells.values():
            fault = "A cell holds a formula of the spreadsheet's own. Enter it as text, without a leading =."
        if fault:
            raise unreadable(f"{where} {row.line:,}: {fault}")
        yield ListedEdit(f"{where} {row.line:,}", {name: unguarded(cell).strip() for name, cell in cells.items()})


def _headed(row: Row) -> int:
    return len({_FIELDS.get(normalised(text)) for text in row.texts}.intersection(_NEEDED))


def _header(sheet: Sheet) -> Row:
    return max(sheet.rows[:ROWS_BEFORE_HEADER], key=_headed, default=Row(0, []))


def _fit(sheet: Sheet) -> int:
    return _headed(_header(sheet))
