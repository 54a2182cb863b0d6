"""Schedule RC, the balance sheet of the US Call Report, as a small bank files it on form 041."""

from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from tieout_engine import money

SLUG = "call-report-rc"
TITLE = "Call Report, Schedule RC"
ENTITY = "demo_bank"
# The regulator's number for it, which is made up.
RSSD = "9999999"
THOUSAND = Decimal(1000)

# Line, code, caption, and the dataset that computes it.
LINES = [
    ("1.a", "RCON0081", "Noninterest-bearing balances, currency and coin", "rc_ledger"),
    ("1.b", "RCON0071", "Interest-bearing balances", "rc_ledger"),
    ("2.a", "RCONJJ34", "Held-to-maturity securities", "rc_ledger"),
    ("2.b", "RCON1773", "Available-for-sale debt securities", "rc_ledger"),
    ("4.b", "RCONB528", "Loans and leases held for investment", "rc_loans"),
    ("4.c", "RCON3123", "Less: allowance for credit losses", "rc_ledger"),
    ("4.d", "RCONB529", "Loans and leases, net of allowance", "rc_loans"),
    ("6", "RCON2145", "Premises and fixed assets", "rc_ledger"),
    ("11", "RCON2160", "Other assets", "rc_ledger"),
    ("12", "RCON2170", "Total assets", "rc_assets"),
    ("13.a", "RCON2200", "Deposits in domestic offices", "rc_deposits"),
    ("13.a.(1)", "RCON6631", "Noninterest-bearing", "rc_deposits"),
    ("13.a.(2)", "RCON6636", "Interest-bearing", "rc_deposits"),
    ("16", "RCON3190", "Other borrowed money", "rc_ledger"),
    ("20", "RCON2930", "Other liabilities", "rc_ledger"),
    ("21", "RCON2948", "Total liabilities", "rc_funding"),
    ("24", "RCON3230", "Common stock", "rc_ledger"),
    ("25", "RCON3839", "Surplus", "rc_ledger"),
    ("26.a", "RCON3632", "Retained earnings", "rc_ledger"),
    ("27.a", "RCON3210", "Total bank equity capital", "rc_funding"),
    ("28", "RCONG105", "Total equity capital", "rc_funding"),
    ("29", "RCON3300", "Total liabilities and equity capital", "rc_funding"),
    # Not on Schedule RC itself. They show a declared constant, and a declared read of the prior quarter.
    ("M.a", "RCON5597", "Estimated uninsured deposits", "rc_uninsured"),
    ("M.b", "DEMO0001", "Change in equity capital over the quarter", "rc_equity_change"),
]
RULES = [
    {"total": "RCONB529", "plus": ["RCONB528"], "minus": ["RCON3123"]},
    {"total": "RCON2170", "plus": ["RCON0081", "RCON0071", "RCONJJ34", "RCON1773", "RCONB529", "RCON2145", "RCON2160"]},
    {"total": "RCON2200", "plus": ["RCON6631", "RCON6636"]},
    {"total": "RCON2948", "plus": ["RCON2200", "RCON3190", "RCON2930"]},
    {"total": "RCON3210", "plus": ["RCON3230", "RCON3839", "RCON3632"]},
    {"total": "RCON3300", "plus": ["RCON2948", "RCONG105"]},
    {"total": "RCON3300", "plus": ["RCON2170"]},
]


def definition() -> dict[str, Any]:
    lines = [
        {
            "number": number,
            "code": code,
            "title": caption,
            "dataset": {"namespace": "regulatory", "name": dataset},
            "column": "value",
            "where": {"code": code},
        }
        for number, code, caption, dataset in LINES
    ]
    return {"title": TITLE, "lines": lines, "rules": RULES}


def as_filed(period: date, values: Mapping[str, Decimal]) -> bytes:
    """Returns the filing as an SDF file, which is in thousands."""
    rows = ["Call Date;Bank RSSD Identifier;MDRM #;Value;Last Update;Short Definition;Call Schedule;Line Number"]
    filed_on = period + timedelta(days=25)
    for number, code, caption, _ in LINES:
        value = money.in_units(money.to_nearest(values[code], THOUSAND), THOUSAND)
        rows.append(f"{period:%Y%m%d};{RSSD};{code};{value:f};{filed_on:%Y%m%d};{caption};RC;{number}")
    return "\r\n".join([*rows, ""]).encode()
