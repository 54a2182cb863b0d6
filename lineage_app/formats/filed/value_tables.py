"""Finds the codes and the values in a table. SDF is such a table, with fixed headings and in thousands."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from lineage_app.formats.filed.statements import Codes, Fact, Format, Statement
from lineage_app.formats.tables.files import BadLine, Unsettled, some_of, unreadable
from lineage_app.formats.tables.finding import find_sheet
from lineage_app.formats.tables.sheets import Row, Sheet, letter_of, loosely
from tieout_engine.formats.written.amounts import readings
from tieout_engine.formats.written.days import days_in, month_ends_in
from tieout_engine.formats.written.units import UNITS, other_currency_in, units_in
from tieout_engine.text import counted, quoted

ROWS_BEFORE_HEADER = 50
_ROLES = {
    "code": r"((line|item|mdrm) )?code|mdrm( (no|number|id|item))?|concept",
    "period": r"((call|report|reporting|as of) )?date|(reporting )?period( end)?|quarter end|as of",
    "filer": r"(legal )?entity|bank|filer|bank rssd identifier|(id ?)?rssd( id)?",
    "unit": r"units?|scale",
    "currency": r"currency|ccy",
    "label": r"(line|item)( (no|number|item))?|no|caption|title|description|short definition|(call )?schedule"
    r"|last update|status|notes?|comments?",
}
_VALUE_HEADING = re.compile(r"\b(values?|amounts?|balances?|filed|current)\b")
_SPLIT_AMOUNT = re.compile(r"[-($ ]*[1-9][0-9]{0,2},[0-9]{3}(\.[0-9]+)?\)?")
_PROSE_HEADING = re.compile(r"caption|title|description|notes?|comments?")
_NO_SCALE = ("", "$", "usd")


def read_value_table(content: bytes, codes: Codes, *, sheet: str, column: str, period: date | None) -> Statement:
    table = _Table(find_sheet(content, sheet, lambda each: _Table(each, codes).fit), codes)
    if table.code_column is None:
        raise unreadable("No column is headed Code or holds the report's codes. A table needs a code and a value.")
    return table.statement(table.value_column(column, period))


def _role(heading: str) -> str:
    words = "no" if heading == "#" else loosely(heading)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), "")


@dataclass
class _Table:
    sheet: Sheet
    codes: Codes

    @cached_property
    def code_column(self) -> int | None:
        top = self.sheet.rows[:ROWS_BEFORE_HEADER]
        headed = [n for row in top for n, text in enumerate(row.texts) if _role(text) == "code"]
        held = Counter(n for row in self.sheet.rows for n, text in enumerate(row.texts) if self.codes.find(text))
        return max([n for n in headed if held[n]] or held or headed, key=held.__getitem__, default=None)

    @cached_property
    def fit(self) -> int:
        """A sheet without the report's codes is no rival to one with them, and a text is split to show the most."""
        has_header = bool(self.sheet.separator and self.header)
        return sum(map(self._is_reported, self.sheet.rows)) + has_header

    @cached_property
    def header(self) -> Row | None:
        above = []
        for row in self.sheet.rows[:ROWS_BEFORE_HEADER]:
            if self._is_reported(row):
                break
            if _role(code := row.text(self.code_column)) == "code":
                return row
            if code and not re.search(r"\d", code) and sum(map(bool, row.texts)) > 1:
                above.append(row)
        return above[-1] if above else None

    @cached_property
    def body(self) -> list[Row]:
        if not (header := self.header):
            return self.sheet.rows
        # A printed table repeats its header on each page.
        return [row for row in self.sheet.rows if row.line > header.line and row.texts != header.texts]

    @cached_property
    def next_header(self) -> int | None:
        """The line at which another table starts, whose columns or unit may differ."""
        return next((row.line for row in self.body if _role(row.text(self.code_column)) == "code"), None)

    @cached_property
    def roles(self) -> dict[str, int]:
        return {_role(text): n for n, text in reversed(list(enumerate(self.header.texts if self.header else [])))}

    @cached_property
    def format(self) -> Format:
        if {"call date", "mdrm", "value"} <= set(map(loosely, self.header.texts if self.header else [])):
            return "SDF"
        return "CSV" if self.sheet.separator else "XLSX"

    @cached_property
    def width(self) -> int:
        if self.header and self.sheet.separator:
            return len(self.header.cells)
        widths = [len(row.cells) for row in self.body if self._is_reported(row) and len(row.cells) > 1]
        # Without a header, the longer rows are those in which a separator has split an amount.
        return (min if self.sheet.separator else max)(widths, default=0)

    @cached_property
    def amount_columns(self) -> list[int]:
        """With those that are headed as such and empty, or last quarter's would be read in place of this one's."""
        rows = [row for row in self.body if row.text(self.code_column)]
        return [
            n
            for n in range(self.width)
            if n != self.code_column and not _role(heading := self._heading(n))
            if _heads_amounts(heading) or any(_is_amount(row, n) for row in rows)
        ]

    def value_column(self, named: str, period: date | None) -> int:
        columns = self.amount_columns
        if named:
            every = range(self.width)
            columns = [n for n in every if self._heading(n) and loosely(self._heading(n)) == loosely(named)]
            columns = columns or [n for n in every if letter_of(n) == named.upper()]
        elif self.format == "SDF":
            columns = [n for n in columns if loosely(self._heading(n)) == "value"]
        elif period and len(columns) > 1:
            columns = [n for n in columns if period in days_in(self._heading(n))] or columns
        if len(columns) == 1:
            return columns[0]
        if not self.amount_columns:
            raise unreadable("No column beside the codes is headed Value or holds amounts.")
        found = some_of(f"{letter_of(n)}: {self._heading(n) or 'no heading'}" for n in self.amount_columns)
        doubt = f"No one column is {quoted(named)}." if named else "More than one column could hold the values."
        raise Unsettled({"column": f"{doubt} Give the letter or the heading of one: {found}."})

    def statement(self, column: int) -> Statement:
        heading = self._heading(column)
        statement = Statement(self.format, sheet=self.sheet.name, is_scaled=self.sheet.is_scaled)
        statement.column = heading or letter_of(column)
        above = [row for row in self.sheet.rows if self.header and row.line < self.header.line]
        first = next((row.line for row in self.body if self._is_reported(row)), 0)
        other_codes = [n for n in range(self.width) if n != self.code_column and self._is_headed_like_codes(n)]
        remarks: list[Row] = []
        for row in self.body:
            if not self.header and row.line < first and " " in row.text(self.code_column):
                above.append(row)
            elif self._is_reported(row) or (row.text(self.code_column) and row.text(column)):
                statement.facts.append(self._fact(row, column))
                beside = filter(self.codes.find, map(row.text, other_codes))
                statement.bad_lines += [
                    BadLine(row.line, f"{code} is in a second table. Join the two.") for code in beside
                ]
            elif code := self._code_astray(row):
                statement.bad_lines.append(BadLine(row.line, f"{code} is not in the column of codes, or not alone."))
            elif _is_amount(row, column):
                statement.notes.append(f"Line {row.line:,} has an amount and no code, and is left out.")
            else:
                (above if row.line < first else remarks).append(row)
        statement.units, statement.periods = self._unit_and_period(heading, above, remarks)
        return statement

    def _unit_and_period(
        self, heading: str, above: list[Row], remarks: list[Row]
    ) -> tuple[set[Decimal], frozenset[date]]:
        if self.format == "SDF":
            return {UNITS["thousands"]}, frozenset()
        # A title can be spread over cells, or split by its own commas.
        titles, remarked = ([" ".join(row.texts) for row in rows] for rows in (above, remarks))
        if currency := other_currency_in(" ".join([*titles, heading])):
            raise unreadable(f"Its title or heading says {quoted(currency)}, and a filing is in dollars.")
        labels = [n for n in range(self.width) if _role(self._heading(n)) == "label"]
        units = set().union(*map(units_in, [*titles, *remarked, heading, *map(self._heading, labels)]))
        if units:  # a caption can contradict the table's unit, but cannot give it
            units.update(*(units_in(row.text(n)) for row in self.body if self._is_reported(row) for n in labels))
        return units, frozenset().union(*map(month_ends_in, [*titles, *remarked]))

    def _fact(self, row: Row, column: int) -> Fact:
        day, filer, scale, currency = (row.text(self.roles.get(n)) for n in ("period", "filer", "unit", "currency"))
        periods, units = days_in(day or self._heading(column)), units_in(scale)
        fault = self._misalignment(row, column)
        if self.next_header and row.line > self.next_header:
            fault = f"It is under another header, on line {self.next_header:,}. Join the tables into one."
        if day and not periods:
            fault = fault or f"{quoted(day)} is not a day. Write it like 2026-09-30."
        if (len(units) != 1 and scale.casefold() not in _NO_SCALE) or currency.casefold() not in _NO_SCALE:
            fault = fault or f"It is in {quoted(f'{currency} {scale}'.strip())}, and not in dollars."
        cell = row.cell(column)
        cell = cell.strip() if isinstance(cell, str) else cell
        return Fact(row.line, row.text(self.code_column), cell, periods, filer, min(units, default=None), fault)

    def _misalignment(self, row: Row, column: int) -> str:
        if not self.sheet.separator:
            return ""
        count = len(row.cells)
        if self.format == "SDF" and self.sheet.separator == ";":
            # A caption, which comes after the value, can hold semicolons and quotation marks.
            return "" if count > column + 1 else "It is cut short."
        if self._is_split(row, column):
            whole = f"{row.text(column)},{row.text(column + 1)}"
            return f"{quoted(whole)} may be one amount that its comma has split. Put quotation marks around it."
        is_long = any(row.texts[self.width :])
        is_short = column < count <= max(self.amount_columns, default=0)
        if is_long or is_short:
            advice = f"Put quotation marks around a cell that holds {quoted(self.sheet.separator)}."
            return (
                f"It has {counted(count, 'cell')}, and the table has {self.width}. {advice if is_long else ''}".strip()
            )
        return row.fault

    def _is_split(self, row: Row, column: int) -> bool:
        if self.sheet.separator != "," or not row.text(column + 1)[:1].isdigit():
            return False
        if len(row.cells) > self.width:
            return True
        # The row can be as long as the header and still be split, if its last cell was left off.
        if _PROSE_HEADING.fullmatch(loosely(self._heading(column + 1))):
            return bool(readings(f"{row.text(column)},{row.text(column + 1)}") and row.text(column))
        is_grouped = _SPLIT_AMOUNT.fullmatch(f"{row.text(column)},{row.text(column + 1)}")
        return (
            bool(is_grouped)
            and not _heads_amounts(self._heading(column + 1))
            and column + 1 in self._columns_with_words
        )

    @cached_property
    def _columns_with_words(self) -> set[int]:
        """Or with gaps: those in which three digits are out of place."""
        rows = list(filter(self._is_reported, self.body))
        return {n for n in range(self.width) if not all(_is_amount(row, n) for row in rows)}

    def _code_astray(self, row: Row) -> str | None:
        """As when one line has another separator. A code that is only a number could be anything."""
        words = (word for text in row.texts for word in re.split(r"[,;|\t\"]", text) if not word.isdigit())
        return next(filter(None, (self.codes.find(word.strip()) for word in words)), None)

    def _is_headed_like_codes(self, column: int) -> bool:
        return bool(self._heading(column)) and self._heading(column) == self._heading(self.code_column)

    def _is_reported(self, row: Row) -> bool:
        return self.codes.find(row.text(self.code_column)) is not None

    def _heading(self, column: int | None) -> str:
        return self.header.text(column) if self.header else ""


def _heads_amounts(heading: str) -> bool:
    return bool(_VALUE_HEADING.search(loosely(heading)) or days_in(heading))


def _is_amount(row: Row, column: int) -> bool:
    cell = row.cell(column)
    return isinstance(cell, Decimal) or bool(cell and readings(cell))
