"""The demo bank's Call Report: its footing rules, edits and threshold, and the file that it was filed as."""

from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from reviews.demo.form import LINES, SCHEDULES
from tieout_engine import money
from tieout_engine.report_lines import LineKind

SLUG = "call-report"
ENTITY = "demo_bank"
# The regulator's number for it, which is made up.
RSSD = "9999999"
# Its parent, and the parent's other subsidiary.
HOLDING, TRUST = "demo_holdings", "demo_trust"
THOUSAND = Decimal(1000)
TEXTS = {
    "TEXT4087": "www.example.com",
    "RCON4088": "Yes",
    "TEXTC491": "Chief Financial Officer",
    "TEXTC492": "cfo@example.com",
    "TEXTC496": "Head of Regulatory Reporting",
    "TEXT4086": "reporting@example.com",
}

# The balance sheet's totals and their parts, without the prefix RCON.
_TOTALS = {
    "B529": "B528 -3123",
    "2170": "0081 0071 JJ34 1773 JA22 B987 5369 B529 2145 2150 2160",
    "2200": "6631 6636",
    "2948": "2200 B993 3190 2930",
    "3210": "3230 3839 3632",
    "G105": "3210 3000",
    "3300": "2948 G105",
}
_OTHER_TOTALS = {
    "1754": "0211 HT50 8496 G300 G304 1737",
    "1773": "1287 HT53 8499 G303 G307 1741",
    "2122": "F158 F159 1420 1797 5367 5368 1460 F160 F161 1590 1766 B538 K137 K207",
    "2215": "B549 2202 2203 B551 2213",
    "2385": "B550 2520 2530 B552 2236",
    "1406": "F172 F173 3493 5398 C236 C238 3499 F178 F179 1594 1606 B575 K213 K216",
    "1407": "F174 F175 3494 5399 C237 C239 3500 F180 F181 1597 1607 B576 K214 K217",
    "1403": "F176 F177 3495 5400 C229 C230 3501 F182 F183 1583 1608 B577 K215 K218",
    "D981": "D982 D983 D984 D985",
}
# Those whose ids start with V are validity edits, and the others are quality edits.
_EDITS = {
    "V100": ("cc:RCON3300 = cc:RCON2170", "Liabilities and equity have to equal assets."),
    "V110": ("cc:RCON1754 = cc:RCONJJ34", "RC-B's securities held to maturity have to agree with RC."),
    "V120": ("Abs(cc:RCON2122 - cc:RCON5369 - cc:RCONB528) <= 1000", "RC-C's loans have to agree with RC."),
    "V130": ("Abs(cc:RCON2215 + cc:RCON2385 - cc:RCON2200) <= 1000", "RC-E's deposits have to agree with RC."),
    "V140": ("cc:RCON5597 <= cc:RCONF051", "Only accounts over the limit can be uninsured."),
    "V150": ("cc:RCONF051 > 250000 * cc:RCONF052", "Accounts over the limit have to average more than it."),
    "V160": ("cc:RCON1406 + cc:RCON1407 + cc:RCON1403 <= cc:RCON2122", "Past due loans cannot exceed all loans."),
    "V170": ("ExistsNonNil(cc:TEXTC492) And ExistsNonNil(cc:TEXT4086)", "Give both contacts' e-mail addresses."),
    "V180": ('If(cc:RCON4088 = "Yes", ExistsNonNil(cc:TEXT4087), TRUE)', "Give the website that takes payments."),
    "Q200": ("cc:RCON3123 >= cc:RCON1403", "The allowance does not cover nonaccrual loans."),
    "Q210": (
        "Abs(cc:RCON6631 - cc:RCON6631[-P1Q]) <= 0.25 * cc:RCON6631[-P1Q]",
        "Noninterest-bearing deposits moved by more than a quarter.",
    ),
    "Q220": ("Abs(cc:RCON2170 - cc:RCON2170[-P1Q]) <= 0.1 * cc:RCON2170[-P1Q]", "Assets moved by more than a tenth."),
    "Q230": ("cc:RCON3230 = cc:RCON3230[-P1Q]", "Common stock changed. Say what was issued or bought back."),
    "Q240": ("cc:RCOA7204 >= 5 And cc:RCOA7206 >= 8", "A capital ratio is below that of a well capitalized bank."),
    "Q250": ("ExistingOf(cc:RCON2150, 0) <= 0.02 * cc:RCON2170", "Foreclosed property is over 2% of assets."),
}
_THRESHOLD = {"percent": "30", "amount": "100000", "count": "25", "ratio": "2"}


def definition() -> dict[str, Any]:
    return {
        "title": "Call Report",
        "schedules": [{"code": code, "title": title} for code, title in SCHEDULES.items()],
        "lines": [msgspec.to_builtins(line) | {"dataset": line.dataset and line.dataset._asdict()} for line in LINES],
        "rules": [_rule(total, parts.split()) for total, parts in (_TOTALS | _OTHER_TOTALS).items()],
        "edits": [
            {"id": name, "kind": "validity" if name[0] == "V" else "quality", "formula": formula, "message": message}
            for name, (formula, message) in _EDITS.items()
        ],
        "thresholds": [_THRESHOLD],
    }


def _rule(total: str, parts: list[str]) -> dict[str, Any]:
    return {
        "total": f"RCON{total}",
        "plus": [f"RCON{part}" for part in parts if part[0] != "-"],
        "minus": [f"RCON{part[1:]}" for part in parts if part[0] == "-"],
        "tolerance": str(THOUSAND * min((len(parts) + 1) // 2, 3)),  # each line is rounded on its own
    }


def line_totals() -> list[dict[str, str]]:
    """Returns the mapping table that says which of the balance sheet's totals each line goes into."""
    return [
        {"id": f"{total}/{part}", "total": f"RCON{total}", "part": f"RCON{part}", "sign": "plus" if adds else "minus"}
        for total in _TOTALS
        for part, adds in _parts_of(total, adds=True)
    ]


def _parts_of(code: str, *, adds: bool) -> Iterator[tuple[str, bool]]:
    if code not in _TOTALS:
        yield code, adds
    for part in _TOTALS.get(code, "").split():
        yield from _parts_of(part.removeprefix("-"), adds=adds != part.startswith("-"))


def as_filed(period: date, values: Mapping[str, Decimal]) -> bytes:
    """Returns the filing as an SDF file, whose amounts are in thousands."""
    rows = ["Call Date;Bank RSSD Identifier;MDRM #;Value;Last Update;Short Definition;Call Schedule;Line Number"]
    for line in LINES:
        if (number := values.get(line.code)) is None:
            value = TEXTS.get(line.code, "")
        elif line.kind == LineKind.AMOUNT:
            value = f"{money.in_units(money.to_nearest(number, THOUSAND), THOUSAND):f}"
        else:
            value = f"{number:.{line.decimals or 0}f}{line.unit}"
        rows.append(f"{period:%Y%m%d};{RSSD};{line.code};{value};;{line.title};{line.schedule};{line.number}")
    return "\r\n".join([*rows, ""]).encode()
