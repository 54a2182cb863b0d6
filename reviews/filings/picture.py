"""Draws a trace: the line's own hop at the top, and each step below those that read it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import count

from lineage_app.core.web.diagrams import Box, Diagram, Edge
from lineage_app.core.web.names import shorten_names
from reviews.filings.step_groups import AnyStep, Fold, fold, important_steps
from reviews.filings.steps import HopStep, Steps
from tieout_engine.text import shortened

WIDTH, GAPS = 228, (30, 14)
TITLE_LENGTH, TABLE_LENGTH, NOTE_LENGTH = 25, 24, 35
# It stands beside the chosen step, so it grows downwards. Only a very long trace has wider rows.
MAX_ACROSS, MAX_DOWN = 3, 20


class Picture:
    """The diagram of a line's trace. `opened` has the positions of the steps that clicks have unfolded, as in 4.5.9.

    `address` returns the page's address with some parameters changed.
    """

    def __init__(
        self, steps: Steps, address: Callable[..., str], *, chosen: str = "", opened: str = "", unfolded: bool = False
    ) -> None:
        positions, asked = {key: str(number) for number, key in enumerate(steps.by_key)}, set(opened.split("."))
        revealed = [key for key, position in positions.items() if position in asked]
        nodes = fold(steps, steps.by_key if unfolded else {*important_steps(steps), *revealed, chosen})
        self.step_count, self.is_opened = len(steps.by_key), unfolded or bool(revealed)
        self.has_folds = any(isinstance(node, Fold) for node in nodes)

        self._titles = shorten_names(map(_name, steps.by_key.values()), TITLE_LENGTH)
        self._tables = shorten_names((step.table.name for step in steps.by_key.values()), TABLE_LENGTH)
        boxes = {}
        for node in nodes:
            if isinstance(node, Fold):
                more = [step.key for step in node.next_to_open]
                after = ".".join(positions[key] for key in (*revealed, *more))
                box = _fold_box(node, address(step=more[0], opened=after))
            else:
                box = self._step_box(node, address(step=node.key))
            box.width, box.badge, box.is_current = WIDTH, node.badge, node.key == chosen
            box.styles += [] if node.carries_amount else ["aside"]
            boxes[node.key] = box
        self.diagram = Diagram(list(boxes.values()), _edges(nodes, boxes), direction="BT", gaps=GAPS)

    def _step_box(self, step: AnyStep, address: str) -> Box:
        system = step.table.namespace.partition("://")[0]
        retired = ", retired" if isinstance(step, HopStep) and step.retired_at else ""
        return Box(
            f"step-{step.key}",
            self._titles[_name(step)],
            shortened(f"{system}: {self._tables[step.table.name]}" if step.table.hop else system, NOTE_LENGTH),
            status=step.badge.capitalize(),
            aside=step.kind + retired,
            label=f"{shortened(step.title, 300)}: {step.badge}{retired}",
            address=address,
            styles=[] if step.table.hop else ["source"],
        )


def _name(step: AnyStep) -> str:
    if step.table.link:
        return "Batches"  # the line below it names the dataset
    # `dbt build` gives every job's name the same ending.
    return step.title.removesuffix(".build.run")


def _fold_box(folded: Fold, address: str) -> Box:
    status = f"{folded.unproven} not proven" if folded.unproven else folded.badge
    return Box(
        folded.key,
        folded.title,
        folded.note,
        status=status.capitalize(),
        aside="Open",
        label=f"Open {folded.title}: {status}",
        address=address,
        styles=["fold"],
    )


def _edges(nodes: Sequence[AnyStep | Fold], boxes: dict[str, Box]) -> list[Edge]:
    """Returns edges that are long enough to put each node in the first row with room below its readers."""
    homes = {step.key: node.key for node in nodes if isinstance(node, Fold) for step in node.steps}
    room, taken = max(MAX_ACROSS, len(nodes) // MAX_DOWN), Counter[int]()
    readers: dict[str, dict[str, int]] = defaultdict(dict)
    edges = []
    for node in nodes:
        above = readers[node.key]
        level = next(level for level in count(max(above.values(), default=-1) + 1) if taken[level] < room)
        taken[level] += 1
        edges += [Edge(boxes[node.key], boxes[reader], length=level - at) for reader, at in above.items()]
        for key in {homes.get(key, key) for key in node.input_keys} - {node.key}:
            readers[key][node.key] = level
    return edges
