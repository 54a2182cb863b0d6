"""A small bank's rows, and exact arithmetic that keeps each row's share of a result."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import total_ordering
from math import floor
from typing import NamedTuple

PERIOD = date(2026, 9, 30)


class Loan(NamedTuple):
    id: int
    kind: str | None
    region: str
    currency: str
    grade: int
    matures: date
    weight: Decimal
    amount: Decimal | None
    allowance: Decimal


class Deposit(NamedTuple):
    id: int
    product: str
    amount: Decimal


class Rate(NamedTuple):
    currency: str
    rate: Decimal


def loans(count=36):
    """With what trips a tracer: a blank, a zero, a negative, an offsetting pair, equal amounts and another case."""
    odd_amounts = {5: None, 7: "0.00", 8: "-410.20", 9: "750.00", 12: "-750.00", 15: "750.00"}
    odd_kinds = {10: None, 18: "Corp"}
    amounts = (odd_amounts.get(n, str(Decimal(n * 7919 % 1009 * 997 + n) / 100)) for n in range(1, count + 1))
    return [
        Loan(
            n,
            odd_kinds.get(n, ["corp", "retail", "mort"][n % 3]),
            ["north", "north east", "south", "west"][n % 4],
            ["USD", "EUR", "USD", "GBP", "USD"][n % 5],
            n % 7 + 1,
            PERIOD + timedelta(days=n * 53 % 800 - 60),
            Decimal(["0.20", "0.50", "1.00", "1.50", "0.00"][n * 2 % 5]),
            amount and Decimal(amount),
            Decimal(n * 331 % 97 * 103 + 1) / 100,
        )
        for n, amount in enumerate(amounts, start=1)
    ]


LOANS = loans()
DEPOSITS = [Deposit(n, ["checking", "savings"][n % 2], Decimal(n * 4567 % 811 * 389 + n) / 100) for n in range(1, 13)]
RATES = [Rate("EUR", Decimal("1.083417")), Rate("GBP", Decimal("1.271")), Rate("USD", Decimal(1))]
RATE_OF = dict(RATES)


@total_ordering
@dataclass(frozen=True, eq=False)
class Money:
    """An amount, and what each source row contributes to it. Rounding changes the amount alone."""

    value: Fraction
    shares: dict

    def __add__(self, other):
        return total([self, other])

    def __sub__(self, other):
        return self + -other

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return -self if self.value < 0 else self

    def __mul__(self, factor):
        factor = Fraction(factor)
        return Money(self.value * factor, {row: share * factor for row, share in self.shares.items()})

    def __truediv__(self, divisor):
        return self * (1 / Fraction(divisor))

    def __round__(self, places):
        unit = Fraction(10) ** -places
        size = floor(abs(self.value) / unit + Fraction(1, 2)) * unit
        return Money(size if self.value >= 0 else -size, self.shares)

    def __eq__(self, other):
        return self.value == other.value

    def __lt__(self, other):
        return self.value < other.value


NOTHING = Money(Fraction(0), {})


def total(amounts):
    value, shares = Fraction(0), defaultdict(Fraction)
    for each in amounts:
        value += each.value
        for row, share in each.shares.items():
            shares[row] += share
    return Money(value, dict(shares))


def money(row, column="amount"):
    amount = Fraction(getattr(row, column) or 0)
    return Money(amount, {("loans" if isinstance(row, Loan) else "deposits", str(row.id)): amount})


def lent(where=lambda loan: True, column="amount", rows=LOANS, **equal):
    """The sum of the loans that pass a test and have these values. As in a spreadsheet, case does not matter."""
    chosen = (each for each in rows if all(str(getattr(each, k)).lower() == str(v).lower() for k, v in equal.items()))
    return total(money(each, column) for each in chosen if where(each))


def over_loans(term, rows=LOANS):
    return total(term(each) for each in rows)


def deposited(product=None):
    return total(money(each) for each in DEPOSITS if product in (None, each.product))
