"""Works out what another mapping or trial balance changes, for the person who decides on it."""

from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from reviews.filings.ledger import queries
from reviews.filings.ledger.charts import chart_in
from reviews.filings.ledger.documents import AccountMap
from reviews.filings.ledger.models import TrialBalance
from reviews.filings.ledger.tasks import balances_for
from reviews.filings.ledger.ties import BROKEN, LineTie, State, amounts_in
from reviews.filings.models import Filing
from tieout_engine import money
from tieout_engine.text import counted, shortened

MAX_NAMED = 15


class LineChange(NamedTuple):
    code: str
    accounts_before: str
    accounts: str
    tolerance_before: Decimal | None
    tolerance: Decimal | None


class AccountChange(Struct, gc=False):
    number: str
    name: str
    before: Decimal | None
    balance: Decimal | None


class Effect(NamedTuple):
    # In sentences.
    details: list[str]
    # How far the balances move, ignoring signs. None where there is no trial balance to measure it on.
    amount: Decimal | None


def lines_beside(old: AccountMap, new: AccountMap) -> list[LineChange]:
    """Returns each line of either mapping as it is in both. Those that change come first."""
    lines = []
    for code in new.by_code | old.by_code:
        before, after = (each.tolerance(code) if code in each.by_code else None for each in (old, new))
        lines.append(LineChange(code, old.accounts_in_words(code), new.accounts_in_words(code), before, after))
    return sorted(lines, key=lambda line: not is_changed(line))


def is_changed(line: LineChange) -> bool:
    return (line.accounts_before, line.tolerance_before) != (line.accounts, line.tolerance)


def changes_in_words(old: AccountMap, new: AccountMap, currency: str) -> list[str]:
    """Returns a sentence for each change to a mapping, the widest tolerances first."""
    written, sentences = amounts_in(currency), []

    def described(accounts: str, tolerance: Decimal | None) -> str:
        return "not mapped" if tolerance is None else f"{shortened(accounts, 120)} within {written(tolerance)}"

    for line in sorted(filter(is_changed, lines_beside(old, new)), key=lambda line: -(line.tolerance or 0)):
        before, after = described(line.accounts_before, line.tolerance_before), described(line.accounts, line.tolerance)
        sentences.append(f"Line {line.code} was {before}, and becomes {after}.")
    source = []
    if (old.dataset, old.options) != (new.dataset, new.options):
        told = "".join(
            f", {name} {value}" for name in new.options.__struct_fields__ if (value := getattr(new.options, name))
        )
        where = (
            f"found in {new.dataset.name} in {new.dataset.namespace}{told}" if new.dataset else "given by a preparer"
        )
        source = [f"Each period’s trial balance is {where}."]
    return source + _cut(sentences, "line")


def accounts_beside(old: TrialBalance | None, new: TrialBalance) -> list[AccountChange]:
    """Returns each account of either trial balance with both its balances. Those that change come first."""
    before = {each.number: each for each in chart_in(old.accounts_file).accounts} if old else {}
    accounts = []
    for each in chart_in(new.accounts_file).accounts:
        earlier = before.pop(each.number, None)
        accounts.append(AccountChange(each.number, each.name, earlier.balance if earlier else None, each.balance))
    accounts += [AccountChange(each.number, each.name, each.balance, None) for each in before.values()]
    return sorted(accounts, key=lambda each: each.before == each.balance)


def effect_on(filings: list[Filing], rules: AccountMap, read: TrialBalance | None = None) -> Effect:
    """Returns what this mapping, with this trial balance or else the one in force, does to the filings' ties."""
    details, amounts = [], []
    for filing in filings:
        ledger, (balances, _, problem) = queries.Ledger(filing), balances_for(filing, rules, read)
        before = {tie.code: tie for tie in ledger.ties}
        typed = {tie.line.code: tie for tie in ledger.typed}
        after = {tie.code: tie for tie in queries.compared(filing, balances.lines, typed)}
        tied, broken = (sum(tie.state in each for tie in after.values()) for each in ([State.TIED], BROKEN))
        details.append(f"{filing}: {counted(tied, 'line')} would tie, and {broken:,} would not. {problem}".strip())
        pairs = [(before.get(code), after.get(code)) for code in before | after]
        moved = [pair for pair in pairs if _facts(pair[0]) != _facts(pair[1])]
        # Breaks that would go matter most, and then those that would come.
        moved.sort(key=lambda pair: [not (tie and tie.state == State.DIFFERS) for tie in pair])
        details += _cut([_in_words(old, new, filing.currency) for old, new in moved], "tie")
        amounts.append(None if problem else money.total(_movement(old, new) for old, new in moved))
    measured = [amount for amount in amounts if amount is not None]
    return Effect(details, max(measured) if measured and len(measured) == len(amounts) else None)


def _facts(tie: LineTie | None) -> object:
    return tie and (tie.balance, tie.tolerance, tie.state)


def _movement(old: LineTie | None, new: LineTie | None) -> Decimal:
    """Returns the most that the change can hide on one line: how far its balance moves, and its tolerance widens."""
    if old and new and old.balance is not None and new.balance is not None:
        return abs(new.balance - old.balance) + max(new.tolerance - old.tolerance, money.ZERO)
    return new.tolerance if new else abs(old.balance or money.ZERO) if old else money.ZERO


def _in_words(old: LineTie | None, new: LineTie | None, currency: str) -> str:
    written = amounts_in(currency)

    def described(tie: LineTie | None) -> str:
        if not tie or tie.balance is None:
            return "not tied"
        gap = f" by {written(tie.gap)}" if tie.state == State.DIFFERS else ""
        return f"{tie.state.label.lower()}{gap} against {'a typed ' if tie.typed else ''}{written(tie.balance)}"

    return f"Line {next(tie.code for tie in (old, new) if tie)} is {described(old)}, and would be {described(new)}."


def _cut(sentences: list[str], noun: str) -> list[str]:
    more = len(sentences) - MAX_NAMED
    return sentences[:MAX_NAMED] + ([f"And {counted(more, f'other {noun}')}."] if more > 0 else [])
