"""A table as XLSX, written through the disk a row at a time. What a sheet cannot hold is refused, never cut."""

import tempfile
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache
from typing import IO

from django.http import FileResponse
from xlsxwriter import Workbook

from lineage_app.web.exports import as_text, download, file_stem
from tieout_engine.errors import TooLarge
from tieout_engine.text import storable

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
# A spreadsheet rounds a number that has more.
MAX_DIGITS = 15
CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def xlsx_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, count: int) -> FileResponse:
    _check_fit(count, MAX_ROWS, "rows")
    _check_fit(len(header), MAX_COLUMNS, "columns")
    return download(f"{file_stem(name)}.xlsx", CONTENT_TYPE, lambda file: _write(file, header, rows))


def _write(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book,
    ):
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        with_places = cache(lambda places: book.add_format({"num_format": f"#,##0.{'0' * places}".rstrip(".")}))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header) - 1, 24)
        for column, title in enumerate(header):
            sheet.write_string(0, column, _cell_text(title), bold)
        for number, row in enumerate(rows, start=1):
            _check_fit(number, MAX_ROWS, "rows")  # the table can grow after it was counted
            for column, value in enumerate(row):
                text = _cell_text(value)
                if _is_exact_as_number(value, text):
                    sheet.write_number(number, column, Decimal(text), with_places(len(text.partition(".")[2])))
                elif text:
                    sheet.write_string(number, column, text)  # which is never run as a formula


def _cell_text(value: object) -> str:
    text = storable(as_text(value))
    if len(text) > MAX_CHARACTERS // 2:  # spreadsheets count in UTF-16, where an emoji is two
        _check_fit(len(text.encode("utf-16-le")) // 2, MAX_CHARACTERS, "characters in a cell")
    return text


def _is_exact_as_number(value: object, text: str) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | Decimal) or not Decimal(value).is_finite():
        return False
    return len(text.replace(".", "").lstrip("-0")) <= MAX_DIGITS


def _check_fit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge(f"This table has {count:,} {what}, and XLSX holds {limit:,}. Filter it, or export it as CSV.")
