"""Reads a CSV snapshot as people really save it. Values stay text: a type is declared, never guessed."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TextIO

from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import UNKNOWN, encoding_of, not_text
from tieout_engine.sizes import MB
from tieout_engine.text import counted, quoted

SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER = 30
MAX_LINE_LENGTH = MB
# Stands for "", since a field with nothing in it is NULL. No snapshot can hold this character.
EMPTY_TEXT = "\x00"
_UNDECODED = re.compile("[\ud800-\udfff]")


@dataclass
class CsvTable:
    columns: list[str]
    # Each row's line in the file, and its fields.
    rows: Iterator[tuple[int, list[str]]]
    separator: str


@contextmanager
def read_csv(
    path: Path, declared: Sequence[str], encoding: str, typed: Collection[str] = (), *, may_lack: bool = False
) -> Iterator[CsvTable]:
    """Opens a CSV snapshot. In a column that is not among the `typed`, a quoted empty field is EMPTY_TEXT.

    With `declared` columns, the header is the first row that has them all, and they keep their declared spelling.
    If it `may_lack` some, as a stream's earlier batches do, it is the first that has the most.
    A snapshot without an `encoding` was stored by 1.0.0, and is read as that release read it.
    """
    with path.open("rb") as binary:
        if binary.peek(4).startswith((b"PK\x03\x04", b"\x1f\x8b")):
            raise BadInput("It is a zip, a workbook or a gzip file. A snapshot is a Parquet or CSV file.")
        codec = "ascii" if encoding == UNKNOWN else encoding_of(binary, encoding or _encoding_in_first_release(path))
    with path.open(encoding=codec, errors="surrogateescape", newline="") as file:
        separator, header_line, header = _find_header(file, declared, may_lack)
        spellings, written = {_normalised(name): name for name in declared}, len(header)
        while not header[-1].strip():
            header.pop()
        columns = [name if name in declared else spellings.get(_normalised(name), name.strip()) for name in header]
        _check_names(columns, header_line)
        texts = [n for n, name in enumerate(columns) if encoding and name not in typed]
        records = (each for each in _records(file, separator, texts, strict=True) if each[0] > header_line)
        yield CsvTable(columns, _data(records, len(columns), written if encoding else MAX_LINE_LENGTH), separator)


def simple_rows(content: bytes, declared: tuple[str, ...], typed: frozenset[str]) -> str | None:
    """Returns the rows of a UTF-8 file as lines of CSV, with the fields that `read_csv` gives, in a tenth of the time.

    It returns None unless the header is as `declared`, and no row needs more than splitting at its unquoted commas.
    """
    form = _simple_form(declared, typed)
    if not (found := form and form.fullmatch(content.decode(errors="surrogateescape"))):
        return None
    return found[1].replace('""', EMPTY_TEXT).replace("\r", "")


@lru_cache(maxsize=64)
def _simple_form(declared: tuple[str, ...], typed: frozenset[str]) -> re.Pattern[str] | None:
    if not (declared and all(re.fullmatch(r"\w[\w .-]*", name) for name in declared)):
        return None
    _check_names(declared, 1)
    header = ",".join(f'(?:{name}|"{name}")' for name in map(re.escape, declared))
    # Within the longest field that the csv module takes.
    bare, inner, most = r'[^"\r\n\0\ud800-\udfff,]', r'[^"\r\n\0\ud800-\udfff]', 100_000
    row = ",".join(f'(?:"{inner}{{{int(name in typed)},{most}}}+"|{bare}{{0,{most}}}+)' for name in declared)
    is_not_blank = r'(?=[^\n]*?[^\s,"])'
    return re.compile(rf"{header}\r?\n((?:{is_not_blank}{row}\r?\n)*+)")


def _encoding_in_first_release(path: Path) -> str:
    try:
        with path.open(encoding="utf-8") as file:
            deque(iter(lambda: file.read(MB), ""), maxlen=0)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def _lines(file: TextIO, record: list[str]) -> Iterator[str]:
    """Yields each line, and adds it to `record`."""
    file.seek(0)
    number = 0
    try:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), start=1):
            if len(line) == MAX_LINE_LENGTH or "\x00" in line:
                fault = "a NUL character" if "\x00" in line else "more than a million characters"
                raise BadInput(f"It is not a Parquet or CSV file: line {number:,} has {fault}.")
            if not line.isascii() and _UNDECODED.search(line):
                raise _undeclared(number) if file.encoding == "ascii" else not_text(file.encoding, number)
            record.append(line)
            yield line
    except UnicodeError as error:
        raise BadInput(f"It is not whole {file.encoding.upper()} after line {number:,}. Save it again.") from error


def _records(
    file: TextIO, separator: str, texts: Sequence[int] = (), *, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    record: list[str] = []
    reader = csv.reader(_lines(file, record), delimiter=separator, strict=strict)
    # Before Python 3.13, the reader does not say which fields were quoted.
    as_written = re.compile(rf'("(?:[^"]++|"")*+"|[^{separator}]*)(?:[{separator}]|\Z)')
    try:
        for fields in reader:
            if texts and "" in fields and '""' in (text := "".join(record)):
                written = as_written.findall(text.rstrip("\r\n"))
                for n in texts:
                    if n < len(fields) and written[n] == '""':
                        fields[n] = EMPTY_TEXT
            record.clear()
            yield reader.line_num, fields
    except csv.Error as error:
        if strict:
            raise BadInput(f"Line {reader.line_num:,} is not valid CSV: {error}.") from error


def _find_header(file: TextIO, declared: Sequence[str], may_lack: bool) -> tuple[str, int, list[str]]:
    wanted = set(map(_normalised, declared))
    # The usual case, which matters for many small files. No other candidate could come before it.
    for line, fields in islice(_records(file, SEPARATORS[0]), 1):
        if fields and fields == list(declared) and fields[0].strip() and not fields[0].lower().startswith("sep="):
            return SEPARATORS[0], line, fields
    candidates = []
    for separator in SEPARATORS:
        rows = [row for row in islice(_records(file, separator), LINES_BEFORE_HEADER) if "".join(row[1]).strip()]
        if rows and rows[0][1][0].lower().startswith("sep="):  # Excel's hint
            rows.pop(0)
        candidates += [(separator, line, fields) for line, fields in (rows if wanted else rows[:1])]
    if not candidates:
        raise BadInput("It is empty. A CSV snapshot starts with a row of column names.")
    best = max(candidates, key=lambda each: len(wanted & set(map(_normalised, each[2]))) if wanted else len(each[2]))
    missing = [name for name in declared if _normalised(name) not in map(_normalised, best[2])]
    if missing and not (may_lack and len(missing) < len(declared)):
        raise BadInput(f"Its header lacks {', '.join(map(quoted, missing[:5]))}, which the run's schema declares.")
    return best


def _check_names(columns: Sequence[str], line: int) -> None:
    seen = set()
    for number, name in enumerate(columns, start=1):
        if not name or name.lower() in seen:
            raise BadInput(f"Column {number} of the header, on line {line}, has no name or repeats one.")
        seen.add(name.lower())


def _data(records: Iterator[tuple[int, list[str]]], width: int, header_fields: int) -> Iterator[tuple[int, list[str]]]:
    first = None
    for line, fields in records:
        # In a table of one column, an empty line is a NULL. In any other, it is no row.
        if width > 1 and not "".join(fields).replace(EMPTY_TEXT, "").strip():
            continue
        fields = fields or [""]
        count, first = len(fields), first or (len(fields), line)
        if count < width or any(fields[width:]):
            raise _wrong_width(count, line, width)
        # Every row may end in a spare separator. Where only some do, a stray one has pushed their last field along.
        if count != first[0] and (longer := max(first, (count, line)))[0] > header_fields and width > 1:
            raise _wrong_width(*longer, width)
        yield line, fields[:width]


def _undeclared(line: int) -> BadInput:
    return BadInput(
        f"Line {line:,} is in a code page that is not known. Give the dataset a csv_encoding tag, "
        "such as windows-1250, mac-roman or cp850, or save the file again as UTF-8."
    )


def _wrong_width(count: int, line: int, width: int) -> BadInput:
    return BadInput(f"Line {line:,} has {counted(count, 'field')}, and the header has {width}.")


def _normalised(name: str) -> str:
    return "_".join(name.casefold().split())
