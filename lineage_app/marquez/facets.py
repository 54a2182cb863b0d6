"""Facets as they were sent. The graph keeps only what a proof needs, so these come from the journal."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django.db.models import OuterRef, Subquery

from lineage_app.core.web.secrets import masker
from lineage_app.graph.models import Run
from lineage_app.journal.models import Payload
from lineage_app.marquez.events import run_events, strict_json
from lineage_app.marquez.shapes import Shape
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Name


@dataclass
class Facets:
    """What one run's events say of the run, its job and its datasets."""

    run: Shape = field(default_factory=dict)
    job: Shape = field(default_factory=dict)
    # By the dataset, and "facets", "inputFacets" or "outputFacets".
    datasets: defaultdict[tuple[Name, str], Shape] = field(default_factory=lambda: defaultdict(dict))

    def add(self, event: Node) -> None:
        self.run |= _object(event["run"]["facets"])
        self.job |= _object(event["job"]["facets"])
        for dataset in (*event["inputs"], *event["outputs"]):
            for kind in ("facets", "inputFacets", "outputFacets"):
                self.datasets[dataset.name(), kind] |= _object(dataset[kind])


def facets_of(run_ids: Collection[int]) -> defaultdict[int, Facets]:
    """Returns each run's facets. Only its first and last events are read, since a stream has no end of them."""
    events = run_events().filter(run=OuterRef("pk")).values("pk")
    first, last = (Subquery(events.order_by(f"{sign}event_time", f"{sign}pk")[:1]) for sign in ("", "-"))
    ends = Run.objects.filter(pk__in=run_ids).values_list("pk", first, last)
    entries = {entry: run for run, *pair in ends for entry in pair if entry}
    payloads = Payload.objects.in_bulk(entries)
    found: defaultdict[int, Facets] = defaultdict(Facets)
    for entry, run in entries.items():
        found[run].add(Node(json.loads(strict_json(masker().stored(payloads[entry].content)))))
    return found


def facet_text(facets: Shape, facet: str, member: str) -> str | None:
    """Returns a facet's member if it is text. Facets that Tieout does not use are unchecked, and of any type."""
    members = facets.get(facet)
    value = members.get(member) if isinstance(members, dict) else None
    return value if isinstance(value, str) else None


def _object(node: Node) -> dict[str, Any]:
    return node.value if isinstance(node.value, dict) else {}
