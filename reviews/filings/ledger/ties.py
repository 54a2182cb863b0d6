"""Compares one line with its balance in the ledger, with approved adjustments as reconciling items."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

from django.db import models
from django.urls import reverse

from reviews.filings.ledger.models import Tie
from tieout_engine import money
from tieout_engine.bridges import Adjusted

# With more adjustments than this, the ledger is taken to hold all of them or none.
MAX_COMBINED = 6


class State(models.TextChoices):
    TIED = "tied", "Within tolerance"
    DIFFERS = "differs", "Outside tolerance"
    UNTESTED = "untested", "No computed value yet"
    NO_BALANCE = "no_balance", "No trial balance"


BROKEN = (State.DIFFERS, State.NO_BALANCE)


class Item(NamedTuple):
    adjustment: Adjusted
    in_ledger: bool


def amounts_in(currency: str) -> Callable[[Decimal], str]:
    """Returns the function that writes an amount in full, with this currency's symbol."""
    return partial(money.in_currency, currency=currency)


@dataclass(frozen=True)
class LineTie:
    """A line beside its ledger balance: `value` plus `in_ledger`, less `balance`, leaves `difference`."""

    filing_id: int
    code: str
    label: str
    # Before adjustments and rounding. It is zero for a blank line, and None while there is nothing to compare.
    value: Decimal | None
    adjustments: list[Adjusted]
    balance: Decimal | None
    tolerance: Decimal
    # The row, where a person typed the balance. Otherwise it was read from a trial balance.
    typed: Tie | None = None
    accounts: int = 0
    is_blank: bool = False
    # Where the filed number is compared, since no computed value explains it: how far rounding can have moved that.
    allowance: Decimal = money.ZERO
    # The id of an earlier trial balance, with which the line did not tie.
    differed_from: int | None = None

    def get_absolute_url(self) -> str:
        return f"{reverse('line', args=[self.filing_id, self.code])}#ledger"

    @property
    def source(self) -> str:
        return "typed" if self.typed else "trial_balance"

    @property
    def source_in_words(self) -> str:
        if not self.typed:
            return "Trial balance"
        approval = self.typed.proposal
        return f"Typed by {self.typed.stated_by}" + (f", approved by {approval.approved_by}" if approval else "")

    @cached_property
    def held(self) -> list[Adjusted]:
        """Returns the adjustments that the ledger already holds.

        One that makes up for a late entry is in the ledger, and a reclassification for the report is not. All are taken
        to be in it, unless leaving some out is what makes the line tie.
        """
        count = len(self.adjustments)
        if count and self.value is not None and self.balance is not None:
            for size in range(count, -1, -1 if count <= MAX_COMBINED else -count):
                for some in map(list, combinations(self.adjustments, size)):
                    if self._is_within(self._left_after(some)):
                        return some
        return self.adjustments

    @property
    def items(self) -> list[Item]:
        """Returns each reconciling item, and whether the ledger holds it."""
        return [Item(each, each in self.held) for each in self.adjustments]

    @property
    def in_ledger(self) -> Decimal:
        return money.total(each.amount for each in self.held)

    @property
    def not_in_ledger(self) -> Decimal:
        return money.total(each.amount for each, is_held in self.items if not is_held)

    @cached_property
    def difference(self) -> Decimal | None:
        return self._left_after(self.held)

    @property
    def gap(self) -> Decimal:
        """Returns the size of the difference, without a computed value's floating point noise."""
        return self._size_of(self.difference)

    @cached_property
    def state(self) -> State:
        if self.balance is None:
            return State.NO_BALANCE
        if self.value is None:
            return State.UNTESTED
        return State.TIED if self._is_within(self.difference) else State.DIFFERS

    def _left_after(self, held: list[Adjusted]) -> Decimal | None:
        if self.value is None or self.balance is None:
            return None
        return money.difference(money.total([self.value, *(each.amount for each in held)]), self.balance)

    def _size_of(self, left: Decimal | None) -> Decimal:
        return money.without_noise(left, self.balance).copy_abs() if left else money.ZERO

    def _is_within(self, left: Decimal | None) -> bool:
        return self._size_of(left) <= self.tolerance + self.allowance
