"""States what the tracer found at one hop, as the claims that the nudge check tests."""

from collections.abc import Iterator

from tieout_engine import money
from tieout_engine.backends import values
from tieout_engine.checks.nudge.claims import Claim, InputColumn
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.units import Unit
from tieout_engine.trace.weights import SIDE, BackwardPass, Total, Totals, Trait, summed
from tieout_engine.walk.state import Line, Walk

# By input column: each cell's weights times its values.
Entering = dict[InputColumn, Totals]


def claims_of(walk: Walk, key: str, line: Line, backward: BackwardPass, entering: Entering) -> Iterator[Claim]:
    """Yields a line's claims about one hop. There are none where no amount passes through, as for a count."""
    cells = [line.number + side * SIDE for side in range(3)]
    leaving = summed(totals for column, totals in walk.worth[key].items() if column != ROWS)
    if not (present := [cell for cell in cells if cell in leaving]):
        return
    if not (amounts := _amounts(walk, key, line, entering, cells)):
        return
    traits, everything = line.traits | backward.traits[line.number], summed(walk.worth[key].values())
    is_opaque_here = not backward.not_sums.keys().isdisjoint(cells)
    # The sides of a later ratio are sums, and test the same rows better.
    has_only_members = is_opaque_here or (line.number in walk.not_sums and present == [line.number])
    sums = [c for c in present if c not in backward.not_sums and (c not in walk.not_sums or leaving[c].gross)]
    for cell, is_sum in [*((cell, True) for cell in sums), *([(line.number, False)] * has_only_members)]:
        rows, constants = summed(entering.values()), summed(backward.constants.values())
        involved = summed([everything, rows, constants, backward.opaque]).get(cell, Total())
        explained = summed([rows, constants]).get(cell, Total())
        yield Claim(
            cell,
            is_sum,
            amounts,
            rounding=money.difference(everything[cell].amount, explained.amount),
            gross=float(involved.gross) if is_sum else _size_of_values(walk, key, line),
            rows=involved.rows,
            is_inexact=backward.is_inexact,
            has_rate_from_amounts=Trait.TIMES_RATIO in traits,
            credits_one=Trait.CREDITS_ONE in line.traits,
            is_multiplied_by_count=Trait.TIMES_COUNT in traits,
        )


def _amounts(walk: Walk, key: str, line: Line, entering: Entering, cells: list[int]) -> frozenset[InputColumn]:
    """Returns all that is known to be money, and any other number that the tracer gives a part in the cell."""
    hop = walk.tables[key].hop
    assert hop
    money_columns, weighted, has_money = set(), set(), False
    for index, read in enumerate(hop.reads):
        for n, (measure, kind) in enumerate(
            zip(walk.measures[read.table], walk.content(read.table).types, strict=True)
        ):
            totals = [entering[index, n][cell] for cell in cells if cell in entering.get((index, n), ())]
            if not (values.is_number(kind) or kind == "VARCHAR"):
                continue
            if measure.unit is Unit.MONEY:
                money_columns.add((index, n))
                has_money |= bool(totals)
            elif any(each.gross for each in totals):
                weighted.add((index, n))
    has_money |= any(n != ROWS and walk.measures[key][n].unit is Unit.MONEY for n in walk.carried(key, line))
    return frozenset(money_columns | weighted if has_money or weighted else ())


def _size_of_values(walk: Walk, key: str, line: Line) -> float:
    """Returns the size of the output's columns that the cell comes through, which weights of 0 do not show."""
    content, total = walk.content(key), 0.0
    for n in walk.carried(key, line) - {ROWS}:
        [size] = walk.space.row(f"SELECT sum(abs(TRY_CAST(CAST(c{n} AS VARCHAR) AS DOUBLE))) FROM {content.relation}")
        total += size or 0
    return 4 * total
