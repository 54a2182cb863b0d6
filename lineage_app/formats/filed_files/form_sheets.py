"""Reads a sheet that is laid out like the form, as a filing's workbook is: each value has its code on its left.

The sheet is turned into a table of codes and values, which is then read like any other.
"""

from dataclasses import replace
from itertools import takewhile

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.tables.sheets import Cell, Row, Sheet

# Each has a row above the first header, and is a column's heading in a table of codes and values.
LABELS = ("Entity", "Period end", "Unit", "Currency", "Rounded to")
# How each header starts. After the caption, columns of codes and of values take turns.
HEADER = ["Line", "Caption", "Code"]
FIRST_CODE = HEADER.index("Code")


def as_value_table(sheet: Sheet) -> Sheet | None:
    """Returns the sheet as a table of codes and values, or None if it has another layout."""
    top = list(takewhile(lambda row: not _is_header(row), sheet.rows[:ROWS_BEFORE_HEADER]))
    stated = {row.text(0): row.text(1) for row in top}
    body = sheet.rows[len(top) :]
    if not (body and _is_header(body[0]) and stated.keys() >= set(LABELS)):
        return None
    carried: list[Cell] = [stated[label] for label in LABELS]
    rows, currencies = [Row(body[0].line, [*LABELS, "Code", "Value"])], {}
    for row in body:
        for n in () if _is_header(row) else range(FIRST_CODE, len(row.cells), 2):
            if row.text(n) or row.text(n + 1):
                rows.append(Row(row.line, [*carried, row.cell(n), row.cell(n + 1)]))
            if symbol := sheet.currencies.get((row.line, n + 1)):
                currencies[row.line, len(LABELS) + 1] = symbol
    return replace(sheet, rows=rows, currencies=currencies)


def _is_header(row: Row) -> bool:
    return row.texts[: len(HEADER)] == HEADER
