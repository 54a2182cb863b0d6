import io
import zipfile
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.filed_files.values import read_filed_values
from lineage_app.formats.tables.files import AmbiguousFile
from tests.filings.filed_files.files import CODES, LINES, SDF, TABLE, XBRL, context, fact, workbook, xbrl
from tieout_engine.errors import BadInput, Refused, TooLarge
from tieout_engine.formats.notations.amounts import readings
from tieout_engine.formats.notations.days import days_in
from tieout_engine.formats.notations.units import units_in
from tieout_engine.sizes import MB

DAY = date(2026, 9, 30)
FILED = {"RCON2170": 1_204_218_000, "RCON2200": 4_218_000, "RCON3123": -35_000}
PLAIN = {"unit": "dollars", "period": DAY}
ROWS = [["In $000s", DAY], [], ["MDRM", "Amount"], ["RCON2170", 1204218], ["RCON2200", "4218"], ["RCON3123", -35]]


def read(content, **options):
    return read_filed_values(content.encode() if isinstance(content, str) else content, LINES, Options(**options))


def amounts(content, **options):
    return {code: value.amount for code, value in read(content, **options).values.items()}


def questions(content, **options):
    with pytest.raises(AmbiguousFile) as doubt:
        read(content, **options)
    return doubt.value.questions


SAVED = {
    "xbrl": XBRL,
    "xbrl saved again": f"\n{XBRL}".encode("utf-16"),
    "sdf": SDF.encode("cp1252"),
    "csv": TABLE,
    "utf-16": TABLE.replace("\n", "\r\n").encode("utf-16"),
    "byte-order mark": TABLE.replace("\n", "\r").encode("utf-8-sig"),
    "lower case": TABLE.lower(),
    "upper case": TABLE.upper(),
    "european": "sep=;\n30.09.2026;$000\nCode;Value\nRCON2170;1.204.218,00\n;\nRCON2200;4.218\nRCON3123;35-\n",
    "tabs": "Ref\tSept. 30, 2026 (thousands)\nRCON2170\t$ 1\xa0204\xa0218\nRCON2200\t$4218\nRCON3123\t$(35)\n",
    "no header": "September 30, 2026\nin thousands\nRCON2170,1204218\nRCON2200,4218\nRCON3123,−35\n",
    "xlsx": workbook(Notes=[["Code of conduct"]], RC=ROWS),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_filing(way):
    reading = read(SAVED[way])
    assert amounts(SAVED[way]) == FILED
    assert (reading.period, reading.rounding, reading.bad_lines) == (DAY, 1000, [])


@pytest.mark.parametrize(
    ("rows", "option", "settled"),
    [
        ('RCON2200,"1,234"', "decimal_mark", {"point": 1234, "comma": Decimal("1.234")}),
        ('RCON2200,"1,234"\nOTHER,"12,34"', "decimal_mark", {"point": 1234}),
        ('RCON2200,1.234\nA,"1,5"\nB,1.5', "decimal_mark", {"comma": 1234}),
        ("RCON2200,1\nrcon2200,2", "repeats", {"first": 1, "last": 2}),
        ("RCON2200, $ - ", "dashes", {"zero": 0, "blank": None}),
    ],
)
def test_a_doubt_names_its_line_and_an_option_settles_it(rows, option, settled):
    content = f"Code,Value\n{rows}"
    assert "line 2" in questions(content, **PLAIN)[option].lower()
    assert {choice: amounts(content, **PLAIN, **{option: choice}).get("RCON2200") for choice in settled} == settled


def test_every_doubt_about_the_values_is_raised_at_once():
    assert set(questions("Printed 10/15/2026\nCode,Value (USD)\nRCON2200,1.234")) == {"period", "unit", "decimal_mark"}


def test_a_unit_that_is_contradicted_is_not_passed_over():
    assert "thousands and millions" in questions(f"{TABLE}Memoranda are in millions")["unit"]
    assert "thousands and millions" in questions(TABLE.replace("Allowance", "Allowance (in millions)"))["unit"]
    assert "always in dollars" in questions(XBRL, unit="thousands")["unit"]
    assert "you chose dollars" in read(TABLE, unit="dollars").notes[0]


def test_a_row_can_state_its_own_unit():
    content = "Code,Value,Unit\nRCON2170,2,millions\nRCON2200,3,thousands\nRCON3123,4,%"
    assert amounts(content, period=DAY) == {"RCON2170": 2_000_000, "RCON2200": 3000}


def test_a_blank_is_not_a_zero_and_bad_lines_leave_the_good_ones():
    rows = ["RCON2170,", "RCON2200,1,234", "RCON2200,1.2E+07", 'RCON2200,"5', "RCON2200;7", "RCON3123,0", "RCFD0081,9"]
    reading = read("\n".join(["Code,Value", *rows]), **PLAIN)
    assert {code: (value.amount, value.line) for code, value in reading.values.items()} == {"RCON3123": (0, 7)}
    assert [bad.line for bad in reading.bad_lines] == [3, 4, 5, 6]
    assert (reading.blank_codes, reading.unknown_codes) == (["RCON2170", "RCON2200"], ["RCFD0081"])


@pytest.mark.parametrize(
    "content",
    [
        "Code,Value,Description\nRCON2200,12,5\nRCON2170,5,x",
        "Code,Value,Owner\nRCON2200,1,234\nRCON2170,5,x",
        "Code,Value,\nRCON2200,1,234,\nRCON2170,5,",
    ],
)
def test_an_amount_split_by_its_own_comma_is_never_read_in_part(content):
    assert amounts(content, **PLAIN, column="B") == {"RCON2170": 5}


def test_of_several_columns_the_period_or_a_letter_chooses():
    content = "Line,Code,2026-09-30,Prior: 2026-06-30\n12,RCON2170,,7\n13,RCON2200,5,6"
    assert "C: 2026-09-30" in questions(content)["column"]
    assert amounts(content, **PLAIN) == {"RCON2200": 5}
    assert read(content, unit="dollars", column="d").period == date(2026, 6, 30)
    assert "no values for 2026-09-30" in questions(content, **PLAIN, column="D")["period"]


def test_an_empty_column_of_values_does_not_give_way_to_another():
    assert set(questions("Code,Value,Last quarter\nRCON2200,,5", **PLAIN)) == {"column"}


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("Code,Value,Prior\nRCON2170,5,4\nCode,Prior,Value\nRCON2200,1,2", 4),
        ("Code,Value,Code,Value\nRCON2170,5,RCON2200,6", 2),
    ],
)
def test_a_second_table_is_not_read_as_part_of_the_first(content, line):
    reading = read(content, **PLAIN, column="B")
    assert (list(reading.values), [bad.line for bad in reading.bad_lines]) == (["RCON2170"], [line])


def test_a_second_period_further_down_is_asked_about():
    assert set(questions(TABLE.replace("RCON3123", "As of 6/30/2026\nRCON3123"))) == {"period"}


def test_a_percentage_in_a_workbook_is_not_an_amount():
    def show_a_percentage(book):
        book["RC"]["B6"].number_format = "0.00%"

    assert [bad.line for bad in read(workbook(show_a_percentage, RC=ROWS)).bad_lines] == [6]


def test_a_day_that_reads_two_ways_is_asked_about():
    content = "Code,Date,Value\nRCON2200,01/02/2026,5"
    assert "2026-01-02, 2026-02-01" in questions(content, unit="dollars")["period"]
    assert amounts(content, unit="dollars", period=date(2026, 2, 1)) == {"RCON2200": 5}


def test_xbrl_is_read_for_one_filer_and_period_and_without_breakdowns():
    contexts = context("then", "2026-06-30") + context("other", filer="9")
    contexts += context("part", segment="<segment><c:East/></segment>")
    content = xbrl(contexts, *(fact("RCON2200", n, name) for n, name in enumerate(["now", "then", "other", "part"])))
    assert set(questions(content)) == {"filer", "period"}
    assert amounts(content, filer="77001", period=date(2026, 6, 30)) == {"RCON2200": 1}
    assert amounts(content, filer="77001", period=DAY) == {"RCON2200": 0}


def test_xbrl_facts_that_are_not_dollars_are_bad_lines():
    facts = [fact("RCON2170", "0.1", unit="PURE"), fact("RCON2200", 5, unit="EUR"), fact("RCON3123", "")]
    reading = read(xbrl(*facts, fact("RCON2200", "1,234"), fact("RCON2200", 5, "lost")))
    assert (reading.values, [bad.line for bad in reading.bad_lines]) == ({}, [3, 4, 6, 7])


def test_of_sheets_that_disagree_one_is_named():
    content = workbook(Draft=[*ROWS[:3], ["RCON2200", 1]], Final=ROWS)
    assert "of the sheet “Draft” and “4218” on line 5 of the sheet “Final”" in questions(content)["sheet"]
    assert amounts(content, sheet="final") == FILED


def test_a_failed_formula_is_not_a_blank_and_binary_noise_is_dropped():
    rows = [["Code", "Value"], ["RCON2170", 0.1 + 0.2], ["RCON2200", "#REF!"], ["RCON3123", "=B2*2"]]
    reading = read(workbook(RC=rows), **PLAIN)
    assert (reading.values["RCON2170"].amount, reading.rounding) == (Decimal("0.3"), Decimal("0.01"))
    assert [bad.line for bad in reading.bad_lines] == [3, 4]


def test_a_format_that_scales_numbers_puts_the_stated_unit_in_doubt():
    def show_thousands(book):
        book["RC"]["B4"].number_format = "#,##0,"

    assert "number format" in questions(workbook(show_thousands, RC=ROWS))["unit"]


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("make", "refusal", "words"),
    [
        (lambda: b" ", BadInput, "empty"),
        (lambda: b"%PDF-1.7", BadInput, "Save it as"),
        (lambda: b"\xd0\xcf\x11\xe0", BadInput, "XLS workbook"),
        (lambda: zipped("a.txt", "a"), BadInput, "not a whole XLSX"),
        (lambda: XBRL[:-20], BadInput, "Line 5 is not valid XML"),
        (lambda: "<html/>", BadInput, "not an XBRL instance"),
        (lambda: '<!DOCTYPE xbrl [<!ENTITY a "b">]><xbrl>&a;</xbrl>', BadInput, "DOCTYPE"),
        (lambda: TABLE.replace("RCON", "RCFD"), BadInput, "It has “RCFD2170”"),
        (lambda: "Code,Date,Value\nRCON2200,46295,5", BadInput, "Line 2: “46295” is not a day"),
        (lambda: TABLE.replace("thousands", "thousands of euros"), BadInput, "the report is in dollars"),
        (lambda: "," * 1_000_001, TooLarge, "1,000,000 cells"),
        (lambda: b"x" * (32 * MB + 1), TooLarge, "32 MB"),
        (lambda: "a,b\n" * 60_001, TooLarge, "60,000 lines"),
        (lambda: zipped("xl/workbook.xml", b" " * 65 * MB), TooLarge, "unpack to 64 MB"),
        (lambda: workbook(lambda book: book["RC"].cell(1_048_576, 16_384, 1), RC=ROWS), TooLarge, "200 columns"),
        (lambda: workbook(lambda book: book["RC"].cell(50_000, 200, 1), RC=ROWS), TooLarge, "1,000,000 cells"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(make, refusal, words):
    with pytest.raises(refusal, match=words):
        read(make())


@settings(max_examples=300)
@given(st.sampled_from(list(SAVED)), st.integers(0, 5000), st.integers(0, 9), st.binary(max_size=4))
@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused(way, at, lost, added):
    content = SAVED[way] if isinstance(SAVED[way], bytes) else SAVED[way].encode()
    at %= len(content)
    try:
        reading = read(content[:at] + added + content[at + lost :])
    except Refused:
        return
    assert sorted([*reading.values, *reading.blank_codes]) == CODES


@pytest.mark.parametrize("text", ["1,23,456", "(-5)", "5%", "1.2E+07", "€5", "NaN", "$", "()", "1 2", "٣", "5 CR", "."])
def test_what_is_not_plainly_an_amount_is_none(text):
    assert readings(text) == {}


@pytest.mark.parametrize("text", ["9/30/26", "30-Sep-26", "30 September 2026", "20260930", "2026/9/30 00:00"])
def test_days_are_read_as_people_spell_them(text):
    assert days_in(text) == {DAY}


@pytest.mark.parametrize("text", ["Loans under $1 million", "Deposits of $250,000 or more", "USD", "Form 000123"])
def test_a_caption_states_no_unit(text):
    assert units_in(text) == set()
