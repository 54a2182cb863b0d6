"""Downloads, and a table as CSV."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from decimal import Decimal
from itertools import chain
from typing import IO

from django.http import FileResponse
from django.utils.text import slugify

from lineage_app.common.batches import batches
from tieout_engine import money

_FORMULA = re.compile(r"\s*[=+@\t\r-]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> FileResponse:
    def write(file: IO[bytes]) -> None:
        file.writelines(piece.encode() for piece in csv_pieces(header, rows))

    return download(f"{file_stem(name)}.csv", "text/csv; charset=utf-8", write)


def download(file_name: str, content_type: str, write: Callable[[IO[bytes]], None]) -> FileResponse:
    """Written whole before it is sent: a stream that failed halfway would look like a complete, shorter table."""
    with ExitStack() as on_failure:
        write(file := on_failure.enter_context(tempfile.TemporaryFile()))
        file.seek(0)
        on_failure.pop_all()  # the response closes it
    return FileResponse(file, as_attachment=True, filename=file_name, content_type=content_type)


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
