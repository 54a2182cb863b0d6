"""States what the tracer found at one hop, as the claims that the nudge check tests."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from tieout_engine import money
from tieout_engine.backends import values
from tieout_engine.checks.nudge.claims import Claim, InputColumn
from tieout_engine.sql.blocks import ROWS
from tieout_engine.trace.weights import SIDE, BackwardPass, Total, Totals, Trait, summed
from tieout_engine.units import Unit
from tieout_engine.walk.state import Line, Walk

# By input column: each cell's weights times its values.
Entering = dict[InputColumn, Totals]


class Claims:
    """Makes the lines' claims about one hop, from totals that are worked out once for them all."""

    def __init__(self, walk: Walk, key: str, backward: BackwardPass, entering: Entering) -> None:
        self.walk, self.key, self.backward = walk, key, backward
        self.leaving = summed(totals for column, totals in walk.worth[key].items() if column != ROWS)
        self.everything = summed(walk.worth[key].values())
        self.explained = summed([*entering.values(), *backward.constants.values()])
        self.involved = summed([self.everything, self.explained, backward.opaque])
        self.size_of = cache(self._size_of)
        self.money_columns: set[InputColumn] = set()
        # The lines that money enters, and by line any other number that the tracer gives a part in it.
        self.with_money: set[int] = set()
        self.weighted: dict[int, set[InputColumn]] = defaultdict(set)
        for column, unit in self._numbers():
            totals = entering.get(column, {})
            if unit is Unit.MONEY:
                self.money_columns.add(column)
                self.with_money.update(cell % SIDE for cell in totals)
            else:
                for cell in (cell for cell, total in totals.items() if total.gross):
                    self.weighted[cell % SIDE].add(column)

    def of(self, line: Line, carried: set[int]) -> Iterator[Claim]:
        """Yields a line's claims. There are none where no amount passes through, as for a count."""
        backward, leaving, not_sums = self.backward, self.leaving, self.walk.not_sums
        cells, columns = [line.number + side * SIDE for side in range(3)], carried - {ROWS}
        if not (present := [cell for cell in cells if cell in leaving]):
            return
        if not (amounts := self._amounts(line, columns)):
            return
        traits = line.traits | backward.traits[line.number]
        is_opaque_here = not backward.not_sums.keys().isdisjoint(cells)
        # The sides of a later ratio are sums, and test the same rows better.
        has_only_members = is_opaque_here or (line.number in not_sums and present == [line.number])
        sums = [c for c in present if c not in backward.not_sums and (c not in not_sums or leaving[c].gross)]
        for cell, is_sum in [*((cell, True) for cell in sums), *([(line.number, False)] * has_only_members)]:
            involved = self.involved.get(cell, Total())
            yield Claim(
                cell,
                is_sum,
                amounts,
                rounding=money.difference(self.everything[cell].amount, self.explained.get(cell, Total()).amount),
                gross=float(involved.gross) if is_sum else 4 * sum(map(self.size_of, columns)),
                rows=involved.rows,
                is_inexact=backward.is_inexact,
                has_rate_from_amounts=Trait.TIMES_RATIO in traits,
                credits_one=Trait.CREDITS_ONE in line.traits,
                is_multiplied_by_count=Trait.TIMES_COUNT in traits,
            )

    def _numbers(self) -> Iterator[tuple[InputColumn, Unit]]:
        """Yields each column of the inputs that can hold a number, with its unit."""
        walk, hop = self.walk, self.walk.tables[self.key].hop
        assert hop
        for index, read in enumerate(hop.reads):
            typed = zip(walk.measures[read.table], walk.content(read.table).types, strict=True)
            for n, (measure, kind) in enumerate(typed):
                if values.is_number(kind) or kind == "VARCHAR":
                    yield (index, n), measure.unit

    def _amounts(self, line: Line, columns: Collection[int]) -> frozenset[InputColumn]:
        """Returns all that is known to be money, and any other number that the tracer gives a part in the cell."""
        measures, weighted = self.walk.measures[self.key], self.weighted.get(line.number, set())
        has_money = line.number in self.with_money or any(measures[n].unit is Unit.MONEY for n in columns)
        return frozenset(self.money_columns | weighted if has_money or weighted else ())

    def _size_of(self, column: int) -> float:
        """Returns the size of one of the output's columns, which weights of 0 do not show."""
        amount = f"TRY_CAST(CAST(c{column} AS VARCHAR) AS DOUBLE)"
        [size] = self.walk.space.row(f"SELECT sum(abs({amount})) FROM {self.walk.content(self.key).relation}")
        return float(size or 0)
