"""However an honest workbook is laid out or saved, it gives the same result, and the same logic is the same version."""

import random
from datetime import date

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.worksheet.table import Table

from tests.engine.office.books import COLUMNS, Book, Shelf, assert_proven, lines_of
from tests.engine.office.oracle import LOANS, PERIOD, RATE_OF, lent, loans, money, over_loans
from tieout_engine.backends.base import Limits
from tieout_engine.workbooks.questions import logic_of

NEXT_PERIOD = date(2026, 12, 31)


def report(rate=0.5, kind="corp", **layout):
    book = Book(**layout).helper("dollars", "=[@amount]*VLOOKUP([@currency],rates!$A:$B,2,FALSE)")
    book.put("params", A1="As of", B1=book.period, A2="Rate", B2=rate)
    book.line("weighted", f'=SUMIFS([amount], [kind], "{kind}") * params!B2').line(
        "dollars", "=ROUND(SUM([dollars]),2)"
    )
    book.line("due", '=SUMIFS([amount],[matures],"<="&params!$B$1+90)')
    return book.line("next_year", "=SUMPRODUCT((YEAR([matures])=2027)*[amount])")


def assert_report_is_proven(lines, rows=LOANS, period=PERIOD):
    assert_proven(lines["weighted"], lent(kind="corp", rows=rows) / 2)
    assert_proven(lines["dollars"], round(over_loans(lambda loan: money(loan) * RATE_OF[loan.currency], rows), 2))
    assert_proven(lines["due"], lent(lambda loan: (loan.matures - period).days <= 90, rows=rows))
    assert_proven(lines["next_year"], lent(lambda loan: loan.matures.year == 2027, rows=rows))


def sorted_otherwise():
    book = report(loans=random.Random(1).sample(LOANS, len(LOANS)))
    book.rows["loans"] = LOANS
    return book


def dates_from_1904():
    book = report()
    book.workbook.epoch = CALENDAR_MAC_1904
    return book


def tidied():
    """Hidden, protected against edits, formatted and left in manual mode, none of which changes a value."""
    book = report()
    sheet = book.workbook["loans"]
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["C"].hidden = sheet.protection.sheet = True
    sheet.freeze_panes, sheet.auto_filter.ref, book.form.print_area = "A2", "A1:J37", "A1:B5"
    for row in range(2, 60):
        sheet[f"H{row}"].number_format = "#,##0_);(#,##0)"
    book.workbook["params"].sheet_state, book.workbook.calculation.calcMode = "hidden", "manual"
    return book


def with_totals():
    book = report(title_rows=3).put("loans", G3="Total", H3="=SUBTOTAL(9,H5:H40)")
    return book.put("loans", A41="Total", H41="=SUM(H5:H40)")


def worked_on():
    """With other capitals in its headers, a column that no line uses deleted, and notes beside the data."""
    book = report().put("loans", A1="ID", B1="Kind", H1="Amount ", L1="Notes", L4="Restructured in May")
    return book.put("loans", **{f"I{row}": None for row in range(1, 38)})


def as_a_table():
    book = report()
    book.workbook["loans"].add_table(Table(displayName="Book", ref="A1:J37"))
    return book.put("form", B2='=SUMIFS(Book[amount],Book[kind],"corp")*params!B2')


SAME_LOGIC = {
    "plain": report(),
    "title_rows": report(title_rows=3),
    "sorted_otherwise": sorted_otherwise(),
    "tidied": tidied(),
}
OTHER_LAYOUTS = [dates_from_1904, with_totals, worked_on, as_a_table]
OTHER_LOGIC = {
    "another_rate": report(rate=0.5000001),
    "another_criterion": report(kind="retail"),
    "one_helper_cell_changed": report().put("loans", J20="=H20"),
    "one_helper_cell_typed_over": report().put("loans", J20=1234.5),
    "a_range_cut_short": report().put("form", B3="=ROUND(SUM(loans!$J$2:$J$36),2)"),
    "a_name_moved": report().name("weighted", "form!$B$3"),
}


@pytest.fixture(scope="module")
def shelf(office):
    others = {"next_quarter": report(loans=loans(50), period=NEXT_PERIOD)}
    return Shelf(office, SAME_LOGIC | OTHER_LOGIC | {each.__name__: each() for each in OTHER_LAYOUTS} | others)


def logic(path, period=PERIOD):
    return logic_of(path, list(COLUMNS), {"reporting_date": str(period)}, Limits())


@pytest.fixture(scope="module")
def plain_logic(shelf):
    return logic(shelf.paths["plain"])


@pytest.mark.parametrize("name", [*SAME_LOGIC, *(each.__name__ for each in OTHER_LAYOUTS)])
def test_the_layout_does_not_change_the_result(shelf, name):
    assert_report_is_proven(shelf[name])


@pytest.mark.parametrize("name", list(SAME_LOGIC)[1:])
def test_the_layout_does_not_change_the_logic(shelf, plain_logic, name):
    found = logic(shelf.paths[name])
    assert (found.entries, found.digest) == (plain_logic.entries, plain_logic.digest)


def test_next_quarters_longer_sheet_is_the_same_version(shelf, plain_logic):
    assert_report_is_proven(shelf["next_quarter"], loans(50), NEXT_PERIOD)
    assert logic(shelf.paths["next_quarter"], NEXT_PERIOD).entries == plain_logic.entries


@pytest.mark.parametrize("name", OTHER_LOGIC)
def test_a_change_that_can_move_a_line_is_another_version(shelf, plain_logic, name):
    assert logic(shelf.paths[name]).digest != plain_logic.digest


def test_a_workbook_is_the_same_before_and_after_libreoffice(shelf, plain_logic, tmp_path):
    """Before, it has the formulas as they were typed, and another writer's parts and styles."""
    book, values = shelf.books["plain"], openpyxl.load_workbook(shelf.paths["plain"], data_only=True)
    with xlsxwriter.Workbook(path := tmp_path / "before.xlsx", {"default_date_format": "m/d/yyyy"}) as written:
        for sheet in book.workbook:
            copy = written.add_worksheet(sheet.title)
            for cell in (cell for row in sheet.iter_rows() for cell in row):
                saved = [None, values[sheet.title][cell.coordinate].value] if cell.data_type == "f" else []
                copy.write(cell.coordinate, cell.value, *saved)
        for name, defined in book.workbook.defined_names.items():
            written.define_name(name, f"={defined.attr_text}")
    before = lines_of(path, book)
    assert_report_is_proven(before)
    assert {name: line.rows for name, line in before.items()} == {n: line.rows for n, line in shelf["plain"].items()}
    assert (logic(path).entries, logic(path).digest) == (plain_logic.entries, plain_logic.digest)
