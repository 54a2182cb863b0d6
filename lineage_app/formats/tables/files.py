"""Provides what every reader of a person's file shares: its size limit, its text, and its errors."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.formats.encodings import UnclearEncoding, decode
from tieout_engine.sizes import MB
from tieout_engine.text import quoted

# A definition of 50,000 lines with the call report's captions has 17 MB.
MAX_FILE_MB = 32
MAX_ROWS = 60_000
MAX_COLUMNS = 200
MAX_CELLS = 1_000_000
_PADDING = re.compile(r'(?<!\x00)\x00++(?=[,;|\t"\r\n]|\Z)')


class BadLine(NamedTuple):
    line: int
    message: str

    def on_sheet(self, name: str) -> "BadLine":
        """Returns the problem with its sheet's name in front, for a workbook of which several sheets are read."""
        return self._replace(message=f"Sheet {quoted(name)}: {self.message}") if name else self


class AmbiguousFile(BadInput):
    """The file can be read in more than one way. Each question is under the name of the option that settles it."""

    def __init__(self, questions: Mapping[str, str]) -> None:
        option, message = next(iter(questions.items()))
        super().__init__(message, field=option)
        self.questions = dict(questions)


def check_size(size: int) -> None:
    if size > MAX_FILE_MB * MB:
        raise TooLarge(f"A file can be {MAX_FILE_MB} MB at most.", field="file")


def unreadable(message: str) -> BadInput:
    return BadInput(message, field="file")


def is_zip(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def as_text(content: bytes, encoding: str = "") -> str:
    """Decodes a person's file. Raises BadInput if it is not text, or its encoding is in doubt."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise unreadable("It is an XLS workbook, or one with a password. Save it as XLSX, without a password.")
    not_text = unreadable("It is not an XLSX workbook, or text. Save it as XLSX or CSV.")
    if content.startswith((b"%PDF", b"\x1f\x8b")):
        raise not_text
    try:
        text = decode(content, encoding)
    except UnclearEncoding as doubt:
        raise AmbiguousFile({"encoding": doubt.question}) from doubt
    except BadInput as problem:
        raise BadInput(problem.message, field=problem.field or "file") from problem
    # Fixed-width exports pad their fields with NUL.
    if "\x00" in (text := _PADDING.sub("", text)):
        raise not_text
    if not text.strip():
        raise unreadable("The file is empty.")
    return text


def some_of(values: Iterable[object]) -> str:
    """Lists the first six values for a message, and counts the rest."""
    first, *others = map(quoted, values)
    return ", ".join([first, *others[:5]]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
