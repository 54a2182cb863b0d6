"""The lines of the demo bank's Call Report: a part of form 041, with captions of our own."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from string import ascii_lowercase
from typing import Any

from msgspec.structs import replace

from reviews.demo.products import TERMS
from tieout_engine.names import Name
from tieout_engine.report_lines import Line, LineKind, Place

Selector = dict[str, Any]
SCHEDULES = {
    "RC": "Balance sheet",
    "RC-B": "Securities",
    "RC-C": "Loans",
    "RC-E": "Deposits",
    "RC-M": "Memoranda",
    "RC-N": "Past due and nonaccrual loans",
    "RC-O": "Deposit insurance",
    "RC-R": "Regulatory capital",
    "SUP": "Loan maturities",
    "CI": "Contacts",
}
DEPOSITS, BALANCES, TOTALS, CAPITAL = "rc_deposits", "rc_balances", "rc_totals", "rc_capital"

_BALANCE_SHEET = [
    ("1.a", "0081", "Cash and due from banks > Currency, coin and balances without interest", BALANCES),
    ("1.b", "0071", "Cash and due from banks > Balances that earn interest", BALANCES),
    ("2.a", "JJ34", "Securities > Held to maturity", BALANCES),
    ("2.b", "1773", "Securities > Available for sale", BALANCES),
    ("2.c", "JA22", "Securities > Shares", BALANCES),
    ("3", "B987", "Federal funds sold", BALANCES),
    ("4.a", "5369", "Loans > Held for sale", BALANCES),
    ("4.b", "B528", "Loans > Held for investment", BALANCES),
    ("4.c", "3123", "Loans > Less: allowance for credit losses", BALANCES),
    ("4.d", "B529", "Loans > Held for investment, net", TOTALS),
    ("6", "2145", "Premises and equipment", BALANCES),
    ("7", "2150", "Foreclosed property", BALANCES),
    ("11", "2160", "Other assets", BALANCES),
    ("12", "2170", "Total assets", TOTALS),
    ("13.a", "2200", "Deposits in domestic offices", None),
    ("13.a.(1)", "6631", "Deposits in domestic offices > Noninterest-bearing", DEPOSITS),
    ("13.a.(2)", "6636", "Deposits in domestic offices > Interest-bearing", DEPOSITS),
    ("14", "B993", "Federal funds purchased", BALANCES),
    ("16", "3190", "Other borrowed money", BALANCES),
    ("20", "2930", "Other liabilities", BALANCES),
    ("21", "2948", "Total liabilities", TOTALS),
    ("24", "3230", "Common stock", BALANCES),
    ("25", "3839", "Surplus", BALANCES),
    ("26.a", "3632", "Retained earnings", BALANCES),
    ("27.a", "3210", "The bank's equity", TOTALS),
    ("27.b", "3000", "Minority interests", BALANCES),
    ("28", "G105", "Total equity", TOTALS),
    ("29", "3300", "Total liabilities and equity", TOTALS),
]
# Each category's number and code on RC-C, its caption, and its three codes on RC-N.
_LOANS = {
    "home building": ("1.a.(1)", "F158", "Secured by property > Building of homes", "F172 F174 F176"),
    "land": ("1.a.(2)", "F159", "Secured by property > Other building and land", "F173 F175 F177"),
    "farmland": ("1.b", "1420", "Secured by property > Farmland", "3493 3494 3495"),
    "equity line": ("1.c.(1)", "1797", "Secured by property > Homes > Lines of credit", "5398 5399 5400"),
    "first lien": ("1.c.(2)(a)", "5367", "Secured by property > Homes > First liens", "C236 C237 C229"),
    "junior lien": ("1.c.(2)(b)", "5368", "Secured by property > Homes > Junior liens", "C238 C239 C230"),
    "multifamily": ("1.d", "1460", "Secured by property > Apartment buildings", "3499 3500 3501"),
    "owner-occupied": ("1.e.(1)", "F160", "Secured by property > Commercial, used by its owner", "F178 F180 F182"),
    "let": ("1.e.(2)", "F161", "Secured by property > Commercial, let to others", "F179 F181 F183"),
    "farm production": ("3", "1590", "To farmers, for production", "1594 1597 1583"),
    "business": ("4", "1766", "To businesses", "1606 1607 1608"),
    "credit card": ("6.a", "B538", "To consumers > Credit cards", "B575 B576 B577"),
    "automobile": ("6.c", "K137", "To consumers > Automobiles", "K213 K214 K215"),
    "personal": ("6.d", "K207", "To consumers > Other", "K216 K217 K218"),
}
_ALSO_AT = {
    "RCON1773": Place("RC-B", "8", "B", "Available for sale"),
    "RCON3210": Place("RC-M", "1"),
    "RCON3632": Place("RC-R", "2"),
}


def _line(schedule: str, number: str, code: str, title: str, table: str, column: str = "value", **more: Any) -> Line:
    """Returns a line. Four characters stand for a code with the prefix RCON."""
    kind = LineKind.COUNT if column == "accounts" else more.pop("kind", LineKind.AMOUNT)
    code, dataset = code if len(code) > 4 else f"RCON{code}", Name("regulatory", table)
    is_total = table in (DEPOSITS, BALANCES)
    return Line(code, title, dataset, column, number=number, schedule=schedule, kind=kind, total=is_total, **more)


def _grid(
    schedule: str, table: str, columns: Mapping[str, Selector], rows: Sequence[tuple[str, str, Selector, str]]
) -> Iterator[Line]:
    """Yields a line for each code. It adds up what both its row and its column select, or counts it under "Number"."""
    for number, title, of_row, codes in rows:
        for letter, (heading, of_column), code in zip("ABCDEF", columns.items(), codes.split(), strict=False):
            place = {"form_column": letter, "column_title": heading}
            column = "accounts" if heading == "Number" else "value"
            yield _line(schedule, number, code, title, table, column, where=of_row | of_column, **place)


def _by_term(schedule: str, number: str, title: str, table: str, where: Selector, codes: str) -> Iterator[Line]:
    for letter, term, code in zip(ascii_lowercase, TERMS, codes.split(), strict=False):
        caption = f"{title}, by time to maturity > {term.capitalize()}"
        yield _line(schedule, f"{number}.{letter}", code, caption, table, where=where | {"term": term})


def _balance_sheet() -> Iterator[Line]:
    for number, code, title, table in _BALANCE_SHEET:
        where = {"code" if table == TOTALS else "rc_code": f"RCON{code}"} if table else {}
        yield _line("RC", number, code, title, table or DEPOSITS, where=where)


def _securities() -> Iterator[Line]:
    columns = {"Held to maturity": {"exposure": "held"}, "Available for sale": {"exposure": "for sale"}}
    rows = [
        ("1", "Treasuries", {"category": "treasury"}, "0211 1287"),
        ("2", "Agency bonds", {"category": "agency"}, "HT50 HT53"),
        ("3", "Municipal bonds", {"category": "municipal"}, "8496 8499"),
        ("4.a", "Backed by mortgages > Guaranteed by the government", {"category": "guaranteed"}, "G300 G303"),
        ("4.b", "Backed by mortgages > Issued by sponsored agencies", {"category": "sponsored"}, "G304 G307"),
        ("6", "Corporate bonds", {"category": "corporate"}, "1737 1741"),
        ("8", "Total", {}, "1754"),
    ]
    return _grid("RC-B", BALANCES, columns, rows)


def _loans() -> Iterator[Line]:
    for category, (number, code, title, _) in _LOANS.items():
        yield _line("RC-C", number, code, title, BALANCES, where={"category": category})
    yield _line("RC-C", "12", "2122", "Total loans", BALANCES, where={"book": "loans"})
    for number, title, exposure, codes in (
        ("M.1", "First liens on homes", "mortgages", "A564 A565 A566 A567 A568 A569"),
        ("M.2", "Other loans", "other loans", "A570 A571 A572 A573 A574 A575"),
    ):
        yield from _by_term("RC-C", number, title, BALANCES, {"exposure": exposure}, codes)
    kinds = [
        (3, "CRE", "Small commercial mortgages", 5564),
        (4, "CNI", "Small business loans", 5570),
        (7, "FRM", "Small farm mortgages", 5578),
        (8, "AGR", "Small farm operating loans", 5584),
    ]
    sizes = enumerate([("small", "Up to $100,000"), ("medium", "Up to $250,000"), ("large", "Larger")])
    rows = [
        (f"S.{number}.{'abc'[at]}", f"{title} > {band}", {"product": code, "size": size}, f"{count} {count + 1}")
        for (number, code, title, first), (at, (size, band)) in product(kinds, sizes)
        for count in [first + 2 * at]
    ]
    yield from _grid("RC-C", BALANCES, {"Number": {}, "Amount": {}}, rows)


def _deposits() -> Iterator[Line]:
    columns = {"Transaction accounts": {"kind": "transaction"}, "Other accounts": {"kind": "other"}}
    rows = [
        ("1", "Held by > People and businesses", {"category": "private"}, "B549 B550"),
        ("2", "Held by > The federal government", {"category": "federal"}, "2202 2520"),
        ("3", "Held by > States and municipalities", {"category": "state"}, "2203 2530"),
        ("4", "Held by > Domestic banks", {"category": "bank"}, "B551 B552"),
        ("5", "Held by > Foreign banks", {"category": "foreign bank"}, "2213 2236"),
        ("7", "Total", {}, "2215 2385"),
    ]
    yield from _grid("RC-E", DEPOSITS, columns, rows)
    yield _line("RC-E", "M.1", "6810", "Money market accounts", DEPOSITS, where={"product": "MMA"})
    yield _line("RC-E", "M.2", "0352", "Other savings accounts", DEPOSITS, where={"product": "SAV"})
    yield from _by_term("RC-E", "M.3", "Time deposits", DEPOSITS, {"product": "CDS"}, "HK07 HK08 HK09 HK10")


def _memoranda() -> Iterator[Line]:
    # The bank's own item. It shows a declared read of the prior quarter.
    yield _line("RC-M", "2", "DEMO0001", "Change in equity over the quarter", "rc_equity_change")
    yield _text("RC-M", "8", "TEXT4087", "The bank's website")
    yield _text("RC-M", "9", "RCON4088", "Can customers make payments on it?")


def _past_due() -> Iterator[Line]:
    columns = {
        "30 to 89 days": {"arrears": "30 to 89"},
        "90 days or more": {"arrears": "90 or more"},
        "Nonaccrual": {"arrears": "nonaccrual"},
    }
    rows = [(number, title, {"category": category}, codes) for category, (number, _, title, codes) in _LOANS.items()]
    return _grid("RC-N", BALANCES, columns, [*rows, ("9", "Total", {}, "1406 1407 1403")])


def _insurance() -> Iterator[Line]:
    rows = [
        ("1.a", "Deposit accounts > Within the insured limit", {"insurance": "within"}, "F049 F050"),
        ("1.b", "Deposit accounts > Over the insured limit", {"insurance": "over"}, "F051 F052"),
    ]
    yield from _grid("RC-O", DEPOSITS, {"Amount": {}, "Number": {}}, rows)
    yield _line("RC-O", "2", "5597", "Estimated uninsured deposits", "rc_uninsured")


def _capital() -> Iterator[Line]:
    yield _line("RC-R", "19", "RCOAP859", "Common equity tier 1 capital", CAPITAL, "capital")
    yield _line("RC-R", "26", "RCOA8274", "Tier 1 capital", CAPITAL, "capital")
    percent = {"kind": LineKind.RATIO, "unit": "%", "decimals": 4}
    yield _line("RC-R", "31", "RCOA7204", "Leverage ratio", CAPITAL, "leverage_ratio", **percent)
    yield _line("RC-R", "48", "RCOAA223", "Risk-weighted assets", CAPITAL, "weighted_assets")
    yield _line("RC-R", "49", "RCOAP793", "Common equity tier 1 ratio", CAPITAL, "capital_ratio", **percent)
    yield _line("RC-R", "50", "RCOA7206", "Tier 1 ratio", CAPITAL, "capital_ratio", **percent)
    weights = {f"Weighted {each}": {"risk_weight": each} for each in ("0%", "20%", "50%", "100%")}
    rows = [
        ("W.1", "Cash and due from banks", {"exposure": "cash"}, "D957 D958 D959 S397 D960"),
        ("W.2", "Securities held to maturity", {"exposure": "held"}, "D961 D962 D963 D964 D965"),
        ("W.3", "Securities available for sale", {"exposure": "for sale"}, "JA21 D967 D968 D969 D970"),
        ("W.4", "Home mortgages", {"exposure": "mortgages"}, "S439 H178 S441 S442 S443"),
        ("W.5", "Other loans", {"exposure": "other loans"}, "S457 S459 S460 S461 S462"),
        ("W.8", "Other assets", {"exposure": "other assets"}, "D981 D982 D983 D984 D985"),
    ]
    yield from _grid("RC-R", BALANCES, {"Total": {}, **weights}, rows)


def _supplement() -> Iterator[Line]:
    """Returns a schedule of the bank's own, whose codes are made up."""
    rows = [
        (number, title, {"category": category}, " ".join(f"DEMO{row}{column}" for column in "ABCDEF"))
        for row, (category, (number, _, title, _)) in enumerate(_LOANS.items(), start=101)
    ]
    return _grid("SUP", BALANCES, {term.capitalize(): {"term": term} for term in TERMS}, rows)


def _contacts() -> Iterator[Line]:
    yield _text("CI", "1.a", "TEXTC491", "Who signs the report > Title")
    yield _text("CI", "1.b", "TEXTC492", "Who signs the report > E-mail")
    yield _text("CI", "2.a", "TEXTC496", "Who answers questions > Title")
    yield _text("CI", "2.b", "TEXT4086", "Who answers questions > E-mail")
    yield _text("CI", "2.c", "TEXT9116", "Who answers questions > Fax")


def _text(schedule: str, number: str, code: str, title: str) -> Line:
    return Line(code, title, number=number, schedule=schedule, kind=LineKind.TEXT)


_PARTS = (
    _balance_sheet,
    _securities,
    _loans,
    _deposits,
    _memoranda,
    _past_due,
    _insurance,
    _capital,
    _supplement,
    _contacts,
)
LINES = [
    replace(line, also_at=[_ALSO_AT[line.code]]) if line.code in _ALSO_AT else line
    for part in _PARTS
    for line in part()
]
