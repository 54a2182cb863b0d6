"""Workbooks with several sheets, formulas and formats; the regulator's bulk files; and XBRL's contexts."""

import io
import zipfile
from datetime import date
from decimal import Decimal

import pytest
import xlsxwriter

from lineage_app.formats.filed_files.definitions import read_definition
from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.filed_files.values import read_filed_values
from tests.filings.filed_files.files import BULK, TABLE, XBRL, context, fact, workbook, xbrl
from tests.filings.filed_files.test_reading import DAY, FILED, PLAIN, ROWS, amounts, questions, read
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line

HEADER = ["Code", "Value"]


def test_a_schedule_on_each_sheet_is_all_read():
    content = workbook(
        Contents=[["Code", "Caption"], ["RCON2170", "Assets"]],
        RC=ROWS[:4],
        RCE=[["In millions"], HEADER, ["RCON2200", 4.218], ["RCON2170", 1204.218]],
        RIB=[HEADER, ["RCON3123", -35_000]],
    )
    assert set(questions(content)) == {"unit"}
    reading = read(content, unit="dollars")
    assert ({code: value.amount for code, value in reading.values.items()}, reading.period) == (FILED, DAY)
    assert [value.sheet for value in reading.values.values()] == ["RC", "RCE", "RIB"]


def test_a_hidden_sheet_or_another_period_s_is_left_out_and_said_to_be():
    def hide(book):
        book["Old"].sheet_state = "hidden"

    june = [["In thousands, as of 6/30/2026"], HEADER, ["RCON2200", 2]]
    content = workbook(hide, Old=[HEADER, ["RCON2200", 1]], June=june, RC=ROWS)
    assert amounts(content, period=DAY) == FILED
    assert all(words in " ".join(read(content, period=DAY).notes) for words in ("“Old”", "other periods"))


def test_a_bad_line_names_its_sheet():
    [bad] = read(workbook(RC=ROWS[:5], RI=[*ROWS[:3], ["RCON3123", "n/a"], ["OTHER", 1]])).bad_lines
    assert (bad.line, bad.message[:11]) == (4, "Sheet “RI”:")


@pytest.mark.parametrize(
    "saved", [BULK, BULK.replace("\t", ";").replace("\n", "\r\n"), BULK.encode("utf-16")], ids=range(3)
)
def test_one_bank_is_read_from_the_bulk_file(saved):
    assert "“9”, “77001”" in questions(saved)["filer"]
    assert amounts(saved, filer="77001", period=DAY, unit="thousands") == FILED


def test_a_bulk_file_can_be_wider_and_larger_than_a_table():
    others = "\t".join(f"RIAD{n:04}" for n in range(300))
    rows = (f"2026-09-30\t{bank}\t" + "1\t" * 300 + str(bank) for bank in range(1, 4001))
    content = "\n".join([f"Reporting Period End Date\tIDRSSD\t{others}\tRCON2200", *rows])
    assert amounts(content, filer="3999", unit="thousands") == {"RCON2200": 3_999_000}


def test_the_bulk_download_is_read_as_the_zip_that_it_comes_in():
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Readme.txt", "About these files")
        archive.writestr("FFIEC CDR Call Schedule RC 09302026.txt", BULK.replace("RCON3123", "RCON0081"))
        archive.writestr("FFIEC CDR Call Schedule RI 09302026.txt", "IDRSSD\tRCON3123\n\tNUMBER OF LOANS\n77001\t42")
    assert amounts(packed.getvalue(), filer="77001", unit="thousands") == FILED | {"RCON3123": 42}


def test_a_bulk_row_with_a_stray_separator_is_not_read():
    with pytest.raises(BadInput, match="Line 4: It has 7 fields"):
        read(BULK.replace("1204218", "1204\t218"), filer="77001", **PLAIN)


def test_a_formula_that_was_never_calculated_is_not_a_zero():
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["Code", "RCON2170", "RCON2200", "RCON2200", "RCON2200", "RCON3123"])
        sheet.write_column(0, 1, ["Value", 0, "=B2+1"])
        sheet.write_array_formula("B4:B5", "{=B2:B3}")
        sheet.write_formula("B6", "=B2+5", None, 5)
    reading = read(content.getvalue(), **PLAIN)
    assert {code: value.amount for code, value in reading.values.items()} == {"RCON2170": 0, "RCON3123": 5}
    assert [bad.line for bad in reading.bad_lines if "not calculated" in bad.message] == [3, 4, 5]


def formatted(cell, number_format, rows=ROWS):
    return workbook(lambda book: setattr(book["RC"][cell], "number_format", number_format), RC=rows)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (formatted("A2", "0000", [HEADER, [81, 5]]), "0081"),
        (formatted("A2", '"RCON"0000', [HEADER, [81, 5]]), "RCON0081"),
        (b"Code,Value\n81,5", "0081"),
    ],
    ids=range(3),
)
def test_a_code_keeps_its_leading_zeros(content, code):
    assert read_filed_values(content, [Line(code, code)], Options(**PLAIN)).values[code].amount == 5


@pytest.mark.parametrize(
    "shown", ['#,##0.00\\ "€"', "[$€-407]#,##0", "[$CHF] #,##0", "\\£#,##0", '"R$" 0', "[$kr-41D] 0"]
)
def test_a_format_in_another_currency_is_asked_about(shown):
    assert "line 4" in questions(formatted("B4", shown))["currency"]
    assert amounts(formatted("B4", shown), currency="dollars") == FILED


@pytest.mark.parametrize("shown", ['"$"#,##0', "[$$-409]#,##0", "[$USD] #,##0", "[$-409]0", "[Red]0", "00000000"])
def test_a_format_in_dollars_is_not(shown):
    assert amounts(formatted("B4", shown)) == FILED


def flow(name, start, end="2026-09-30"):
    return context(name).replace(
        "<instant>2026-09-30</instant>", f"<startDate>{start}</startDate><endDate>{end}</endDate>"
    )


def test_a_quarter_is_told_from_the_year_to_date():
    facts = fact("RCON2200", 3, "quarter"), fact("RCON2200", 9, "year"), fact("RCON2170", 100)
    content = xbrl(flow("quarter", "2026-07-01"), flow("year", "2026-01-01", "2026-10-01T00:00:00"), *facts)
    assert list(questions(content)) == list(questions(content, repeats="first")) == ["period_start"]
    assert amounts(content, period_start=date(2026, 7, 1)) == {"RCON2170": 100, "RCON2200": 3}
    assert amounts(content, period_start=date(2026, 1, 1)) == {"RCON2170": 100, "RCON2200": 9}


@pytest.mark.parametrize(
    "instant", ["2026-10-01T00:00:00", "2026-10-01T00:00:00.000Z", "2026-09-30T24:00:00", "2026-09-30-05:00"]
)
def test_midnight_is_the_end_of_the_day_before(instant):
    assert read(XBRL.replace("2026-09-30", instant)).period == DAY


@pytest.mark.parametrize(
    ("decimals", "rounding"), [("-6", 10**6), ("-3", 1000), ("0", 1000), ("2", "0.01"), ("INF", "0.01")]
)
def test_decimals_give_the_rounding(decimals, rounding):
    content = xbrl(fact("RCON2200", 4_218_000_000)).replace('decimals="0"', f'decimals="{decimals}"')
    assert read(content).rounding == Decimal(rounding)


def test_a_fact_repeated_with_fewer_digits_is_no_clash():
    rounded = fact("RCON2200", 4_218_000).replace('"0"', '"-3"')
    assert amounts(xbrl(rounded, fact("RCON2200", 4_217_893))) == {"RCON2200": 4_217_893}
    assert set(questions(xbrl(rounded, fact("RCON2200", 4_217_493)))) == {"repeats"}


def test_a_declared_encoding_is_used():
    hungarian = XBRL.replace("77001", "Győr").replace("utf-8", "windows-1250").encode("cp1250")
    assert read(hungarian).filer == read(f"Entity: Győr\n{TABLE}".encode("cp1250"), encoding="cp1250").filer == "Győr"


def test_a_caption_s_comma_never_moves_a_number_into_the_values():
    reading = read("Code,Caption,Value,Prior\nRCON2170,Assets,7,6\nRCON2200,Deposits, 5,,", **PLAIN, column="C")
    assert (list(reading.values), "It has 5 fields" in reading.bad_lines[0].message) == (["RCON2170"], True)


def test_a_filer_s_number_is_the_same_however_it_was_saved():
    for written in ("0077001", "77001.0"):
        assert amounts(BULK.replace("77001", written), filer="77001", period=DAY, unit="thousands") == FILED


def test_an_unclear_encoding_is_a_question_that_shows_the_readings():
    content = f"Entity: Müller\n{TABLE}".encode("mac-roman")
    assert "“Müller” in mac-roman" in questions(content)["encoding"]
    assert read(content, encoding="mac-roman").filer == "Müller"


def test_a_code_page_that_was_detected_is_stated_with_a_word():
    content = "Entity: Miglė\n".encode("cp1257") + TABLE.encode("ascii", "ignore")
    assert "Read as cp1252, in which it has “Miglë”" in " ".join(read(content).notes)
    assert read(content, encoding="cp1257").notes == read(content.decode("cp1257").encode()).notes
    definition = "Caption,Code,Namespace,Dataset,Column,Row\nMiglė,A,n,d,c,\n".encode("cp1257")
    assert "“Miglë”" in read_definition(definition).notes[0]
