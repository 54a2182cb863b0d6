"""Puts the graph together for one request."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Min, Q
from django.db.models.functions import Length
from django.http import HttpRequest

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import containing
from lineage_app.graph.models import Column, Dataset, Job, Writer
from lineage_app.graph.scope.models import Root
from reviews.filings.models import FiledLine
from reviews.pages.lineage.columns import Columns
from reviews.pages.lineage.diagram import Drawing, Reach
from reviews.pages.lineage.filed import FilingTraces, GraphFilings
from reviews.pages.lineage.network import Details, Network, Node, Side
from reviews.pages.lineage.selection import MAX_NODES, Selection
from reviews.pages.lineage.state import MAX_HOPS, State
from tieout_engine.verdicts import Status

MAX_STARTS, MAX_FOUND = 10, 6


class Link(NamedTuple):
    """A row of the graph's table."""

    start: str
    start_page: Node
    verb: str
    end: str
    end_page: Node | FiledLine
    note: str


class Found(NamedTuple):
    noun: str
    record: Dataset | Job
    address: str


class Graph:
    """The graph around one node or, without a centre, behind the reports' datasets."""

    max_nodes, max_starts, hop_choices = MAX_NODES, MAX_STARTS, range(1, MAX_HOPS + 1)

    def __init__(self, request: HttpRequest, centre: Node | None, column_id: int | None) -> None:
        state = self.state = State(request)
        network = self.network = Network(state.as_of, centre)
        self.report_datasets = 0
        starts = self._starts()
        self.filed = GraphFilings(signed_in(request), network)
        self.selection = Selection(network, starts, state)
        while self.filed.find(self.selection.nodes):
            self.selection = Selection(network, starts, state)
        nodes = self.selection.nodes
        self.marks = self.filed.marks(nodes)

        column_id = column_id if state.column is None else state.column
        self.column = Column.objects.select_related("dataset").filter(pk=column_id).first() if column_id else None
        traced = {each.step.table.dataset_pk for filing in self.filed.filings for each in filing.results}
        self.columns = Columns(network, nodes, state, self.column, traced)
        self.reaches = {each: found for each in self.filed.filings if (found := list(self._reaches(each)))}
        self.diagram = Drawing(network, self.selection, self.columns, self.marks, self.reaches, state).diagram

    @property
    def centre(self) -> Details | None:
        return self.network.details[self.network.centre] if self.network.centre else None

    @property
    def chosen(self) -> dict[str, Any] | None:
        if (node := self.state.chosen) is None or node not in self.selection.nodes:
            return None
        return {
            "node": node,
            "details": self.network.details[node],
            "mark": self.marks.get(node),
            "centred": node != self.network.centre and self.state.centred_on(node),
        }

    @property
    def addresses(self) -> dict[str, str]:
        state = self.state
        return {
            "overview": state.centred_on(None),
            "reset": state.address(open=None, chosen=None, column=None),
            "no_column": state.address(column=0),
        }

    def line_statuses(self) -> list[Status]:
        """Returns those that the key has to explain, since a line has room only for a shape."""
        shown = {reach.shown.status for reaches in self.reaches.values() for reach in reaches}
        return [status for status in Status if status in shown]

    def found(self) -> list[Found]:
        """Returns the shortest names that have the search's text in them."""
        found = []
        for model in (Dataset, Job) if self.state.find else ():
            matches = model.objects.filter(containing(self.state.request, "name", self.state.find))
            for each in matches.order_by(Length("name"), "pk")[:MAX_FOUND]:
                node = Node(model is Job, each.pk)
                found.append(Found(node.noun, each, self.state.centred_on(node)))
        return found

    def links(self) -> Iterator[Link]:
        """Yields every link of every node that is drawn, whether or not its other end is."""
        details, nodes = self.network.details, self.selection.nodes
        for node in nodes:
            for side in Side:
                for other, is_current in self.network.neighbours(node, side).items():
                    if side == Side.DOWN or other not in nodes:
                        start, end = (node, other) if side == Side.DOWN else (other, node)
                        verb = "writes" if start.is_job else "is read by" if end.is_job else "is exported as"
                        note = "" if is_current else "Not in its latest successful run"
                        yield Link(details[start].name, start, verb, details[end].name, end, note)
        for traces, reaches in self.reaches.items():
            for shown, node, is_direct in reaches:
                verb, line = "holds the line" if is_direct else "leads to the line", shown.line
                note = f"{shown.status.capitalize()} in {traces.filing}"
                yield Link(details[node].name, node, verb, line.label, line, note)

    def _starts(self) -> list[Node]:
        """Returns the centre, or else the datasets that reports point at, or else the newest that jobs write."""
        if centre := self.network.centre:
            self.network.load_datasets([] if centre.is_job else [centre.pk])
            return [centre]
        roots = Root.objects.values("dataset_key").annotate(first=Min("pk")).order_by("first")
        keys = list(roots.values_list("dataset_key", flat=True))
        named = Dataset.objects.filter(Q(key__in=keys[:MAX_STARTS]) | Q(folded_key__in=keys[:MAX_STARTS]))
        ids = list(named.order_by("pk").values_list("pk", flat=True))
        self.report_datasets = len(keys) if ids else 0
        ids = ids or list(Writer.objects.order_by("-pk").values_list("dataset", flat=True)[:MAX_STARTS])
        ids = ids or list(Dataset.objects.order_by("-pk").values_list("pk", flat=True)[:MAX_STARTS])
        self.network.load_datasets(ids)
        return list(dict.fromkeys(self.network.datasets[pk] for pk in ids))

    def _reaches(self, traces: FilingTraces) -> Iterator[Reach]:
        """Yields the lines of the datasets that are drawn, and those that the centre is behind."""
        datasets, nodes, centre = self.network.datasets, self.selection.nodes, self.network.centre
        for shown in traces.lines.values():
            own = datasets.get(shown.dataset_key)
            if self.columns.chosen and not self.columns.is_fed(own, shown.line.definition.column):
                continue
            if own and own in nodes:
                yield Reach(shown, own, True)
            elif centre in (traced := [each if each.is_job else datasets.get(each.pk, each) for each in shown.traced]):
                yield Reach(shown, next(each for each in reversed(traced) if each in nodes), False)
