"""Reads a trial balance into each account's closing balance, with debits positive and credits negative."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cache, partial
from typing import NamedTuple

from msgspec import Struct

from lineage_app.formats.filed_files.titles import filer_in, months_named, periods_in
from lineage_app.formats.ledger.columns import Layout, Options, fit, layout_of
from lineage_app.formats.ledger.tables import AmountReader, BadRows, table_in
from lineage_app.formats.tables.files import AmbiguousFile, BadLine, some_of, unreadable
from lineage_app.formats.tables.sheets import Row, Sheet, spare_fields
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.formats.notations.days import days_in, months_in
from tieout_engine.formats.notations.units import other_currency_in, units_in
from tieout_engine.text import counted, quoted

UNITS = {"ones": Decimal(1), "thousands": Decimal(1000), "millions": Decimal(1_000_000)}
MAX_ACCOUNT_LENGTH = 200
_WORD = r"((grand|sub|report)[ -]?)?totals?(?! return)|(zwischen|gesamt)?summe|gesamt|sous-total|totaux|totale|totaal"
_TOTAL = re.compile(rf"\A\W*({_WORD})\b|\b({_WORD})\W*\Z", re.IGNORECASE)
_RULE = re.compile(r"[-=_ ]{3,}")
_NUMBER_AND_NAME = re.compile(r"([0-9][0-9.-]*[0-9])\s+(?:[-–—·:]\s+)?([^\W\d].*)", re.DOTALL)
_SIDES = dict.fromkeys(["d", "dr", "db", "debit", "s", "soll"], 1) | dict.fromkeys(
    ["c", "cr", "credit", "h", "haben"], -1
)


class Account(Struct, array_like=True, frozen=True, gc=False):
    number: str
    name: str
    balance: Decimal


class Reading(NamedTuple):
    # In the order of their numbers, as text.
    accounts: list[Account]
    # How the table was read, in sentences.
    notes: list[str]


def read_file(content: bytes, options: Options, *, entity: str, period: date, currency: str) -> Reading:
    """Reads a CSV or XLSX file. Raises BadInput, and BadRows where rows are at fault."""
    sheet = table_in(content, partial(fit, options=options), sheet=options.sheet, encoding=options.encoding)
    return read_table(sheet, options, entity=entity, period=period, currency=currency)


def read_table(sheet: Sheet, options: Options, *, entity: str, period: date, currency: str) -> Reading:
    layout = layout_of(sheet, options, period)
    titles, header = sheet.rows[: layout.at], sheet.rows[layout.at]
    headings = [layout.headings[column] for column in layout.signs]
    notes = [f"Balances were read from {' and '.join(map(quoted, headings))}."]
    notes += _check_titles(titles, headings, entity, period, currency)
    unit = _unit_of(sheet, [*(text for row in titles for text in row.texts), *headings], options)
    notes += [f"Amounts were multiplied by {unit:,}."] if unit != 1 else []
    repeated = [each.texts for each in (*titles, header)]  # at the top of each printed page
    body = [row for row in sheet.rows[layout.at + 1 :] if row.texts not in repeated]
    bad = list(_misshapen(sheet, header, body, layout, currency))
    skipped = {each.line for each in bad}
    rows = _rows_for([row for row in body if row.line not in skipped], layout, options, entity, period, notes)
    _check_currency_column(rows, layout, options, currency)
    cells = (row.cell(column) for row in rows for column in layout.signs)
    reader = AmountReader(cells, currency=currency, mark=options.mark, separator=sheet.separator)
    tally = _Tally(layout, reader)
    for row in rows:
        try:
            tally.add(row)
        except BadInput as problem:
            bad.append(BadLine(row.line, problem.message))
    if bad:
        raise BadRows(bad)
    if not tally.balances:
        raise unreadable("The table has no accounts.")
    accounts = [
        Account(number, tally.names[number], money.from_units(balance, unit))
        for number, balance in sorted(tally.balances.items())
    ]
    return Reading(accounts, notes + tally.notes)


class _Tally:
    """Adds up the rows by account, and leaves out headings and subtotals."""

    def __init__(self, layout: Layout, reader: AmountReader) -> None:
        self.layout, self.reader = layout, reader
        self.balances: dict[str, Decimal] = {}
        self.names: dict[str, str] = {}
        self._subtotals: list[int] = []
        self._empty: list[int] = []
        self._several: set[str] = set()
        self._seen: dict[tuple[object, ...], int] = {}
        # The sum of the accounts so far, and each value that it has had.
        self._running, self._sums = money.ZERO, {money.ZERO}

    @property
    def notes(self) -> list[str]:
        notes = [f"These rows were left out as totals: {some_of(self._subtotals)}."] if self._subtotals else []
        if self._empty:
            notes.append(f"These rows have no amount, and were read as zero: {some_of(self._empty)}.")
        if self._several:
            notes.append(f"Several rows were added up for {counted(len(self._several), 'account')}.")
        return notes

    def add(self, row: Row) -> None:
        number, name = row.text(self.layout.account), row.text(self.layout.others["name"])
        if all(_RULE.fullmatch(text) for text in row.texts if text):
            return
        if (_TOTAL.search(number) and not number[0].isdigit()) or (not number and any(map(_TOTAL.search, row.texts))):
            self._subtotals.append(row.line)
            return
        if not name and (both := _NUMBER_AND_NAME.fullmatch(number)):
            number, name = both.groups()
        amount = self._amount(row)
        if amount is None and (" " in number or not any(map(str.isdigit, number))):
            return  # a section's heading, or a footnote
        if amount is None:
            self._empty.append(row.line)
        amount = amount or money.ZERO
        if (not number or (amount and _TOTAL.search(name))) and self._is_sum_of_last_rows(amount):
            self._subtotals.append(row.line)
            return
        if not number:
            raise BadInput("It has an amount and no account, and is not the total of the rows above it.")
        if len(number) > MAX_ACCOUNT_LENGTH:
            raise BadInput(f"An account has {MAX_ACCOUNT_LENGTH} characters at most.")
        if amount and (first := self._seen.setdefault(tuple(row.cells), row.line)) != row.line:
            raise BadInput(f"It repeats row {first}.")
        if number in self.balances:
            self._several.add(number)
        self.names.setdefault(number, name[:MAX_ACCOUNT_LENGTH])
        self.balances[number] = money.total([self.balances.get(number, money.ZERO), amount])
        self._running = money.total([self._running, amount])
        self._sums.add(self._running)

    def _amount(self, row: Row) -> Decimal | None:
        parts = []
        for column, sign in self.layout.signs.items():
            if (part := self.reader.read(cell := row.cell(column))) is not None:
                # In a column of credits, CR only repeats the heading.
                is_marked = isinstance(cell, str) and cell.strip().lower().endswith(("cr", "dr"))
                parts.append(part if sign > 0 or is_marked else part.copy_negate())
        if not parts:
            return None
        amount = money.total(parts)
        if len(self.layout.signs) > 1 or not amount or not (side := row.text(self.layout.others.get("side"))):
            return amount
        if (direction := _SIDES.get(side.lower().rstrip("."))) is None:
            raise BadInput(f"{quoted(side)} is neither a debit nor a credit.")
        if amount < 0 < direction:
            raise BadInput("It is marked as a debit, and its amount is negative.")
        return amount.copy_sign(direction)

    def _is_sum_of_last_rows(self, amount: Decimal) -> bool:
        return any(money.difference(self._running, each) in self._sums for each in (amount, amount.copy_negate()))


def _check_titles(titles: list[Row], headings: list[str], entity: str, period: date, currency: str) -> list[str]:
    """Raises BadInput if the titles state another period or currency. Returns a note if they name another entity."""
    stated = set().union(*map(days_in, headings)) or periods_in(titles, are_titles=True) or months_named(titles)
    if stated and period not in stated:
        raise unreadable(f"The table says that it is for {max(stated)}, not for {period}.")
    for text in [*(text for row in titles for text in row.texts), *headings]:
        if not _is_own(other := other_currency_in(text) or next(iter(re.findall(r"\bUSD\b", text)), ""), currency):
            raise unreadable(f"The table is marked {quoted(other)}, and the report is in {currency}.")
    filer = filer_in(titles)
    return [f"It names its entity as {quoted(filer)}."] if filer and filer.casefold() != entity.casefold() else []


def _is_own(marking: str, currency: str) -> bool:
    names = currency, money.symbol_of(currency).strip(), money.name_of(currency).removesuffix("s")
    # Tieout knows the symbols and names of only a few currencies, so for the others only a code can contradict.
    is_unknown = money.name_of(currency) == currency and not re.fullmatch("[A-Z]{3}|[€£]", marking)
    return (
        not marking
        or is_unknown
        or any(name.casefold() in marking.casefold() for name in names if name != "$")
        or marking == "$"
    )


def _unit_of(sheet: Sheet, texts: list[str], options: Options) -> Decimal:
    if options.unit:
        return UNITS[options.unit]
    stated = set().union(*(units_in(re.sub(r"[€£¥]|\b(EUR|GBP|euros?|pounds)\b", "$", text)) for text in texts))
    stated |= {UNITS["thousands"] for text in texts if re.search(r"\b[Tk](EUR|CHF|GBP)\b", text)}
    if len(stated) > 1 or (sheet.is_scaled and stated - {1}):
        raise AmbiguousFile({"unit": "The table does not make its unit clear. Say which unit its cells hold."})
    return next(iter(stated), UNITS["ones"])


def _misshapen(sheet: Sheet, header: Row, rows: list[Row], layout: Layout, currency: str) -> Iterator[BadLine]:
    spare, last = spare_fields(header, rows), max(layout.signs)
    for row in rows:
        marked = (sheet.currencies.get((row.line, column), "") for column in layout.signs)
        # A heading or a footnote can be short. An account's row that stops before its balance has been cut off.
        least = min(layout.signs) + 1 if row.text(layout.account).isdigit() and len(row.cells) <= last else 0
        if fault := row.fault or (
            sheet.separator and row.width_fault(header, sheet.separator, least=least, spare=spare)
        ):
            yield BadLine(row.line, fault)
        elif other := next((each for each in marked if not _is_own(each, currency)), ""):
            yield BadLine(row.line, f"Its amount is in {quoted(other)}, and the report is in {currency}.")


def _rows_for(
    rows: list[Row], layout: Layout, options: Options, entity: str, period: date, notes: list[str]
) -> list[Row]:
    """Returns the rows of this period and entity, where columns say which those are. An empty cell rules none out."""
    count = len(rows)
    if stated := {row.text(layout.others.get("period")) for row in rows} - {""}:
        days = cache(lambda text: days_in(text) or months_in(text))
        if not (wanted := {text for text in stated if period in days(text)}) and (len(stated) > 1 or days(min(stated))):
            raise unreadable(f"No row is for {period}. The table has {some_of(sorted(stated))}.")
        rows = [row for row in rows if row.text(layout.others["period"]) in (wanted or stated) | {""}]
    if stated := {row.text(layout.others.get("entity")) for row in rows} - {""}:
        name = options.entity_value or entity
        if not (wanted := {text for text in stated if text.casefold() == name.casefold()}):
            question = f"No row is for {quoted(name)}. Say which is its name in the table: {some_of(sorted(stated))}."
            raise AmbiguousFile({"entity_value": question})
        rows = [row for row in rows if not (text := row.text(layout.others["entity"])) or text in wanted]
    if len(rows) < count:
        notes.append(f"Rows of other periods or entities were left out: {count - len(rows):,}.")
    return rows


def _check_currency_column(rows: list[Row], layout: Layout, options: Options, currency: str) -> None:
    others = {row.text(layout.others.get("currency")).upper() for row in rows} - {"", currency}
    if others and not (options.balance_column or options.debit_column):
        question = f"Some rows are in {some_of(sorted(others))}. Name the column that has their balances in {currency}."
        raise AmbiguousFile({"balance_column": question})
