"""Splits a stretch of a sheet's XML into columns at once, if its rows are spelled in the plainest way.

The patterns match only what can have one meaning: no entity in a value, no comment, no namespace, and no hidden row.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tieout_engine.workbooks.addresses import letters

MAX_COLUMNS = 256
_LOOKS = (
    r'(?: (?:spans|s|customFormat|ht|customHeight|outlineLevel|collapsed|x14ac:dyDescent)="[\w:. ]*"| hidden="false")*'
)
_FORMULA = r'(?<!t="s">)<f(?: (?:t|si|ref|aca|ca)="[\w:]*")*(?:/>|>[ -;=-~]*+</f>)'
_CELL = rf'(?: s="\d++"|)(?: t="(s|n|b|e|str)"|)(?:>(?:({_FORMULA})|)<v>([ -%\'-;=?-~]++)</v></c>|/>)'
TWO_ROWS = re.compile(2 * rf'(<row r="\d+"{_LOOKS}>(?:</?[cfv][ >][^<]*+)*</row>)'.encode())


class Column(NamedTuple):
    """Holds for each row a cell's type, its formula as XML and its saved value, where it has them."""

    kinds: list[str | None]
    formulas: list[str | None]
    texts: list[str | None]


def columns_of(xml: bytes, top: int, width: int) -> list[Column]:
    """Returns nothing unless the XML is all plain rows, numbered on from `top`, with no cell beyond `width`."""
    if not 0 < width <= MAX_COLUMNS:
        return []
    pieces, step = _row(width).split(xml.decode("latin-1")), 2 + 3 * width
    between, numbers, *parts = (pieces[n::step] for n in range(step))
    if any(between) or not numbers or numbers != list(map(str, range(top, top + len(numbers)))):
        return []
    return list(map(Column, parts[::3], parts[1::3], parts[2::3]))


def at_ends_of_rows(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yields the same bytes, cut after a row wherever a chunk has the end of one."""
    rest = b""
    for chunk in chunks:
        rows, end, rest = (rest + chunk).rpartition(b"</row>")
        whole, rest = (rows + end, rest) if end else (rest, b"")
        yield whole
    yield rest


@lru_cache(maxsize=8)
def _row(width: int) -> re.Pattern[str]:
    cells = "".join(rf'(?:<c r="{letters(n)}\1"{_CELL}|)' for n in range(1, width + 1))
    return re.compile(rf'<row r="(\d++)"{_LOOKS}>{cells}</row>', re.ASCII)
