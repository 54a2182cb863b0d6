"""Writes a filing as a workbook that is laid out like the form, with a sheet for each schedule."""

import io
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import count
from typing import Any

from lineage_app.formats.filed_files.currencies import Currency
from lineage_app.formats.filed_files.form_sheets import FIRST_CODE, HEADER, LABELS
from reviews.filings.definitions import Schedule
from reviews.filings.form_layout import Block, Heading, lay_out
from reviews.filings.models import FiledLine, Filing
from tieout_client.workbooks import MAX_DIGITS
from tieout_engine import money
from tieout_engine.report_lines import LineKind

MAX_SHEET_NAME = 31
# With a code beside each value, a sheet of these is still narrow enough to be read back.
MAX_COLUMNS = 90
_NOT_IN_A_NAME = re.compile(r"[\[\]:*?/\\'\x00-\x1f]")
_BOXED = {"border": 1, "border_color": "#BFBFBF"}
_HEADING = {**_BOXED, "bold": True, "bg_color": "#E8ECF1", "text_wrap": True}


def write_workbook(
    filing: Filing, lines: Sequence[FiledLine], status: str, explained: Sequence[Sequence[str]] = ()
) -> bytes:
    """Returns the workbook. `explained` has the id, the message and the explanation of each explained edit."""
    from xlsxwriter import Workbook  # only this needs it

    with Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        writer, by_code = _Writer(book, filing, status), {line.code: line for line in lines}
        cover = writer.add_sheet("Cover", filing.title, [14, 90])
        names = [writer.add_schedule(schedule, by_code) for schedule in filing.form.schedules]
        contents = [[name, schedule.title] for name, schedule in zip(names, filing.form.schedules, strict=True)]
        if explained:
            sheet = writer.add_sheet("Explanations", "Explanations of quality edits", [14, 60, 80])
            writer.write_table(sheet, ["Edit", "Message", "Explanation"], explained)
            contents.append([sheet.name, "Explanations of quality edits"])
        writer.write_table(cover, ["Sheet", "Contents"], contents)
    return content.getvalue()


class _Writer:
    def __init__(self, book: Any, filing: Filing, status: str) -> None:
        self.book, self.filing = book, filing
        self.style = cache(lambda **properties: book.add_format({"valign": "top", **properties}))
        unit = Currency(filing.currency).unit_to_write(filing.unit)
        stated = [filing.entity, str(filing.period), unit, filing.currency, money.plain(filing.rounding, places=0)]
        self.facts = {"Report": filing.title, "Status": status} | dict(zip(LABELS, stated, strict=True))
        named = {"Legal name": filing.entity_record.name, "Regulator’s id": filing.entity_record.regulator_id}
        self.facts |= {label: fact for label, fact in named.items() if fact}
        self.first_row = len(self.facts) + 2
        # Excel keeps this name for itself.
        self.names = {"history"}

    def add_sheet(self, name: str, title: str, widths: Sequence[int]) -> Any:
        """Adds a sheet that starts with its title, and with whose filing it is, for when and in what unit."""
        stem = _NOT_IN_A_NAME.sub("-", name)[: MAX_SHEET_NAME - 7].strip()
        names = (f"{stem} ({n})" if n > 1 else stem for n in count(1))
        name = next(each for each in names if each.casefold() not in self.names)
        self.names.add(name.casefold())
        sheet = self.book.add_worksheet(name)
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&L&A&RPage &P of &N")
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        for column, width in enumerate(widths):
            sheet.set_column(column, column, width)
        self._text(sheet, 0, 0, title, bold=True, font_size=14)
        for row, (label, fact) in enumerate(self.facts.items(), start=1):
            self._text(sheet, row, 0, label, font_color="#595959")
            self._text(sheet, row, 1, fact)
        return sheet

    def write_table(self, sheet: Any, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        for column, heading in enumerate(header):
            self._text(sheet, self.first_row, column, heading, **_HEADING)
        for row, cells in enumerate(rows, start=self.first_row + 1):
            for column, text in enumerate(cells):
                self._text(sheet, row, column, text, text_wrap=True, **_BOXED)

    def add_schedule(self, schedule: Schedule, lines: Mapping[str, FiledLine]) -> str:
        """Adds a schedule's sheet, and returns its name."""
        blocks = lay_out(schedule.code, [(lines[code].definition, lines[code]) for code in schedule.lines])
        most = min(max([1, *(len(block.columns) for block in blocks)]), MAX_COLUMNS)
        has_text = any(lines[code].text for code in schedule.lines)
        title = schedule.title or schedule.code or self.filing.title
        widths = [12, 70, *[12, 36 if has_text and most == 1 else 19] * most]
        sheet, row = self.add_sheet(schedule.code or "Lines", title, widths), self.first_row
        for block in blocks:
            for start in range(0, len(block.columns) or 1, MAX_COLUMNS):
                row = self._write_block(sheet, row, block, slice(start, start + MAX_COLUMNS)) + 1
        return str(sheet.name)

    def _write_block(self, sheet: Any, row: int, block: Block[FiledLine], columns: slice) -> int:
        """Writes some columns of a block from this row on, and returns the row after it."""
        header = HEADER[:FIRST_CODE]
        for column in block.columns[columns] or [Heading("", "")]:
            header += [HEADER[FIRST_CODE], _title_of(column)]
        for n, heading in enumerate(header):
            self._text(sheet, row, n, heading, **_HEADING)
        for each in block.rows:
            for depth, heading in each.headings:
                self._text(sheet, row := row + 1, 1, heading, bold=True, text_wrap=True, indent=depth)
            units = sorted({line.definition.unit for line in each.items.values()} - {"", "%"})
            caption = f"{each.caption} ({', '.join(units)})" if units else each.caption
            self._text(sheet, row := row + 1, 0, each.number, **_BOXED)
            self._text(sheet, row, 1, caption, text_wrap=True, indent=each.depth, **_BOXED)
            for n, line in zip(count(FIRST_CODE, 2), each.cells[columns]):
                if line:
                    self._text(sheet, row, n, line.code, font_color="#595959", font_size=9, **_BOXED)
                    self._value(sheet, row, n + 1, line)
                else:
                    for unused in (n, n + 1):
                        sheet.write_blank(row, unused, None, self.style(bg_color="#F2F2F2", **_BOXED))
        return row + 1

    def _value(self, sheet: Any, row: int, column: int, line: FiledLine) -> None:
        if line.definition.kind == LineKind.TEXT:
            self._text(sheet, row, column, line.text, text_wrap=True, **_BOXED)
            return
        number, places = line.filed_or_zero, max(-int(line.filed_or_zero.as_tuple().exponent), 0)
        if line.is_amount:
            number = money.in_units(number, self.filing.unit)
            places = max(-int(number.as_tuple().exponent), 2 if self.filing.rounding < 1 else 0)
        style = self.style(num_format=_number_format(places, line.definition.unit == "%"), **_BOXED)
        if line.filed is None:
            sheet.write_blank(row, column, None, style)
        elif _fits_a_cell(number):
            sheet.write_number(row, column, float(number), style)
        else:
            self._text(sheet, row, column, money.plain(number, places=places), align="right", **_BOXED)

    def _text(self, sheet: Any, row: int, column: int, text: str, **properties: object) -> None:
        """Writes text as text, so that a spreadsheet neither runs it nor drops its leading zeros."""
        style = self.style(**properties)
        if not text:
            sheet.write_blank(row, column, None, self.style(num_format="@", **properties))
        elif text.startswith("<r>"):  # XlsxWriter would take it for its own markup
            sheet.write_rich_string(row, column, text[:1], self.style(), text[1:], style)
        else:
            sheet.write_string(row, column, text, style)


def _title_of(column: Heading) -> str:
    letter = f"Column {column.letter}" if column.letter else ""
    return "\n".join(filter(None, [letter, column.title])) or "Value"


def _fits_a_cell(number: Decimal) -> bool:
    """Returns whether a spreadsheet holds the number without rounding it."""
    return len(money.plain(number, places=0).replace(".", "").lstrip("-0")) <= MAX_DIGITS


def _number_format(places: int, is_percentage: bool) -> str:
    # The sign is quoted, since a bare one would multiply by 100.
    digits = f"#,##0{'.' * (places > 0)}{'0' * places}" + '"%"' * is_percentage
    return f"{digits}_);({digits})"
