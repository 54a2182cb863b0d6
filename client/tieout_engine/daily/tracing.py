"""Takes every row of a daily build back to the day's inputs, and states the result as the entries of a record.

Each row that the day wrote is followed as a cell of its own. The others are followed in buckets, with a random weight
on each row. They count as carried over only if the tracer gives every weight back on one row of the earlier state, with
nothing else, and the nudge check agrees. Equal values are not enough: a row that is delivered again has a new source.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tieout_engine import money
from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.checks.nudge.claims import Claim, InputColumn
from tieout_engine.checks.output import count_differences
from tieout_engine.daily.records import Kind, TracedColumn, entries
from tieout_engine.hops.sql import SqlHop
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tables.contents import Content
from tieout_engine.trace.weights import SIDE, BackwardPass, Demand, Total, Totals, Trait, Weights, summed
from tieout_engine.units import Unit
from tieout_engine.verdicts import Unproven
from tieout_engine.walk.hop_step import slack_for
from tieout_engine.walk.state import Walk

# The cells below this number are buckets, and the others are single rows.
BUCKETS = 256
# A row in a bucket has a weight between this and its double. It is whole, so that it adds no decimals to a product.
_WEIGHT = 1_000_000
# What the nudge check may leave unexplained in one cell. A line adds up many of them, and is allowed a cent.
_ALLOWANCE = 1e-7


class ColumnTracer:
    """Traces one column of a daily build, or `ROWS`. The hop has to have passed its test, in the session in hand.

    A staging job has no earlier `state`, so it writes all of its rows.
    """

    def __init__(self, walk: Walk, key: str, hop: SqlHop, state: int | None, column: int, seed: str) -> None:
        self.space, self.hop, self.state, self.column, self.seed = walk.space, hop, state, column, seed
        reads = [read.table for read in hop.replay.hop.reads]
        self.output, self.inputs = walk.content(key), list(map(walk.content, reads))
        self.measures = [walk.measures[each] for each in reads]

    def trace(self) -> tuple[TracedColumn, Path]:
        """Returns what is known of the column as a whole, and a file of its entries. Raises Unproven."""
        self._follow(self._likely_origins())
        if touched := self._touched_buckets():
            is_written = f"cell >= {BUCKETS} OR {values.is_among('cell', touched)}"
            self._follow(f"SELECT _row, earlier, {is_written} AS is_written FROM {self.rows}")
        _require(not self._touched_buckets())
        self._check_carried()
        self._check_constants()
        backward, leaving = self.backward, self._totals(self.demand, None, self.column)
        entering = {
            (index, n): self._totals(weights, index, n)
            for index, each in backward.inputs.items()
            for n, weights in each.items()
        }
        explained = summed([*entering.values(), *backward.constants.values()])
        self._check_sums(leaving, summed([explained, backward.rounding]))
        file = self.space.file(" UNION ALL ".join(self._entries()))
        if amounts := self._amounts(entering):
            self._check_nudge(amounts, leaving, explained)
        constants = {piece: backward.advice.get(piece, "") for piece in backward.constants}
        could_change = any(Trait.COULD_BE_NONZERO in some for cell, some in backward.traits.items() if cell < BUCKETS)
        precision = backward.is_inexact, backward.is_single_precision
        return TracedColumn(bool(amounts), *precision, constants, could_change), file

    def _likely_origins(self) -> str:
        """Returns a query of each row, the `earlier` one that it seems to go on from, and whether it `is_written`."""
        n, output = self.column, self.output

        def with_values(content: Content) -> str:
            # The tracer is never asked for an empty value, and would give weights to the other terms of an empty sum.
            return content.relation if n == ROWS else f"(FROM {content.relation} WHERE c{n} IS NOT NULL)"

        numbered = Weights(f"SELECT 0 AS cell, _row, _row + 1 AS weight FROM {(new := with_values(output))}")
        if self.state is None or not (found := self._on_state(self.hop.follow_back({n: numbered}, self.space)).get(n)):
            return f"SELECT _row, CAST(NULL AS BIGINT) AS earlier, TRUE AS is_written FROM {new}"
        old = with_values(state := self.inputs[self.state])
        links = f"SELECT TRY_CAST(weight AS BIGINT) - 1 AS number, min(_row) AS _row FROM ({found.query}) GROUP BY 1"
        rows = f"{new} o LEFT JOIN (FROM ({links}) JOIN {old} USING (_row)) s ON number = o._row"
        is_written = "s._row IS NULL"
        if n != ROWS:
            ours, theirs = output.types[n], state.types[n]
            sides = values.comparable(f"o.c{n}", ours, theirs), values.comparable(f"s.c{n}", theirs, ours)
            is_written += f" OR {' IS DISTINCT FROM '.join(sides)}"
        return f"SELECT o._row, s._row AS earlier, {is_written} AS is_written FROM {rows}"

    def _follow(self, origins: str) -> None:
        """Gives each row its cell and its weight, and takes those back across the hop."""
        space, listed = self.space, self.space.table(origins)
        count, written = space.row(f"SELECT coalesce(max(_row), 0) + 1, count(*) FILTER (is_written) FROM {listed}")
        _require(BUCKETS + written <= SIDE)
        random = f"{_WEIGHT} + CAST(hash(_row, {values.literal(self.seed)}) % {_WEIGHT} AS BIGINT)"
        self.rows = parquet(
            space.file(
                f"SELECT _row, earlier, {BUCKETS - 1} + row_number() OVER (ORDER BY _row) AS cell, "
                f"CAST(1 AS BIGINT) AS weight FROM {listed} WHERE is_written UNION ALL "
                f"SELECT _row, earlier, _row * {BUCKETS} // {count}, {random} FROM {listed} WHERE NOT is_written"
            )
        )
        self.demand = Weights(f"SELECT cell, _row, weight FROM {self.rows}")
        self.backward = found = self.hop.follow_back({self.column: self.demand}, space)
        _require(not (found.not_sums or found.opaque or found.sides or found.stopped))
        remarks = (found.failed, found.assumptions, found.in_rates, found.weightless)
        _require(not any(chain.from_iterable(each.values() for each in remarks)))

    def _on_state(self, backward: BackwardPass) -> Demand:
        return {} if self.state is None else backward.inputs.get(self.state, {})

    def _others(self) -> Iterator[tuple[InputColumn, Weights]]:
        """Yields the weights on the inputs other than the earlier state."""
        for index, each in self.backward.inputs.items():
            yield from (((index, n), weights) for n, weights in each.items() if index != self.state)

    def _touched_buckets(self) -> set[int]:
        """Returns the buckets that have more behind them than the earlier state's rows."""
        found = self.backward
        cells = {*found.zeros, *chain.from_iterable(found.constants.values())}
        cells |= {cell for cell, total in found.rounding.items() if total.amount}
        # That a row could be other than zero matters only to a line of zero, which then crosses the day itself.
        cells |= {cell for cell, traits in found.traits.items() if traits - {Trait.COULD_BE_NONZERO}}
        for _, weights in self._others():
            cells |= weights.where(f"cell < {BUCKETS}").cells(self.space)
        return {cell for cell in cells if cell < BUCKETS}

    def _check_carried(self) -> None:
        """Requires that the earlier state has each row's weight on the row that it goes on from, and no other."""
        expected = f"SELECT cell, earlier, weight FROM {self.rows} WHERE earlier IS NOT NULL"
        found = self._on_state(self.backward)
        _require(found.keys() <= {self.column})
        traced = f"SELECT cell, _row, weight FROM ({found[self.column].query})" if found else f"{expected} LIMIT 0"
        _require(not any(count_differences(self.space, expected, traced)))

    def _check_constants(self) -> None:
        """Requires that no two rows share a row that a constant applied to, which a line would count only once."""
        if any((apart := self.backward.constants).values()):
            written = Weights(f"SELECT 0 AS cell, _row, weight FROM {self.rows} WHERE cell >= {BUCKETS}")
            whole = self.hop.follow_back({self.column: written}, self.space).constants
            for piece, totals in apart.items():
                _require(whole[piece].get(0, Total()).rows == sum(each.rows for each in totals.values()))

    def _totals(self, weights: Weights, index: int | None, column: int) -> Totals:
        content = self.output if index is None else self.inputs[index]
        return weights.times(content.relation, column, content.types).totals(self.space)

    def _check_sums(self, leaving: Totals, explained: Totals) -> None:
        for cell, involved in summed([leaving, explained]).items():
            left = money.difference(leaving.get(cell, Total()).amount, explained.get(cell, Total()).amount)
            _require(abs(left) <= slack_for(involved, self.backward))

    def _amounts(self, entering: dict[InputColumn, Totals]) -> frozenset[InputColumn]:
        """Returns the columns to nudge: all that is known to be money, and any other number with a part in a row."""
        numbers = [
            ((index, n), measure.unit is Unit.MONEY)
            for index, content in enumerate(self.inputs if self.column != ROWS else ())
            for n, (measure, kind) in enumerate(zip(self.measures[index], content.types, strict=True))
            if values.is_number(kind) or kind == "VARCHAR"
        ]
        return frozenset(
            each for each, is_money in numbers if is_money or any(t.gross for t in entering.get(each, {}).values())
        )

    def _check_nudge(self, amounts: frozenset[InputColumn], leaving: Totals, explained: Totals) -> None:
        """Runs the nudge check on every cell. A bucket's weights are brought down to the size of a line's."""

        def scaled(weights: Weights) -> Weights:
            weight = f"CAST(weight AS DOUBLE) / if(cell < {BUCKETS}, {_WEIGHT}, 1)"
            return weights.moved(f"SELECT cell, _row, {weight} AS weight FROM ({weights.query})")

        claims = []
        for cell, involved in summed([leaving, explained]).items():
            rounding = money.difference(leaving[cell].amount, explained.get(cell, Total()).amount)
            size = _WEIGHT if cell < BUCKETS else 1
            claims.append(
                Claim(
                    cell,
                    True,
                    amounts,
                    rounding / size,
                    float(involved.gross / size),
                    involved.rows,
                    self.backward.is_inexact,
                    has_rate_from_amounts=False,
                    credits_one=False,
                    is_multiplied_by_count=True,  # as a later hop may do, so no row can stand for its equals
                    allowance=_ALLOWANCE,
                )
            )
        inputs = {index: {n: scaled(w) for n, w in each.items()} for index, each in self.backward.inputs.items()}
        demand, backward = {self.column: scaled(self.demand)}, replace(self.backward, inputs=inputs)
        confirmed = self.hop.nudge(demand, backward, claims, self.space).confirmed
        _require(all(confirmed.get(each) == [] for each in claims))

    def _entries(self) -> Iterator[str]:
        col, written = self.column, f"(FROM {self.rows} WHERE cell >= {BUCKETS})"
        carried = _ranges(f"{self.rows} WHERE earlier IS NOT NULL", "_row - earlier")
        yield entries(Kind.CARRIED, carried, col=col, _row="first", size="size", input_row="first - shift")
        yield entries(Kind.WRITTEN, _ranges(written, "0"), col=col, _row="first", size="size")
        for (index, n), weights in self._others():
            rows = f"FROM ({weights.query}) w JOIN {written} r USING (cell) ORDER BY r._row, w._row"
            stated = {"input": index, "input_col": n, "input_row": "w._row", "amount": "w.weight"}
            yield f"({entries(Kind.INPUT, rows, col=col, _row='r._row', **stated)})"
        columns = {"cell": "BIGINT", "kind": "TINYINT", "size": "BIGINT", "amount": "VARCHAR", "note": "VARCHAR"}
        remarks = values.relation_of(columns, (each for each in _remarks(self.backward) if each[0] >= BUCKETS))
        rows = f"FROM {remarks} JOIN {written} USING (cell) ORDER BY kind, note, _row"
        yield f"({entries('kind', rows, col=col, _row='_row', size='size', amount='amount', note='note')})"


def _remarks(backward: BackwardPass) -> Iterator[tuple[int, Kind, int | None, str | None, str | None]]:
    """Yields the cell, kind, size, amount and note of each entry that is about no row of an input."""
    for cell, total in backward.rounding.items():
        if total.amount:
            yield cell, Kind.ROUNDING, None, f"{total.amount:f}", None
    for piece, totals in backward.constants.items():
        yield from ((cell, Kind.CONSTANT, each.rows, f"{each.amount:f}", piece) for cell, each in totals.items())
    yield from ((cell, Kind.ZERO, None, None, piece) for cell, piece in backward.zeros.items())
    yield from ((cell, Kind.TRAIT, None, None, each.name) for cell, some in backward.traits.items() for each in some)


def _ranges(rows: str, shift: str) -> str:
    """Returns a FROM clause of the `first` row and the `size` of each unbroken range of rows with one `shift`."""
    stretch = f"_row - row_number() OVER (PARTITION BY {shift} ORDER BY _row)"
    marked = f"SELECT _row, {shift} AS shift, {stretch} AS stretch FROM {rows}"
    return (
        f"FROM (SELECT min(_row) AS first, count(*) AS size, shift FROM ({marked}) GROUP BY shift, stretch ORDER BY 1)"
    )


def _require(holds: bool) -> None:
    if not holds:
        raise Unproven("A record cannot stand for the column.")
