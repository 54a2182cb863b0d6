"""Lays a trace out as a picture: the line's own hop at the top, and a row for each step toward the sources."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from reviews.filings.steps import HopStep, SourceStep, Steps
from tieout_engine.verdicts import Status

WIDTH, HEIGHT, GAP, RISE, MARGIN = 216, 58, 14, 24, 4


@dataclass
class Box:
    """A step, or without one, a narrow lane that keeps a long edge clear of the boxes that it passes."""

    step: HopStep | SourceStep | None
    level: int
    readers: list["Box"] = field(default_factory=list)
    folded_inputs: int = 0
    x: int = 0

    @property
    def width(self) -> int:
        return WIDTH if self.step else 0

    @property
    def centre(self) -> int:
        return self.x + self.width // 2

    @property
    def y(self) -> int:
        return MARGIN + self.level * (HEIGHT + RISE)

    @property
    def paths(self) -> list[str]:
        """From its top up to each reader's bottom. A lane also runs through its own row."""
        start = f"M{self.centre},{self.y}" if self.step else f"M{self.centre},{self.y + HEIGHT} V{self.y}"
        middle, end = self.y - RISE // 2, self.y - RISE
        return [f"{start} C{self.centre},{middle} {each.centre},{middle} {each.centre},{end}" for each in self.readers]


class Picture:
    box_width, box_height = WIDTH, HEIGHT

    def __init__(self, steps: Steps, *, unfolded: bool) -> None:
        in_front = _in_front(steps)
        self.foldable = len(steps.by_key) - len(in_front)
        shown = set(steps.by_key) if unfolded else in_front
        self.boxes = _boxes(steps, shown)
        _place(self.boxes)
        self.width = max((box.x + box.width for box in self.boxes), default=0) + MARGIN
        self.height = max((box.y for box in self.boxes), default=0) + HEIGHT + MARGIN


def _in_front(steps: Steps) -> set[str]:
    """What carries the line's money or is not proven, and whatever leads to those."""
    keys: set[str] = set()
    for key, step in steps.by_key.items():
        if step.carries_amount or step.status != Status.PROVEN or keys.intersection(step.input_keys):
            keys.add(key)
    has_amounts = any(source.carries_amount for source in steps.sources)
    return keys if has_amounts else set(steps.by_key)


def _boxes(steps: Steps, shown: set[str]) -> list[Box]:
    boxes: list[Box] = []
    readers: dict[str, list[Box]] = defaultdict(list)
    for key in (key for key in reversed(steps.by_key) if key in shown):
        step = steps.by_key[key]
        box = Box(step, 1 + max((reader.level for reader in readers[key]), default=-1))
        for above in readers[key]:
            for level in range(above.level + 1, box.level):
                boxes.append(above := Box(None, level, [above]))
            box.readers.append(above)
        boxes.append(box)
        for input_key in step.input_keys:
            readers[input_key].append(box)
            box.folded_inputs += input_key not in shown
    return boxes


def _place(boxes: list[Box]) -> None:
    """Each row keeps the order of the readers above it, and is centred under them."""
    rows: dict[int, list[Box]] = defaultdict(list)
    for box in boxes:
        rows[box.level].append(box)
    for level in sorted(rows):
        wanted = [(fmean(reader.centre for reader in box.readers) if box.readers else 0, box) for box in rows[level]]
        edge = None
        for centre, box in sorted(wanted, key=lambda each: each[0]):
            box.x = max(round(centre) - box.width // 2, edge if edge is not None else -(10**9))
            edge = box.x + box.width + GAP
        drift = round(fmean(box.centre - centre for centre, box in wanted))
        for box in rows[level]:
            box.x -= drift
    left = min((box.x for box in boxes), default=0)
    for box in boxes:
        box.x += MARGIN - left
