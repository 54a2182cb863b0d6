"""Amounts that remember exactly what they are made of, and SQL's arithmetic on them. It imports none of the engine."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple


@dataclass(frozen=True)
class SourceRow:
    table: str
    key: str
    amount: Fraction | None


@dataclass(frozen=True)
class Typed:
    """One use of an amount that is written in the SQL. Each use is its own part, so two never cancel out of sight."""

    place: Hashable
    amount: Fraction


@dataclass(frozen=True)
class OneOf:
    """Equal amounts under MAX, DISTINCT or the like, any one of which may be credited."""

    step: int
    options: frozenset["Amount"]


Part = SourceRow | Typed | OneOf


@dataclass(frozen=True)
class Amount:
    """A value, or None for NULL, with the weight of each part. A part that came along and added nothing has weight 0.

    The value differs from the sum of the parts only by rounding.
    """

    value: Fraction | None
    weights: frozenset[tuple[Part, Fraction]] = frozenset()

    @classmethod
    def of(cls, part: SourceRow | Typed) -> "Amount":
        return cls(part.amount, frozenset({(part, Fraction(part.amount is not None))}))

    def __add__(self, other: "Amount") -> "Amount":
        both = total([self, other])
        return both * None if self.value is None or other.value is None else both

    def __mul__(self, factor: Fraction | int | None) -> "Amount":
        value = None if self.value is None or factor is None else self.value * factor
        return Amount(value, frozenset((part, weight * (factor or 0)) for part, weight in self.weights))

    def __neg__(self) -> "Amount":
        return self * -1

    def __sub__(self, other: "Amount") -> "Amount":
        return self + -other

    def compares(self, comparison: Callable[[Fraction, Fraction], bool], limit: Fraction | int | None) -> bool:
        return self.value is not None and limit is not None and comparison(self.value, limit)

    @property
    def sign(self) -> int | None:
        return None if self.value is None else (self.value > 0) - (self.value < 0)

    def rounded(self, unit: int = 1) -> "Amount":
        """Rounds halves away from zero."""
        if self.value is None:
            return self
        return Amount(Fraction(self.sign * int(abs(self.value) / unit + Fraction(1, 2)) * unit), self.weights)


NULL, ZERO = Amount(None), Amount(Fraction(0))


class Row(NamedTuple):
    """Every table of amounts has these columns, and `id` is unique."""

    id: int
    k: str | None
    amount: Amount


class Rate(NamedTuple):
    id: int
    k: str
    rate: Fraction | None


def total(amounts: Iterable[Amount]) -> Amount:
    """Adds amounts up as SUM does: NULLs are skipped, and the total of none is NULL."""
    values, weights = [], defaultdict(Fraction)
    for amount in amounts:
        if amount.value is not None:
            values.append(amount.value)
        for part, weight in amount.weights:
            weights[part] += weight
    return Amount(sum(values) if values else None, frozenset(weights.items()))


def coalesce(first: Amount, second: Amount = ZERO) -> Amount:
    return total([first, second]) if first.value is None else first


def one_of(equal: Iterable[Amount], step: int) -> Amount:
    options = frozenset(equal)
    value = next(iter(options), NULL).value
    if len(options) < 2 or value is None:
        return total(options)
    return Amount(value, frozenset({(OneOf(step, options), Fraction(1))}))


def extreme(pick: Callable, amounts: Iterable[Amount], step: int) -> Amount:
    """Returns the `min` or the `max` of some amounts, skipping NULLs."""
    amounts = list(amounts)
    value = pick((each.value for each in amounts if each.value is not None), default=None)
    return one_of((each for each in amounts if each.value == value), step)


def readings(amount: Amount) -> Iterator[dict[SourceRow | Typed, Fraction]]:
    """Yields the weights of an amount's rows and typed amounts, once for each way to credit one of its equal rows."""
    weights = dict(amount.weights)
    undecided = [part for part in weights if isinstance(part, OneOf)]
    if not undecided:
        yield weights
        return
    # The latest first, since its options may hold earlier ones, which have to be decided alike everywhere.
    latest = max(undecided, key=lambda part: part.step)
    weight = weights.pop(latest)
    rest = Amount(amount.value, frozenset(weights.items()))
    for option in latest.options if weight else [total(latest.options)]:
        yield from readings(total([rest, option * weight]))
