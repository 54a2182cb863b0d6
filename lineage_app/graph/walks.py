"""Walks upstream or downstream of a column, now or as of a moment."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter
from typing import Any

from django.db.models import QuerySet

from lineage_app.graph import aliases
from lineage_app.graph.builder.maintenance import map_in_force
from lineage_app.graph.keys import column_key
from lineage_app.graph.models import Column, ColumnEdge, ColumnMap, Dataset, Writer
from tieout_engine.names import Name

DEFAULT_DEPTH = 20


@dataclass
class Walk:
    # Each column reached, with its distance in hops, nearest first.
    distances: dict[int, int]
    # Source, target and whether it is direct. A pair joined both ways counts as direct.
    edges: list[tuple[int, int, bool]] = field(default_factory=list)
    truncated: bool = False
    # Each column's namespace, dataset and name.
    names: dict[int, tuple[str, str, str]] = field(default_factory=dict)


def walk_columns(
    start: Column,
    *,
    upstream: bool = True,
    depth: int = DEFAULT_DEPTH,
    as_of: datetime | None = None,
    direct_only: bool = False,
    within: Collection[int] | None = None,
) -> Walk:
    """Follows column edges from `start`, in two queries a level.

    A column with several names is listed once, under the first that is reached. With `within`, it follows only the
    edges into the datasets that have those ids.
    """
    while True:
        in_force = EdgesInForce(as_of, direct_only=direct_only, within=within)
        walk = _walk(start, in_force, upstream, depth)
        walk.names = _names(walk.distances)
        # A run's end can replace the map of its start meanwhile, and the walk would have stopped short there.
        if ColumnMap.objects.filter(pk__among=in_force.maps).count() == len(in_force.maps):
            walk.names.setdefault(start.pk, (*start.dataset.full_name, start.name))
            return walk


class EdgesInForce:
    """Finds the edges at some columns, reading only the writers that those edges belong to."""

    def __init__(
        self, as_of: datetime | None, *, direct_only: bool = False, within: Collection[int] | None = None
    ) -> None:
        # All that it has relied on.
        self.maps: set[int] = set()
        self._edges = ColumnEdge.objects.filter(is_direct=True) if direct_only else ColumnEdge.objects.all()
        writers = Writer.objects.all() if within is None else Writer.objects.filter(dataset__among=within)
        self._in_force = writers.values_list(map_in_force(as_of) if as_of else "column_map", flat=True)

    def into(self, column_ids: Collection[int]) -> QuerySet[ColumnEdge]:
        return self._of_writers(Column.objects.filter(pk__among=column_ids)).filter(target__among=column_ids)

    def out_of(self, column_ids: Collection[int]) -> QuerySet[ColumnEdge]:
        ever = ColumnEdge.objects.filter(source__among=column_ids).values("column_map")
        return self._of_writers(ColumnMap.objects.filter(pk__in=ever)).filter(source__among=column_ids)

    def _of_writers(self, rows: QuerySet[Any]) -> QuerySet[ColumnEdge]:
        maps = set(filter(None, self._in_force.filter(dataset__in=rows.values("dataset"))))
        self.maps |= maps
        return self._edges.filter(column_map__among=maps)


def _walk(start: Column, in_force: EdgesInForce, upstream: bool, depth: int) -> Walk:
    edges_at = in_force.into if upstream else in_force.out_of
    walk, twins = Walk({start.pk: 0}), _ColumnAliases()
    frontier = twins.with_aliases([start.pk])
    for distance in range(1, depth + 2):
        found = list(edges_at(frontier).values_list("source_id", "target_id", "is_direct"))
        if distance > depth or not found:
            walk.truncated = bool(found)
            break
        far, shown = sorted(set(map(itemgetter(0 if upstream else 1), found))), twins.shown
        frontier = twins.with_aliases([pk for pk in far if shown.get(pk, pk) not in walk.distances])
        walk.distances |= {pk: distance for pk in frontier if pk not in shown}
        if shown:
            found = [(shown.get(a, a), shown.get(b, b), is_direct) for a, b, is_direct in found]
        distinct = dict.fromkeys(found)  # each column is on one frontier, so no other level has these edges
        walk.edges += [edge for edge in distinct if edge[2] or (edge[0], edge[1], True) not in distinct]
    return walk


def _names(ids: Iterable[int]) -> dict[int, tuple[str, str, str]]:
    columns = list(Column.objects.filter(pk__among=ids).values_list("pk", "dataset", "name"))
    named = Dataset.objects.filter(pk__among={dataset for _, dataset, _ in columns})
    datasets = {pk: (namespace, name) for pk, namespace, name in named.values_list("pk", "namespace", "name")}
    return {pk: (*datasets[dataset], name) for pk, dataset, name in columns if dataset in datasets}


def find_column(dataset: Name, name: str) -> Column | None:
    """Returns the column by that spelling, or else under another name of the dataset."""
    if column := Column.objects.filter(key=column_key(dataset, name)).first():
        return column
    named = aliases.find_dataset(dataset)
    columns = _by_name([named.group]).get(named.group, {}) if named and named.group else {}
    ids = columns.get((name, False)) or columns.get((name.lower(), True))
    return Column.objects.get(pk=ids[0]) if ids else None


def _by_name(groups: Iterable[str]) -> dict[str, dict[tuple[str, bool], list[int]]]:
    """Returns the column ids of each group of datasets, by the column's name and whether that is folded."""
    columns = Column.objects.filter(dataset__group__among=groups)
    rows = [
        row[1:] for row in sorted(columns.values_list("key", "pk", "name", "dataset__group", "dataset__folded_key"))
    ]
    caseless = {group for _, _, group, folded_key in rows if folded_key}
    found: dict[str, dict[tuple[str, bool], list[int]]] = defaultdict(lambda: defaultdict(list))
    for pk, name, group, _ in rows:
        found[group][name.lower() if group in caseless else name, group in caseless].append(pk)
    return found


class _ColumnAliases:
    """The rows that stand for one column, in a dataset with several names or on a platform that ignores case."""

    def __init__(self) -> None:
        # For each row that is not listed, the one that is.
        self.shown: dict[int, int] = {}
        self._are_there_any = Dataset.objects.filter(group__gt="").exists()
        self._of: dict[int, list[int]] = {}

    def with_aliases(self, ids: list[int]) -> list[int]:
        if not self._are_there_any:
            return ids
        grouped = Column.objects.filter(pk__among=(pk for pk in ids if pk not in self._of)).exclude(dataset__group="")
        groups = set(grouped.values_list("dataset__group", flat=True))
        self._of |= {pk: twins for group in _by_name(groups).values() for twins in group.values() for pk in twins}
        found: dict[int, None] = {}
        for pk in ids:
            if pk not in found:
                others = [twin for twin in self._of.get(pk, ()) if twin != pk]
                found |= dict.fromkeys([pk, *others])
                self.shown |= dict.fromkeys(others, pk)
        return list(found)
