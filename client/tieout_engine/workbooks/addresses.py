"""Reads and writes the addresses of cells and ranges. Rows and columns are counted from 1."""

import re
from functools import cache
from typing import NamedTuple

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384
_CORNER = r"(?:(\$?)([A-Z]{1,3}))?(?:(\$?)([0-9]{1,7}))?"
_RANGE = re.compile(f"{_CORNER}(?::{_CORNER})?", re.IGNORECASE)
_SHEET = re.compile(r"(?:'((?:[^']|'')+)'|([^'!\[]+))!(.*)", re.DOTALL)
# Whether each side of a range moves with its formula when that is copied: top, left, bottom and right.
Moves = tuple[bool, bool, bool, bool]


class Area(NamedTuple):
    sheet: int
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def cell(cls, sheet: int, row: int, column: int) -> "Area":
        return cls(sheet, row, column, row, column)

    @property
    def size(self) -> tuple[int, int]:
        return self.bottom - self.top + 1, self.right - self.left + 1

    @property
    def is_cell(self) -> bool:
        return self.top == self.bottom and self.left == self.right

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    @property
    def a1(self) -> str:
        first = f"{letters(self.left)}{self.top}"
        return first if self.is_cell else f"{first}:{letters(self.right)}{self.bottom}"

    def part(self, row: int, column: int) -> "Area":
        """Returns one of its rows, columns or cells, counted from 1. A 0 stands for all of them."""
        top, bottom = (self.top + row - 1,) * 2 if row else (self.top, self.bottom)
        left, right = (self.left + column - 1,) * 2 if column else (self.left, self.right)
        return Area(self.sheet, top, left, bottom, right)

    def overlaps(self, other: "Area") -> bool:
        shares_rows = self.top <= other.bottom and other.top <= self.bottom
        return self.sheet == other.sheet and shares_rows and self.left <= other.right and other.left <= self.right


@cache
def letters(column: int) -> str:
    return (letters((column - 1) // 26) + chr(65 + (column - 1) % 26)) if column > 0 else ""


@cache
def column_of(name: str) -> int:
    return 26 * column_of(name[:-1]) + ord(name[-1].upper()) - 64 if name else 0


def read_range(text: str, sheet: int) -> tuple[Area, Moves] | None:
    """Reads a range such as B2, $B$2:C9, B:B or 2:2. Returns None for anything else, such as a name."""
    if not (found := _RANGE.fullmatch(text)):
        return None
    first, last = found.groups()[:4], found.groups()[4 * (":" in text) :][:4]
    has_columns, has_rows = bool(first[1]), bool(first[3])
    is_whole = has_columns != has_rows and ":" in text
    if (has_columns, has_rows) != (bool(last[1]), bool(last[3])) or not (is_whole or (has_columns and has_rows)):
        return None
    top, bottom = (int(first[3]), int(last[3])) if has_rows else (1, LAST_ROW)
    left, right = (column_of(first[1]), column_of(last[1])) if has_columns else (1, LAST_COLUMN)
    if not (0 < top <= LAST_ROW and 0 < bottom <= LAST_ROW and max(left, right) <= LAST_COLUMN):
        return None
    return Area(sheet, top, left, bottom, right), (first[2] == "", first[0] == "", last[2] == "", last[0] == "")


def split_sheet(reference: str) -> tuple[str, str]:
    """Returns the sheet that a reference names, or "", and the rest of it."""
    found = _SHEET.fullmatch(reference)
    return (found[2] or found[1].replace("''", "'"), found[3]) if found else ("", reference)


def on_sheet(name: str, place: str) -> str:
    return f"{name}!{place}" if name.isidentifier() else "'" + name.replace("'", "''") + f"'!{place}"
