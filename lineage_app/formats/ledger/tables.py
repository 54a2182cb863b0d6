"""Finds the table in a ledger's file, and reads amounts as ledgers write them."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.tables.files import (
    MAX_CELLS,
    MAX_ROWS,
    AmbiguousFile,
    BadLine,
    as_text,
    check_size,
    is_zip,
    some_of,
)
from lineage_app.formats.tables.sheets import Cell, Sheet, chosen_sheets, rows_in
from lineage_app.formats.tables.workbooks import read_workbook
from tieout_engine import money
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.formats.csv_snapshots import SEPARATORS
from tieout_engine.formats.notations import amounts
from tieout_engine.text import counted, quoted

# A ledger is this many times longer than the other tables that people upload.
ROOM = 3
MAX_LEDGER_ROWS = ROOM * MAX_ROWS
MAX_ROWS_NAMED = 10
_SIDE = re.compile(
    r"(?P<before>cr|dr|db)\.?\s*(?=[^a-z])|(?<=[^a-z])\s*(?P<after>cr|dr|db|c|d|s|h)\.?\Z", re.IGNORECASE
)
_LAKHS = re.compile(r"(?<![0-9.,])[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}(?![0-9,])")
_SIMPLE = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,2})?")


class BadRows(BadInput):
    """Some of a file's rows cannot be read, so none of it is taken."""

    def __init__(self, rows: Sequence[BadLine]) -> None:
        named = [f"Row {line}: {message}" for line, message in sorted(rows)[:MAX_ROWS_NAMED]]
        more = [f"And {counted(len(rows) - len(named), 'other row')}."] if len(rows) > len(named) else []
        super().__init__(" ".join([*named, *more]), field="file")
        self.first = min(rows).line


def table_in(content: bytes, fit: Callable[[Sheet], int], *, sheet: str = "", encoding: str = "") -> Sheet:
    """Returns a workbook's one sheet that fits, or a text under the separator that fits best."""
    check_size(len(content))
    if is_zip(content):
        sheets = read_workbook(content, room=ROOM)
        chosen, *others = chosen_sheets(sheets, list(filter(fit, sheets)), sheet)
        if others:
            names = some_of(each.name for each in (chosen, *others))
            raise AmbiguousFile({"sheet": f"Several sheets have such a table: {names}. Name the one to read."})
        return chosen
    text = as_text(content, encoding)
    if max(text.count("\n"), text.count("\r")) > MAX_LEDGER_ROWS or max(map(text.count, SEPARATORS)) > ROOM * MAX_CELLS:
        raise TooLarge(
            f"A file can have {MAX_LEDGER_ROWS:,} lines and {ROOM * MAX_CELLS:,} cells at most.", field="file"
        )
    lines = io.StringIO(text, newline="").readlines()

    def split(separator: str, count: int | None = None) -> Sheet:
        return Sheet([row for row in rows_in(lines[:count], separator) if any(row.texts)], separator=separator)

    return split(max(SEPARATORS, key=lambda separator: fit(split(separator, 2 * ROWS_BEFORE_HEADER))))


class AmountReader:
    """Reads a table's amounts in one currency, with the decimal mark that they show between them."""

    def __init__(self, cells: Iterable[Cell], *, currency: str, mark: str, separator: str) -> None:
        symbol = re.escape(money.symbol_of(currency).strip())
        self._own, self._currency = re.compile(rf"{re.escape(currency)}|(?:US)?{symbol}", re.IGNORECASE), currency
        texts = {self._parts(cell)[0] for cell in cells if isinstance(cell, str)}
        self._mark: amounts.Mark = "comma" if mark == "comma" else "point"
        if not mark:
            self._mark = _mark_of(texts, separator)

    def read(self, cell: Cell) -> Decimal | None:
        """Returns the amount, negative if it is marked as a credit, or None for an empty cell. Raises BadInput."""
        if isinstance(cell, Decimal):
            return cell
        if not cell.strip():
            return None
        text, side = self._parts(cell)
        if self._mark == "point" and _SIMPLE.fullmatch(text):
            amount = Decimal(text)
        elif "$" in text or "USD" in text.upper():
            raise BadInput(f"{quoted(cell)} is not an amount in {self._currency}.")
        elif amounts.is_dash(text):
            return money.ZERO
        elif (found := amounts.readings(text).get(self._mark)) is None:
            raise BadInput(f"{quoted(cell)} is not an amount in {self._currency} with a decimal {self._mark}.")
        else:
            amount = found
        if side and amount < 0:
            raise BadInput(f"{quoted(cell)} has both a sign and a side.")
        return amount.copy_negate() if side in ("cr", "c", "h") else amount

    def _parts(self, text: str) -> tuple[str, str]:
        """Returns an amount's digits and its side, such as "cr", without the currency."""
        if _SIMPLE.fullmatch(text):
            return text, ""
        text = _LAKHS.sub(lambda found: found[0].replace(",", ""), self._own.sub("", text, count=1)).strip()
        if found := _SIDE.search(text):
            return (text[: found.start()] + text[found.end() :]).strip(), found[found.lastgroup or 0].lower()
        return text, ""


def _mark_of(texts: set[str], separator: str) -> amounts.Mark:
    simple = {text for text in texts if _SIMPLE.fullmatch(text)}
    found = [amounts.readings(text) for text in texts - simple]
    shown = [mark for each in found if len(each) == 1 for mark in each] + ["point"] * sum("." in t for t in simple)
    points, commas = shown.count("point"), shown.count("comma")
    doubtful = [each for each in found if len(set(each.values())) > 1]
    if not doubtful or max(points, commas) > len(doubtful):
        return "comma" if commas > points else "point"
    # Money seldom has three decimals, so 1,234 is taken for thousands wherever nothing speaks against it.
    if (
        not commas
        and (points or separator != ";")
        and all(abs(each["point"]) > abs(each["comma"]) for each in doubtful)
    ):
        return "point"
    if commas > points and all(abs(each["comma"]) > abs(each["point"]) for each in doubtful):
        return "comma"
    raise AmbiguousFile(
        {"mark": "Amounts such as 1.234 can be read in two ways. Say which decimal mark the file uses."}
    )
