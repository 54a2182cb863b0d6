"""Boxes joined by edges, as `web/diagram.html` draws them: the lineage graph, a line's trace and an item pipeline."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import east_asian_width

from lineage_app.core.web.layout import Arc, Direction, LayoutError, Point, Shape, lay_out

ROW_HEIGHT, LINE_HEIGHT, PADDING, ICON_WIDTH = 24, 15, 12, 20
# The sizes of the fonts in diagram.css, in pixels. Bold text counts as larger.
TITLE_EM, STATUS_EM, NOTE_EM, ROW_EM = 14.5, 12.7, 11, 11.7
# Up to this many edges between rows go around the boxes. More would pull the layout apart, so they pass behind.
MAX_ROUTED_BETWEEN_ROWS = 16

logger = logging.getLogger(__name__)


class Handle(NamedTuple):
    """A button on one side of a box."""

    side: str
    text: str
    label: str
    address: str
    is_open: bool

    @property
    def width(self) -> int:
        return max(24, 10 + 7 * len(self.text))


@dataclass(eq=False)
class Row:
    """A line of text under a box's heading."""

    text: str
    value: str = ""
    address: str = ""
    # A status, whose shape goes before the text.
    badge: str = ""
    # For a screen reader, and as a tooltip.
    label: str = ""
    style: str = ""
    id: str = ""
    y: int = 0


@dataclass(eq=False)
class Box:
    id: str
    title: str
    note: str = ""
    # A status, and what is said beside its shape.
    badge: str = ""
    status: str = ""
    # Goes at the right of the heading's last line.
    aside: str = ""
    label: str = ""
    address: str = ""
    icon: str = ""
    # Each is a class in diagram.css, without `box-`.
    styles: list[str] = field(default_factory=list)
    is_current: bool = False
    is_last: bool = False
    rows: list[Row] = field(default_factory=list)
    handles: list[Handle] = field(default_factory=list)
    # It grows if its text needs more.
    width: int = 0
    x: int = 0
    y: int = 0

    @property
    def heading_height(self) -> int:
        return self.last_line + 9

    @property
    def last_line(self) -> int:
        """Returns the baseline of the heading's last line."""
        return 19 + LINE_HEIGHT * (bool(self.note) + bool(self.status))

    @property
    def height(self) -> int:
        return self.heading_height + ROW_HEIGHT * len(self.rows)

    def width_of_text(self) -> int:
        lines = [_ems(self.note) * NOTE_EM, _ems(self.status and f"✓ {self.status}") * STATUS_EM]
        lines[bool(self.status)] += _ems(self.aside and f"  {self.aside}") * NOTE_EM
        lines += [_ems(f"{row.badge and '✓ '}{row.text}  {row.value}") * ROW_EM for row in self.rows]
        title = _ems(self.title) * TITLE_EM + ICON_WIDTH * bool(self.icon)
        return 2 * (PADDING + round(max(title, *lines) / 2))


@dataclass(eq=False)
class Edge:
    start: Box
    end: Box
    start_row: Row | None = None
    end_row: Row | None = None
    style: str = ""
    # As in `layout.Arc`.
    length: int = 1
    weight: int = 1
    path: str = ""

    @property
    def is_between_rows(self) -> bool:
        return bool(self.start_row and self.end_row)


class Diagram:
    """Constructing it places the boxes and edges. If that fails, its size stays 0 and the page says so."""

    margin = 36

    def __init__(
        self, boxes: Sequence[Box], edges: Sequence[Edge], *, direction: Direction = "LR", gaps: Point = (52, 16)
    ) -> None:
        self.boxes, self.edges, self.width, self.height = list(boxes), list(edges), 0, 0
        numbers = {box: number for number, box in enumerate(boxes)}
        for box in boxes:
            box.width = max(box.width, box.width_of_text())
            for number, row in enumerate(box.rows):
                row.y = box.heading_height + number * ROW_HEIGHT

        def end(box: Box, row: Row | None) -> tuple[int, int]:
            return numbers[box], box.rows.index(row) + 1 if row else 0

        are_few = sum(edge.is_between_rows for edge in edges) <= MAX_ROUTED_BETWEEN_ROWS
        routed = [edge for edge in edges if are_few or not edge.is_between_rows]
        shapes = [Shape(box.width, [box.heading_height, *[ROW_HEIGHT] * len(box.rows)], box.is_last) for box in boxes]
        arcs = [Arc(end(e.start, e.start_row), end(e.end, e.end_row), e.length, e.weight) for e in routed]
        try:
            layout = lay_out(shapes, arcs, direction, gaps)
        except LayoutError:
            logger.exception("A diagram of %d boxes and %d edges could not be laid out.", len(boxes), len(edges))
            return
        self.width, self.height = (each + 2 * self.margin for each in layout.size)
        for box, corner in zip(boxes, layout.corners, strict=True):
            box.x, box.y = corner
        splines = dict(zip(routed, layout.splines, strict=True))
        for edge in edges:
            edge.path = "M" + " ".join(f"{x},{y}" for x, y in splines.get(edge) or _direct(edge)).replace(" ", " C", 1)
        # The order in which the Tab key and a screen reader go through them.
        self.boxes.sort(key=lambda box: (box.x + box.width // 2, box.y) if direction == "LR" else (box.y, box.x))


def _ems(text: str) -> float:
    """Returns about how wide a text is in the widest of the usual fonts, as a multiple of the font's size."""

    def width(letter: str) -> float:
        if letter in "mwMW" or east_asian_width(letter) in "WF":
            return 0.92
        return 0.35 if letter in "fijlrtI .,:" else 0.7 if letter.isupper() else 0.6

    return sum(map(width, text))


def _direct(edge: Edge) -> list[Point]:
    def level(box: Box, row: Row | None) -> int:
        return box.y + (row.y + ROW_HEIGHT // 2 if row else box.heading_height // 2)

    left, right = edge.start.x + edge.start.width, edge.end.x
    first, last, pull = level(edge.start, edge.start_row), level(edge.end, edge.end_row), max((right - left) // 2, 60)
    return [(left, first), (left + pull, first), (right - pull, last), (right, last)]
