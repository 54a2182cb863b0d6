"""The demo bank's books: accounts and two quarters of postings, generated from a fixed seed."""

import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise
from operator import add
from typing import Any, NamedTuple

OPENING = date(2026, 3, 31)
QUARTERS = (date(2026, 6, 30), date(2026, 9, 30))
Row = dict[str, Any]


class Product(NamedTuple):
    code: str
    name: str
    book: str
    rc_code: str
    normal_side: str
    accounts: int
    # What its accounts hold at each quarter's end. Chosen so that the report balances, and foots in thousands too.
    balances: tuple[str, str]


PRODUCTS = [
    Product("CHK", "Everyday checking", "deposits", "RCON6631", "credit", 130, ("1093204.17", "1146310.28")),
    Product("SAV", "Savings", "deposits", "RCON6636", "credit", 110, ("1871118.06", "1940452.91")),
    Product("MMA", "Money market", "deposits", "RCON6636", "credit", 30, ("1102044.80", "1131130.22")),
    Product("LNS", "Term loan", "loans", "RCONB528", "debit", 40, ("2410126.44", "2598207.35")),
    Product("CSH", "Vault cash", "ledger", "RCON0081", "debit", 2, ("182040.12", "176118.40")),
    Product("FED", "Reserve account", "ledger", "RCON0071", "debit", 1, ("391072.55", "402061.09")),
    Product("HTM", "Treasuries, held", "ledger", "RCONJJ34", "debit", 4, ("520010.00", "520035.50")),
    Product("AFS", "Agency bonds, for sale", "ledger", "RCON1773", "debit", 5, ("688093.31", "701044.76")),
    Product("ACL", "Allowance", "ledger", "RCON3123", "credit", 1, ("38020.00", "40105.00")),
    Product("PRM", "Premises", "ledger", "RCON2145", "debit", 2, ("214005.20", "211012.85")),
    Product("OTA", "Accrued interest receivable", "ledger", "RCON2160", "debit", 2, ("41033.18", "44027.63")),
    Product("ADV", "Advances", "ledger", "RCON3190", "credit", 1, ("250000.00", "250000.00")),
    Product("OTL", "Accounts payable", "ledger", "RCON2930", "credit", 2, ("36014.90", "39248.02")),
    Product("STK", "Common stock", "ledger", "RCON3230", "credit", 1, ("100000.00", "100000.00")),
    Product("SUR", "Surplus", "ledger", "RCON3839", "credit", 1, ("300000.00", "300000.00")),
    Product("RET", "Retained earnings", "ledger", "RCON3632", "credit", 1, ("168018.97", "217301.25")),
]
# Two customers hold more than the deposit insurance limit.
LARGE_DEPOSITS = {"MMA-0001": Decimal(330_000), "SAV-0001": Decimal(410_000)}
# Loans that a retired servicing system still accounts for. They come back from its exports.
LEGACY_BALANCE = Decimal("512040.10")


@dataclass
class Books:
    products: list[Row]
    accounts: list[Row]
    postings: list[Row]
    legacy_loans: list[Row]


def generate() -> Books:
    rng = random.Random(2026)
    accounts: list[Row] = []
    postings: list[Row] = []
    for product in PRODUCTS:
        ids = [f"{product.code}-{number:04}" for number in range(1, product.accounts + 1)]
        holder = "The bank" if product.book == "ledger" else None
        accounts += [
            {"account_id": each, "product_code": product.code, "holder": holder or f"Customer {each}"} for each in ids
        ]
        postings += _PostingGenerator(product, ids, rng).generate()
    postings.sort(key=lambda posting: posting["posted_at"])
    postings = [{"posting_id": f"TX{number:07}", **posting} for number, posting in enumerate(postings, start=1)]
    # A status that the warehouse's consumer does not know, so that it dead-letters the entry.
    held = next(each for each in postings if each["status"] == "reversed" and each["posted_at"].month == 9)
    held["status"] = "held"
    products = [{name: getattr(each, name) for name in Product._fields[:5]} for each in PRODUCTS]
    return Books(products, accounts, postings, _legacy_loans(rng))


class _PostingGenerator:
    def __init__(self, product: Product, accounts: list[str], rng: random.Random) -> None:
        self.product, self.accounts, self.rng = product, accounts, rng
        self.balances: dict[str, Decimal] = defaultdict(Decimal)
        self.postings: list[Row] = []

    def generate(self) -> list[Row]:
        closing = list(map(Decimal, self.product.balances))
        opening = closing[0] if closing[0] == closing[1] else closing[0] * Decimal("0.96")
        large = [LARGE_DEPOSITS.get(account, Decimal(0)) for account in self.accounts]
        shares = _random_split(opening - sum(large), len(self.accounts), self.rng)
        for account, amount in zip(self.accounts, map(add, large, shares), strict=True):
            self._post(account, amount, OPENING, "Balance brought forward")
        if opening != closing[1]:
            for (start, end), balance in zip(pairwise((OPENING, *QUARTERS)), closing, strict=True):
                self._post_activity(start, end)
                self._close_at(balance, end)
            self._post_activity(QUARTERS[-1], QUARTERS[-1] + timedelta(days=3))
        return self.postings

    def _post_activity(self, start: date, end: date) -> None:
        days = (end - start).days
        for _ in range(len(self.accounts) * days // (6 if self.product.book == "deposits" else 20)):
            account, is_increase = self.rng.choice(self.accounts), self.rng.random() < 0.5
            amount = (self.balances[account] * self.rng.randint(5, 600) / 10_000).quantize(Decimal("0.01"))
            status = "reversed" if self.rng.random() < 0.02 else "posted"
            day = start + timedelta(days=self.rng.randint(1, days))
            self._post(account, amount if is_increase else -amount, day, self._narrative(is_increase), status)

    def _close_at(self, balance: Decimal, end: date) -> None:
        """Brings the product to its closing balance, with ordinary postings to the largest accounts."""
        largest = sorted(self.accounts, key=self.balances.__getitem__, reverse=True)[:25]
        difference = balance - sum(self.balances.values())
        for account, amount in zip(largest, _random_split(difference, len(largest), self.rng), strict=True):
            self._post(account, amount, end - timedelta(days=self.rng.randrange(20)), self._narrative(amount > 0))

    def _narrative(self, is_increase: bool) -> str:
        if self.product.book == "deposits":
            kinds = ["Payroll", "Check deposit", "Wire in"] if is_increase else ["Card payment", "Bill payment", "ATM"]
            return self.rng.choice(kinds)
        return ("Drawdown" if is_increase else "Repayment") if self.product.book == "loans" else "Journal entry"

    def _post(self, account: str, change: Decimal, day: date, narrative: str, status: str = "posted") -> None:
        other_side = "debit" if self.product.normal_side == "credit" else "credit"
        self.balances[account] += change if status == "posted" else 0
        self.postings.append(
            {
                "account_id": account,
                "side": self.product.normal_side if change >= 0 else other_side,
                "amount": abs(change),
                "status": status,
                "posted_at": datetime.combine(day, time(13), UTC) + timedelta(seconds=self.rng.randrange(9 * 3600)),
                "narrative": narrative,
            }
        )


def _random_split(total: Decimal, count: int, rng: random.Random) -> list[Decimal]:
    """Returns uneven amounts in cents that add up to the total."""
    weights = [round(rng.lognormvariate(7, 0.8)) for _ in range(count)]
    shares = [(total * weight / sum(weights)).quantize(Decimal("0.01")) for weight in weights[1:]]
    return [total.quantize(Decimal("0.01")) - sum(shares), *shares]


def exported_loans(books: Books, period: date) -> list[Row]:
    """Returns the retired system's export. The first has a repaid loan that was purged before the system's snapshot."""
    repaid = {"loan_ref": "000061", "borrower": "Customer L-0061", "principal": Decimal("0.00"), "state": "REPAID"}
    return books.legacy_loans + ([] if period == QUARTERS[-1] else [books.legacy_loans[0] | repaid])


def mapped_products(books: Books, period: date) -> list[Row]:
    """Returns the mapping table. In the first quarter it wrongly maps money market accounts as bearing no interest."""
    mistake = {} if period == QUARTERS[-1] else {"rc_code": "RCON6631"}
    return [product | mistake if product["code"] == "MMA" else product for product in books.products]


def _legacy_loans(rng: random.Random) -> list[Row]:
    return [
        {
            "loan_ref": f"{number:06}",
            "borrower": f"Customer L-{number:04}",
            "principal": principal,
            "booked_on": date(2019, 1, 1) + timedelta(days=rng.randrange(2400)),
            "state": "OPEN",
        }
        for number, principal in enumerate(_random_split(LEGACY_BALANCE, 60, rng), start=1)
    ]
