"""The files that the commands are given."""

import codecs
from pathlib import Path


class BadFile(Exception):
    """The message names the file and the cause."""


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadFile(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """The same text, however an editor saved it."""
    content = read_bytes(path)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error
    if "\x00" in text or not text.strip():
        raise BadFile(f"{path} is empty, or is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
