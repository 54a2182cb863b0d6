"""Reads a report's lines from a table with the columns that the report's page exports."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.tables.files import BadLine, as_text, check_size, is_zip, unreadable
from lineage_app.formats.tables.sheets import Row, Sheet, best_split, chosen_sheets, normalised, spare_fields, unguarded
from lineage_app.formats.tables.workbooks import UNCALCULATED, read_workbook
from tieout_engine.formats.encodings import notes_on_encoding
from tieout_engine.text import quoted

_HEADINGS = {
    "number": ("line", "line number", "number"),
    "title": ("caption", "title", "description"),
    "code": ("code", "mdrm", "mdrm code"),
    "namespace": ("namespace",),
    "dataset": ("dataset",),
    "column": ("column",),
    "where": ("row", "where"),
}
_FIELDS = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
# Row is needed although its cells may be empty, or a misspelt heading would drop every line's selector.
_NEEDED = [name for name in _HEADINGS if name != "number"]
_GUARD = re.compile(r"\A'(?=\s*[=+@\t\r-])")


class DefinedRow(NamedTuple):
    line: int
    # By number, title, code, namespace, dataset, column and where.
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


def read_definition(content: bytes, *, sheet: str = "", encoding: str = "") -> DefinitionTable:
    """Reads every visible sheet that has the headings, or only the named one."""
    check_size(len(content))
    if is_zip(content):
        every = read_workbook(content)
        sheets = chosen_sheets(every, list(filter(_fit, every)), sheet)
    else:
        sheets = [best_split(as_text(content, encoding), _fit)]
    table = DefinitionTable(notes=[] if is_zip(content) else notes_on_encoding(content, encoding))
    for each in sheets:
        _add_rows(table, each, each.name if len(sheets) > 1 else "")
    if not (table.rows or table.bad_lines):
        raise unreadable(f"There are no rows under the header, on line {_header(sheets[0]).line}.")
    return table


def _add_rows(table: DefinitionTable, sheet: Sheet, name: str) -> None:
    header, where = _header(sheet), f"Sheet {quoted(name)}: " if name else ""
    names = [_FIELDS.get(normalised(text)) for text in header.texts]
    if missing := [_HEADINGS[each][0].capitalize() for each in _NEEDED if each not in names]:
        expected = "It needs Caption, Code, Namespace, Dataset, Column and Row, and can have Line."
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
            table.rows.append(DefinedRow(row.line, {"number": ""} | cells, name, misfit))


def _headed(row: Row) -> int:
    return len({_FIELDS.get(normalised(text)) for text in row.texts} & set(_NEEDED))


def _header(sheet: Sheet) -> Row:
    return max(sheet.rows[:ROWS_BEFORE_HEADER], key=_headed, default=Row(0, []))


def _fit(sheet: Sheet) -> int:
    count = _headed(_header(sheet))
    return count if count > len(_NEEDED) // 2 else 0
