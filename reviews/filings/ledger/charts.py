"""Finds the accounts of a trial balance that a mapping names, and adds them up by line."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import cached_property, lru_cache
from math import inf
from typing import NamedTuple

import msgspec

from lineage_app.core.errors import WrongState
from lineage_app.formats.ledger.mappings import MappedLine, Sign
from lineage_app.formats.ledger.trial_balances import Account
from lineage_app.snapshots import store
from reviews.filings.ledger.documents import AccountMap, Balance, Balances
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

# An account counts once for each line that it goes into.
MAX_MATCHES = 3_000_000
_RANGE = re.compile(r"(.*?) *(?:\.\.+|…) *(.*)|(\d\S*) *(?:[–—]| to | - ) *(\d\S*)")
_HYPHENATED = re.compile(r"([0-9]+)-([0-9]+)")
_Order = tuple[tuple[float, str], ...]


class Behind(NamedTuple):
    """An account as it goes into a line."""

    number: str
    name: str
    balance: Decimal
    contribution: Decimal


class Selector(NamedTuple):
    code: str
    accounts: str


def bounds_of(selector: str) -> tuple[str, str] | None:
    """Returns a range's first and last account, or None if this is no range. Raises BadInput if it is malformed."""
    if "*" in selector[:-1]:
        raise BadInput(f"{quoted(selector)} has a * before its end. Write a prefix as 41*.")
    if not (found := _RANGE.fullmatch(selector)):
        return None
    first, last = (each for each in found.groups() if each is not None)
    if not (first and last) or "*" in last or ".." in last or (*_order(last), (inf, "")) < _order(first):
        raise BadInput(f"{quoted(selector)} is not a range. Write the first account and then the last: 2000..2299.")
    return first, last


def _order(number: str) -> _Order:
    """Returns a key by which 900 comes before 1000, and 1000-01 right after 1000."""
    return tuple(
        (int(digits), "") if digits else (-1, text) for digits, text in re.findall(r"([0-9]+)|([^0-9])", number)
    )


class Chart:
    """A trial balance's accounts, indexed so that a range or a prefix is found without going through them all."""

    def __init__(self, accounts: list[Account]) -> None:
        self.accounts, self._numbers = accounts, [account.number for account in accounts]

    def matching(self, selector: str) -> Collection[int]:
        """Returns the positions of the accounts that a number, a range or a prefix names."""
        start = bisect_left(self._numbers, selector.removesuffix("*"))
        if selector.endswith("*"):
            return range(start, bisect_left(self._numbers, f"{selector[:-1]}\U0010ffff"))
        if self._numbers[start : start + 1] == [selector]:
            return [start]
        if not (bounds := bounds_of(selector) or self._hyphenated(selector)):
            return []
        keys = _order(bounds[0]), (*_order(bounds[1]), (inf, ""))  # with the last account's subaccounts
        start, stop = (bisect_left(self._in_order, key, key=lambda at: _order(self._numbers[at])) for key in keys)
        return self._in_order[start:stop]

    def behind(self, rows: list[MappedLine]) -> list[Behind]:
        signed = ((self.accounts[at], sign) for at, sign in sorted(self._signs(rows).items()))
        return [Behind(each.number, each.name, each.balance, _signed(each.balance, sign)) for each, sign in signed]

    def unmapped(self, rules: AccountMap, codes: Collection[str]) -> list[Account]:
        """Returns the accounts that have a balance, and go into none of these lines."""
        reached: set[int] = set()
        for _, selector in _selectors(rules, codes):
            reached.update(self.matching(selector))
        return [account for at, account in enumerate(self.accounts) if account.balance and at not in reached]

    def lacking(self, rules: AccountMap, codes: Collection[str]) -> list[Selector]:
        return [each for each in _selectors(rules, codes) if not self.matching(each.accounts)]

    def balances(self, rules: AccountMap, codes: Collection[str]) -> Balances:
        """Returns these lines' balances. Raises BadInput if the mapping is too broad to add up."""
        matches = 0
        for _, selector in _selectors(rules, codes):
            if (matches := matches + len(self.matching(selector))) > MAX_MATCHES:
                raise BadInput(f"The mapping puts accounts into lines more than {MAX_MATCHES:,} times.")
        lines = {}
        for code in codes:
            signs = self._signs(rules.by_code[code])
            amount = money.total(_signed(self.accounts[at].balance, sign) for at, sign in signs.items())
            lines[code] = Balance(amount, rules.tolerance(code), len(signs))
        left = self.unmapped(rules, codes)
        return Balances(lines, len(left), money.total(each.balance for each in left), len(self.lacking(rules, codes)))

    def _signs(self, rows: list[MappedLine]) -> dict[int, Sign]:
        """Returns the sign of each account in a line. One that is named twice counts once, with the later sign."""
        return {at: row.sign for row in rows for selector in row.accounts for at in self.matching(selector)}

    def _hyphenated(self, selector: str) -> tuple[str, str] | None:
        """Returns the bounds of 2000-2299, which is a range only in a ledger whose accounts have no hyphens."""
        found = _HYPHENATED.fullmatch(selector)
        return (found[1], found[2]) if found and not self._has_hyphens else None

    @cached_property
    def _has_hyphens(self) -> bool:
        return any("-" in number for number in self._numbers)

    @cached_property
    def _in_order(self) -> list[int]:
        return sorted(range(len(self._numbers)), key=lambda at: _order(self._numbers[at]))


@lru_cache(maxsize=2)
def chart_in(accounts_file: str) -> Chart:
    if not store.is_intact(accounts_file):
        raise WrongState("The trial balance’s accounts are missing from the store, or altered. Restore a backup.")
    return Chart(msgspec.json.decode(store.path_of(accounts_file).read_bytes(), type=list[Account]))


def _selectors(rules: AccountMap, codes: Collection[str]) -> Iterator[Selector]:
    return (Selector(code, selector) for code in codes for row in rules.by_code[code] for selector in row.accounts)


def _signed(balance: Decimal, sign: Sign) -> Decimal:
    return balance if sign == Sign.DEBIT else balance.copy_negate()
