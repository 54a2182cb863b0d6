"""Upstream and downstream of a column, now or as of a moment."""

from dataclasses import dataclass, field
from datetime import datetime

from lineage_app.common.batches import batches
from lineage_app.graph.models import Column, ColumnEdge, Writer
from lineage_app.graph.upkeep import latest_column_map

DEFAULT_DEPTH = 20


@dataclass
class Walk:
    # Each column reached, with its distance in hops, nearest first.
    distances: dict[int, int]
    # (source, target) → whether it is direct. A pair joined both ways counts as direct.
    edges: dict[tuple[int, int], bool] = field(default_factory=dict)
    truncated: bool = False

    def names(self) -> dict[int, tuple[str, str, str]]:
        found = {
            pk: (namespace, dataset, name)
            for ids in batches(self.distances)
            for pk, namespace, dataset, name in Column.objects.filter(pk__in=ids).values_list(
                "pk", "dataset__namespace", "dataset__name", "name"
            )
        }
        return {pk: found[pk] for pk in self.distances}


def walk_columns(
    start: Column,
    *,
    upstream: bool = True,
    depth: int = DEFAULT_DEPTH,
    as_of: datetime | None = None,
    direct_only: bool = False,
) -> Walk:
    """One query a level."""
    maps = Writer.objects.annotate(then=latest_column_map(as_of)).values_list("then" if as_of else "column_map")
    in_force = {column_map for (column_map,) in maps}
    edges = ColumnEdge.objects.filter(is_direct=True) if direct_only else ColumnEdge.objects.all()
    near = "target_id__in" if upstream else "source_id__in"
    walk, frontier = Walk({start.pk: 0}), [start.pk]
    for distance in range(1, depth + 2):
        found = [
            edge
            for ids in batches(frontier)
            for edge in edges.filter(**{near: ids}).values_list("source_id", "target_id", "is_direct", "column_map_id")
            if edge[3] in in_force
        ]
        if distance > depth or not found:
            walk.truncated = bool(found)
            break
        frontier = []
        for source, target, is_direct, _ in found:
            walk.edges[source, target] = is_direct or walk.edges.get((source, target), False)
            far = source if upstream else target
            if far not in walk.distances:
                walk.distances[far] = distance
                frontier.append(far)
    return walk
