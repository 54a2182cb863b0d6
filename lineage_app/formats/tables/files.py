"""What every reader of a person's file shares: its size, its text, and how to say what is wrong with it."""

import codecs
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.sizes import MB
from tieout_engine.text import quoted

MAX_FILE_MB = 10
MAX_ROWS = 50_000
MAX_COLUMNS = 200
MAX_CELLS = 1_000_000


class BadLine(NamedTuple):
    line: int
    message: str


class Unsettled(BadInput):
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


def as_text(content: bytes) -> str:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise unreadable("It is an XLS workbook, or one with a password. Save it as XLSX, without a password.")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")  # what Excel saves on Windows
    if "\x00" in text or text.startswith("%PDF"):
        raise unreadable(
            "It is not an XLSX workbook, or text in UTF-8, UTF-16 or Windows-1252. Save it as XLSX or CSV."
        )
    if not text.strip():
        raise unreadable("The file is empty.")
    return text


def some_of(values: Iterable[object]) -> str:
    first, *others = map(quoted, values)
    return ", ".join([first, *others[:5]]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
