"""Each of the errors that workbooks are known for is named, and weakens only the lines that depend on it."""

from decimal import Decimal

import pytest
from msgspec import structs

from tests.engine.workbooks.books import LOANS, proved, rows_of, source, trace_of, write
from tests.support import tables
from tieout_engine.traces import Declared
from tieout_engine.workbooks import nudge
from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.calculation import Calculation
from tieout_engine.workbooks.lowering import lower
from tieout_engine.workbooks.reading import read_book
from tieout_engine.workbooks.trees import Ref

ALL, TOTAL = "SUM(loans!C2:C61)", sum(each.amount for each in LOANS)
HELPERS = {"typed_over": "=C#*2", "odd": "=C#*3", "as_rate": "=E#*1"}
# Each has a formula, the value that it saved, and the kind and the cell of its fault. None stands for its own cell.
PLANTED = {
    "typed": ("", 5000, "typed_amount", None),
    "typed_into": (f"={ALL}+5000", TOTAL + 5000, "typed_amount", None),
    "looked_up": (f'={ALL}+VLOOKUP("retail",rates!A1:B3,2,0)', TOTAL + Decimal("0.75"), "typed_amount", "rates!B2"),
    "times_a_count": (f"={ALL}+COUNT(loans!C2:C61)*25", TOTAL + 1500, "typed_amount", None),
    "times_a_flag": (f"={ALL}+({ALL}>0)*5000", TOTAL + 5000, "typed_amount", None),
    "times_a_ratio": (f"=5000*({ALL}/{ALL})", 5000, "typed_amount", None),
    "within_a_ratio": (f"=5000*{ALL}/{ALL}", 5000, "typed_amount", None),
    "within_a_rate": (f"={ALL}*(({ALL}+5000)/{ALL})", TOTAL + 5000, "typed_amount", None),
    "over_itself": (f"={ALL}*(1/{ALL})*5000", 5000, "typed_amount", None),
    "rounded_up": (f"=ROUNDUP({ALL}/1000000000,0)*5000", 5000, "typed_amount", None),
    "cancelled": (f"={ALL}+5000-5000", TOTAL, "typed_amount", None),
    "over_a_helper": ("=SUM(loans!F2:F61)", 2 * (TOTAL - LOANS[3].amount) + 7, "typed_amount", "loans!F5"),
    "over_a_rate": ("=SUMPRODUCT(loans!C2:C61,loans!H2:H61)", sum(x.amount * x.share for x in LOANS), "typed_amount", "loans!H7"),
    "odd_helper": ("=SUM(loans!G2:G61)", 3 * TOTAL + LOANS[4].amount, "odd_formula", "loans!G6"),
    "odd_neighbour": ("=SUM(E1:E3)", TOTAL + sum(rows_of(lambda x: x.kind == "retail").values()), "odd_formula", "form!E2"),
    "as_text": (f"={ALL}+SUM(G1:G2)", TOTAL, "number_as_text", "form!G1"),
    "short": ("=SUM(loans!C2:C60)", TOTAL - LOANS[-1].amount, "short_range", None),
    "short_of_a_copy": ("=SUM(J2:J60)", TOTAL - LOANS[-1].amount, "short_range", None),
    "out_of_line": ('=SUMIFS(loans!C2:C62,loans!B1:B61,"x")', 0, "short_range", None),
    "stale": (f"={ALL}", TOTAL + 1, "stale_value", None),
    "stale_behind": ("=G5*2", 2, "stale_value", "form!G5"),
    "volatile": (f"={ALL}*(TODAY()>0)", TOTAL, "volatile", None),
    "linked": (f"={ALL}+'[1]Other'!A1", TOTAL, "external_link", None),
    "unknown": (f"=ADJUST({ALL})", TOTAL, "not_followed", None),
    "not_calculated": (f"={ALL}*IF(G11=2,1,0)", TOTAL, "not_followed", "form!G11"),
    "not_linear": (f"=SQRT({ALL}*{ALL})", TOTAL, "not_followed", None),
    "circular": ("=G7+1", 1, "not_followed", None),
    "ratio_added": (f"={ALL}+G9", TOTAL + 12, "not_followed", None),
}  # fmt: skip
ADDRESSES = {name: f"form!B{2 * n + 1}" for n, name in enumerate(PLANTED)}


def plant(book, data, form):
    data.write("F5", 7)
    data.write("G6", "=C6*4")
    data.write("H7", float(LOANS[5].share))
    for row in (1, 2, 3):
        form.write(f"E{row}", f"=SUMIF(loans!$B:$B,rates!A{row},loans!$C:$C)" + "*2" * (row == 2))
    form.write_string("G1", "1,200.00")
    form.write_formula("G5", f"={ALL}", value=1)
    form.write("G7", "=circular")
    form.write("G9", f"=12*{ALL}/{ALL}")
    form.write_formula("G11", "=SUBTOTAL(9,INDEX(loans!E2:E61,0,1))", value=2)
    form.write_column("J2", [f"=loans!C{row}*1" for row in range(2, 62)])


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    outputs = {name: each[:2] for name, each in PLANTED.items()} | {"honest": (f"={ALL}*1", TOTAL), "nil": ("=0", 0)}
    outputs["multiplied_back"] = f"=ROUND({ALL}/1000,0)*1000", round(TOTAL, -3)
    outputs["short_and_typed"] = "=SUM(loans!C2:C60)+5", TOTAL - LOANS[-1].amount + 5
    return proved(trace_of(write(folder, outputs, helpers=HELPERS, also=plant), source(folder)), list(outputs))


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_error_is_named_and_is_not_proven(lines, name):
    *_, kind, cell = PLANTED[name]
    assert lines[name].status == ("broken" if kind in ("stale_value", "number_as_text") else "recorded")
    assert {(each.kind, each.cell) for each in lines[name].hop.faults} == {(kind, cell or ADDRESSES[name])}


def test_one_fault_does_not_hide_a_typed_amount(lines):
    assert lines["short_and_typed"].status == "recorded"
    assert [each.kind for each in lines["short_and_typed"].hop.faults] == ["short_range", "typed_amount"]


def test_the_other_lines_are_still_proven(lines):
    assert (lines["honest"].status, lines["honest"].hop.faults) == ("proven", [])


def test_thousands_that_are_multiplied_back_are_no_typed_amount(lines):
    assert (lines["multiplied_back"].status, lines["multiplied_back"].rows) == ("proven", rows_of(lambda x: 1))


def test_a_cell_that_is_zero_whatever_the_rows_hold_is_a_constant(lines):
    assert lines["nil"].status == "recorded"
    assert len(lines["nil"].hop.constants) == 1


@pytest.mark.slow
def test_a_declared_constant_is_proven_and_is_in_the_bridge(tmp_path):
    insured = sum(min(each.amount, 250) for each in LOANS)
    path = write(tmp_path, {"value": ("=SUM(loans!F:F)", insured)}, top=3, helpers={"insured": "=MIN(C#,250)"})
    declared = Declared("constant", "250 in loans[insured]", "Limit", "By law", 1, "officer")
    [line] = proved(trace_of(path, source(tmp_path), declared=[declared]), ["value"]).values()
    assert (line.status, line.rows) == ("proven", rows_of(lambda x: x.amount <= 250))
    capped = sum(each.amount > 250 for each in LOANS)
    assert [structs.astuple(each)[1:3] for each in line.hop.constants] == [(250 * capped, capped)]


@pytest.mark.parametrize(
    ("pasted", "kind", "cell"),
    [
        ([LOANS[0]._replace(amount=Decimal(1)), *LOANS[1:]], "row_edited", "loans!C2"),
        ([*LOANS, LOANS[0]._replace(id=99)], "row_edited", "loans!A62"),
        ([*LOANS[:4], *LOANS[5:]], "row_left_out", "loans!A6"),
    ],
)
@pytest.mark.many_cases
def test_pasted_rows_have_to_be_the_snapshots(tmp_path, pasted, kind, cell):
    path = write(tmp_path, {"value": ("=SUM(loans!C:C)", sum(each.amount for each in pasted))}, loans=pasted)
    [line] = proved(trace_of(path, source(tmp_path)), ["value"]).values()
    assert (line.status, [(each.kind, each.cell) for each in line.hop.faults]) == ("broken", [(kind, cell)])


@pytest.mark.slow
def test_the_size_of_the_book_hides_no_stale_cent_or_ratio(tmp_path):
    loans = [each._replace(amount=each.amount * 10**7 + Decimal("0.01")) for each in LOANS]
    total = sum(each.amount for each in loans)
    outputs = {
        "fresh": (f"={ALL}", total),
        "cent": (f"={ALL}", total + Decimal("0.01")),
        "ratio": (f"=loans!C2/{ALL}", loans[0].amount / total + Decimal("0.002")),
        "millions": (f"={ALL}/1000000", total / 10**6 + Decimal("0.003")),
    }
    lines = proved(trace_of(write(tmp_path, outputs, loans=loans), source(tmp_path, loans)), list(outputs))
    assert [[fault.kind for fault in each.hop.faults] for each in lines.values()] == [[], *[["stale_value"]] * 3]


@pytest.mark.slow
def test_a_value_of_another_type_than_its_column_is_named(tmp_path):
    rows = [(n, str(90 + n), True, f"0{n}" if n % 2 else str(n), 100) for n in range(1, 6)]
    columns = "id INT, days TEXT, flag BOOLEAN, code TEXT, amount DECIMAL(9,2)"
    late = tables.from_rows(tmp_path, "late", columns, rows, tags={"row_key": "id", "amount": "amount"})

    def paste(book, data, form):
        (sheet := book.add_worksheet("late")).write_row(0, 0, ["id", "days", "flag", "code", "amount"])
        for n, days, flag, code, amount in rows:
            sheet.write_row(
                n, 0, [n, days if n == 2 else int(days), 1 if n == 3 else flag, code if n % 2 else n, amount]
            )

    tests = {"days": 'B:B,">90"', "flag": "C:C,TRUE", "code": 'D:D,"<>2"'}
    outputs = {name: (f"=SUMIFS(late!E:E,late!{test})", 400) for name, test in tests.items()}
    lines = proved(trace_of(write(tmp_path, outputs, also=paste), late), list(outputs))
    faults = [[(fault.kind, fault.cell) for fault in each.hop.faults] for each in lines.values()]
    assert faults == [[("number_as_text", "late!B3")], [("row_edited", "late!C4")], []]


def test_the_nudge_check_refuses_weights_that_only_add_up(tmp_path):
    loans = [each._replace(amount=Decimal(100 if each.id % 2 else -100)) for each in LOANS[:6]]
    book = read_book(write(tmp_path, {"value": ('=SUMIF(loans!A2:A7,"<4",loans!C2:C7)', 100)}, loans=loans))
    lower(book)
    (calculation := Calculation(book)).load([cell := Area.cell(1, 1, 2)])
    amounts = frozenset([Area(0, 2, 3, 7, 3)])
    right, without_a_pair, swapped = (2, 3, 4), (2,), (2, 3, 6)
    claims = [nudge.Claim(Ref(cell), {(0, 3, row): 1 for row in rows}, amounts, 300) for rows in (right, without_a_pair, swapped)]  # fmt: skip
    assert nudge.confirmed(calculation, claims, "seed") == [True, False, False]
