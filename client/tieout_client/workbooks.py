"""Writes tables as XLSX, streamed. What a sheet cannot hold is refused, never cut.

The XML is written here because the libraries for it produce nothing until they have seen the last row. An audit pack's
workbook is checked by writing it again, so other XML for the same tables is another format of audit packs.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZIP_DEFLATED, ZipFile

from tieout_engine import money
from tieout_engine.errors import TooLarge
from tieout_engine.text import storable

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
# More could pass the 2 GB that a zip holds without ZIP64, which not every spreadsheet reads.
MAX_CELLS = 20_000_000
# A spreadsheet rounds a number that has more.
MAX_DIGITS = 15
MAX_PLACES = 30

TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN, _RELATION = f"{_SCHEMAS}/spreadsheetml/2006/main", f"{_SCHEMAS}/officeDocument/2006/relationships"
# Characters that XML cannot hold are written as _x0001_, so text that looks like that has to be escaped too.
_ESCAPED = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# The cell styles: plain, bold, and then one for each number of decimal places.
_BOLD, _FIRST_NUMBER = 1, 2
_PLACES = range(MAX_PLACES + 1)
_ROWS_A_PIECE = 1000


class Sheet(NamedTuple):
    name: str
    header: Sequence[str]
    rows: Iterable[Sequence[object]]


def as_text(value: object) -> str:
    if type(value) is str:
        return value
    if isinstance(value, Decimal):
        return money.plain(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return "" if value is None else str(value)


def check_size(rows: int, columns: int) -> None:
    _check_fit(rows, MAX_ROWS, "rows")
    _check_fit(columns, MAX_COLUMNS, "columns")
    _check_fit(rows * columns, MAX_CELLS, "cells")


class _Outbox(io.BytesIO):
    """Collects what ZipFile writes until it is sent. Without a position, ZipFile never goes back."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        written = self.getvalue()
        self.truncate(self.seek(0))
        return written


def workbook_pieces(sheets: Sequence[Sheet]) -> Iterator[bytes]:
    outbox = _Outbox()
    with ZipFile(outbox, "w", ZIP_DEFLATED) as archive:
        for name, content in fixed_parts(sheets).items():
            archive.writestr(name, content)
        for name, sheet in sheet_parts(sheets).items():
            with archive.open(name, "w") as part:
                for number, xml in enumerate(sheet_xml(sheet), 1):
                    part.write(xml.encode())
                    if number % _ROWS_A_PIECE == 0:
                        yield outbox.take()
    yield outbox.take()


def sheet_parts(sheets: Sequence[Sheet]) -> dict[str, Sheet]:
    """Returns the sheets by their names in the zip."""
    return {f"xl/worksheets/sheet{number}.xml": sheet for number, sheet in enumerate(sheets, 1)}


def sheet_xml(sheet: Sheet) -> Iterator[str]:
    """Yields the XML up to the end of the header, then that of each row, and then the rest."""
    yield _sheet_start(sheet.header)
    for count, row in enumerate(sheet.rows, 1):
        _check_fit(count, MAX_ROWS, "rows")  # the table can grow after it was counted
        yield f"<row>{''.join(map(_cell, row))}</row>"
    yield "</sheetData></worksheet>"


def _sheet_start(header: Sequence[str]) -> str:
    return (
        f'<worksheet xmlns="{_MAIN}"><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f'<cols><col min="1" max="{len(header)}" width="24" customWidth="1"/></cols>'
        f"<sheetData><row>{''.join(_text_cell(title, _BOLD) for title in header)}</row>"
    )


def _cell(value: object) -> str:
    text = as_text(value)
    if isinstance(value, int | Decimal) and not isinstance(value, bool) and Decimal(value).is_finite():
        places = len(text.partition(".")[2])
        if len(text.replace(".", "").lstrip("-0")) <= MAX_DIGITS and places <= MAX_PLACES:
            return f'<c s="{_FIRST_NUMBER + places}"><v>{text}</v></c>'
    return _text_cell(text) if text else "<c/>"


def _text_cell(text: str, style: int = 0) -> str:
    """An inline string, which is never run as a formula."""
    text = storable(text)
    if len(text) > MAX_CHARACTERS // 2:  # spreadsheets count in UTF-16, where an emoji is two
        _check_fit(len(text.encode("utf-16-le")) // 2, MAX_CHARACTERS, "characters in a cell")
    content = escape(_ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text), {"\r": "&#13;"})
    return f'<c s="{style}" t="inlineStr"><is><t xml:space="preserve">{content}</t></is></c>'


def fixed_parts(sheets: Sequence[Sheet]) -> dict[str, str]:
    """Returns all that a workbook holds besides the sheets themselves, by its name in the zip."""
    parts = sheet_parts(sheets)
    types = (f'<Override PartName="/{name}" ContentType="{TYPE}.worksheet+xml"/>' for name in parts)
    tabs = (f'<sheet name={quoteattr(each.name)} sheetId="{n}" r:id="r{n}"/>' for n, each in enumerate(sheets, 1))
    targets = [*(("worksheet", name.removeprefix("xl/")) for name in parts), ("styles", "styles.xml")]
    formats = (f'<numFmt numFmtId="{164 + n}" formatCode="#,##0{"." * (n > 0)}{"0" * n}"/>' for n in _PLACES)
    numbers = (f'<xf numFmtId="{164 + n}" fontId="0" applyNumberFormat="1"/>' for n in _PLACES)
    font = '<sz val="11"/><name val="Calibri"/>'
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/xl/workbook.xml" ContentType="{TYPE}.sheet.main+xml"/>'
            f"{''.join(types)}"
            f'<Override PartName="/xl/styles.xml" ContentType="{TYPE}.styles+xml"/></Types>'
        ),
        "_rels/.rels": _relationships([("officeDocument", "xl/workbook.xml")]),
        "xl/_rels/workbook.xml.rels": _relationships(targets),
        "xl/workbook.xml": (
            f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATION}"><bookViews><workbookView/></bookViews>'
            f"<sheets>{''.join(tabs)}</sheets></workbook>"
        ),
        "xl/styles.xml": (
            f'<styleSheet xmlns="{_MAIN}"><numFmts>{"".join(formats)}</numFmts>'
            f"<fonts><font>{font}</font><font><b/>{font}</font></fonts>"
            '<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>'
            "</fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
            f'<cellXfs><xf fontId="0"/><xf fontId="1" applyFont="1"/>{"".join(numbers)}</cellXfs>'
            '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
        ),
    }


def _relationships(targets: Sequence[tuple[str, str]]) -> str:
    numbered = enumerate(targets, 1)
    listed = (f'<Relationship Id="r{n}" Type="{_RELATION}/{kind}" Target="{to}"/>' for n, (kind, to) in numbered)
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(listed)}</Relationships>'


def _check_fit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge(f"This table has {count:,} {what}, and XLSX holds {limit:,}. Filter it, or export it as CSV.")
