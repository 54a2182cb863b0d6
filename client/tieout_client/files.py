"""Reads the files that the commands are given."""

import json
from pathlib import Path


class BadFile(Exception):
    """A file cannot be used. The message names the file and the cause."""


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadFile(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """Returns the text of a file in UTF-8, UTF-16 or UTF-32, with plain line ends."""
    content = read_bytes(path)
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error
    if "\x00" in text or not text.strip():
        raise BadFile(f"{path} is empty, or is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
