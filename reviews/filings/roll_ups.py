"""Works out how an entry over a form's lines moves its totals, and whether it balances."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter

from lineage_app.core.batches import grouped
from tieout_engine import money

# By line code, an amount, or the factor that the line has in a sum.
ByCode = Mapping[str, Decimal]


def rolled_up(entered: ByCode, totals: Mapping[str, ByCode]) -> dict[str, Decimal]:
    """Returns how each total moves, parts before their totals. One that is in the entry moves as it is entered.

    {"A": 5} with T = A + B and G = X - T gives {"T": 5, "G": -5}.
    """
    moved, reached = dict[str, Decimal](), _reached(entered, totals)
    for code in _parts_first(reached):
        if code in reached and (amount := _sum_of(reached[code], moved | dict(entered))):
            moved[code] = amount
    return moved


def without_loops(totals: Mapping[str, ByCode]) -> dict[str, ByCode]:
    """Returns the totals, less those that only restate another."""
    _parts_first(kept := dict(totals))
    return kept


def own_amounts(amounts: ByCode, totals: Mapping[str, ByCode]) -> dict[str, Decimal]:
    """Returns each amount less what its parts hold, so that nothing is in two. The totals must have no loop.

    {"A": 5, "T": 7} with T = A + B gives {"A": 5, "T": 2}.
    """
    rest = {code: money.difference(amounts[code], _sum_of(totals[code], amounts)) for code in totals if code in amounts}
    return {**amounts, **rest}


def _reached(entered: ByCode, totals: Mapping[str, ByCode]) -> dict[str, ByCode]:
    totals_with = grouped(((part, total) for total, parts in totals.items() for part in parts), lambda pair: pair[0])
    reached, waiting = set[str](), list(entered)
    while waiting:
        new = {total for _, total in totals_with[waiting.pop()]} - reached
        reached |= new
        waiting += new
    return {total: parts for total, parts in totals.items() if total in reached}


def _parts_first(totals: dict[str, ByCode]) -> list[str]:
    """Returns the codes in the order in which they can be worked out. It takes out of `totals` what closes a loop.

    Of T = A + B and B = T - A, the one that subtracts only restates the other. Otherwise the later one goes.
    """
    rank = {code: (min(parts.values()) < 0, number) for number, (code, parts) in enumerate(totals.items())}
    while True:
        try:
            return list(TopologicalSorter(totals).static_order())
        except CycleError as loop:
            del totals[max(loop.args[1], key=rank.__getitem__)]


def keeps_footing(moved: ByCode, entered: ByCode, equations: Iterable[ByCode]) -> bool:
    """Returns whether the moves leave every equation as it was, and one of them sets entered lines against each other.

    An equation is a sum that should be zero. Rolling up keeps each total's own equation whatever is entered, so that
    alone shows nothing: there have to be more equations among the moved lines than totals that followed.
    """
    touched = {_without_sign(each) for each in equations if not moved.keys().isdisjoint(each)}
    is_tested = len(entered) > 1 and len(touched) > len(moved) - len(entered)
    return is_tested and not any(_sum_of(dict(each), moved) for each in touched)


def _without_sign(equation: ByCode) -> frozenset[tuple[str, Decimal]]:
    is_negated = equation[min(equation)] < 0
    return frozenset((code, -factor if is_negated else factor) for code, factor in equation.items())


def _sum_of(factors: ByCode, amounts: ByCode) -> Decimal:
    return money.total(money.from_units(amounts[code], factor) for code, factor in factors.items() if code in amounts)
