"""Reads a CSV snapshot as people really save it. Values stay text: a type is declared, never guessed."""

import codecs
import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from tieout_engine.errors import BadInput
from tieout_engine.sizes import MB
from tieout_engine.text import counted, quoted

SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER = 30
MAX_LINE_LENGTH = MB


@dataclass
class CsvTable:
    columns: list[str]
    # Each row's line in the file, and its fields.
    rows: Iterator[tuple[int, list[str]]]
    separator: str


@contextmanager
def read_csv(path: Path, declared: Sequence[str]) -> Iterator[CsvTable]:
    """With `declared` columns, the header is the first row that has them all, and they keep their declared spelling."""
    with path.open(encoding=_encoding(path), newline="") as file:
        separator, header_line, header = _find_header(file, declared)
        spellings = {_loosely(name): name for name in declared}
        while not header[-1].strip():
            header.pop()
        columns = [name if name in declared else spellings.get(_loosely(name), name.strip()) for name in header]
        _check_names(columns, header_line)
        yield CsvTable(columns, _data(file, separator, header_line, len(columns)), separator)


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if start.startswith((b"PK\x03\x04", b"\x1f\x8b")):
            raise BadInput("It is a zip, a workbook or a gzip file. A snapshot is a Parquet or CSV file.")
        file.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            while piece := file.read(MB):
                decoder.decode(piece)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return "cp1252"  # what Excel saves on Windows
    return "utf-8-sig"


def _lines(file: TextIO) -> Iterator[str]:
    file.seek(0)
    try:
        while line := file.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH or "\x00" in line:
                raise BadInput("It is not a Parquet or CSV file, or it has a line of more than a million characters.")
            yield line
    except UnicodeError as error:
        raise BadInput("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.") from error


def _records(file: TextIO, separator: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(_lines(file), delimiter=separator, strict=strict)
    try:
        for fields in reader:
            yield reader.line_num, fields
    except csv.Error as error:
        if strict:
            raise BadInput(f"Line {reader.line_num:,} is not valid CSV: {error}.") from error


def _find_header(file: TextIO, declared: Sequence[str]) -> tuple[str, int, list[str]]:
    wanted = set(map(_loosely, declared))
    candidates = []
    for separator in SEPARATORS:
        rows = [row for row in islice(_records(file, separator), LINES_BEFORE_HEADER) if "".join(row[1]).strip()]
        if rows and rows[0][1][0].lower().startswith("sep="):  # Excel's hint
            rows.pop(0)
        candidates += [(separator, line, fields) for line, fields in (rows if wanted else rows[:1])]
    if not candidates:
        raise BadInput("It is empty. A CSV snapshot starts with a row of column names.")
    best = max(candidates, key=lambda each: len(wanted & set(map(_loosely, each[2]))) if wanted else len(each[2]))
    if missing := [name for name in declared if _loosely(name) not in map(_loosely, best[2])]:
        raise BadInput(f"Its header lacks {', '.join(map(quoted, missing[:5]))}, which the run's schema declares.")
    return best


def _check_names(columns: list[str], line: int) -> None:
    seen = set()
    for number, name in enumerate(columns, start=1):
        if not name or name.lower() in seen:
            raise BadInput(f"Column {number} of the header, on line {line}, has no name or repeats one.")
        seen.add(name.lower())


def _data(file: TextIO, separator: str, header_line: int, width: int) -> Iterator[tuple[int, list[str]]]:
    for line, fields in _records(file, separator, strict=True):
        # In a table of one column, an empty line is a NULL. In any other, it is no row.
        if line <= header_line or (width > 1 and not "".join(fields).strip()):
            continue
        fields = fields or [""]
        if len(fields) < width or any(fields[width:]):
            raise BadInput(f"Line {line:,} has {counted(len(fields), 'field')}, and the header has {width}.")
        yield line, fields[:width]


def _loosely(name: str) -> str:
    return "_".join(name.casefold().split())
