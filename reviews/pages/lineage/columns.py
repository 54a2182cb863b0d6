"""The columns that the graph lists under its datasets, and the edges between them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lineage_app.graph.models import Column
from lineage_app.graph.tags import metadata_of_each
from lineage_app.graph.walks import EdgesInForce, walk_columns
from reviews.pages.lineage.network import Network, Node
from reviews.pages.lineage.state import State

AT_FIRST, PER_CLICK, MAX_SHOWN = 12, 40, 200


class Field(NamedTuple):
    """One column of a node, whichever of the dataset's names it was sent under."""

    node: Node
    pk: int
    name: str


class Columns:
    """The columns to draw. With a chosen column, every dataset lists those that it comes from or goes into."""

    def __init__(
        self, network: Network, nodes: Collection[Node], state: State, chosen: Column | None, beyond: Collection[int]
    ) -> None:
        """Reads the nodes' columns. `beyond` has the ids of the datasets between the nodes and their filed lines."""
        self._network, self._state = network, state
        self._ids = [pk for node in nodes for pk in network.details[node].ids]
        self.of: dict[Node, list[Field]] = defaultdict(list)
        self._fields = self._read_fields()
        self._copies = list(self._read_copies())
        self.chosen = self._fields.get(chosen.pk) if chosen else None
        self.linked: set[Field] = set()
        # The chosen column and all that it goes into, as `is_fed` looks them up.
        self._fed: set[tuple[Node | None, str]] = set()
        found = self._follow(chosen, beyond) if chosen and self.chosen else None
        self.types: dict[Field, str] = {}
        self.shown = self._choose_rows()
        rows = {each for some in self.shown.values() for each in some}
        if found is None:
            shown_ids = [pk for pk, each in self._fields.items() if each in rows]
            direct = EdgesInForce(network.as_of, direct_only=True).into(shown_ids)
            found = list(direct.filter(source__among=shown_ids).values_list("source", "target", "is_direct"))
            found += [(original.pk, copy.pk, True) for original, copy in self._copies]
        # Each pair with whether a value flows along it, and not only a filter or a join.
        self.edges: dict[tuple[Field, Field], bool] = {}
        for source, target, is_direct in sorted(found):
            start, end = self._fields.get(source), self._fields.get(target)
            if start and end and {start, end} <= rows and start.node != end.node:
                self.edges[start, end] = is_direct or self.edges.get((start, end), False)

    def is_fed(self, node: Node | None, name: str) -> bool:
        """Returns whether the chosen column goes into this one. A line's column is matched whatever its case."""
        return (node, name.lower()) in self._fed

    def _read_fields(self) -> dict[int, Field]:
        fields, by_name = {}, dict[tuple[Node, str], Field]()
        columns = Column.objects.filter(dataset__among=self._ids).order_by("pk")
        for pk, dataset, name in columns.values_list("pk", "dataset", "name"):
            node = self._network.datasets[dataset]
            key = node, name.lower() if self._network.details[node].ignores_case else name
            fields[pk] = by_name.setdefault(key, Field(node, pk, name))
        for each in by_name.values():
            self.of[each.node].append(each)
        return fields

    def _read_copies(self) -> Iterator[tuple[Column, Column]]:
        """Yields each column of an original with its export's. No job writes these edges: a reconciliation has them."""
        network = self._network
        for (original, export), names in network.copies.items():
            columns = Column.objects.filter(dataset__among=network.details[original].ids + network.details[export].ids)
            by_name = {(network.datasets[each.dataset_id], each.name.lower()): each for each in columns}
            for source, target in names:
                start, end = by_name.get((original, source.lower())), by_name.get((export, target.lower()))
                if start and end:
                    yield start, end

    def _follow(self, start: Column, beyond: Collection[int]) -> list[tuple[int, int, bool]]:
        nodes = filter(None, map(self._network.datasets.get, beyond))
        further = [pk for node in nodes for pk in self._network.details[node].ids]
        as_of, within = self._network.as_of, {*self._ids, *further}
        up = walk_columns(start, depth=len(within), as_of=as_of, direct_only=True, within=self._ids)
        starts = [start, *(copy for original, copy in self._copies if self._fields.get(original.pk) == self.chosen)]
        downs = [walk_columns(each, upstream=False, depth=len(within), as_of=as_of, within=within) for each in starts]
        # Upstream, a filter's column is shown and not followed: nearly every column is behind some filter.
        values = {self._fields.get(pk) for pk in up.distances}
        ids = {pk for pk, each in self._fields.items() if each in values}
        edges = list(EdgesInForce(as_of).into(ids).values_list("source", "target", "is_direct"))
        edges += [(original.pk, copy.pk, True) for original, copy in self._copies if ids & {original.pk, copy.pk}]
        edges += [edge for down in downs for edge in down.edges]
        self.linked = {
            self._fields[pk] for edge in [(start.pk, start.pk), *edges] for pk in edge[:2] if pk in self._fields
        }
        fed = Column.objects.filter(pk__among={pk for down in downs for pk in down.distances})
        self._fed = {(self._network.datasets.get(pk), name.lower()) for pk, name in fed.values_list("dataset", "name")}
        return edges

    def _choose_rows(self) -> dict[Node, list[Field]]:
        """Returns the linked columns first if they do not all fit, and each dataset's rows in its schema's order."""
        counts = {}
        for node, fields in self.of.items():
            linked = min(len(self.linked.intersection(fields)), AT_FIRST)
            if count := min(self._state.opened.get(f"{node}-rows") or linked, MAX_SHOWN):
                counts[node] = count
        shown, known = {}, metadata_of_each(node.pk for node in counts)
        for node, count in counts.items():
            schema = {each.name.lower(): (place, each.type) for place, each in enumerate(known[node.pk].fields)}
            stated = {each: schema.get(each.name.lower(), (len(schema), "")) for each in self.of[node]}
            self.types |= {each: kind for each, (_, kind) in stated.items()}
            in_order = sorted(stated, key=lambda each: (stated[each][0], each.name))
            first = set(sorted(in_order, key=lambda each: (each != self.chosen, each not in self.linked))[:count])
            shown[node] = [each for each in in_order if each in first]
        return shown
