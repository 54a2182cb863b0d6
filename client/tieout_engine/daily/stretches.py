"""Takes weights back across a stretch of daily builds, in a few queries of their records. It opens no state between."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from tieout_engine.backends import values
from tieout_engine.daily.records import Kind, Record
from tieout_engine.tables.stacks import SPAN, Stack
from tieout_engine.trace.weights import BackwardPass, Demand, Total, Totals, Trait, Weights, add_to
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace

# The number of the day before the first.
BEFORE = -1


class Day(NamedTuple):
    key: str
    record: Record
    # The keys of its inputs, and of the one that is its earlier state.
    inputs: list[str]
    state: str = ""
    # For a day's staging, which has no earlier state: the number of its table's first row, in a stack of them.
    start: int = 0


@dataclass
class Followed:
    """Holds the result of crossing a stretch. Days go by their numbers, from 0 for the earliest."""

    # By day: all that is not from rows.
    passes: list[BackwardPass]
    # By column and cell: the earliest day whose table has any of its rows.
    since: dict[int, dict[int, int]] = field(default_factory=dict)
    # The weights on the state before the first day, and on each stack of the other inputs.
    opening: Demand = field(default_factory=dict)
    stacks: list[Demand] = field(default_factory=list)
    is_inexact: bool = False


def follow_stretch(days: Sequence[Day], demand: Demand, stacks: Sequence[Stack], space: Workspace) -> Followed:
    """Takes the weights on the last day's table back to the `stacks`, which hold all of the days' other inputs.

    If the days are staging runs, the weights are on a stack of all their tables.
    """
    followed, waiting = (
        Followed([BackwardPass() for _ in days]),
        [defaultdict[int, list[Weights]](list) for _ in stacks],
    )
    places = {key: (number, nth * SPAN) for number, stack in enumerate(stacks) for nth, key in enumerate(stack.keys)}
    inputs = values.relation_of(
        {"day": "INTEGER", "input": "INTEGER", "stack": "INTEGER", "start": "BIGINT"},
        [
            (n, index, *places[key])
            for n, day in enumerate(days)
            for index, key in enumerate(day.inputs)
            if key in places
        ],
    )
    files = values.parquet(*(day.record.file for day in days))
    for column, weights in demand.items():
        entries = space.table(f"SELECT CAST(file_index AS INTEGER) AS day, * FROM {files} WHERE col = {column}")
        ranges = _in_last_table(entries, len(days), space) if days[0].state else _in_stack(entries, days)
        steps = f"SELECT day, _row, place, unnest(range(size)) AS step FROM {ranges}"
        threads = f"SELECT day, _row + step AS _row, place + step AS place FROM ({steps})"
        met = space.table(
            f"SELECT cell, day, t._row, weight FROM ({weights.query}) w LEFT JOIN ({threads}) t ON w._row = t.place"
        )
        if space.count(f"FROM {met} WHERE day IS NULL"):
            raise Unproven("A line has a row with an empty value, which no record follows.")
        followed.since[column] = dict(space.rows(f"SELECT cell, min(day) FROM {met} GROUP BY cell"))
        if BEFORE in followed.since[column].values():
            opening = weights.moved(f"SELECT cell, _row, weight FROM {met} WHERE day = {BEFORE}")
            followed.opening[column] = opening.in_file(space)
        is_inexact = any(traced.is_inexact for day in days if (traced := day.record.summary.columns[column]))
        weights = Weights(weights.query, weights.scale, False, weights.is_inexact or is_inexact)
        followed.is_inexact |= weights.is_inexact
        rows = f"{met} JOIN (FROM {entries} WHERE kind > {Kind.WRITTEN}) USING (day, _row)"
        _note_remarks(followed, weights, rows, space)
        listed = "stack, input_col, cell, weight, amount, start + input_row AS place"
        on_inputs = space.table(f"SELECT {listed} FROM {rows} JOIN {inputs} USING (day, input)")
        for stack, n, scale in space.rows(f"SELECT stack, input_col, {_SCALE} FROM {on_inputs} GROUP BY 1, 2"):
            chosen = f"{on_inputs} WHERE stack = {stack} AND input_col = {n}"
            waiting[stack][n].append(_times_amount(weights, "place", chosen, scale))
    for each in waiting:
        added = {n: Weights.added_up(several) for n, several in sorted(each.items())}
        followed.stacks.append({n: w.moved(f"{w.query} ORDER BY _row").in_file(space) for n, w in added.items()})
    return followed


_SCALE = "max(length(split_part(amount, '.', 2)))"


def _times_amount(weights: Weights, row: str, rows: str, scale: int | None, also: str = "") -> Weights:
    return weights.multiplied(row, rows, [("amount", f"DECIMAL(38,{scale or 0})")], also=also)


def _note_remarks(followed: Followed, weights: Weights, rows: str, space: Workspace) -> None:
    """Gives each day's pass the rounding, constants, zeros and traits of the rows that it wrote."""
    with_amounts = f"{rows} WHERE kind IN ({Kind.ROUNDING}, {Kind.CONSTANT}) AND weight <> 0"
    [scale] = space.row(f"SELECT {_SCALE} FROM {with_amounts}")
    amounts = _times_amount(weights, "day", with_amounts, scale, also=", note, size")
    followed.is_inexact |= scale is not None and amounts.is_inexact
    sums = "sum(weight), sum(abs(weight)), sum(coalesce(size, 1))"
    query = f"SELECT _row, note, cell, {sums} FROM ({amounts.query}) GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
    for day, piece, cell, amount, gross, count in space.rows(query) if scale is not None else ():
        backward = followed.passes[day]
        totals: Totals = backward.rounding if piece is None else backward.constants[piece]
        add_to(totals, {cell: Total(Decimal(amount), Decimal(gross), count)})
    # A row with the weight 0 still meets its factors, but has no part in whether the cell is zero.
    applies = f"weight <> 0 OR (kind = {Kind.TRAIT} AND note <> '{Trait.COULD_BE_NONZERO.name}')"
    notes = f"SELECT day, kind, note, list(DISTINCT cell) FROM {rows} WHERE kind >= {Kind.ZERO} AND ({applies})"
    for day, kind, note, cells in space.rows(f"{notes} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"):
        if kind == Kind.ZERO:
            followed.passes[day].zeros |= dict.fromkeys(cells, note)
        else:
            followed.passes[day].meet(Trait[note], cells)


def _in_stack(entries: str, days: Sequence[Day]) -> str:
    """Returns a relation of the `place` in a stack of each range of rows that a staging run wrote."""
    starts = values.relation_of({"day": "INTEGER", "start": "BIGINT"}, list(enumerate(day.start for day in days)))
    return f"(SELECT *, start + _row AS place FROM {entries} JOIN {starts} USING (day) WHERE kind = {Kind.WRITTEN})"


def _in_last_table(entries: str, day_count: int, space: Workspace) -> str:
    """Returns a table of where the rows that each `day` wrote are in the last day's table, if they still are.

    The `size` rows from its `_row` start at `place`. The rows of the state before the first day are under `BEFORE`.

    The days start as blocks of one, and neighbours are joined until one block is left. A block lists ranges of rows by
    their places in its last table. Those of the table before it are its map, which the earlier block's go through.
    """
    is_map = f"kind = {Kind.CARRIED}"
    ranges = space.table(
        f"SELECT day AS block, if({is_map}, {BEFORE}, day) AS day, if({is_map}, input_row, _row) AS _row, "
        f"_row AS place, size FROM {entries} WHERE kind IN ({Kind.CARRIED}, {Kind.WRITTEN})"
    )
    last = day_count - 1
    while last:
        moves, is_later_map = f"block % 2 = 0 AND block < {last}", f"block % 2 = 1 AND day = {BEFORE}"
        joined = space.table(f"""
            WITH maps AS MATERIALIZED (
                SELECT block - 1 AS block, _row AS start, place, size,
                       row_number() OVER (PARTITION BY block ORDER BY _row) AS nth
                FROM {ranges} WHERE {is_later_map}
            ), overlapping AS (
                SELECT r.*, unnest(range(coalesce(a.nth, 1), b.nth + 1)) AS nth FROM (FROM {ranges} WHERE {moves}) r
                ASOF LEFT JOIN maps a ON r.block = a.block AND r.place >= a.start
                ASOF JOIN maps b ON r.block = b.block AND r.place + r.size > b.start
            ), cut AS (
                SELECT block, day, _row - r.place AS back, m.place - start AS onward,
                       greatest(r.place, start) AS low, least(r.place + r.size, start + m.size) AS high
                FROM overlapping r JOIN maps m USING (block, nth)
            )
            SELECT block // 2 AS block, day, low + back AS _row, low + onward AS place, high - low AS size
            FROM cut WHERE low < high
            UNION ALL SELECT block // 2, day, _row, place, size FROM {ranges} WHERE NOT ({moves} OR {is_later_map})""")
        space.rows(f"DROP TABLE {ranges}")
        ranges, last = joined, last // 2
    return ranges
