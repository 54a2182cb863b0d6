"""Finds the codes and the values in a table. SDF is such a table, with fixed headings and in thousands."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER, role_of
from lineage_app.formats.filed_files.statements import Codes, Fact, Format, Options, Statement
from lineage_app.formats.filed_files.titles import filer_in, months_named, periods_in
from lineage_app.formats.tables.files import AmbiguousFile, BadLine, some_of, unreadable
from lineage_app.formats.tables.sheets import Row, Sheet, letter_of, normalised, spare_fields
from lineage_app.formats.tables.workbooks import UNCALCULATED
from tieout_engine.formats.notations.amounts import readings
from tieout_engine.formats.notations.days import days_in
from tieout_engine.formats.notations.units import UNITS, is_count
from tieout_engine.money import DOLLAR
from tieout_engine.report_lines import LineKind
from tieout_engine.text import quoted

_VALUE_HEADING = re.compile(r"\b(values?|amounts?|balances?|filed|current)\b")
_SPLIT_AMOUNT = re.compile(r"[-($ ]*[1-9][0-9]{0,2},[0-9]{3}(\.[0-9]+)?\)?")
_PROSE_HEADING = re.compile(r"caption|title|description|notes?|comments?")
_ABOUT_ALL = re.compile(r"(all )?(amounts|figures|values|balances)( are)?( \w+)? in\b|currency\b")
_LAST_UPDATE = re.compile(r"[0-9]{8}")


@dataclass
class ValueTable:
    sheet: Sheet
    codes: Codes
    # The rows of the workbook's cover sheet.
    cover: Sequence[Row] = ()

    @cached_property
    def code_column(self) -> int | None:
        top = self.sheet.rows[:ROWS_BEFORE_HEADER]
        headed = [n for row in top for n, text in enumerate(row.texts) if role_of(text) == "code"]
        held = Counter(n for row in self.sheet.rows for n, text in enumerate(row.texts) if self.codes.find(text))
        return max([n for n in headed if held[n]] or held or headed, key=held.__getitem__, default=None)

    @cached_property
    def fit(self) -> int:
        """Scores the sheet by its rows with the report's codes, to choose among sheets or among separators."""
        has_header = bool(self.sheet.separator and self.header)
        return sum(map(self._is_reported, self.sheet.rows)) + has_header

    @cached_property
    def header(self) -> Row | None:
        above = []
        for row in self.sheet.rows[:ROWS_BEFORE_HEADER]:
            if self._is_reported(row):
                break
            if role_of(code := row.text(self.code_column)) == "code":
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
    def reported(self) -> list[Row]:
        return list(filter(self._is_reported, self.body))

    @cached_property
    def next_header(self) -> int | None:
        """Returns the line at which another table starts, whose columns or unit may differ."""
        return next((row.line for row in self.body if role_of(row.text(self.code_column)) == "code"), None)

    @cached_property
    def roles(self) -> dict[str, int]:
        return {role_of(text): n for n, text in reversed(list(enumerate(self.header.texts if self.header else [])))}

    @cached_property
    def format(self) -> Format:
        if {"call date", "mdrm", "value"} <= set(map(normalised, self.header.texts if self.header else [])):
            return "SDF"
        return "CSV" if self.sheet.separator else "XLSX"

    @cached_property
    def width(self) -> int:
        if self.header and self.sheet.separator:
            return len(self.header.cells)
        widths = [len(row.cells) for row in self.reported if len(row.cells) > 1]
        # Without a header, the longer rows are those in which a separator has split an amount.
        return (min if self.sheet.separator else max)(widths, default=0)

    @cached_property
    def amount_columns(self) -> list[int]:
        """Returns the columns with amounts, and empty ones headed as such, so that last quarter's is not misread."""
        rows = [row for row in self.body if row.text(self.code_column)]
        return [
            n
            for n in range(self.width)
            if n != self.code_column and not role_of(heading := self._heading(n))
            if _heads_amounts(heading) or any(self._is_number(row, n) for row in rows)
        ]

    def _value_column(self, named: str, period: date | None, *, is_one_of_many: bool) -> int:
        columns = self.amount_columns
        # Of several sheets, the choice of a column is for those that have more than one.
        if named and not (is_one_of_many and len(columns) == 1):
            every = range(self.width)
            columns = [n for n in every if self._heading(n) and normalised(self._heading(n)) == normalised(named)]
            columns = columns or [n for n in every if letter_of(n) == named.upper()]
        elif self.format == "SDF":
            columns = [n for n in columns if normalised(self._heading(n)) == "value"]
        elif period and len(columns) > 1:
            columns = [n for n in columns if period in days_in(self._heading(n))] or columns
        if len(columns) == 1:
            return columns[0]
        if not self.amount_columns:
            raise unreadable("No column beside the codes is headed Value or holds amounts.")
        found = some_of(f"{letter_of(n)}: {self._heading(n) or 'no heading'}" for n in self.amount_columns)
        doubt = f"No one column is {quoted(named)}." if named else "More than one column could hold the values."
        doubt = f"Sheet {quoted(self.sheet.name)}: {doubt}" if is_one_of_many else doubt
        raise AmbiguousFile({"column": f"{doubt} Give the letter or the heading of one: {found}."})

    def statement(self, options: Options, *, is_one_of_many: bool = False) -> Statement:
        if self.code_column is None:
            raise unreadable("No column is headed Code or holds the report's codes. A table needs a code and a value.")
        column = self._value_column(options.column, options.period, is_one_of_many=is_one_of_many)
        heading = self._heading(column)
        statement = Statement(self.format, sheet=self.sheet.name, is_scaled=self.sheet.is_scaled)
        statement.column = heading or letter_of(column)
        above = [row for row in self.sheet.rows if self.header and row.line < self.header.line]
        first, last = (self.reported[0].line, self.reported[-1].line) if self.reported else (0, 0)
        other_codes = [n for n in range(self.width) if n != self.code_column and self._is_headed_like_codes(n)]
        remarks: list[Row] = []
        # A heading between the rows, such as "As of 6/30/2026" or "Entity: bank_002", holds for those below it.
        section: frozenset[date] = frozenset()
        filer = ""
        for row in self.body:
            if not self.header and row.line < first and " " in row.text(self.code_column):
                above.append(row)
            elif self._is_reported(row) or (row.text(self.code_column) and row.text(column)):
                statement.facts.append(self._fact(row, column, section, filer))
                beside = filter(self.codes.find, map(row.text, other_codes))
                statement.bad_lines += [
                    BadLine(row.line, f"{code} is in a second table. Join the two.") for code in beside
                ]
            elif code := self._stray_code(row):
                statement.bad_lines.append(BadLine(row.line, f"{code} is not in the column of codes, or not alone."))
            elif self._is_number(row, column):
                statement.notes.append(f"Line {row.line:,} has an amount and no code, and is left out.")
            elif row.line < first:
                above.append(row)
            else:
                remarks.append(row)
                section, filer = periods_in([row], are_titles=False) or section, filer_in([row]) or filer
        statement.units = self._units(heading, above, remarks)
        self._add_titles(statement, above, [row for row in remarks if row.line > last])
        return statement

    def _add_titles(self, statement: Statement, above: list[Row], footers: list[Row]) -> None:
        """Gives the table's period and filer to the facts that have none of their own."""
        titles = [Row(0, [self.sheet.name]), *above]
        periods = periods_in(titles, are_titles=True) | periods_in(footers, are_titles=False)
        if not periods and not any(fact.periods for fact in statement.facts):
            periods = months_named(titles) or periods_in(self.cover, are_titles=False)
            statement.is_period_implied = bool(periods)
        elif "period" in self.roles:
            periods = periods if all(not fact.periods for fact in statement.facts) else frozenset()
        filer = "" if "filer" in self.roles else filer_in([*above, *footers, *self.cover])
        statement.facts = [replace(f, periods=f.periods or periods, filer=f.filer or filer) for f in statement.facts]
        statement.titles = [" ".join(row.texts) for row in titles]

    def _units(self, heading: str, above: list[Row], remarks: list[Row]) -> set[Decimal]:
        own, units_in = self.codes.currency, self.codes.currency.units_in
        if self.format == "SDF":
            if own.code != DOLLAR:
                raise unreadable(f"SDF is in US dollars, and the report is in {own.name}.")
            return {UNITS["thousands"]}
        titles, remarked = (
            [(self.sheet.separator or "\t").join(row.texts) for row in rows] for rows in (above, remarks)
        )
        covered = [" ".join(row.texts) for row in self.cover]
        about_all = [text for text in [*remarked, *covered] if _ABOUT_ALL.match(normalised(text))]
        if currency := own.other_in(" ".join([*titles, heading, *about_all])):
            raise unreadable(
                f"Its title, heading or footnote says {quoted(currency)}, and the report is in {own.name}."
            )
        labels = [n for n in range(self.width) if role_of(self._heading(n)) in ("label", "caption")]
        units = set().union(*map(units_in, [*titles, heading]), *(units_in(text, is_prose=True) for text in remarked))
        if units:  # a caption, or a footnote about part of the table, can contradict its unit but cannot give it
            captions = (row.text(n) for row in self.reported for n in labels)
            units.update(*map(units_in, [*remarked, *captions]))
        return units

    def _fact(self, row: Row, column: int, section: frozenset[date], section_filer: str) -> Fact:
        day, filer, scale, caption = (row.text(self.roles.get(role)) for role in ("period", "filer", "unit", "caption"))
        code, periods = row.text(self.code_column), days_in(day or self._heading(column))
        kind = self.codes.kind_of(code, caption, self._heading(column))
        if not self.codes.has_kinds and (is_count(scale) or self.codes.currency.units_in(scale)):
            kind = LineKind.COUNT if is_count(scale) else LineKind.AMOUNT
        fault = self._misalignment(row, column)
        if self.next_header and row.line > self.next_header:
            fault = f"It is under another header, on line {self.next_header:,}. Join the tables into one."
        if day and not periods:
            fault = fault or f"{quoted(day)} is not a day. Write it like 2026-09-30."
        if (cell := row.cell(column)) == UNCALCULATED:
            fault = fault or "Its formula was not calculated. Open the workbook in Excel, and save it."
        if kind == LineKind.TEXT and self.format == "SDF":
            cell = self._text_in_sdf(row, column)
        cell = cell.strip() if isinstance(cell, str) else cell
        fact = Fact(row.line, code, cell, periods or section, filer or section_filer, fault=fault, kind=kind)
        if kind == LineKind.AMOUNT:
            return self._in_money(fact, row, column)
        return replace(fact, is_percentage=True) if scale.casefold() in ("%", "percent", "percentage") else fact

    def _in_money(self, fact: Fact, row: Row, column: int) -> Fact:
        """Returns an amount with the unit, the currency and the rounding that its own row states."""
        scale, currency, rounding = (row.text(self.roles.get(role)) for role in ("unit", "currency", "rounding"))
        own, units = self.codes.currency, self.codes.currency.units_in(scale)
        other = own.other_in(f"{scale} {row.text(column)}") or ("" if own.is_written(currency) else currency)
        if not fact.fault and (other or (scale and len(units) != 1 and not own.is_written(scale))):
            fault = f"It is in {quoted(f'{currency} {scale}'.strip() or other)}, and not in {own.name}."
            return replace(fact, fault=fault, is_foreign=bool(other))
        shown = self.sheet.currencies.get((row.line, column), "")
        shown = "" if own.is_written(shown) else shown
        return replace(fact, unit=min(units, default=None), currency=shown, precision=readings(rounding).get("point"))

    def _text_in_sdf(self, row: Row, column: int) -> str:
        """Returns a text value whole. SDF has no quoting, so one with semicolons runs up to the date that follows."""
        dates = (n for n in range(column + 1, len(row.cells)) if _LAST_UPDATE.fullmatch(row.text(n)))
        end = next(dates, column + 1) if self.sheet.separator == ";" else column + 1
        return "; ".join(row.texts[column:end])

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
        least = max(self.amount_columns, default=0) + 1 if column < count else 0
        header = self.header or Row(0, [""] * self.width)
        return row.width_fault(header, self.sheet.separator, least=least, spare=self._spare_fields) or row.fault

    @cached_property
    def _spare_fields(self) -> int:
        return spare_fields(self.header, self.reported) if self.header else 0

    def _is_split(self, row: Row, column: int) -> bool:
        if self.sheet.separator != "," or not row.text(column + 1)[:1].isdigit():
            return False
        if len(row.cells) > self.width:
            return True
        # The row can be as long as the header and still be split, if its last cell was left off.
        whole, beside = f"{row.text(column)},{row.text(column + 1)}", self._heading(column + 1)
        if _PROSE_HEADING.fullmatch(normalised(beside)):
            return bool(readings(whole) and row.text(column))
        is_grouped = bool(_SPLIT_AMOUNT.fullmatch(whole))
        return is_grouped and not _heads_amounts(beside) and column + 1 in self._columns_with_words

    @cached_property
    def _columns_with_words(self) -> set[int]:
        """Returns the columns that hold words or gaps, in which three digits would be out of place."""
        return {n for n in range(self.width) if not all(self._is_number(row, n) for row in self.reported)}

    def _stray_code(self, row: Row) -> str | None:
        """Returns a code that is outside its column, as under another separator. A bare number never counts."""
        words = (word for text in row.texts for word in re.split(r"[,;|\t\"]", text) if not word.isdigit())
        return next(filter(None, (self.codes.find(word.strip()) for word in words)), None)

    def _is_headed_like_codes(self, column: int) -> bool:
        return bool(self._heading(column)) and self._heading(column) == self._heading(self.code_column)

    def _is_number(self, row: Row, column: int) -> bool:
        cell = row.cell(column)
        if isinstance(cell, Decimal) or cell == UNCALCULATED:
            return True
        if self.codes.has_kinds and self.codes.kind_of(row.text(self.code_column)) == LineKind.RATIO:
            cell = cell.replace("%", "", 1)
        return bool(cell and readings(self.codes.currency.as_dollars(cell)))

    def _is_reported(self, row: Row) -> bool:
        return self.codes.find(row.text(self.code_column)) is not None

    def _heading(self, column: int | None) -> str:
        return self.header.text(column) if self.header else ""


def _heads_amounts(heading: str) -> bool:
    return bool(_VALUE_HEADING.search(normalised(heading)) or days_in(heading))
