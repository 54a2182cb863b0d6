"""The demo bank's books: accounts and two quarters of postings, generated from a fixed seed."""

import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise
from operator import add
from typing import Any, NamedTuple, Self

from reviews.demo.products import BRANCHES, PRODUCTS, TERMS, Product

Row = dict[str, Any]
# Two customers hold more than the deposit insurance limit.
LARGE_DEPOSITS = {"MMA-0001": Decimal(330_000), "SAV-0001": Decimal(410_000)}
# Loans that a retired servicing system still accounts for. They come back from its exports.
LEGACY_BALANCE = Decimal("512040.10")
# How many days a loan is past due, at the end of each quarter.
ARREARS = {
    "MTG-0003": (35, 41),
    "MTG-0011": (0, 64),
    "HEL-0002": (48, 139),
    "HEL-0005": (33, 36),
    "CRE-0004": (72, 163),
    "CON-0002": (0, 38),
    "AGR-0003": (95, 104),
    "CNI-0002": (150, 241),
    "CNI-0007": (31, 45),
    "CNI-0009": (0, 97),
    "CSM-0001": (44, 52),
    "CSM-0002": (61, 33),
    "CSM-0003": (38, 57),
    "CSM-0004": (101, 99),
    "CSM-0005": (130, 221),
    "CSM-0006": (92, 110),
}


class Calendar(NamedTuple):
    """Three quarter-ends: that of the opening balances, that of the signed filing, and the one being closed."""

    opening: date
    prior: date
    current: date

    @classmethod
    def on(cls, today: date) -> Self:
        current = quarter_end_before(today)
        return cls(quarter_end_before(prior := quarter_end_before(current)), prior, current)


def quarter_end_before(day: date) -> date:
    return date(day.year, day.month - (day.month - 1) % 3, 1) - timedelta(days=1)


@dataclass
class Books:
    calendar: Calendar
    accounts: list[Row]
    postings: list[Row]
    legacy_loans: list[Row]

    def accounts_at(self, period: date) -> list[Row]:
        quarter = period == self.calendar.current
        return [each | {"days_past_due": ARREARS.get(each["account_id"], (0, 0))[quarter]} for each in self.accounts]

    def products_at(self, period: date) -> list[Row]:
        """Returns the mapping table. Until this quarter it wrongly had money market accounts bearing no interest."""
        mistake = {} if period == self.calendar.current else {"rc_code": "RCON6631"}
        columns = ("code", "name", "book", "rc_code", "normal_side", "exposure", "risk_weight")
        products = ({name: getattr(each, name) for name in columns} for each in PRODUCTS)
        return [product | mistake if product["code"] == "MMA" else product for product in products]


def generate(calendar: Calendar) -> Books:
    """Returns the books. Their amounts are the same for any calendar."""
    rng = random.Random(2026)
    accounts: list[Row] = []
    postings: list[Row] = []
    for product in PRODUCTS:
        opened = [_account(product, number, rng) for number in range(product.accounts)]
        accounts += opened
        postings += _PostingGenerator(product, [each["account_id"] for each in opened], rng).generate(calendar)
    # A status that the warehouse's check does not know, so that it dead-letters the entry.
    held = next(each for each in postings if each["status"] == "reversed" and each["posted_at"].date() > calendar.prior)
    held |= {"status": "held", "posted_at": datetime.combine(calendar.current, time(16), UTC)}
    postings.sort(key=lambda posting: posting["posted_at"])
    postings = [{"posting_id": f"TX{number:07}", **posting} for number, posting in enumerate(postings, start=1)]
    return Books(calendar, accounts, postings, _legacy_loans(rng))


def _account(product: Product, number: int, rng: random.Random) -> Row:
    account_id, is_own = f"{product.code}-{number + 1:04}", product.book == "ledger"
    return {
        "account_id": account_id,
        "product_code": product.code,
        "branch": "Head office" if is_own else rng.choices(list(BRANCHES), list(BRANCHES.values()))[0],
        "category": product.categories[number % len(product.categories)],
        "term": rng.choice(TERMS[: product.terms]) if product.terms else "none",
        "holder": "The bank" if is_own else f"Customer {account_id}",
    }


class _PostingGenerator:
    def __init__(self, product: Product, accounts: list[str], rng: random.Random) -> None:
        self.product, self.accounts, self.rng = product, accounts, rng
        self.balances: dict[str, Decimal] = defaultdict(Decimal)
        self.postings: list[Row] = []

    def generate(self, calendar: Calendar) -> list[Row]:
        closing = list(map(Decimal, self.product.balances))
        opening = closing[0] if closing[0] == closing[1] else closing[0] * Decimal("0.96")
        large = [LARGE_DEPOSITS.get(account, Decimal(0)) for account in self.accounts]
        shares = _random_split(opening - sum(large), len(self.accounts), self.rng)
        for account, amount in zip(self.accounts, map(add, large, shares), strict=True):
            self._post(account, amount, calendar.opening, "Balance brought forward")
        if opening != closing[1]:
            for (start, end), balance in zip(pairwise(calendar), closing, strict=True):
                self._post_activity(start, end, len(self.accounts) * (6 if self.product.book == "deposits" else 2))
                self._close_at(balance, end)
            self._post_activity(calendar.current, calendar.current + timedelta(days=1), len(self.accounts) // 8)
        return self.postings

    def _post_activity(self, start: date, end: date, count: int) -> None:
        for _ in range(count):
            account, is_increase = self.rng.choice(self.accounts), self.rng.random() < 0.5
            amount = (self.balances[account] * self.rng.randint(5, 600) / 10_000).quantize(Decimal("0.01"))
            status = "reversed" if self.rng.random() < 0.02 else "posted"
            day = start + timedelta(days=1 + int(self.rng.random() * (end - start).days))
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
