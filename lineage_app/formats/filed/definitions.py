"""A report's lines from a table with the columns that the report's page exports."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from lineage_app.formats.tables.files import BadLine, check_size, unreadable
from lineage_app.formats.tables.finding import find_sheet
from lineage_app.formats.tables.sheets import Row, Sheet, loosely, text_of
from tieout_engine.text import counted, quoted

ROWS_BEFORE_HEADER = 50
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


@dataclass(frozen=True)
class DefinitionTable:
    rows: list[DefinedRow]
    bad_lines: list[BadLine]


def read_definition(content: bytes, *, sheet: str = "") -> DefinitionTable:
    check_size(len(content))
    found = find_sheet(content, sheet, _fit)
    header = _header(found)
    names = [_FIELDS.get(loosely(text)) for text in header.texts]
    if missing := [_HEADINGS[name][0].capitalize() for name in _NEEDED if name not in names]:
        expected = "It needs Caption, Code, Namespace, Dataset, Column and Row, and can have Line."
        raise unreadable(f"The header lacks {', '.join(missing)}. {expected}")
    if repeated := [header.text(n) for n, name in enumerate(names) if name and name in names[:n]]:
        raise unreadable(f"{quoted(repeated[0])}, in the header on line {header.line}, repeats a column. Remove one.")
    table = DefinitionTable([], [])
    for row in found.rows:
        if row.line <= header.line or row.texts == header.texts:
            continue
        if found.separator and any(row.texts[len(names) :]):
            size = f"It has {counted(len(row.cells), 'cell')}, and the header has {len(names)}."
            advice = f"Put quotation marks around a cell that holds {quoted(found.separator)}."
            table.bad_lines.append(BadLine(row.line, f"{size} {advice}"))
        elif row.fault:
            table.bad_lines.append(BadLine(row.line, row.fault))
        else:
            cells = {name: unguarded(text_of(row.cell(n))) for n, name in enumerate(names) if name}
            table.rows.append(DefinedRow(row.line, {"number": ""} | cells))
    if not (table.rows or table.bad_lines):
        raise unreadable(f"There are no rows under the header, on line {header.line}.")
    return table


def unguarded(text: str) -> str:
    """Without the apostrophe that an export puts before what a spreadsheet would run."""
    return _GUARD.sub("", text)


def _headed(row: Row) -> int:
    return len({_FIELDS.get(loosely(text)) for text in row.texts} & set(_NEEDED))


def _header(sheet: Sheet) -> Row:
    return max(sheet.rows[:ROWS_BEFORE_HEADER], key=_headed, default=Row(0, []))


def _fit(sheet: Sheet) -> int:
    count = _headed(_header(sheet))
    return count if count > len(_NEEDED) // 2 else 0
