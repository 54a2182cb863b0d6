import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.text import slugify

from lineage_app.common import money
from lineage_app.common.batches import batches

_FORMULA = re.compile(r"\s*[=+@\t\r-]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> StreamingHttpResponse:
    disposition = f'attachment; filename="{file_stem(name)}.csv"'
    return StreamingHttpResponse(
        csv_pieces(header, rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


def file_stem(name: str) -> str:
    return slugify(name)[:120] or "export"


def as_text(value: object) -> str:
    if isinstance(value, Decimal):
        return money.plain(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return "" if value is None else str(value)


def csv_pieces(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    for some in batches(chain([header], rows), 2000):
        piece = io.StringIO()
        csv.writer(piece).writerows(map(_as_field, row) for row in some)
        yield piece.getvalue()


def _as_field(value: object) -> str:
    text = as_text(value)
    # A spreadsheet would run text that starts like a formula.
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
