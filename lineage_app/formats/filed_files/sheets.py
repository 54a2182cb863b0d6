"""Reads every sheet of a file that has the report's values, and joins what they state."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from lineage_app.formats.filed_files.bulk import BulkReader
from lineage_app.formats.filed_files.form_sheets import as_value_table
from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.filed_files.statements import MAX_TEXT_LENGTH, Codes, Options, Statement
from lineage_app.formats.filed_files.value_tables import ValueTable
from lineage_app.formats.tables.files import some_of
from lineage_app.formats.tables.sheets import MAX_LINES_IN_A_CELL, Row, Sheet, chosen_sheets, splits_of, unguarded
from lineage_app.formats.tables.workbooks import read_workbook
from tieout_engine.report_lines import LineKind
from tieout_engine.text import quoted


def read_text_table(text: str, codes: Codes, options: Options, filers: Collection[str]) -> Statement:
    sheet = BulkReader(codes, filers).from_text(text) or _split(text, codes)
    return ValueTable(sheet, codes).statement(options)


def _split(text: str, codes: Codes) -> Sheet:
    def unguarded_splits(lines_in_a_cell: int) -> Iterator[Sheet]:
        for sheet in splits_of(text, lines_in_a_cell):
            yield replace(sheet, rows=[row._replace(cells=list(map(unguarded, row.cells))) for row in sheet.rows])

    def best(lines_in_a_cell: int) -> Sheet:
        return max(unguarded_splits(lines_in_a_cell), key=lambda each: ValueTable(each, codes).fit, default=Sheet([]))

    sheet = best(MAX_LINES_IN_A_CELL)
    # What looks like a stray quotation mark on a text line may open a long narrative.
    doubted = (cell for row in sheet.rows if row.fault and codes.has_kinds for cell in row.texts)
    return best(MAX_TEXT_LENGTH) if LineKind.TEXT in map(codes.kind_of, doubted) else sheet


def read_sheets(content: bytes, codes: Codes, options: Options, filers: Collection[str]) -> Statement:
    """Reads a workbook, or a zip of the regulator's bulk files."""
    bulk, like_the_form = BulkReader(codes, filers, options.encoding), set()
    if not (sheets := bulk.from_zip(content)):
        for sheet in read_workbook(content):
            if turned := as_value_table(sheet):
                like_the_form.add(sheet.name)
            sheets.append(turned or bulk.from_sheet(sheet) or sheet)
    fitting = [sheet for sheet in sheets if ValueTable(sheet, codes).fit]
    # Beside the form's own sheets, the others are about the filing: its contents, and its explanations.
    wanted = [sheet for sheet in fitting if sheet.name in like_the_form] or fitting
    cover = [] if like_the_form else _cover(sheets, fitting)
    tables = [ValueTable(sheet, codes, cover) for sheet in chosen_sheets(sheets, wanted, options.sheet)]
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
