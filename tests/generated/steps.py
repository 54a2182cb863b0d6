"""What a step of a pipeline is: a piece of SQL, and a Python function that does the same to the oracle's rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from string import Formatter

from tests.generated.oracle import Amount, Rate, Row, Typed, total


@dataclass(frozen=True)
class Given:
    """What a step works on. Its SQL names each of these in braces."""

    number: int
    # The previous step's rows, and those of any earlier table.
    a: list[Row]
    b: list[Row]
    rates: list[Rate]
    # 2 or 3.
    n: int
    # One of the amounts in `a`, so that a row is exactly at the threshold.
    limit: Fraction
    # The amount that a dishonest step types in.
    sum: int
    # The ids of two rows of `a`.
    first: int
    last: int

    def typed(self, *place: Hashable, amount: float | None = None) -> Amount:
        return Amount.of(Typed((self.number, *place), Fraction(amount or self.sum)))


Function = Callable[[Given], Iterable[tuple]]


@dataclass(frozen=True)
class Step:
    sql: str
    function: Function
    # It compares or rounds amounts, so the oracle can follow it only while DuckDB's arithmetic is exact.
    compares: bool = False
    # It turns decimals into floating point.
    divides: bool = False
    # It brings `a` and `b` to one type. DuckDB then rounds to a total's decimals, so both have to be in whole cents.
    mixes: bool = False
    # The function is called with `a` in every order that this sort key allows.
    order: Callable[[Row], tuple] | None = None
    # The SQL of a hop without inputs, which the step reads as {side}.
    side: str = ""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def placeholders(self) -> set[str]:
        return {name for _, name, _, _ in Formatter().parse(self.sql) if name}


class Steps(list[Step]):
    def add(self, sql: str, **options) -> Callable[[Function], Function]:
        """Returns a decorator that pairs a function with this SQL."""

        def register(function: Function) -> Function:
            self.append(Step(sql, function, **options))
            return function

        return register


def groups(rows: Iterable[Row], key: Callable[[Row], Hashable] = lambda row: row.k) -> list[list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[key(row)].append(row)
    return list(found.values())


def summed(rows: Iterable[Row]) -> Amount:
    return total(row.amount for row in rows)


def least_id(rows: Iterable[Row]) -> int:
    return min(row.id for row in rows)


def totals(rows: Iterable[Row]) -> list[Row]:
    """Does what `SELECT min(id), k, sum(amount) … GROUP BY k` does."""
    return [Row(least_id(group), group[0].k, summed(group)) for group in groups(rows)]


def by_k(row: Row) -> tuple:
    return row.k is None, row.k or ""


def by_size(row: Row) -> tuple:
    """Sorts as `ORDER BY amount DESC` does, with NULLs last."""
    return row.amount.value is None, -(row.amount.value or 0)
