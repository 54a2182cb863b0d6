"""The datasets and jobs around some nodes. It reads from the database only what it is asked for."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from django.urls import reverse

from lineage_app.graph import aliases
from lineage_app.graph.flows import Flow, flows_of, jobs_around
from lineage_app.graph.models import Dataset, Job
from lineage_app.graph.scope.models import ScopedDataset, ScopedJob


class Side(StrEnum):
    UP = "up"
    DOWN = "down"


class Node(NamedTuple):
    """A job, or a dataset under one of its names."""

    is_job: bool
    pk: int

    def __str__(self) -> str:
        return f"{'j' if self.is_job else 'd'}{self.pk}"

    @property
    def noun(self) -> str:
        return "job" if self.is_job else "dataset"

    def get_absolute_url(self) -> str:
        return reverse(self.noun, args=[self.pk])


@dataclass
class Details:
    namespace: str
    name: str
    is_in_scope: bool
    is_retired: bool = False
    # A dataset's rows, and all the keys that it goes by.
    ids: list[int] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    ignores_case: bool = False


class Network:
    """The nodes read so far, and their links. A dataset with several names is one node: `centre`, or the shortest."""

    def __init__(self, as_of: datetime | None, centre: Node | None) -> None:
        self.as_of, self.centre = as_of, centre
        self.details: dict[Node, Details] = {}
        self.flows: dict[Node, Flow] = {}
        # Each dataset's node, by the id or a key of any of its names.
        self.datasets: dict[int | str, Node] = {}
        # For an original and its reconciled export, each column's name in the one and in the other.
        self.copies: dict[tuple[Node, Node], list[tuple[str, str]]] = {}
        self._links: dict[tuple[Node, Side], dict[Node, bool]] = defaultdict(dict)
        self._loaded: set[Node] = set()

    def neighbours(self, node: Node, side: Side) -> dict[Node, bool]:
        """Returns the neighbours of a loaded node, each with whether the link is current, as in `Flow`."""
        return self._links[node, side]

    def link(self, start: Node, end: Node, is_current: bool = True) -> None:
        is_current = is_current or self._links[start, Side.DOWN].get(end, False)
        self._links[start, Side.DOWN][end] = self._links[end, Side.UP][start] = is_current

    def load(self, nodes: Iterable[Node]) -> None:
        """Finds all the neighbours of these nodes, which are jobs or datasets that `load_datasets` has read."""
        new = set(nodes) - self._loaded
        wanted = jobs_around([pk for node in new if not node.is_job for pk in self.details[node].ids])
        wanted.update(node.pk for node in new if node.is_job)
        self._load_jobs({pk for pk in wanted if Node(True, pk) not in self._loaded})
        self._loaded |= new | {Node(True, pk) for pk in wanted}

    def load_datasets(self, dataset_ids: Iterable[int]) -> None:
        groups = aliases.ids_of_each(set(dataset_ids) - self.datasets.keys())
        named = Dataset.objects.filter(pk__among={pk for ids in groups.values() for pk in ids})
        rows = {row.pk: row for row in named.values_list("pk", "namespace", "name", "key", "folded_key", named=True)}
        keys = [row.key for row in rows.values()]
        scoped = set(ScopedDataset.objects.filter(pk__among=keys).values_list("pk", flat=True))
        for ids in groups.values():
            if group := [rows[pk] for pk in ids if pk in rows]:
                shown = min(group, key=lambda row: (Node(False, row.pk) != self.centre, len(row.name)))
                own = {key for row in group for key in (row.key, row.folded_key) if key}
                node = Node(False, shown.pk)
                details = self.details[node] = Details(shown.namespace, shown.name, bool(own & scoped))
                details.ids, details.keys, details.ignores_case = ids, own, any(row.folded_key for row in group)
                self.datasets |= dict.fromkeys([*ids, *own], node)

    def _load_jobs(self, job_ids: Collection[int]) -> None:
        jobs = {}
        rows = Job.objects.filter(pk__among=job_ids).values_list("pk", "namespace", "name", "retired_at")
        for pk, namespace, name, retired_at in rows:
            is_retired = bool(retired_at and retired_at <= (self.as_of or retired_at))
            if not is_retired or Node(True, pk) == self.centre:
                jobs[pk] = Details(namespace, name, False, is_retired)
        flows = flows_of(list(jobs), self.as_of)
        tagged = set(ScopedJob.objects.filter(job__among=jobs).values_list("job", flat=True))
        self.load_datasets(pk for flow in flows.values() for pk in (*flow.inputs, *flow.outputs))
        for pk, details in jobs.items():
            job, flow = Node(True, pk), flows[pk]
            for dataset, is_current in flow.inputs.items():
                self.link(self.datasets[dataset], job, is_current)
            for dataset, is_current in flow.outputs.items():
                self.link(job, self.datasets[dataset], is_current)
            details.is_in_scope = pk in tagged or any(self.details[self.datasets[d]].is_in_scope for d in flow.outputs)
            self.details[job], self.flows[job] = details, flow
