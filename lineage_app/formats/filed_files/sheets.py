"""Reads every sheet of a file that has the report's values, and joins what they state."""

from collections.abc import Collection
from dataclasses import replace

from lineage_app.formats.filed_files.bulk import BulkReader
from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.filed_files.statements import Codes, Options, Statement
from lineage_app.formats.filed_files.value_tables import ValueTable
from lineage_app.formats.tables.files import some_of
from lineage_app.formats.tables.sheets import Row, Sheet, best_split, chosen_sheets
from lineage_app.formats.tables.workbooks import read_workbook
from tieout_engine.text import quoted


def read_text_table(text: str, codes: Codes, options: Options, filers: Collection[str]) -> Statement:
    sheet = BulkReader(codes, filers).from_text(text) or best_split(text, lambda each: ValueTable(each, codes).fit)
    return ValueTable(sheet, codes).statement(options)


def read_sheets(content: bytes, codes: Codes, options: Options, filers: Collection[str]) -> Statement:
    """Reads a workbook, or a zip of the regulator's bulk files."""
    bulk = BulkReader(codes, filers, options.encoding)
    sheets = bulk.from_zip(content) or [bulk.from_sheet(sheet) or sheet for sheet in read_workbook(content)]
    fitting = [sheet for sheet in sheets if ValueTable(sheet, codes).fit]
    cover = _cover(sheets, fitting)
    tables = [ValueTable(sheet, codes, cover) for sheet in chosen_sheets(sheets, fitting, options.sheet)]
    # A list of contents or a mapping has codes, and no values.
    tables = [table for table in tables if table.amount_columns] or tables[:1]
    statements = [table.statement(options, is_one_of_many=len(tables) > 1) for table in tables]
    whole = statements[0] if len(statements) == 1 else _joined(statements)
    whole.notes[:0] = bulk.notes
    read = {table.sheet.name for table in tables}
    if left_out := [sheet.name for sheet in fitting if sheet.name not in read and not options.sheet]:
        whole.notes.insert(0, f"These sheets are hidden or have no values, and are left out: {some_of(left_out)}.")
    return whole


def _cover(sheets: list[Sheet], fitting: list[Sheet]) -> list[Row]:
    """Returns the top rows of a first sheet without codes, which can say whose the workbook is, and for when."""
    is_cover = bool(fitting) and sheets[0] is not fitting[0] and not sheets[0].is_hidden
    return sheets[0].rows[:ROWS_BEFORE_HEADER] if is_cover else []


def _joined(statements: list[Statement]) -> Statement:
    whole = Statement(statements[0].format, sheet=", ".join(each.sheet for each in statements))
    whole.column = ", ".join(dict.fromkeys(each.column for each in statements))
    have_one_unit = all((each.units, each.is_scaled) == (statements[0].units, False) for each in statements)
    for each in statements:
        # Where sheets differ, the `unit` option is only for those that do not settle their own.
        own = None if have_one_unit else each.unit
        if not own:
            whole.units |= each.units
            whole.is_scaled |= each.is_scaled
        whole.facts += [replace(fact, sheet=each.sheet, unit=fact.unit or own) for fact in each.facts]
        whole.bad_lines += [bad.on_sheet(each.sheet) for bad in each.bad_lines]
        whole.notes += [f"Sheet {quoted(each.sheet)}: {note}" for note in each.notes]
        whole.titles += each.titles
        whole.is_period_implied |= each.is_period_implied
    return whole
