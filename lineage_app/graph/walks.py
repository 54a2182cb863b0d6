"""Upstream and downstream of a column, now or as of a moment."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from lineage_app.common.batches import batches
from lineage_app.formats.events import Name
from lineage_app.graph import aliases
from lineage_app.graph.keys import column_key
from lineage_app.graph.models import Column, ColumnEdge, Dataset, Writer
from lineage_app.graph.upkeep import map_in_force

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
    """One query a level. A column with several names is listed once, under the first that is reached."""
    maps = Writer.objects.annotate(then=map_in_force(as_of)).values_list("then" if as_of else "column_map")
    in_force = {column_map for (column_map,) in maps}
    edges = ColumnEdge.objects.filter(is_direct=True) if direct_only else ColumnEdge.objects.all()
    near = "target_id__in" if upstream else "source_id__in"
    walk, twins = Walk({start.pk: 0}), _Twins()
    frontier = twins.with_those_of([start.pk])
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
        far = dict.fromkeys(edge[0 if upstream else 1] for edge in found)
        frontier = twins.with_those_of([pk for pk in far if twins.shown.get(pk, pk) not in walk.distances])
        walk.distances.update((pk, distance) for pk in frontier if pk not in twins.shown)
        for source, target, is_direct, _ in found:
            pair = twins.shown.get(source, source), twins.shown.get(target, target)
            walk.edges[pair] = is_direct or walk.edges.get(pair, False)
    return walk


def find_column(dataset: Name, name: str) -> Column | None:
    """By that spelling, or else under another name of the dataset."""
    if column := Column.objects.filter(key=column_key(dataset, name)).first():
        return column
    named = aliases.find_dataset(dataset)
    columns = _by_name(named.group) if named and named.group else {}
    ids = columns.get((name, False)) or columns.get((name.lower(), True))
    return Column.objects.get(pk=ids[0]) if ids else None


def _by_name(group: str) -> dict[tuple[str, bool], list[int]]:
    """The columns of one dataset, by their name and whether that is folded."""
    columns = list(
        Column.objects.filter(dataset__group=group).order_by("key").values_list("pk", "name", "dataset__folded_key")
    )
    is_folded, found = any(folded_key for *_, folded_key in columns), defaultdict(list)
    for pk, name, _ in columns:
        found[name.lower() if is_folded else name, is_folded].append(pk)
    return found


class _Twins:
    """The rows that stand for one column, in a dataset with several names or on a platform that ignores case."""

    def __init__(self) -> None:
        # For each row that is not listed, the one that is.
        self.shown: dict[int, int] = {}
        self._are_there_any = Dataset.objects.filter(group__gt="").exists()
        self._of: dict[int, list[int]] = {}

    def with_those_of(self, ids: list[int]) -> list[int]:
        if not self._are_there_any:
            return ids
        for some in batches(pk for pk in ids if pk not in self._of):
            grouped = Column.objects.filter(pk__in=some).exclude(dataset__group="")
            for group in set(grouped.values_list("dataset__group", flat=True)):
                self._of |= {pk: twins for twins in _by_name(group).values() for pk in twins}
        found: dict[int, None] = {}
        for pk in ids:
            if pk not in found:
                others = [twin for twin in self._of.get(pk, ()) if twin != pk]
                found |= dict.fromkeys([pk, *others])
                self.shown |= dict.fromkeys(others, pk)
        return list(found)
