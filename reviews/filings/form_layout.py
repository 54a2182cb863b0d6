"""Lays a schedule's lines out as the form does: indented captions, and grids of lines by columns.

A caption is a path, such as "Deposits > In domestic offices > Interest-bearing". Each part is written once, as a
heading over the lines that share it. Consecutive rows with the same columns make one block, which is one table.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Generic, NamedTuple, TypeVar

from tieout_engine.report_lines import Line, Place, number_parts

T = TypeVar("T")
SEPARATOR = " > "
MAX_DEPTH = 5
# Where columns have no titles, this many rows in a run with only the first column are not part of a grid.
LEAST_PLAIN_ROWS = 4
_LETTERED = re.compile(r"\(Column (\w+)\)\s*(.*)", re.DOTALL | re.IGNORECASE)


class Heading(NamedTuple):
    """A column of a grid. `repeat` tells apart the items of one row that claim the same column."""

    letter: str
    title: str
    repeat: int = 0

    @property
    def order(self) -> tuple[object, ...]:
        return self.repeat, self.letter.isdigit(), len(self.letter), self.letter


@dataclass
class Row(Generic[T]):
    number: str
    path: list[str]
    items: dict[Heading, T] = field(default_factory=dict)
    # The parts of its path that no row above has written, each with its depth.
    headings: list[tuple[int, str]] = field(default_factory=list)
    # Its items in the order of its block's columns, with None where the form has no item.
    cells: list[T | None] = field(default_factory=list)

    @property
    def caption(self) -> str:
        return self.path[-1]

    @property
    def depth(self) -> int:
        return min(len(self.path) - 1, MAX_DEPTH)

    @property
    def is_plain(self) -> bool:
        return len(self.items) == 1 and all(each.letter in ("", "A") and not each.title for each in self.items)


@dataclass
class Block(Generic[T]):
    """One table. Without columns, each of its rows has one item."""

    rows: list[Row[T]]
    columns: list[Heading]


def path_of(title: str) -> list[str]:
    return [part.strip() for part in title.split(SEPARATOR)]


def lay_out(schedule: str, items: Iterable[tuple[Line, T]]) -> list[Block[T]]:
    """Returns the blocks of a schedule, given its lines in order, each with what its cell shows."""
    rows = _rows(schedule, items)
    _add_headings(rows)
    blocks = list(_blocks(rows))
    for block in blocks:
        for row in block.rows:
            row.cells = [row.items.get(each) for each in block.columns or row.items]
    return blocks


def _rows(schedule: str, items: Iterable[tuple[Line, T]]) -> list[Row[T]]:
    rows: list[Row[T]] = []
    by_caption: dict[tuple[str, str], Row[T]] = {}
    # An item from another schedule comes out of order, so it is placed by its number, once the others are there.
    for line, item in sorted(items, key=lambda each: each[0].schedule != schedule):
        place, is_visitor = line.place_in(schedule), line.schedule != schedule
        heading, row = _heading(place), None
        if heading.letter:
            # Some forms caption each cell, and some start their numbers again in each part.
            near = (
                each for each in (rows if is_visitor else rows[-1:]) if place.number and each.number == place.number
            )
            row = by_caption.get((place.number, line.title))
            row = row or next((each for each in near if heading not in each.items), None)
        if row is None:
            row = by_caption[place.number, line.title] = Row(place.number, path_of(line.title))
            rows.insert(_position(rows, place.number) if is_visitor else len(rows), row)
        elif not is_visitor and (path := path_of(line.title)) != row.path:
            row.path = row.path[: _shared(row.path, path)] or row.path
        row.items[heading._replace(repeat=sum(each[:2] == heading[:2] for each in row.items))] = item
    return rows


def _heading(place: Place) -> Heading:
    if lettered := _LETTERED.fullmatch(place.column_title):
        return Heading(lettered[1], lettered[2])
    return Heading(place.form_column, place.column_title)


def _position(rows: Sequence[Row[T]], number: str) -> int:
    later = (at for at, row in enumerate(rows) if number and number_parts(row.number) > number_parts(number))
    return next(later, len(rows))


def _shared(one: list[str], other: list[str]) -> int:
    """Returns how many parts two paths share at their start."""
    differing = (at for at, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differing, min(len(one), len(other)))


def _add_headings(rows: Sequence[Row[T]]) -> None:
    above: list[str] = []
    for row in rows:
        parents = list(enumerate(row.path[:-1]))[_shared(above, row.path) :]
        row.headings, above = [(min(depth, MAX_DEPTH), part) for depth, part in parents], row.path


def _blocks(rows: Sequence[Row[T]]) -> Iterator[Block[T]]:
    has_titles = any(heading.title for row in rows for heading in row.items)
    runs = [(is_plain, list(run)) for is_plain, run in groupby(rows, lambda row: row.is_plain)]
    grid: list[Row[T]] = []
    for is_plain, run in runs:
        is_lettered = all(heading.letter for row in run for heading in row.items)
        if is_plain and (has_titles or len(runs) == 1 or len(run) >= LEAST_PLAIN_ROWS or not is_lettered):
            yield from _grids(grid)
            yield Block(run, [])
            grid = []
        else:
            grid += run
    yield from _grids(grid)


def _grids(rows: Sequence[Row[T]]) -> Iterator[Block[T]]:
    """Yields a new grid wherever a column's letter takes another title."""
    grids: list[tuple[dict[str, str], list[Row[T]]]] = []
    for row in rows:
        own = {each.letter: each.title for each in row.items}
        if not grids or any(grids[-1][0].get(letter, title) != title for letter, title in own.items()):
            grids.append(({}, []))
        grids[-1][0].update(own)
        grids[-1][1].append(row)
    for _, some in grids:
        columns = dict.fromkeys(each for row in some for each in row.items)
        yield Block(some, sorted(columns, key=lambda each: each.order))
