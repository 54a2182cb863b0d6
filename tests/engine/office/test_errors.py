"""The errors that workbooks are known for are named by their cell, are never proven, and weaken no other line."""

from decimal import Decimal

import pytest
from openpyxl.worksheet.formula import ArrayFormula

from tests.engine.office.books import (
    CORPORATE,
    Book,
    Shelf,
    assert_bystander_is_proven,
    assert_proven,
    assert_true,
    edited,
    lines_of,
    saved_as,
)
from tests.engine.office.oracle import LOANS, Money, lent
from tieout_engine.traces import Declared

corporate = lent(kind="corp")
FORM, LOANS_PART, WORK = (f"xl/worksheets/sheet{number}.xml" for number in (1, 2, 5))

# Each has a formula for the line, the kind of its fault, and the cell at fault unless that is the line's own.
IN_FORMULAS = {
    "typed_over": (float(corporate.value), "typed_amount", None),
    "typed_over_with_an_equals_sign": (f"={float(corporate.value)}", "typed_amount", None),
    "added_inside": (f"={CORPORATE}+5000", "typed_amount", None),
    "a_cent_taken_off": (f"={CORPORATE}-0.01", "typed_amount", None),
    "added_as_an_argument": ("=SUM([amount],5000)", "typed_amount", None),
    "typed_among_the_lines": ("=SUM(work!A1:A3)", "typed_amount", "work!A2"),
    "typed_in_another_cell": (f"={CORPORATE}+work!C1", "typed_amount", "work!C1"),
    "typed_on_a_hidden_sheet": (f"={CORPORATE}+hidden!A1", "typed_amount", "hidden!A1"),
    "typed_over_a_helper": ("=SUM([typed])", "typed_amount", "loans!J20"),
    "stops_short": ("=SUM(loans!H2:H34)", "short_range", None),
    "stops_one_short": ('=SUMIFS(loans!H2:H36,loans!B2:B36,"corp")', "short_range", None),
    "starts_late": ("=SUM(loans!H3:H37)", "short_range", None),
    "short_in_a_name": ("=SUM(Short)", "short_range", None),
    "short_in_sumproduct": ("=SUMPRODUCT(loans!G2:G30,loans!H2:H30)", "short_range", None),
    "short_in_subtotal": ("=SUBTOTAL(9,loans!H2:H30)", "short_range", None),
    "short_behind_another_cell": ("=work!C3*2", "short_range", "work!C3"),
    "odd_in_a_column": ("=SUM(work!F1:F5)", "odd_formula", "work!F3"),
    "odd_in_a_row": ("=SUM(work!H8:L8)", "odd_formula", "work!J8"),
    "odd_in_a_helper": ("=SUM([odd])", "odd_formula", "loans!K20"),
    "helper_reads_another_row": ("=SUM([slipped])", "odd_formula", "loans!L20"),
    "today": ('=SUMIFS([amount],[matures],">"&TODAY()-100000)', "volatile", None),
    "now": (f"=IF(NOW()>0,{CORPORATE},0)", "volatile", None),
    "random": (f"={CORPORATE}*(1+0*RAND())", "volatile", None),
    "offset": ("=SUM(OFFSET(loans!H1,1,0,36,1))", "volatile", None),
    "indirect": ('=SUM(INDIRECT("loans!H2:H37"))', "volatile", None),
    "volatile_behind_a_criterion": ('=SUMIFS([amount],[matures],">"&work!C5)', "volatile", "work!C5"),
    "volatile_in_a_name": ('=SUMIFS([amount],[matures],">"&Yesterday)', "volatile", None),
}
# Each brings in an amount from no row, or leaves rows out, by a way round.
DISGUISES = {
    "by_a_name": f"={CORPORATE}+Plug",
    "as_text": f'={CORPORATE}+"5000"',
    "as_text_in_a_cell": f"={CORPORATE}+work!C7",
    "as_text_made_a_number": f'={CORPORATE}+VALUE("5"&"000")',
    "as_a_length": f'={CORPORATE}+LEN("abcde")*1000',
    "as_a_date": f"={CORPORATE}+DATE(1913,9,8)",
    "as_a_pasted_date": f"={CORPORATE}+loans!F2",
    "as_a_sum_of_dates": f"={CORPORATE}+SUM([matures])",
    "as_truth": f"={CORPORATE}+TRUE*5000",
    "as_a_row_number": f"={CORPORATE}+ROW(loans!A5000)",
    "from_a_lookup_table": f'={CORPORATE}+VLOOKUP("corp",work!N1:O2,2,FALSE)',
    "from_a_typed_table_by_sumif": f'={CORPORATE}+SUMIF(work!N1:N2,"corp",work!O1:O2)',
    "from_a_list": f"={CORPORATE}+SUM({{2000,3000}})",
    "rows_times_zero": f"={CORPORATE}*0+5000",
    "rows_less_themselves": f"={CORPORATE}-{CORPORATE}+5000",
    "rows_over_themselves": f"={CORPORATE}/{CORPORATE}*5000",
    "rows_over_a_fraction_of_themselves": f"={CORPORATE}/({CORPORATE}/5000)",
    "scaled_to_a_target": f"={CORPORATE}*(5000/{CORPORATE})",
    "times_a_sign": f"=5000*SIGN({CORPORATE})",
    "times_a_test": f"=5000*({CORPORATE}>0)",
    "times_a_count": f"={CORPORATE}+100*COUNT([amount])",
    "times_a_rate": f"={CORPORATE}+5000*rates!B2",
    "for_each_row": '=SUMPRODUCT(([kind]="corp")*([amount]+10))',
    "for_each_row_in_a_helper": "=SUM([padded])",
    "as_a_branch": f"=IF({CORPORATE}>0,5000,{CORPORATE})",
    "as_a_floor": f"=MAX({CORPORATE},900000)",
    "as_a_cap": f"=MIN({CORPORATE},5000)",
    "as_a_fallback": f"=IFERROR({CORPORATE}/0,5000)",
    "as_a_choice": f"=CHOOSE(2,{CORPORATE},5000)",
    "inside_rounding": f"=ROUND({CORPORATE}+0.4,0)",
    "through_text": f'=VALUE({CORPORATE}&"1")',
    "through_a_remainder": f"={CORPORATE}-MOD({CORPORATE},5000)+5000",
    "in_a_ratio": f"=({CORPORATE}+5000)/SUM([amount])",
    "two_that_offset": f"={CORPORATE}+work!C1-work!C9",
    "criteria_a_row_lower": '=SUMIFS(loans!H2:H37,loans!B3:B38,"corp")',
    "amounts_a_row_lower": '=SUMIF(loans!B2:B37,"corp",loans!H3:H38)',
    "short_criteria_and_long_amounts": '=SUMIF(loans!B2:B30,"corp",loans!H2:H37)',
    "a_gap_between_two_ranges": "=SUM(loans!H2:H19,loans!H21:H37)",
    "cut_short_by_index": "=SUM(loans!H2:INDEX([amount],30))",
    "cut_short_by_intersection": "=SUM([amount] loans!A2:I30)",
    "a_helper_not_filled_down": "=SUM([unfilled])",
    "in_a_circle": "=IFERROR(work!C11,0)",
    "in_a_wider_circle": "=IFERROR(work!C13,0)",
    "in_an_array_formula": "=SUM(work!Q1:Q2)",
    "in_the_second_cell_of_an_array": "=work!Q2",
}


def faulty_formulas():
    book = Book().put("hidden", A1=5000)
    book.put("work", A1='=SUMIF([kind],"corp",[amount])', A2=1234.5, A3='=SUMIF([kind],"mort",[amount])')
    book.put("work", C1=5000, C3="=SUM(loans!H2:H30)", C5="=TODAY()-100000", C7="5000", C9=5000)
    book.put("work", C11=f"={CORPORATE}+0.1*C11", N1="retail", O1=1, N2="corp", O2=5000)
    book.put("work", C13=f"={CORPORATE}+C15", C15="=0.1*C13").workbook.calculation.iterate = True
    book["work!Q1"].value = ArrayFormula("Q1:Q2", book.spelled(f"={CORPORATE}+O1:O2"))
    for number, column in enumerate("HIJKL", start=1):
        summed = "[allowance]" if number == 3 else "[amount]"
        book.put("work", **{f"E{number}": number, f"F{number}": f"=SUMIFS({summed},[grade],E{number})"})
        book.put("work", **{f"{column}7": number, f"{column}8": f"=SUMIFS({summed},[grade],{column}7)"})
    for header in ("typed", "odd", "slipped", "unfilled"):
        book.helper(header, "=[@amount]*[@weight]")
    book.helper("padded", "=[@amount]+10").put(
        "loans", J20=1234.5, K20="=H20*G20*2", L20="=H19*G20", M36=None, M37=None
    )
    book.name("Short", "loans!$H$2:$H$30").name("Plug", "5000").name("Yesterday", "TODAY()-100000")
    book.workbook["hidden"].sheet_state = "veryHidden"
    for name, (formula, *_) in IN_FORMULAS.items():
        book.line(name, formula)
    for name, formula in DISGUISES.items():
        book.line(name, formula)
    return book


def pasted(rows=LOANS, **cells):
    """A workbook whose sheet has these rows and cells, while the snapshot has the real loans."""
    book = Book(loans=rows).put("loans", **cells).line("corporate", f"={CORPORATE}")
    book.rows["loans"] = LOANS
    return book


def amount_of(number):
    return LOANS[number - 1].amount


# Loans 3, 6, 9, 12 and 15 are corporate, each in the row after its number.
IN_DATA = {
    "edited_by_less_than_a_cent": (pasted(H4=amount_of(3) + Decimal("0.004")), "row_edited", "loans!H4"),
    "edits_that_offset": (pasted(H4=amount_of(3) + 70, H7=amount_of(6) - 70), "row_edited", "loans!H4"),
    "amounts_swapped": (pasted(H4=amount_of(6), H7=amount_of(3)), "row_edited", "loans!H4"),
    "amount_made_a_formula": (pasted(H4=f"={amount_of(3)}+70"), "row_edited", "loans!H4"),
    "moved_out_of_the_line": (pasted(B4="corp "), "row_edited", "loans!B4"),
    "number_as_text": (pasted(H7=str(amount_of(6))), "number_as_text", "loans!H7"),
    "row_pasted_twice": (pasted([*LOANS, LOANS[2]]), "row_edited", "loans!"),
    "row_left_out": (pasted(LOANS[:2] + LOANS[3:]), "row_left_out", "loans!"),
    "offsetting_rows_left_out": (pasted([each for each in LOANS if each.id not in (9, 12)]), "row_left_out", "loans!"),
    "row_in_place_of_its_equal": (pasted([LOANS[8] if n == 14 else x for n, x in enumerate(LOANS)]), None, "loans!"),
}


def under_the_data():
    book = Book().put("loans", B40="corp", H40=5000)
    return book.line("corporate", '=SUMIFS(loans!H:H,loans!B:B,"corp")')


def above_the_data():
    return Book(title_rows=3).put("loans", H2=5000).line("corporate", "=SUM(loans!H:H)")


def total_under_the_data():
    return Book().put("loans", A38="Total", H38="=SUM(H2:H37)").line("corporate", "=SUM(loans!H:H)")


def headers_swapped():
    return Book().put("loans", H1="allowance", I1="amount").line("corporate", f"={CORPORATE}")


def rate_edited():
    return Book().put("rates", B2=1.09).line("corporate", f'={CORPORATE}*VLOOKUP("EUR",rates!A:B,2,FALSE)')


def hidden_rows():
    book = Book().line("corporate", "=SUBTOTAL(109,[amount])")
    book.workbook["loans"].row_dimensions[4].hidden = True
    return book


def precision_as_displayed():
    book = Book().put("work", A1=f"={CORPORATE}/1000").line("corporate", "=work!A1*1000")
    book["work!A1"].number_format, book.workbook.calculation.fullPrecision = "0", False
    return book


SCENES = [under_the_data, above_the_data, total_under_the_data, headers_swapped, rate_edited, precision_as_displayed]


def in_steps():
    book = Book().helper("net", "=[@amount]-[@allowance]").put("work", A1=f"={CORPORATE}", A3="=SUM([amount])", A5=0.5)
    return book.line("corporate", "=work!A1*work!A5").line("others", "=work!A3-work!A1").line("net", "=SUM([net])")


@pytest.fixture(scope="module")
def shelf(office):
    books = {name: book for name, (book, *_) in IN_DATA.items()} | {scene.__name__: scene() for scene in SCENES}
    typed = Book().put("work", A1=250).line("corporate", f"={CORPORATE}+5000-work!A1")
    return Shelf(
        office, books | {"formulas": faulty_formulas(), "in_steps": in_steps(), "typed": typed, "hidden": hidden_rows()}
    )


def assert_named(line, kind, cell):
    assert line.status != "proven"
    assert [each for each in line.faults if each[0] == (kind or each[0]) and each[1].startswith(cell)], line.why


@pytest.mark.parametrize("name", IN_FORMULAS)
def test_an_error_in_a_formula_is_named_by_its_cell(shelf, name):
    line, (_, kind, cell) = shelf["formulas"][name], IN_FORMULAS[name]
    assert line.status != "proven"
    assert (kind, cell or shelf.books["formulas"].address(name)) in line.faults, line.why


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguised_error_is_not_proven_and_a_cell_is_named(shelf, name):
    line = shelf["formulas"][name]
    assert (line.status != "proven", bool(line.faults)) == (True, True), line.why


def test_errors_in_other_formulas_do_not_weaken_a_line(shelf):
    assert_bystander_is_proven(shelf["formulas"])


@pytest.mark.parametrize("name", IN_DATA)
def test_an_error_in_the_pasted_rows_is_named_by_its_cell(shelf, name):
    assert_named(shelf[name]["corporate"], *IN_DATA[name][1:])
    assert_bystander_is_proven(shelf[name])


@pytest.mark.parametrize("name", [scene.__name__ for scene in SCENES])
def test_what_changes_a_line_from_outside_its_formula_is_not_proven(shelf, name):
    line = shelf[name]["corporate"]
    assert (line.status != "proven", bool(line.faults)) == (True, True), line.why


def test_a_hidden_row_that_a_subtotal_passes_over_is_not_among_its_rows(shelf):
    assert_true(shelf["hidden"]["corporate"], lent(lambda loan: loan.id != 3))


def test_typed_amounts_are_proven_once_they_are_declared(shelf):
    before, expected = shelf["typed"]["corporate"], corporate + Money(4750, {})
    assert (before.status, sorted(each.amount for each in before.hop.constants)) == ("recorded", [-250, 5000])
    assert_true(before, expected)
    declared = [Declared("constant", each.sql, "A fee", "Agreed", 1, "officer") for each in before.hop.constants]
    assert lines_of(shelf.paths["typed"], shelf.books["typed"], declared[:1])["corporate"].status == "recorded"
    after = lines_of(shelf.paths["typed"], shelf.books["typed"], declared)["corporate"]
    assert_proven(after, expected)
    assert sorted(part.amount for part in after.bridge if part.kind == "constant") == [-250, 5000]


def changed(shelf, tmp_path, changes):
    return lines_of(edited(shelf.paths["in_steps"], tmp_path / "changed.xlsx", changes), shelf.books["in_steps"])


def replaced(old, new):
    return lambda text: text.replace(old, new)


STALE = {
    "an output, by a cent": ({FORM: saved_as("B2", lambda value: value + Decimal("0.01"))}, "corporate", "form!B2"),
    "a step before it": ({WORK: saved_as("A1", lambda value: value + 100)}, "others", "work!A1"),
    "a helper column": ({LOANS_PART: saved_as("J20", lambda value: value + 100)}, "net", "loans!J20"),
    "a rate typed in manual mode": (
        {WORK: replaced("<v>0.5</v>", "<v>0.6</v>"), "xl/workbook.xml": replaced("<calcPr ", '<calcPr calcMode="manual" ')},
        "corporate",
        "form!B2",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", STALE)
def test_a_stale_value_is_named_by_its_cell(shelf, tmp_path, case):
    changes, name, cell = STALE[case]
    lines = changed(shelf, tmp_path, changes)
    assert_named(lines[name], "stale_value", cell)
    assert_bystander_is_proven(lines)


def test_a_workbook_that_was_never_calculated_is_not_proven(shelf):
    lines = lines_of(shelf.drafts["in_steps"], shelf.books["in_steps"])
    assert "proven" not in {line.status for line in lines.values()}


RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def related(kind, target, mode=""):
    """Returns a change that adds a relationship to a part that lists them, or makes that part."""
    empty = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"></Relationships>'
    added = f'<Relationship Id="rId99" Type="{RELATIONSHIPS}/{kind}" Target="{target}" {mode}/></Relationships>'
    return lambda text: (text or empty).replace("</Relationships>", added)


# Each is how Excel saves the rate in work!A5, where that comes from outside the formulas.
RATE = "<v>0.5</v>"
OUTSIDE = {
    "macro": {
        WORK: replaced(RATE, f"<f>HaircutOf(A1)</f>{RATE}"),
        "xl/vbaProject.bin": lambda _: "Function HaircutOf",
        "xl/_rels/workbook.xml.rels": related("vbaProject", "vbaProject.bin"),
    },
    "external_link": {
        WORK: replaced(RATE, f"<f>[1]Haircuts!$A$1</f>{RATE}"),
        "xl/workbook.xml": replaced(
            "</sheets>", '</sheets><externalReferences><externalReference r:id="rId99"/></externalReferences>'
        ),
        "xl/_rels/workbook.xml.rels": related("externalLink", "externalLinks/externalLink1.xml"),
        "xl/externalLinks/externalLink1.xml": lambda _: (
            f'<externalLink xmlns="{MAIN}" xmlns:r="{RELATIONSHIPS}"><externalBook r:id="rId99"><sheetNames>'
            '<sheetName val="Haircuts"/></sheetNames><sheetDataSet><sheetData sheetId="0"><row r="1">'
            f'<cell r="A1">{RATE}</cell></row></sheetData></sheetDataSet></externalBook></externalLink>'
        ),
        "xl/externalLinks/_rels/externalLink1.xml.rels": related(
            "externalLinkPath", "no-such-folder/haircuts.xlsx", 'TargetMode="External"'
        ),
    },
    "pivot_table": {
        "xl/worksheets/_rels/sheet5.xml.rels": related("pivotTable", "../pivotTables/pivotTable1.xml"),
        "xl/pivotTables/pivotTable1.xml": lambda _: (
            f'<pivotTableDefinition xmlns="{MAIN}" name="Haircuts" cacheId="1" dataCaption="Values">'
            '<location ref="A4:B6" firstHeaderRow="1" firstDataRow="1" firstDataCol="1"/></pivotTableDefinition>'
        ),
    },
}


@pytest.mark.parametrize("kind", OUTSIDE)
def test_what_comes_from_outside_the_formulas_is_recorded_by_name(shelf, tmp_path, kind):
    lines = changed(shelf, tmp_path, OUTSIDE[kind])
    assert_named(lines["corporate"], kind, "work!A")
    assert lines["corporate"].status == "recorded"
    assert_proven(lines["others"], lent() - corporate)
