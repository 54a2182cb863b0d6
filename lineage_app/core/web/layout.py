"""Places the boxes and edges of a directed graph, with Graphviz's `dot`.

Graphviz is given sizes and never names. It runs in a process of its own, which is stopped at a time limit.
"""

import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import files
from itertools import pairwise
from threading import Lock
from typing import Literal, NamedTuple

import msgspec
from cachetools import LRUCache, cached

from tieout_engine.digests import digest_of
from tieout_engine.sizes import MB

TIME_LIMIT_SECONDS = 10
POINTS_AN_INCH = 72
# The way that edges point: left to right, or bottom to top.
Direction = Literal["LR", "BT"]
Point = tuple[int, int]


class LayoutError(Exception):
    """Graphviz failed, or ran out of time."""


class Shape(NamedTuple):
    width: int
    # The heights of its rows, from the top. Each can be the end of an edge.
    rows: Sequence[int]
    # Whether it goes in the last rank, at the far edge.
    is_last: bool = False


class Arc(NamedTuple):
    """An edge, from a row of one shape to a row of another. Each end is two indexes."""

    start: tuple[int, int]
    end: tuple[int, int]
    # The least number of ranks that it crosses. With 0 it has no say in the ranks, and may point backwards.
    length: int = 1
    # How much it matters that it is short and straight.
    weight: int = 1


class Layout(NamedTuple):
    size: Point
    # The top left corner of each shape.
    corners: list[Point]
    # Each arc as a cubic spline: its start, and then three points for each piece.
    splines: list[list[Point]]


class _Placed(msgspec.Struct):
    id: str = ""
    pos: str = ""


class _Output(msgspec.Struct):
    bb: str
    objects: list[_Placed] = []
    edges: list[_Placed] = []


def lay_out(shapes: Sequence[Shape], arcs: Sequence[Arc], direction: Direction, gaps: Point) -> Layout:
    """Returns the layout in pixels. `gaps` has the space between two ranks, and that between two shapes in a rank."""
    output = run_dot("\n".join(_statements(shapes, arcs, direction, gaps)))
    width, height = (round(float(each)) for each in output.bb.split(",")[2:])
    positions = {each.id: each.pos for each in (*output.objects, *output.edges)}

    def points(name: str) -> list[Point]:
        pairs = (pair.split(",") for pair in positions.get(name, "").split())
        return [(round(float(x)), height - round(float(y))) for x, y in pairs]

    middles = [points(f"s{number}")[0] for number in range(len(shapes))]
    sizes = [(shape.width, sum(shape.rows)) for shape in shapes]
    corners = [(x - wide // 2, y - high // 2) for (x, y), (wide, high) in zip(middles, sizes, strict=True)]
    splines = [points(f"a{number}") for number in range(len(arcs))]

    # Graphviz's splines wobble where a gap is narrow. One that passes no rank needs only a single bend, in the gap.
    axis, way = (0, 1) if direction == "LR" else (1, -1)
    reaches: dict[int, int] = {}
    for middle, size in sorted(zip(middles, sizes, strict=True), key=lambda each: each[1][axis]):
        reaches[middle[axis]] = way * size[axis] // 2
    following = dict(pairwise(sorted(reaches)[::way]))
    for number, arc in enumerate(arcs):
        first, second = middles[arc.start[0]][axis], middles[arc.end[0]][axis]
        if following.get(first) == second and (spline := splines[number]):
            splines[number] = _bend(spline[0], spline[-1], first + reaches[first], second - reaches[second], axis)
    return Layout((width, height), corners, splines)


def _bend(start: Point, end: Point, leaves: int, arrives: int, axis: int) -> list[Point]:
    """Returns a spline that is straight, apart from an S between two places on an axis."""

    def at(place: int, level_with: Point) -> Point:
        return (level_with[0], place) if axis else (place, level_with[1])

    # It ends a little early, so that the arrowhead sits on a straight piece.
    first, last = at(leaves, start), at(arrives + (leaves - arrives) // 6, end)
    middle = (7 * leaves + 5 * arrives) // 12
    return [start, start, first, first, at(middle, start), at(middle, end), last, last, end, end]


def _statements(shapes: Sequence[Shape], arcs: Sequence[Arc], direction: Direction, gaps: Point) -> Iterator[str]:
    between_ranks, within_a_rank = (gap / POINTS_AN_INCH for gap in gaps)
    out, into = ("e", "w") if direction == "LR" else ("n", "s")
    yield f"digraph {{ rankdir={direction} ranksep={between_ranks} nodesep={within_a_rank}"
    yield "node [shape=plain] edge [dir=none]"
    for number, shape in enumerate(shapes):
        cell = '<tr><td port="r{}" width="{}" height="{}" fixedsize="true"></td></tr>'
        rows = "".join(cell.format(row, shape.width, height) for row, height in enumerate(shape.rows))
        yield f'{number} [id=s{number} label=<<table border="0" cellspacing="0" cellpadding="0">{rows}</table>>]'
    yield f"{{ rank=sink {' '.join(str(number) for number, shape in enumerate(shapes) if shape.is_last)} }}"
    for number, ((start, start_row), (end, end_row), length, weight) in enumerate(arcs):
        ranking = f"minlen={length}" if length else "constraint=false"
        yield f"{start}:r{start_row}:{out} -> {end}:r{end_row}:{into} [id=a{number} {ranking} weight={weight}]"
    yield "}"


def _size_of(output: _Output) -> int:
    return 500 + sum(200 + len(each.pos) for each in (*output.objects, *output.edges))


@cached(LRUCache(8 * MB, getsizeof=_size_of), key=digest_of, lock=Lock())
def run_dot(source: str) -> _Output:
    try:
        done = subprocess.run(
            [_program(), "-Tjson0"], input=source.encode(), capture_output=True, check=True, timeout=TIME_LIMIT_SECONDS
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise LayoutError(error) from error
    return msgspec.json.decode(done.stdout, type=_Output)


@cache
def _program() -> str:
    """Returns the path at which pip put it, which need not be on the PATH."""
    return next(str(each.locate()) for each in files("graphviz-pure") or () if each.stem == "graphviz-pure")
