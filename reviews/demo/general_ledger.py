"""The demo bank's general ledger: its trial balances, and the mapping of its accounts to lines."""

import csv
import io
from decimal import Decimal
from typing import Any

from reviews.demo.books import LEGACY_BALANCE
from reviews.demo.products import PRODUCTS

LATE_INVOICE = Decimal("6400.00")
# This quarter's entries that the warehouse does not have: the account debited, the one credited, and the amount.
_MANUAL_ENTRIES = [
    (1610, 2810, LATE_INVOICE),  # an approved adjustment makes up for it
    (2010, 2990, Decimal("12.50")),  # within the tolerance
    (1810, 2990, Decimal("2750.00")),  # the break
]
_NAMES = {each.ledger_account: each.name for each in PRODUCTS}
_NAMES |= {1490: "Automobile loans, retired system", 2990: "Suspense"}
_ACCOUNTS = {
    "RCON0081": ("1000..1099", "debit"),
    "RCON0071": ("1100..1199", "debit"),
    "RCONJJ34": ("1200..1249", "debit"),
    "RCON1773": ("1250..1299", "debit"),
    "RCON5369": ("1400", "debit"),
    "RCONB528": ("1410..1589", "debit"),
    "RCON3123": ("1590", "credit"),
    "RCON2145": ("1600..1699", "debit"),
    "RCON2160": ("1800..1899", "debit"),
    "RCON2200": ("2000..2299", "credit"),
    "RCON3190": ("2500..2599", "credit"),
    "RCON2930": ("2800..2899", "credit"),
    "RCON3230": ("3010", "credit"),
    "RCON3839": ("3020", "credit"),
    "RCON3632": ("3100..3199", "credit"),
}


def mapping() -> dict[str, Any]:
    lines = [
        {"code": code, "accounts": [accounts], "sign": sign, "tolerance": "50.00"}
        for code, (accounts, sign) in _ACCOUNTS.items()
    ]
    return {"reason": "It follows the chart of accounts. Suspense is cleared before each filing.", "lines": lines}


def trial_balance(*, is_current: bool) -> bytes:
    """Returns the trial balance of the current quarter or of the prior one, as a CSV file."""
    balances = dict.fromkeys(sorted(_NAMES), Decimal(0)) | {1490: LEGACY_BALANCE}
    for each in PRODUCTS:
        balances[each.ledger_account] = Decimal(each.balances[is_current]) * (1 if each.normal_side == "debit" else -1)
    for debited, credited, amount in _MANUAL_ENTRIES if is_current else ():
        balances[debited] += amount
        balances[credited] -= amount
    rows = [(number, _NAMES[number], max(net, 0), max(-net, 0)) for number, net in balances.items() if net]
    csv.writer(file := io.StringIO()).writerows([("Account", "Name", "Debit", "Credit"), *rows])
    return file.getvalue().encode()
