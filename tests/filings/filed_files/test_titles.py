"""What titles, footnotes and captions say of a table's unit, period and filer, and what they only seem to say."""

from datetime import date

import pytest

from tests.filings.filed_files.files import SDF, workbook
from tests.filings.filed_files.test_reading import DAY, PLAIN, amounts, questions, read
from tieout_engine.errors import BadInput

BODY = "Code,Value\nRCON2200,42\n"
JUNE = date(2026, 6, 30)


@pytest.mark.parametrize(
    ("title", "unit"),
    [
        ("Thousand Oaks Savings Bank (in dollars)", 1),
        ("Dollar amounts in thousands", 1000),
        ("Schedule RC in thousands as of today", 1000),
        ("(In thousands, except per share data)", 1000),
        ("Thousands of U.S. dollars", 1000),
        ("Unit:,Thousands", 1000),
        ("Amounts in,thousands", 1000),
        ("Deposits ($ millions)", 10**6),
        ("USD mn", 10**6),
        ("$000,000", 10**6),
        ("Deposits $'000", 1000),
        ("(000s omitted)", 1000),
        ("Balance sheet (000)", 1000),
        ("in 000", 1000),
        ("Million Air Bank - $K", 1000),
    ],
)
def test_a_stated_unit_counts(title, unit):
    assert amounts(f"{title}\n{BODY}", period=DAY) == {"RCON2200": 42 * unit}


@pytest.mark.parametrize(
    "words",
    [
        "Thousand Oaks Savings Bank",
        "Bank of Thousand Islands",
        "Branches in Thousand Oaks",
        "Amounts are not in thousands",
        "Includes several thousand accounts",
        "Serving thousands of families",
        "Invested in thousands of homes",
        "One in a million",
        "Losses ran to millions of dollars last year",
        "Rounded to the nearest thousand",
        "Branch 000",
        "Cost center 12-000",
        "Form 10-K $",
        "$M",
    ],
)
@pytest.mark.parametrize("layout", ["{words}\n{body}", "{body}{words}"])
def test_words_that_state_no_unit_leave_the_question_open(words, layout):
    assert set(questions(layout.format(words=words, body=BODY), period=DAY)) == {"unit"}


def test_whole_dollars_contradict_a_scale_and_the_currency_s_name_does_not():
    assert set(questions(f"Whole dollars; prior year in thousands\n{BODY}", period=DAY)) == {"unit"}
    assert amounts(f"In US dollars; in thousands\n{BODY}", period=DAY) == {"RCON2200": 42_000}


def test_a_cover_sheet_in_another_currency_is_refused():
    with pytest.raises(BadInput, match="the report is in dollars"):
        read(workbook(Cover=[["Amounts in SGD"]], RC=[["Code", "Value"], ["RCON2200", 1]]), **PLAIN)


def test_an_entity_between_the_rows_holds_for_those_below_it():
    content = "Code,Value\nEntity: bank_001,\nRCON2170,1\nEntity: bank_002,\nRCON2200,5"
    assert set(questions(content, **PLAIN)) == {"filer"}
    assert amounts(content, **PLAIN, filer="bank_001") == {"RCON2170": 1}


def test_loans_by_their_number_of_days_past_due_are_money():
    content = "Code,Caption,Value\nRCON2200,Loans (number of days past due: 30-89),42"
    assert amounts(content, period=DAY, unit="thousands") == {"RCON2200": 42_000}


def test_a_footnote_gives_the_unit_only_if_it_is_about_the_whole_table():
    assert amounts(f"{BODY}Note: all amounts are in thousands.", period=DAY) == {"RCON2200": 42_000}
    assert set(questions(f"{BODY}Memoranda are in millions", period=DAY)) == {"unit"}
    with pytest.raises(BadInput, match="the report is in dollars"):
        read(f"{BODY}All amounts in EUR", **PLAIN)


@pytest.mark.parametrize(
    "content",
    [
        f"{BODY}Printed 10/31/2026",
        f"{BODY}10/31/2026",
        f"{BODY}Includes a merger as of 10/31/2026",
        f"Printed 10/31/2026\n{BODY}",
        f"Generated on:,2026-10-31\n{BODY}",
        f"Printed as of 10/31/2026\n{BODY}",
        f"10/31/2026 14:05\n{BODY}",
        f"Submission date: 10/31/2026\n{BODY}",
        f"Page 1 of 2,10/31/2026\n{BODY}",
        f"Data refreshed as of 10/31/2026\n{BODY}",
        f"Prior period: 6/30/2026\n{BODY}",
    ],
)
def test_a_day_that_is_not_the_period_is_neither_taken_for_it_nor_held_against_it(content):
    assert "does not state its period" in questions(content, unit="dollars")["period"]
    assert read(content, **PLAIN).period == DAY


@pytest.mark.parametrize(
    "content",
    [
        f"Call Report 2026-06-30\n{BODY}Printed 10/31/2026",
        f"Printed 10/31/2026; as of June 30, 2026\n{BODY}",
        f"Prepared for the quarter ended 30.06.2026\n{BODY}",
        f"{BODY}Balances as of 6/30/2026",
        workbook(**{"2026-06-30": [["Code", "Value"], ["RCON2200", 1]]}),
    ],
    ids=range(5),
)
def test_a_file_that_states_another_period_is_refused(content):
    assert read(content, unit="dollars").period == JUNE
    assert "It has them for 2026-06-30" in questions(content, **PLAIN)["period"]


@pytest.mark.parametrize(
    "content",
    [
        f"June 2026\n{BODY}",
        f"Schedule RC, Q2 2026\n{BODY}",
        workbook(Cover=[["Report date", JUNE]], RC=[["Code", "Value"], ["RCON2200", 1]]),
    ],
    ids=range(3),
)
def test_a_month_or_a_cover_sheet_needs_confirming_and_cannot_be_contradicted(content):
    assert "could be for 2026-06-30" in questions(content, unit="dollars")["period"]
    assert set(questions(content, **PLAIN)) == {"period"}
    assert read(content, unit="dollars", period=JUNE).period == JUNE


def test_rows_under_another_period_s_heading_are_left_out():
    assert amounts(f"As of 9/30/2026\n{BODY}As of 6/30/2026\nRCON2170,7", **PLAIN) == {"RCON2200": 42}


@pytest.mark.parametrize("title", ["Entity: bank_002", "Legal entity:,bank_002", "Schedule RC,Filer,bank_002"])
def test_a_title_can_name_the_filer(title):
    assert read(f"{title}\n{BODY}", **PLAIN).filer == "bank_002"


@pytest.mark.parametrize(
    "caption", ["NUMBER OF FULL-TIME EQUIVALENT EMPLOYEES", "NO. OF FT EMP", "Headcount", "Trusts - Number of accounts"]
)
def test_a_count_has_no_unit(caption):
    reading = read(SDF.replace("-35;20261020;Allowance", f"42;20261020;{caption}"))
    assert (reading.values["RCON3123"].amount, reading.values["RCON2200"].amount) == (42, 4_218_000)
    assert reading.rounding == 1000


@pytest.mark.parametrize("caption", ["Salaries of employees", "Number and amount of loans", "Discount of notes"])
def test_an_amount_is_not_taken_for_a_count(caption):
    assert amounts(SDF.replace("Allowance", caption))["RCON3123"] == -35_000


def test_a_column_of_counts_has_no_unit():
    assert amounts("In thousands\nCode,Number of loans\nRCON2200,42", period=DAY) == {"RCON2200": 42}
