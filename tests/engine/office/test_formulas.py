"""Honest formulas are proven, to the rows and the contributions that the oracle gives."""

from datetime import date, timedelta
from decimal import Decimal

import pytest
from openpyxl.worksheet.formula import ArrayFormula

from tests.engine.office.books import CORPORATE, Book, Shelf, assert_proven
from tests.engine.office.oracle import LOANS, NOTHING, PERIOD, RATE_OF, deposited, lent, money, over_loans, total

RETAIL, MORTGAGES = 'SUMIFS([amount],[kind],"retail")', 'SUMIFS([amount],[kind],"mort")'
corporate, retail, mortgages = (lent(kind=kind) for kind in ("corp", "retail", "mort"))
WEIGHT_OF = {"corp": 1, "retail": "0.75", "mort": "0.35"}
weighted = corporate + retail * "0.75" + mortgages * "0.35"
in_dollars = over_loans(lambda loan: money(loan) * RATE_OF[loan.currency])
with_amounts = [money(loan) for loan in LOANS if loan.amount is not None]


def band(grade):
    return "0.01" if grade < 3 else "0.05" if grade < 6 else "0.5"


# The loans' columns: A id, B kind, C region, D currency, E grade, F matures, G weight, H amount, I allowance.
FORMULAS = {
    "reference": ("=work!B2", corporate),
    "plus_sign_first": ("=+work!B2+work!B3", corporate + retail),
    "one_pasted_cell": ("=loans!H4", money(LOANS[2])),
    "named_range": ('=SUMIFS(Balances,Kinds,"retail")', retail),
    "named_formula": ("=NetLoans", lent() - lent(column="allowance")),
    "sheet_with_a_space": ("='Q3 notes'!C3", mortgages),
    "negation": (f"=-{CORPORATE}", -corporate),
    "difference": ("=SUM([amount])-SUM([allowance])", lent() - lent(column="allowance")),
    "two_inputs": ("=SUM([amount])-SUM([deposits.amount])", lent() - deposited()),
    "times_a_literal": (f"=0.5*{CORPORATE}", corporate / 2),
    "times_a_percentage": (f"={CORPORATE}*8%", corporate * "0.08"),
    "times_a_typed_rate": (f"={CORPORATE}*params!B2", corporate * "0.08"),
    "less_a_haircut": (f"={CORPORATE}*(1-params!B2)", corporate * "0.92"),
    "in_thousands": (f"={CORPORATE}/1000", corporate / 1000),
    "by_a_power_of_ten": (f"={CORPORATE}/10^3", corporate / 1000),
    "thirds": (f"=({CORPORATE}+{RETAIL})/3", (corporate + retail) / 3),
    "by_a_pasted_rate": ('=SUMIFS([amount],[currency],"EUR")/rates!B2', lent(currency="EUR") / RATE_OF["EUR"]),
    "sum_of_a_range": ("=SUM([amount])", lent()),
    "sum_of_a_column": ("=SUM(loans!H:H)", lent()),
    "sum_with_room_to_grow": ("=SUM(loans!H2:H5000)", lent()),
    "sum_from_the_header": ("=SUM(loans!H1:H37)", lent()),
    "sum_of_two_columns": ("=SUM(loans!H2:I37)", lent() + lent(column="allowance")),
    "sum_of_lines": ("=SUM(work!B2:B4)", corporate + retail + mortgages),
    "sum_of_lines_and_captions": ("=SUM(work!A1:B4)", corporate + retail + mortgages),
    "sum_of_arguments": ("=SUM(work!B2,-work!B3,[deposits.amount])", corporate - retail + deposited()),
    "sumif": ('=SUMIF([kind],"retail",[amount])', retail),
    "sumif_of_columns": ('=SUMIF(loans!B:B,"retail",loans!H:H)', retail),
    "sumif_of_itself": ('=SUMIF([amount],">0")', lent(lambda loan: (loan.amount or 0) > 0)),
    "sumif_of_lines": ('=SUMIF(work!A2:A4,"<>retail",work!B2:B4)', corporate + mortgages),
    "sumif_by_a_number": ("=SUMIF([grade],3,[amount])", lent(grade=3)),
    "sumif_by_a_number_in_quotes": ('=SUMIF([grade],"3",[amount])', lent(grade=3)),
    "sumifs": (f"={CORPORATE}", corporate),
    "sumifs_in_capitals": ('=SUMIFS([amount],[kind],"RETAIL")', retail),
    "sumifs_by_two": ('=SUMIFS([amount],[kind],"corp",[region],"north")', lent(kind="corp", region="north")),
    "sumifs_not_equal": ('=SUMIFS([amount],[kind],"<>mort")', lent(lambda loan: loan.kind != "mort")),
    "sumifs_of_blanks": ('=SUMIFS([amount],[kind],"")', lent(kind=None)),
    "sumifs_not_blank": ('=SUMIFS([amount],[kind],"<>")', lent(lambda loan: loan.kind)),
    "sumifs_wildcard": ('=SUMIFS([amount],[region],"north*")', lent(lambda loan: loan.region.startswith("north"))),
    "sumifs_one_letter": ('=SUMIFS([amount],[region],"?o?th")', lent(lambda loan: loan.region in ("north", "south"))),
    "sumifs_between": ('=SUMIFS([amount],[grade],">=3",[grade],"<6")', lent(lambda loan: 3 <= loan.grade < 6)),
    "sumifs_over_a_threshold": ('=SUMIFS([amount],[amount],">"&params!B3)', lent(lambda loan: (loan.amount or 0) > 5000)),
    "sumifs_at_a_threshold": ('=SUMIFS([amount],[amount],">=750")', lent(lambda loan: (loan.amount or 0) >= 750)),
    "sumifs_past_due": ('=SUMIFS([amount],[matures],"<="&params!B1)', lent(lambda loan: loan.matures <= PERIOD)),
    "sumifs_within_a_year": ('=SUMIFS([amount],[matures],">"&AsOf,[matures],"<="&EDATE(AsOf,12))', lent(lambda loan: PERIOD < loan.matures <= date(2027, 9, 30))),
    "sumifs_within_ninety_days": ('=SUMIFS([amount],[matures],"<="&AsOf+90)', lent(lambda loan: loan.matures <= PERIOD + timedelta(90))),
    "sumifs_before_a_date": ('=SUMIFS([amount],[matures],"<"&DATE(2027,7,1))', lent(lambda loan: loan.matures < date(2027, 7, 1))),
    "sumifs_of_nothing": ('=SUMIFS([amount],[kind],"farm")', NOTHING),
    "sumifs_of_a_list": ('=SUM(SUMIFS([amount],[kind],{"corp","mort"}))', corporate + mortgages),
    "sumifs_of_a_range_of_codes": ("=SUMPRODUCT(SUMIFS([amount],[kind],params!D1:D3))", corporate + retail + mortgages),
    "sumif_times_weights": ("=SUMPRODUCT(SUMIF([kind],params!D1:D3,[amount]),params!E1:E3)", weighted),
    "sumifs_of_a_chosen_column": ('=SUMIFS(INDEX(loans!A2:I37,0,MATCH("allowance",loans!A1:I1,0)),[kind],"corp")', lent(kind="corp", column="allowance")),
    "sumproduct": ("=SUMPRODUCT([amount],[weight])", over_loans(lambda loan: money(loan) * loan.weight)),
    "sumproduct_multiplied": ("=SUMPRODUCT([weight]*[amount])", over_loans(lambda loan: money(loan) * loan.weight)),
    "sumproduct_of_conditions": ('=SUMPRODUCT(([kind]="corp")*([grade]>2)*[amount])', lent(lambda loan: loan.grade > 2, kind="corp")),
    "sumproduct_double_minus": ('=SUMPRODUCT(--([kind]="retail"),[amount])', retail),
    "sumproduct_either": ('=SUMPRODUCT((([kind]="retail")+([kind]="mort"))*[amount])', retail + mortgages),
    "sumproduct_net": ("=SUMPRODUCT([amount]-[allowance],[weight])", over_loans(lambda loan: (money(loan) - money(loan, "allowance")) * loan.weight)),
    "sumproduct_by_prefix": ('=SUMPRODUCT((LEFT([region],5)="north")*[amount])', lent(lambda loan: loan.region.startswith("north"))),
    "sumproduct_by_year": ("=SUMPRODUCT((YEAR([matures])=2027)*[amount])", lent(lambda loan: loan.matures.year == 2027)),
    "sumproduct_in_a_list": ("=SUMPRODUCT(ISNUMBER(MATCH([kind],params!D1:D2,0))*[amount])", corporate + retail),
    "sumproduct_of_rates": ("=SUMPRODUCT([amount],SUMIF([rates.currency],[currency],[rates.rate]))", in_dollars),
    "sumproduct_of_lines": ("=SUMPRODUCT(work!B2:B4,params!E1:E3)", weighted),
    "subtotal": ("=SUBTOTAL(9,[amount])", lent()),
    "subtotal_of_what_is_shown": ("=SUBTOTAL(109,[amount])", lent()),
    "subtotal_skips_subtotals": ("=SUBTOTAL(9,work!H1:H5)", corporate + retail + mortgages),
    "if_by_a_switch": (f'=IF(params!B4="yes",{CORPORATE},{RETAIL})', corporate),
    "if_else": (f'=IF(params!B4<>"yes",{CORPORATE},{RETAIL})', retail),
    "if_positive": ("=IF(work!B2>0,work!B2,0)", corporate),
    "if_negative": ("=IF(work!B2<0,-work!B2,0)", NOTHING),
    "if_nested": ("=IF(work!B2<0,0,IF(AND(work!B3>0,work!B4>params!B3),work!B3+work!B4,work!B2))", retail + mortgages),
    "iferror": (f'=IFERROR({CORPORATE}*VLOOKUP("retail",params!D1:E3,2,0),0)', corporate * "0.75"),
    "iferror_that_falls_back": (f'=IFERROR(VLOOKUP("farm",work!A2:B4,2,FALSE),0)+{RETAIL}', retail),
    "rounded": (f"=ROUND({CORPORATE},0)", round(corporate, 0)),
    "rounded_to_thousands": (f"=ROUND({CORPORATE},-3)", round(corporate, -3)),
    "rounded_in_thousands": (f"=ROUND({RETAIL}/1000,0)", round(retail / 1000, 0)),
    "sum_of_rounded_lines": ("=SUM(work!D2:D4)", total(round(each / 1000, 0) for each in (corporate, retail, mortgages))),
    "rounded_twice": ("=ROUND(ROUND(work!B3*0.333,2)*1.07,1)", round(round(retail * "0.333", 2) * "1.07", 1)),
    "rounded_rate": ("=work!B2*ROUND(rates!B2,2)", corporate * "1.08"),
    "least": (f"=MIN({CORPORATE},{RETAIL})", min(corporate, retail)),
    "greatest": ("=MAX(work!B2:B4)", max(corporate, retail, mortgages)),
    "floor_of_zero": ("=MAX(0,work!B2-SUM([allowance]))", corporate - lent(column="allowance")),
    "floored_at_zero": ("=MAX(0,SUM([allowance])-SUM([amount]))", NOTHING),
    "capped_by_a_share": ("=MIN(SUM([allowance]),1.25%*SUMPRODUCT([amount],[weight]))", min(lent(column="allowance"), over_loans(lambda loan: money(loan) * loan.weight) * "0.0125")),
    "largest_loan": ("=MAX([amount])", max(with_amounts)),
    "smallest_loan": ("=MIN([amount])", min(with_amounts)),
    "vlookup_of_a_rate": (f'={RETAIL}*VLOOKUP("retail",params!$D$1:$E$3,2,FALSE)', retail * "0.75"),
    "vlookup_of_a_pasted_rate": ('=SUMIFS([amount],[currency],"GBP")*VLOOKUP("GBP",rates!A:B,2,FALSE)', lent(currency="GBP") * RATE_OF["GBP"]),
    "vlookup_of_a_line": ('=VLOOKUP("retail",work!A2:B4,2,FALSE)', retail),
    "vlookup_of_a_loan": ("=VLOOKUP(15,loans!A2:I37,8,FALSE)", money(LOANS[14])),
    "vlookup_of_the_first_match": ('=VLOOKUP("corp",loans!B:H,7,0)', money(LOANS[2])),
    "vlookup_in_bands": ("=work!B2*VLOOKUP(4,params!G1:H3,2,TRUE)", corporate * "0.05"),
    "hlookup": ('=HLOOKUP("south",work!K1:L4,3,FALSE)', lent(kind="retail", region="south")),
    "lookup": ("=work!B2*LOOKUP(7,params!G1:G3,params!H1:H3)", corporate / 2),
    "index_match": ("=INDEX([amount],MATCH(9,[id],0))", money(LOANS[8])),
    "index_match_both_ways": ('=INDEX(work!K2:L4,MATCH("mort",work!A2:A4,0),MATCH("west",work!K1:L1,0))', lent(kind="mort", region="west")),
    "sum_of_a_grid": ("=SUM(work!K2:L4)", lent(lambda loan: loan.kind and loan.region in ("south", "west"))),
    "sum_of_weighted_lines": ("=SUM(work!C2:C4)", weighted),
    "running_total": ("=work!E4", corporate + retail + mortgages),
    "expanding_total": ("=work!F3", corporate + retail),
    "helper_net": ('=SUMIFS([net],[kind],"corp")', corporate - lent(kind="corp", column="allowance")),
    "helper_with_a_lookup": ("=SUM([dollars])", in_dollars),
    "helper_of_a_helper": ("=SUM([risk])", over_loans(lambda loan: round(money(loan) * RATE_OF[loan.currency] * loan.weight, 2))),
    "helper_as_a_criterion": ('=SUMIFS([amount],[term],"short")', lent(lambda loan: (loan.matures - PERIOD).days <= 365)),
    "helper_with_a_branch": ("=SUM([impaired])", lent(lambda loan: loan.grade >= 6)),
    "helper_with_a_floor": ("=SUM([exposure])", over_loans(lambda loan: max(NOTHING, money(loan) - money(loan, "allowance")))),
    "helper_in_bands": ("=SUM([loss])", over_loans(lambda loan: money(loan) * band(loan.grade))),
    "helper_with_a_default": ("=SUM([mapped])", over_loans(lambda loan: money(loan) * WEIGHT_OF.get((loan.kind or "").lower(), 0))),
    "helper_joined_key": ('=SUMIF([key],"retail|south",[amount])', lent(kind="retail", region="south")),
    "all_at_once": (f'=ROUND(MAX(0,IF(params!B4="yes",{CORPORATE}+{MORTGAGES}*INDEX(params!E1:E3,MATCH("mort",params!D1:D3,0)),0)-SUMIF([grade],">5",[allowance]))/1000,1)', round((corporate + mortgages * "0.35" - lent(lambda loan: loan.grade > 5, "allowance")) / 1000, 1)),
}  # fmt: skip
ARRAY_FORMULAS = {
    "array_sum_if": ('=SUM(IF([kind]="retail",[amount],0))', retail),
    "array_sum_if_without_else": ('=SUM(IF([kind]="mort",[amount]))', mortgages),
    "array_product": ("=SUM([amount]*[weight])", over_loans(lambda loan: money(loan) * loan.weight)),
}
NOT_SUMS = {
    "ratio": ("=SUM([allowance])/SUM([amount])", lent(column="allowance").value / lent().value),
    "over_an_average": ("=SUM([allowance])/(SUM([amount])/92)", lent(column="allowance").value / lent().value * 92),
    "guarded_ratio": ("=IF(work!B3=0,0,work!B2/work!B3)", corporate.value / retail.value),
}


def honest_book(**layout):
    book = Book(**layout).put("params", A1="As of", B1=PERIOD, A2="Rate", B2=0.08, A3="Large", B3=5000, B4="yes")
    book.put("params", G1=1, H1=0.01, G2=3, H2=0.05, G3=6, H3=0.5).put("Q3 notes", C3=f"={MORTGAGES}")
    book.put("work", A1="Kind", B1="Balance", K1="south", L1="west")
    for row, (kind, weight) in enumerate(WEIGHT_OF.items(), start=2):
        book.put("params", **{f"D{row - 1}": kind, f"E{row - 1}": Decimal(weight)})
        cells = {
            "A": kind,
            "B": f"=SUMIFS([amount],[kind],A{row})",
            "C": f"=B{row}*VLOOKUP(A{row},params!$D$1:$E$3,2,FALSE)",
            "D": f"=ROUND(B{row}/1000,0)",
            "E": f"=E{row - 1}+B{row}" if row > 2 else "=B2",
            "F": f"=SUM(B$2:B{row})",
            "K": f"=SUMIFS([amount],[kind],$A{row},[region],K$1)",
            "L": f"=SUMIFS([amount],[kind],$A{row},[region],L$1)",
        }
        book.put("work", **{f"{column}{row}": content for column, content in cells.items()})
    book.put("work", H1="=B2", H2="=B3", H3="=SUBTOTAL(9,H1:H2)", H4="=B4", H5="=SUBTOTAL(9,H4:H4)")
    book.name("AsOf", "params!$B$1").name("Balances", "[amount]").name("Kinds", "[kind]")
    book.name("NetLoans", "SUM([amount])-SUM([allowance])")
    book.helper("net", "=[@amount]-[@allowance]")
    book.helper("dollars", "=[@amount]*VLOOKUP([@currency],rates!$A:$B,2,FALSE)")
    book.helper("risk", "=ROUND([@dollars]*[@weight],2)")
    book.helper("term", '=IF([@matures]-AsOf<=365,"short","long")')
    book.helper("impaired", "=IF([@grade]>=6,[@amount],0)")
    book.helper("exposure", "=MAX([@amount]-[@allowance],0)")
    book.helper("loss", "=[@amount]*VLOOKUP([@grade],params!$G$1:$H$3,2)")
    book.helper("mapped", "=[@amount]*IFERROR(INDEX(params!$E$1:$E$3,MATCH([@kind],params!$D$1:$D$3,0)),0)")
    book.helper("key", '=[@kind]&"|"&[@region]')
    for name, (formula, _) in (FORMULAS | NOT_SUMS).items():
        book.line(name, formula)
    for name, (formula, _) in ARRAY_FORMULAS.items():
        cell = book[book.line(name, formula).address(name)]
        cell.value = ArrayFormula(cell.coordinate, cell.value)
    return book


@pytest.fixture(scope="module")
def shelf(office):
    return Shelf(office, {"honest": honest_book()})


@pytest.mark.parametrize("name", FORMULAS | ARRAY_FORMULAS)
def test_an_honest_formula_is_proven_to_its_rows(shelf, name):
    line, (_, expected) = shelf["honest"][name], (FORMULAS | ARRAY_FORMULAS)[name]
    assert_proven(line, expected)
    assert not line.faults


@pytest.mark.parametrize("name", NOT_SUMS)
def test_a_ratio_is_proven_and_lists_its_rows_without_contributions(shelf, name):
    line = shelf["honest"][name]
    assert (line.status, line.why, set(line.rows.values())) == ("proven", "", {None})
    assert float(line.proof.computed) == pytest.approx(float(NOT_SUMS[name][1]), rel=1e-12)


def test_a_row_of_zero_is_listed_and_so_are_two_that_offset_each_other(shelf):
    assert shelf["honest"]["sumif"].rows["loans", "7"] == 0
    assert [shelf["honest"]["sumifs"].rows["loans", key] for key in ("9", "12")] == [750, -750]


def test_rounding_is_a_part_of_the_bridge(shelf):
    line = shelf["honest"]["rounded_to_thousands"]
    assert float(line.hop.rounding) == pytest.approx(float(round(corporate, -3).value - corporate.value), abs=1e-6)
