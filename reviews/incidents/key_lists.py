"""Reads the keys of rows, as someone types them or as a CSV or XLSX file lists them."""

from lineage_app.formats.tables.files import MAX_COLUMNS, as_text, check_size, is_zip, some_of
from lineage_app.formats.tables.sheets import Row, Sheet, chosen_sheets, normalised, rows_in, splits_of, unguarded
from lineage_app.formats.tables.workbooks import read_workbook
from reviews.incidents.faults import MAX_KEYS
from tieout_engine.errors import BadInput
from tieout_engine.text import counted

_HEADER_WITHIN = 10


def keys_typed(text: str, columns: list[str]) -> list[list[str]]:
    """Reads one key from each line. The values of a key with several columns have commas between them."""
    return _keys(_plain_list(text, columns), columns, "keys")


def keys_in_file(content: bytes, columns: list[str]) -> list[list[str]]:
    """Reads a table whose header names the key's columns among any others, or a list of keys and nothing else."""
    check_size(len(content))

    def has_header(sheet: Sheet) -> bool:
        return _header(sheet, columns) is not None

    def fit(sheet: Sheet) -> int:
        width = sum(map(bool, sheet.rows[0].texts)) if sheet.rows else 0
        return width + MAX_COLUMNS * has_header(sheet)

    if is_zip(content):
        sheets = read_workbook(content)
        sheet, *others = chosen_sheets(sheets, list(filter(has_header, sheets)) or [s for s in sheets if s.rows], "")
        if others:
            raise BadInput("Several of its sheets could hold the keys. Upload one that has only them.", field="file")
    else:
        splits = list(splits_of(text := as_text(content)))
        unsplit = Sheet([row for row in rows_in(text.splitlines(), ",") if any(row.texts)])
        sheet = max([*splits, unsplit], key=fit)
    return _keys(sheet, columns, "file")


def _plain_list(text: str, columns: list[str]) -> Sheet:
    lines = text.splitlines()
    rows = rows_in(lines, ",") if len(columns) > 1 else (Row(n, [line]) for n, line in enumerate(lines, start=1))
    return Sheet([row for row in rows if any(row.texts)])


def _header(sheet: Sheet, columns: list[str]) -> Row | None:
    """Returns the row that names all of the columns. A title can lie above it."""
    wanted = set(map(normalised, columns))
    return next((row for row in sheet.rows[:_HEADER_WITHIN] if wanted <= set(map(normalised, row.texts))), None)


def _keys(sheet: Sheet, columns: list[str], field: str) -> list[list[str]]:
    if not columns:
        raise BadInput("This dataset has no key. Tag its row_key, or name the rows by a filter.", field=field)
    rows, places, width = sheet.rows, list(range(len(columns))), len(columns)
    if header := _header(sheet, columns):
        headings = list(map(normalised, header.texts))
        places, width = [headings.index(normalised(name)) for name in columns], len(headings)
        rows = [row for row in rows if row.line > header.line]
    if not 0 < len(rows) <= MAX_KEYS:
        raise BadInput(f"Give from 1 to {MAX_KEYS:,} keys. Name more rows by a filter or a snapshot.", field=field)
    for row in rows:
        if row.fault or any(row.texts[width:]) or not all(map(row.text, places)):
            wanted = f"A key is {counted(len(columns), 'value')}: {some_of(columns)}."
            advice = " A file with other columns has to name these in a header." * (field == "file" and not header)
            raise BadInput(f"Line {row.line:,}: {row.fault or wanted}{advice}", field=field)
    return [list(key) for key in dict.fromkeys(tuple(unguarded(row.text(n)) for n in places) for row in rows)]
