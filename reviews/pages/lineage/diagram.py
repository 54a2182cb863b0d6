"""Turns the graph's nodes, columns and filed lines into the boxes and edges of a diagram."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lineage_app.core.batches import grouped
from lineage_app.core.web.diagrams import Box, Diagram, Edge, Handle, Row
from lineage_app.core.web.names import shorten_names
from reviews.filings.models import Filing
from reviews.pages.lineage import columns, selection
from reviews.pages.lineage.filed import FilingTraces, Mark, ShownLine
from reviews.pages.lineage.network import Network, Node, Side
from reviews.pages.lineage.state import State
from tieout_engine import money
from tieout_engine.text import counted, shortened
from tieout_engine.verdicts import Status

TITLE_LENGTH, NOTE_LENGTH, ROW_LENGTH, LINE_LENGTH = 26, 24, 26, 33
# Filed lines: about how many are listed at first, how many a click adds, and how many one box can list.
LINES_AT_FIRST, LINES_PER_CLICK, MAX_LINES = 10, 25, 200
# A filing has a box for each dataset with lines while there is room, and otherwise one box for all.
MAX_LINE_BOXES, LINE_BOX_WIDTH = 12, 270
_NEIGHBOURS = {
    (False, Side.UP): "writer",
    (False, Side.DOWN): "reader",
    (True, Side.UP): "input",
    (True, Side.DOWN): "output",
}


class Reach(NamedTuple):
    """A filed line, with the last node on the way to it that is drawn."""

    shown: ShownLine
    node: Node
    # Whether that node is the line's own dataset.
    is_direct: bool


class Drawing:
    def __init__(
        self,
        network: Network,
        chosen: selection.Selection,
        fields: columns.Columns,
        marks: Mapping[Node, Mark],
        reaches: Mapping[FilingTraces, list[Reach]],
        state: State,
    ) -> None:
        self._network, self._selection, self._columns, self._state = network, chosen, fields, state
        self._rows: dict[columns.Field, Row] = {}
        titles: dict[Node, str] = {}
        for is_job in (False, True):  # dbt gives a job its dataset's name
            names = {node: _name(network, node) for node in chosen.nodes if node.is_job == is_job}
            short = shorten_names(names.values(), TITLE_LENGTH)
            titles |= {node: short[name] for node, name in names.items()}
        self._boxes = {node: self._box(node, titles[node], marks.get(node)) for node in chosen.nodes}
        self._edges = [*self._job_edges(), *self._column_edges()]
        self.diagram = Diagram([*self._boxes.values(), *self._folds(), *self._filings(reaches)], self._edges)

    def _box(self, node: Node, title: str, mark: Mark | None) -> Box:
        details, is_chosen = self._network.details[node], node == self._state.chosen
        box = Box(str(node), title, icon=node.noun, styles=[node.noun], is_current=is_chosen)
        box.address = self._state.address(chosen=None if is_chosen else node)
        if details.is_retired:
            box.badge, box.status = "plain", "Retired"
        elif mark:
            box.badge, box.status = mark.badge, mark.words
        if not (node.is_job and box.status):
            box.note = shortened(details.namespace, NOTE_LENGTH)
        box.aside = "§" if details.is_in_scope else ""
        flags = {"scoped": box.aside, "centre": node == self._network.centre, "found": self._selection.is_found(node)}
        box.styles += [name for name, is_set in flags.items() if is_set]
        facts = [f"{node.noun} in {shortened(details.namespace)}", box.aside and "in regulatory scope", box.status]
        box.label = ", ".join([shortened(details.name, 200), *filter(None, facts)])
        box.handles = [handle for side in Side if (handle := self._handle(node, side, title))]
        box.rows = list(self._column_rows(node, box))
        return box

    def _handle(self, node: Node, side: Side, title: str) -> Handle | None:
        noun, name = _NEIGHBOURS[node.is_job, side], f"{node}-{side}"
        if (node, side) in self._selection.counts and self._network.neighbours(node, side):
            return Handle(side, "−", f"Hide the {noun}s of {title}", self._state.opening(name, 0), True)
        if hidden := len(self._selection.hidden(node, side)):
            address = self._state.opening(name, selection.AT_FIRST)
            return Handle(side, f"+{hidden:,}", f"Show {counted(hidden, noun)} of {title}", address, False)
        return None

    def _column_rows(self, node: Node, box: Box) -> Iterator[Row]:
        every, shown = self._columns.of.get(node, []), self._columns.shown.get(node, [])
        for each in shown:
            is_chosen, kind = each == self._columns.chosen, self._columns.types[each]
            row = self._rows[each] = Row(shortened(each.name, ROW_LENGTH), shortened(kind.partition("(")[0].lower(), 9))
            row.id, row.address = f"c{each.pk}", self._state.address(column=0 if is_chosen else each.pk)
            row.style = "is-chosen" if is_chosen else "is-linked" if each in self._columns.linked else ""
            row.label = f"{each.name} {kind}".strip() + (", chosen" if is_chosen else "")
            yield row
        if every and not shown:
            text = counted(len(every), "column")
            yield self._toggle(box, "rows", f"▸ {text}", f"Show {text}", columns.AT_FIRST)
        elif shown:
            if rest := len(every) - len(shown):
                after_a_click = min(len(shown) + columns.PER_CLICK, columns.MAX_SHOWN)
                yield self._more(box, "column", rest, len(shown), after_a_click)
            if self._state.opened.get(f"{node}-rows"):
                yield self._toggle(box, "rows", "▴ Hide", "Hide the columns", 0)

    def _more(self, box: Box, noun: str, rest: int, count: int, after_a_click: int) -> Row:
        text = counted(rest, f"more {noun}")
        if after_a_click <= count:
            return Row(text)
        return self._toggle(box, "more", f"▸ {text}", f"Show {text}", after_a_click)

    def _toggle(self, box: Box, name: str, text: str, label: str, count: int) -> Row:
        address = self._state.opening(f"{box.id}-rows", count)
        return Row(text, address=address, label=f"{label} of {box.title}", style="is-toggle", id=f"{box.id}-{name}")

    def _job_edges(self) -> Iterator[Edge]:
        faint = " is-faint" if self._columns.edges else ""
        for node, box in self._boxes.items():
            for each, is_current in sorted(self._network.neighbours(node, Side.DOWN).items()):
                if each in self._boxes:
                    edge = Edge(box, self._boxes[each], style=("" if is_current else "is-dotted") + faint, weight=4)
                    if each.is_job and each in self._network.neighbours(node, Side.UP):
                        edge.length, edge.weight = 0, 1  # a job that reads its own output still comes before it
                    yield edge

    def _column_edges(self) -> Iterator[Edge]:
        for (start, end), is_direct in self._columns.edges.items():
            boxes, style = (self._boxes[start.node], self._boxes[end.node]), "" if is_direct else " is-dashed is-faint"
            yield Edge(*boxes, self._rows[start], self._rows[end], f"is-column{style}")

    def _folds(self) -> Iterator[Box]:
        for (node, side), count in self._selection.counts.items():
            if hidden := self._selection.hidden(node, side):
                name, noun = f"{node}-{side}", _NEIGHBOURS[node.is_job, side]
                scoped = sum(self._network.details[each].is_in_scope for each in hidden)
                box = Box(f"{name}-more", counted(len(hidden), f"more {noun}"), f"{scoped or 'None'} in scope")
                box.styles, box.label = ["fold"], f"{box.title} of {self._boxes[node].title}"
                if not self._selection.is_full:
                    box.aside = f"Show {min(len(hidden), selection.PER_CLICK)}"
                    box.address = self._state.opening(name, count + selection.PER_CLICK)
                ends = (self._boxes[node], box) if side == Side.DOWN else (box, self._boxes[node])
                self._edges.append(Edge(*ends))
                yield box

    def _filings(self, reaches: Mapping[FilingTraces, list[Reach]]) -> Iterator[Box]:
        groups: list[tuple[str, Filing, list[Reach]]] = []
        for traces, found in reaches.items():
            by_node = grouped(found, lambda reach: f"{reach.node}{'' if reach.is_direct else 'x'}")
            boxes = by_node if len(groups) + len(by_node) <= MAX_LINE_BOXES else {"": found}
            groups += [(f"f{traces.filing.pk}{name}", traces.filing, some) for name, some in boxes.items()]
        for name, filing, some in groups:
            yield self._lines(name, filing, some, at_first=max(2, LINES_AT_FIRST // len(groups)))

    def _lines(self, name: str, filing: Filing, reaches: list[Reach], *, at_first: int) -> Box:
        """Returns a box of filed lines, and adds its edges. If they do not all fit, it lists the weakest."""
        box = Box(name, shortened(filing.title, 28), f"{filing.period} · {shortened(filing.entity, 16)}")
        box.aside = money.symbol_of(filing.currency) + {1000: "000", 1_000_000: "m"}.get(int(filing.unit), "")
        box.label, box.address = f"{filing}. Amounts {filing.unit_in_words}.", filing.get_absolute_url()
        box.icon, box.styles, box.is_last, box.width = "filing", ["filing"], True, LINE_BOX_WIDTH

        count = min(self._state.opened.get(f"{name}-rows") or at_first, MAX_LINES)
        count += len(reaches) == count + 1
        lines = sorted((reach.shown for reach in reaches), key=lambda shown: list(Status).index(shown.status))
        box.badge = lines[0].status
        box.rows = [_line_row(shown) for shown in sorted(lines[:count], key=lambda shown: shown.line.pk)]
        if rest := lines[count:]:
            box.rows.append(self._more(box, "line", len(rest), count, min(count + LINES_PER_CLICK, MAX_LINES)))
            weakest = sum(shown.status == rest[0].status for shown in rest)
            box.rows[-1].value = f"{'all' if weakest == len(rest) else weakest} {rest[0].status}"
        if count > at_first + 1:
            box.rows.append(self._toggle(box, "rows", "▴ Fewer", "Show fewer lines", 0))

        edges = {}
        for shown, node, is_direct in reaches:
            own = (self._rows[each] for each in self._columns.shown.get(node, ()) if is_direct and _is_of(shown, each))
            start = next(own, None)
            style = "is-column" if start else "" if is_direct else "is-dashed"
            edges[node, start, style] = Edge(self._boxes[node], box, start, style=style)
        self._edges += edges.values()
        return box


def _name(network: Network, node: Node) -> str:
    return network.details[node].name.removesuffix(".build.run") or "(no name)"


def _is_of(shown: ShownLine, column: columns.Field) -> bool:
    return column.name.lower() == shown.line.definition.column.lower()


def _line_row(shown: ShownLine) -> Row:
    line = shown.line
    label = f"{line.label}, {line.on_form}: {shown.status}"
    text = shortened(line.short_label, max(LINE_LENGTH - len(line.on_form), 8))
    return Row(text, line.on_form, line.get_absolute_url(), shown.status, label, id=f"l{line.pk}")
