"""A table as XLSX, streamed. What a sheet cannot hold is refused, never cut.

The XML is written here because the libraries for it produce nothing until they have seen the last row.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from django.http import StreamingHttpResponse

from lineage_app.core.batches import batches
from lineage_app.core.web.exports import ROWS_A_PIECE, as_text, download, file_stem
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

_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN, _RELATION = f"{_SCHEMAS}/spreadsheetml/2006/main", f"{_SCHEMAS}/officeDocument/2006/relationships"
# Characters that XML cannot hold are written as _x0001_, so text that looks like that has to be escaped too.
_ESCAPED = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# The cell styles: plain, bold, and then one for each number of decimal places.
_BOLD, _FIRST_NUMBER = 1, 2
_PLACES = range(MAX_PLACES + 1)


def xlsx_response(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, count: int
) -> StreamingHttpResponse:
    _check_fit(count, MAX_ROWS, "rows")
    _check_fit(len(header), MAX_COLUMNS, "columns")
    _check_fit(count * len(header), MAX_CELLS, "cells")
    return download(f"{file_stem(name)}.xlsx", f"{_TYPE}.sheet", _pieces(header, rows))


class _Outbox(io.BytesIO):
    """Collects what ZipFile writes until it is sent. Without a position, ZipFile never goes back."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        written = self.getvalue()
        self.truncate(self.seek(0))
        return written


def _pieces(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    outbox, count = _Outbox(), 0
    with ZipFile(outbox, "w", ZIP_DEFLATED) as archive:
        for name, content in _fixed_parts().items():
            archive.writestr(name, content)
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(_sheet_start(header).encode())
            for some in batches(rows, ROWS_A_PIECE):
                _check_fit(count := count + len(some), MAX_ROWS, "rows")  # the table can grow after it was counted
                sheet.write("".join(f"<row>{''.join(map(_cell, row))}</row>" for row in some).encode())
                yield outbox.take()
            sheet.write(b"</sheetData></worksheet>")
    yield outbox.take()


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


def _fixed_parts() -> dict[str, str]:
    formats = (f'<numFmt numFmtId="{164 + n}" formatCode="#,##0{"." * (n > 0)}{"0" * n}"/>' for n in _PLACES)
    numbers = (f'<xf numFmtId="{164 + n}" fontId="0" applyNumberFormat="1"/>' for n in _PLACES)
    font = '<sz val="11"/><name val="Calibri"/>'
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
            f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPE}.worksheet+xml"/>'
            f'<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/></Types>'
        ),
        "_rels/.rels": _relationships(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _relationships(worksheet="worksheets/sheet1.xml", styles="styles.xml"),
        "xl/workbook.xml": (
            f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATION}"><bookViews><workbookView/></bookViews>'
            '<sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>'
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


def _relationships(**targets: str) -> str:
    listed = (f'<Relationship Id="{kind}" Type="{_RELATION}/{kind}" Target="{to}"/>' for kind, to in targets.items())
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(listed)}</Relationships>'


def _check_fit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge(f"This table has {count:,} {what}, and XLSX holds {limit:,}. Filter it, or export it as CSV.")
