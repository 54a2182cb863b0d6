"""Lays a trace out as a picture: the line's own hop at the top, and each step below those that read it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from statistics import fmean

from lineage_app.web.names import fitted
from reviews.filings.folding import AnyStep, Fold, fold, in_front
from reviews.filings.steps import Steps

WIDTH, HEIGHT, GAP, RISE, MARGIN = 228, 58, 14, 24, 4
MAX_ACROSS = 3
TITLE_LENGTH, TABLE_LENGTH = 25, 24


@dataclass(eq=False)
class Box:
    """A step or a fold. Without either, it is a narrow lane that keeps long edges clear of the boxes that they pass."""

    level: int
    step: AnyStep | None = None
    fold: Fold | None = None
    readers: list["Box"] = field(default_factory=list)
    x: int = 0
    title: str = ""
    note: str = ""
    # For a fold: the step that a click on it chooses, and the picture's `opened` after that.
    opens_on: str = ""
    opened: str = ""

    @property
    def width(self) -> int:
        return WIDTH if self.step or self.fold else 0

    @property
    def centre(self) -> int:
        return self.x + self.width // 2

    @property
    def y(self) -> int:
        return MARGIN + self.level * (HEIGHT + RISE)

    @property
    def paths(self) -> list[str]:
        """From its top up to each reader's bottom. A lane also runs through its own row."""
        start = f"M{self.centre},{self.y}" if self.width else f"M{self.centre},{self.y + HEIGHT} V{self.y}"
        middle, end = self.y - RISE // 2, self.y - RISE
        return [f"{start} C{self.centre},{middle} {each.centre},{middle} {each.centre},{end}" for each in self.readers]


class Picture:
    """`opened` comes from the address. It has the positions of the steps that clicks have unfolded, as in 4.5.9."""

    box_width, box_height = WIDTH, HEIGHT

    def __init__(self, steps: Steps, *, chosen: str = "", opened: str = "", unfolded: bool = False) -> None:
        positions, asked = {key: str(number) for number, key in enumerate(steps.by_key)}, set(opened.split("."))
        revealed = [key for key, position in positions.items() if position in asked]
        self.boxes = _boxes(fold(steps, steps.by_key if unfolded else {*in_front(steps), *revealed, chosen}))
        self.step_count, self.is_opened = len(steps.by_key), unfolded or bool(revealed)
        self.has_folds = any(box.fold for box in self.boxes)
        _label(self.boxes, steps.by_key.values())
        for box in self.boxes:
            if box.fold:
                more = [step.key for step in box.fold.next_to_open]
                box.opens_on, box.opened = more[0], ".".join(positions[key] for key in (*revealed, *more))
        self.width = _place(self.boxes) + 2 * MARGIN
        self.height = max((box.y for box in self.boxes), default=0) + HEIGHT + MARGIN


def _boxes(nodes: Sequence[AnyStep | Fold]) -> list[Box]:
    """Gives each node the first row with room below its readers. Edges to one reader share their lanes."""
    homes = {step.key: node.key for node in nodes if isinstance(node, Fold) for step in node.steps}
    boxes: list[Box] = []
    readers: dict[str, list[Box]] = defaultdict(list)
    lanes: dict[tuple[Box, int], Box] = {}
    across: Counter[int] = Counter()
    for node in nodes:
        highest = 1 + max((reader.level for reader in readers[node.key]), default=-1)
        level = next(level for level in count(highest) if across[level] < MAX_ACROSS)
        across[level] += 1
        box = Box(level, fold=node) if isinstance(node, Fold) else Box(level, node)
        for reader in readers[node.key]:
            above = reader
            for passed in range(reader.level + 1, level):
                above = lanes.setdefault((reader, passed), Box(passed, readers=[above]))
            box.readers.append(above)
        boxes.append(box)
        for key in {homes.get(key, key) for key in node.input_keys} - {node.key}:
            readers[key].append(box)
    return [*boxes, *lanes.values()]


def _label(boxes: list[Box], steps: Collection[AnyStep]) -> None:
    # `dbt build` gives every job's name the same ending.
    names = {step.key: step.title.removesuffix(".build.run") for step in steps}
    titles, tables = fitted(names.values(), TITLE_LENGTH), fitted((step.table.name for step in steps), TABLE_LENGTH)
    for box in boxes:
        if step := box.step:
            system = step.table.namespace.partition("://")[0]
            box.title = titles[names[step.key]]
            box.note = f"{system}: {tables[step.table.name]}" if step.table.hop else system


def _place(boxes: list[Box]) -> int:
    """Centres each row under its readers, in their order, and returns the width: that of the widest row."""
    rows: dict[int, list[Box]] = defaultdict(list)
    for box in boxes:
        rows[box.level].append(box)
    width = max((sum(box.width + GAP for box in row) - GAP for row in rows.values()), default=0)
    for level in sorted(rows):
        wanted = {box: fmean([reader.centre for reader in box.readers] or [width / 2]) for box in rows[level]}
        row = sorted(wanted, key=wanted.__getitem__)
        edge = -WIDTH
        for box in row:
            box.x = max(round(wanted[box]) - box.width // 2, edge)
            edge = box.x + box.width + GAP
        drift, edge = round(fmean(box.centre - wanted[box] for box in row)), MARGIN
        for box in row:
            box.x = max(box.x - drift, edge)
            edge = box.x + box.width + GAP
        edge = MARGIN + width
        for box in reversed(row):
            box.x = min(box.x, edge - box.width)
            edge = box.x - GAP
    return width
