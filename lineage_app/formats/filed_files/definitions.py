"""Reads a report's lines from a table: the one that the report's page exports, or a form's list of items."""

from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.tables.files import BadLine, as_text, check_size, is_zip, unreadable
from lineage_app.formats.tables.sheets import Row, Sheet, best_split, chosen_sheets, normalised, spare_fields, unguarded
from lineage_app.formats.tables.workbooks import UNCALCULATED, read_workbook
from tieout_engine.formats.encodings import notes_on_encoding
from tieout_engine.text import quoted

_HEADINGS = {
    "number": ("line", "line number", "line no", "number"),
    "title": ("caption", "title", "description"),
    "code": ("code", "mdrm", "mdrm code", "item code"),
    "namespace": ("namespace",),
    "dataset": ("dataset",),
    "column": ("column", "value column", "dataset column"),
    "where": ("row", "where"),
    "kind": ("kind",),
    "total": ("total",),
    "decimals": ("decimals",),
    "unit": ("unit",),
    "schedule": ("schedule", "schedule code"),
    "schedule_title": ("schedule title", "schedule name"),
    "form_column": ("form column",),
    "column_title": ("column title", "column caption"),
    "also_at": ("also at",),
}
_FIELDS = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
# A table without kinds may have these headings for something else, such as "thousands" under Unit.
_WITHOUT_KINDS = {heading: name for heading, name in _FIELDS.items() if name not in ("total", "unit", "decimals")}
_OF_AN_ITEM = ["title", "code"]
# Row is needed although its cells may be empty, or a misspelt heading would drop every line's selector.
_OF_A_CELL = ["namespace", "dataset", "column", "where"]


class DefinedRow(NamedTuple):
    line: int
    # By the name of a line's field, or by namespace and schedule_title. Only the table's own columns are there.
    cells: dict[str, str]
    # Set where several sheets are read.
    sheet: str = ""
    # Set where it ends in more separators than the header does: the likely cause, should its cells make no sense.
    misfit: str = ""


@dataclass(frozen=True)
class DefinitionTable:
    rows: list[DefinedRow] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)
    # Every cell of those lines, since any of them may be the code.
    unread_cells: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def read_definition(content: bytes, *, sheet: str = "", encoding: str = "", has_rule: bool = False) -> DefinitionTable:
    """Reads every visible sheet that has the headings, or only the named one.

    With `has_rule`, a rule says where the values come from, so a table may name only a part of each line's cell.
    """
    check_size(len(content))
    if is_zip(content):
        every = read_workbook(content)
        sheets = chosen_sheets(every, list(filter(_names_cells, every)) or list(filter(_fit, every)), sheet)
    else:
        sheets = [best_split(as_text(content, encoding), _fit)]
    table = DefinitionTable(notes=[] if is_zip(content) else notes_on_encoding(content, encoding))
    for each in sheets:
        _add_rows(table, each, each.name if len(sheets) > 1 else "", has_rule)
    if not (table.rows or table.bad_lines):
        raise unreadable(f"There are no rows under the header, on line {_header(sheets[0]).line}.")
    return table


def _add_rows(table: DefinitionTable, sheet: Sheet, name: str, has_rule: bool) -> None:
    header, where = _header(sheet), f"Sheet {quoted(name)}: " if name else ""
    names = _fields(header)
    is_a_list = has_rule or not {"dataset", "namespace"} & set(names)
    needed = _OF_AN_ITEM if is_a_list else _OF_AN_ITEM + _OF_A_CELL
    if missing := [_HEADINGS[each][0].capitalize() for each in needed if each not in names]:
        expected = "It needs Caption and Code. Unless a rule binds the lines, add Namespace, Dataset, Column and Row."
        raise unreadable(f"{where}The header lacks {', '.join(missing)}. {expected}")
    if repeated := [header.text(n) for n, each in enumerate(names) if each and each in names[:n]]:
        raise unreadable(
            f"{where}{quoted(repeated[0])}, in the header on line {header.line}, repeats a column. Remove one."
        )
    body = [row for row in sheet.rows if row.line > header.line and row.texts != header.texts]
    spare = spare_fields(header, body)
    for row in body:
        fault = (sheet.separator and row.width_fault(header, sheet.separator, spare=spare)) or row.fault
        if UNCALCULATED in (row.cell(n) for n, each in enumerate(names) if each):
            fault = "It has a formula that was not calculated. Open the workbook in Excel, and save it."
        if fault:
            table.bad_lines.append(BadLine(row.line, fault).on_sheet(name))
            table.unread_cells.update(text.strip('"') for text in row.texts)
        else:
            cells = {each: unguarded(row.cell(n)) for n, each in enumerate(names) if each}
            misfit = sheet.separator and row.width_fault(header, sheet.separator)
            table.rows.append(DefinedRow(row.line, cells, name, misfit))


def _fields(header: Row) -> list[str | None]:
    """Returns the field that each column holds. In a list of items, Column and Row are the form's."""
    headings = list(map(normalised, header.texts))
    known = _FIELDS if "kind" in headings else _WITHOUT_KINDS
    is_unbound = {"dataset", "namespace"}.isdisjoint(headings)
    has_two_columns = not {"value column", "dataset column", "column caption"}.isdisjoint(headings)
    if (is_unbound or has_two_columns) and "form column" not in headings:
        known = known | {"column": "form_column"}
    if is_unbound and set(_HEADINGS["number"]).isdisjoint(headings):
        known = known | {"row": "number"}
    return [known.get(heading) for heading in headings]


def _header(sheet: Sheet) -> Row:
    return max(sheet.rows[:ROWS_BEFORE_HEADER], key=lambda row: len(set(_fields(row)) - {None}), default=Row(0, []))


def _names_cells(sheet: Sheet) -> bool:
    fields = set(_fields(_header(sheet)))
    return "dataset" in fields and len(fields & {*_OF_AN_ITEM, *_OF_A_CELL}) > 3


def _fit(sheet: Sheet) -> int:
    fields = set(_fields(_header(sheet))) - {None}
    return len(fields) if fields >= set(_OF_AN_ITEM) or len(fields) > 3 else 0
