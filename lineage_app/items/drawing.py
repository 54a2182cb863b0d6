"""Lays a pipeline out from left to right, each node with its counts."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_app.items.models import Pipeline
from tieout_engine.formats.items import Outcome

WIDTH, GAP, RISE, HEAD, LINE, MARGIN = 200, 36, 20, 46, 18, 4
_TROUBLE = (Outcome.DEAD_LETTERED, Outcome.ERROR, Outcome.DROPPED_BY_BACKPRESSURE)


class Count(NamedTuple):
    node: str
    outcome: str
    records: int
    is_trouble: bool


@dataclass
class Box:
    id: str
    note: str
    counts: list[Count] = field(default_factory=list)
    x: int = 0
    y: int = 0

    @property
    def height(self) -> int:
        return HEAD + LINE * len(self.counts)

    @property
    def lines(self) -> list[tuple[int, Count]]:
        return [(HEAD + LINE * number + 8, count) for number, count in enumerate(self.counts)]


def counts_of(pipeline: Pipeline) -> list[Count]:
    """In the order of the report's nodes."""
    order = {node.id: number for number, node in enumerate(pipeline.report.nodes if pipeline.report else ())}
    counted = sorted(pipeline.counts, key=lambda each: order.get(each[0], len(order)))
    return [Count(node, Outcome(outcome).label, count, outcome in _TROUBLE) for node, outcome, count in counted]


class Drawing:
    box_width = WIDTH

    def __init__(self, pipeline: Pipeline) -> None:
        assert pipeline.report
        boxes = {node.id: Box(node.id, node.dataset or node.kind or node.type) for node in pipeline.report.nodes}
        for count in counts_of(pipeline):
            if count.node in boxes:
                boxes[count.node].counts.append(count)
        levels, bottoms = dict.fromkeys(boxes, 0), defaultdict[int, int](lambda: MARGIN)
        for _ in boxes:  # which bounds a cycle
            moved = {to: levels[start] + 1 for start, to in pipeline.report.edges if levels[to] <= levels[start]}
            if not moved:
                break
            levels |= moved
        columns = {level: number for number, level in enumerate(sorted(set(levels.values())))}
        for name, box in boxes.items():
            box.x, box.y = MARGIN + columns[levels[name]] * (WIDTH + GAP), bottoms[levels[name]]
            bottoms[levels[name]] += box.height + RISE
        self.boxes = list(boxes.values())
        self.paths = [_path(boxes[start], boxes[to]) for start, to in pipeline.report.edges]
        self.width = max(box.x for box in self.boxes) + WIDTH + MARGIN
        self.height = max(box.y + box.height for box in self.boxes) + MARGIN


def _path(start: Box, end: Box) -> str:
    """It stays in its own row until the last gap, clear of the boxes between."""
    bend, first, last = end.x - GAP // 2, start.y + HEAD // 2, end.y + HEAD // 2
    return f"M{start.x + WIDTH},{first} H{end.x - GAP} C{bend},{first} {bend},{last} {end.x},{last} m-6,-4 l6,4 l-6,4"
