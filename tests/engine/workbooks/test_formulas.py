"""Honest formulas are proven to the rows that a plain reading of each gives."""

from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import pytest

from tests.engine.workbooks.books import LOANS, RATES, proved, rows_of, source, trace_of, write
from tieout_engine.verdicts import Check

K, A, D, S = (f"loans!${each}$2:${each}$61" for each in "BCDE")
CORP = f'SUMIFS({A},{K},"corp")'
HELPERS = {
    "weighted": "=C#*VLOOKUP(B#,rates!$A$1:$B$3,2,FALSE)",
    "large": "=IF(C#>300,F#,0)",
    "bucket": '=IF(D#<=DATE(2026,9,30),"due","later")',
    "running": "=SUM($C$2:C#)",
    "is_corp": '=IF(B#="corp",1,0)',
}


def corp(loan):
    return loan.kind == "corp"


def only(number):
    return lambda loan: loan.id == number


SUMS = {
    "whole_column": ('=SUM(loans!C:C)-SUMIF(loans!B:B,"mort",loans!C:C)', lambda x: x.kind != "mort"),
    "by_name": ('=SUMIFS(amounts,kinds,form!E1)*half', lambda x: corp(x) * Decimal("0.5")),
    "at_a_threshold": (f'=SUMIFS({A},{A},">=120",{A},"<=240")', lambda x: 120 <= x.amount <= 240),
    "one_range": (f'=SUMIF({A},"<0")', lambda x: x.amount < 0),
    "short_sum_range": (f'=SUMIF({K},"CORP",loans!C2)', corp),
    "wildcard": (f'=SUMIFS({A},{K},"?or*",{K},"<>mort")', corp),
    "by_date": (f'=SUMIFS({A},{D},">"&E2,{D},"<="&EDATE(E2,1))', lambda x: date(2026, 9, 30) < x.due <= date(2026, 10, 30)),
    "listed": (f'=SUM(SUMIFS({A},{K},{{"corp","mort"}}))', lambda x: x.kind != "retail"),
    "by_each_rate": (f"=SUMPRODUCT(SUMIF({K},rates!A1:A3,{A}),rates!B1:B3)", lambda x: RATES[x.kind]),
    "conditions": (f'=SUMPRODUCT(({K}="corp")*({A}>100)*{A})', lambda x: corp(x) and x.amount > 100),
    "with_commas": ('=SUMPRODUCT(--(loans!B:B="corp"),loans!C:C,loans!E:E)', lambda x: corp(x) * x.share),
    "by_month": (f"=SUMPRODUCT((MONTH({D})=9)*ABS({A}))", lambda x: (x.due.month == 9) * (1 if x.amount > 0 else -1)),
    "in_a_list": (f"=SUMPRODUCT(--ISNUMBER(MATCH({K},rates!A1:A2,0)),{A})", lambda x: x.kind != "mort"),
    "either": (f'=SUMPRODUCT(({K}={{"corp","mort"}})*{A})', lambda x: x.kind != "retail"),
    "array_formula": (f'{{=SUM(IF({K}="corp",{A}))}}', corp),
    "percent": (f"=-{CORP}*8%/1000", lambda x: corp(x) * Decimal("-0.00008")),
    "other_cells": ("=whole_column-SUM(B3,B3)", lambda x: x.kind == "retail"),
    "vertical": (f'={CORP}*VLOOKUP("mort",rates!A:B,2,0)', lambda x: corp(x) * RATES["mort"]),
    "horizontal": (f'={CORP}*HLOOKUP("b",G1:H2,2,FALSE)', lambda x: corp(x) * 3),
    "looked_up": ("=VLOOKUP(7,loans!A:C,3,FALSE)", only(7)),
    "indexed": (f"=INDEX({A},MATCH(8,loans!A2:A61,0))", only(8)),
    "either_way": (f'=_xlfn.XLOOKUP(99,loans!A2:A61,{A},0)+_xlfn.XLOOKUP(9,loans!A2:A61,{A})', only(9)),
    "chosen_column": (f'=SUMIFS(INDEX(loans!A2:E61,0,MATCH("amount",loans!A1:E1,0)),{K},"corp")', corp),
    "fallback": (f"=IFERROR(VLOOKUP(99,loans!A:C,3,FALSE),{CORP})", corp),
    "floor": (f"=MAX(0,{CORP})+MIN({CORP},SUM({A}))", lambda x: 2 * corp(x)),
    "largest": (f"=MAX({A})", only(59)),
    "absolute": (f'=ABS(SUMIF({A},"<0"))', lambda x: -(x.amount < 0)),
    "chosen": (f'=CHOOSE(2,5000,IF(E1="corp",{CORP},7000))', corp),
    "helper": ("=SUM(loans!F:F)", lambda x: RATES[x.kind]),
    "helper_of_helper": ('=SUMIFS(loans!G2:G61,loans!H2:H61,"later")', lambda x: RATES[x.kind] * (x.amount > 300 and x.id > 29)),
    "flagged": (f"=SUMPRODUCT(loans!J2:J61,{A})", corp),
    "running_total": ("=loans!I5", lambda x: x.id <= 4),
    "subtotal": (f"=SUBTOTAL(9,{A})", lambda x: 1),
    "shown_rows": (f"=SUBTOTAL(109,{A})", lambda x: x.id not in (2, 3, 40)),
}  # fmt: skip
TOTAL, CORPORATE = sum(each.amount for each in LOANS), sum(rows_of(corp).values())
OTHERS = {
    "counted": (f'=COUNTIFS({K},"corp",{A},">0")', 18),
    "counted_by_product": (f'=SUMPRODUCT(({K}="corp")*({A}>0))', 18),
    "rounded": (f"=ROUND({CORP}/1000,0)", (CORPORATE / 1000).quantize(1, ROUND_HALF_UP)),
    "ratio": (f"=IF(SUM({A})=0,0,{CORP}/SUM({A})*100)", 100 * CORPORATE / TOTAL),
    "allocated": (f"=loans!C2*({CORP}/SUM({A}))", LOANS[0].amount * CORPORATE / TOTAL),
    "average": (f"=AVERAGE({A})", TOTAL / 60),
}


def settings(book, data, form):
    form.write_column("E1", ["corp", 46295])
    form.write_row("G1", ["a", "b"])
    form.write_row("G2", [2, 3])
    for name, formula in {"amounts": A, "kinds": K, "half": "0.5"}.items():
        book.define_name(name, f"={formula}")
    for row in (2, 3, 40):
        data.set_row(row, options={"hidden": True})


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("honest")
    outputs = {name: (formula, sum(rows_of(weight).values())) for name, (formula, weight) in SUMS.items()} | OTHERS
    return proved(trace_of(write(folder, outputs, helpers=HELPERS, also=settings), source(folder)), list(outputs))


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_is_proven_to_its_rows(lines, name):
    line = lines[name]
    assert (line.status, line.why) == ("proven", "")
    assert line.rows == rows_of(SUMS[name][1])
    assert line.hop.checks == dict.fromkeys([Check.PASTED, Check.SAVED, Check.MEMBERS, Check.SUM, Check.NUDGE], True)


@pytest.mark.parametrize("name", ["counted", "counted_by_product"])
def test_a_count_lists_the_rows_that_it_counted(lines, name):
    assert (lines[name].status, lines[name].why) == ("proven", "")
    assert lines[name].rows == dict.fromkeys(rows_of(lambda x: corp(x) and x.amount > 0), 1)


def test_rounding_is_an_entry_of_its_own(lines):
    line = lines["rounded"]
    assert (line.status, line.rows) == ("proven", rows_of(lambda x: corp(x) / Decimal(1000)))
    assert line.hop.rounding == line.proof.computed - CORPORATE / 1000


def test_a_ratio_has_two_sides(lines):
    line = lines["ratio"]
    assert (line.status, line.why) == ("proven", "")
    assert line.rows == dict.fromkeys(rows_of(lambda _: 1))
    assert [each.total for each in line.proof.sides] == [CORPORATE, TOTAL]


def test_a_share_and_an_average_are_weights(lines):
    assert [(lines[name].status, len(lines[name].rows)) for name in ("allocated", "average")] == [
        ("proven", 1),
        ("proven", 60),
    ]
