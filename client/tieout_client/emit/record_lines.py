"""Writes records as the lines of a CSV snapshot, with numbers exact and text as text."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any

from tieout_engine.text import storable

_FIELD = re.compile(r'("(?:[^"]++|"")*+"|[^,\n]*)[,\n]')


def line_of(values: Iterable[object]) -> bytes:
    """Returns a line. Text is always quoted, so that it differs from NULL: `1, "", None` gives `1,"",`."""
    return storable(",".join([_SPELLINGS.get(type(value), _other)(value) for value in values]) + "\n").encode()


def fields_of(line: bytes) -> list[str]:
    """Returns the text of each field in a line that `line_of` wrote."""
    return [each[1:-1].replace('""', '"') if each[:1] == '"' else each for each in _FIELD.findall(line.decode())]


def _text(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def _decimal(value: Decimal) -> str:
    text = str(value)
    # An exponent would look like a spreadsheet's loss of digits. One that no type can hold stays, as it is shorter.
    return format(value, "f") if "E" in text.upper() and abs(value.adjusted()) < 400 else text


def _nested(value: object) -> str:
    return _text(json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str))


def _other(value: object) -> str:
    if isinstance(value, Enum):
        value = value.value
    return next((_SPELLINGS[kind](value) for kind in type(value).__mro__ if kind in _SPELLINGS), _text(str(value)))


_SPELLINGS: dict[type, Callable[[Any], str]] = {
    str: _text,
    int: str,
    Decimal: _decimal,
    type(None): lambda _: "",
    bool: lambda value: "true" if value else "false",
    float: lambda value: _decimal(Decimal(float.__repr__(value))),
    datetime: datetime.isoformat,
    date: date.isoformat,
    time: time.isoformat,
    bytes: bytes.hex,
    dict: _nested,
    list: _nested,
}
