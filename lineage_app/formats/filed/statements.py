"""What a filed file states, before anything is decided about it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal

from lineage_app.formats.tables.files import BadLine
from lineage_app.formats.tables.sheets import Cell

Format = Literal["XBRL", "SDF", "CSV", "XLSX"]


@dataclass(frozen=True, slots=True)
class Fact:
    line: int
    code: str
    cell: Cell
    # Each day that its date could mean.
    periods: frozenset[date] = frozenset()
    filer: str = ""
    unit: Decimal | None = None
    # Why it cannot be an amount.
    fault: str = ""


@dataclass
class Statement:
    format: Format
    facts: list[Fact] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)
    # What its titles and headings, or its format, say of all the facts.
    units: set[Decimal] = field(default_factory=set)
    periods: frozenset[date] = frozenset()
    is_scaled: bool = False
    sheet: str = ""
    column: str = ""
    notes: list[str] = field(default_factory=list)


class Codes:
    """A report's codes, in any letter case unless two of them differ by that alone."""

    def __init__(self, codes: Collection[str]) -> None:
        counts = Counter(code.casefold() for code in codes)
        self._exact = set(codes)
        self._loose = {code.casefold(): code for code in codes if counts[code.casefold()] == 1}

    def find(self, written: str) -> str | None:
        return written if written in self._exact else self._loose.get(written.casefold())
