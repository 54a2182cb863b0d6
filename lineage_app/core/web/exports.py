"""Downloads, and a table as CSV or XLSX."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils.text import slugify

from lineage_app.core.batches import batches
from tieout_client.workbooks import TYPE, Sheet, as_text, check_size, workbook_pieces

ROWS_A_PIECE = 1000
_PIECES_AHEAD = 3
_FORMULA = re.compile(r"\s*[=+@\t\r-]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> StreamingHttpResponse:
    pieces = (piece.encode() for piece in csv_pieces(header, rows))
    return download(f"{file_stem(name)}.csv", "text/csv; charset=utf-8", pieces)


def xlsx_response(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, count: int
) -> StreamingHttpResponse:
    check_size(count, len(header))
    return download(f"{file_stem(name)}.xlsx", f"{TYPE}.sheet", workbook_pieces([Sheet("Sheet1", header, rows)]))


def download(file_name: str, content_type: str, pieces: Iterator[bytes]) -> StreamingHttpResponse:
    """Streams the pieces. The first few are made at once, so that most failures still get an error page.

    A later failure makes the server break the connection, so it cannot look like a complete, shorter table.
    """
    first = list(islice(pieces, _PIECES_AHEAD))
    response = StreamingHttpResponse(_joined(first, pieces), content_type=content_type)
    response["Content-Disposition"] = f'attachment; filename="{file_name}"'
    if len(first) < _PIECES_AHEAD:
        response["Content-Length"] = sum(map(len, first))
    return response


def _joined(first: list[bytes], rest: Iterator[bytes]) -> Iterator[bytes]:
    """Yields `first` and then `rest`. Unlike `chain`, it passes `close` on."""
    yield from first
    yield from rest


def in_batches(rows: QuerySet[Any], size: int = ROWS_A_PIECE) -> Iterator[Any]:
    """Iterates over models with no cursor open between batches, so that a slow reader keeps no connection or lock.

    It lists their ids first. A row that stops matching before its batch is read is left out.
    """
    rows = rows.using(rows.db)  # the replica is chosen only while the view runs
    for ids in batches(list(rows.values_list("pk", flat=True)), size):
        found = {row.pk: row for row in rows.order_by().filter(pk__among=ids)}
        yield from (found[pk] for pk in ids if pk in found)


def file_stem(name: str) -> str:
    return slugify(name)[:120] or "export"


def csv_pieces(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    for some in batches(chain([header], rows), ROWS_A_PIECE):
        piece = io.StringIO()
        csv.writer(piece).writerows(map(as_field, row) for row in some)
        yield piece.getvalue()


def as_field(value: object) -> str:
    text = as_text(value)
    # A spreadsheet would run text that starts like a formula.
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def as_field_in_sql(column: str) -> str:
    """Returns DuckDB's SQL that does to a column of text what `as_field` does."""
    is_formula = rf"regexp_matches({column}, '^[\s\pZ\v\x1c-\x1f\x85]*[=+@\t\r-]')"
    return f"if({is_formula} AND NOT regexp_full_match({column}, '{_NUMBER.pattern}'), '''' || {column}, {column})"
