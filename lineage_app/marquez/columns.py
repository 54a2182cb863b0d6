"""Column lineage in Marquez's shape, from the edges that are in force now."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

from lineage_app.core.web.secrets import masker
from lineage_app.formats.secrets.masker import Role
from lineage_app.graph.models import Column, ColumnEdge, Dataset, Job, Writer
from lineage_app.graph.tags import metadata_of_each
from lineage_app.graph.walks import EdgesInForce
from lineage_app.marquez import jobs
from lineage_app.marquez.ids import node_id
from lineage_app.marquez.shapes import Shape, edges, require_few_nodes


def lineage_into(dataset_ids: Collection[int]) -> dict[int, list[Shape]]:
    """Returns the `columnLineage` of each dataset that has any."""
    maps = Writer.objects.filter(dataset__in=dataset_ids).values("column_map")
    found = defaultdict(list)
    into = _by_target(ColumnEdge.objects.filter(column_map__in=maps).select_related("source__dataset", "target"))
    for inputs in into.values():
        target = inputs[0].target
        fields = [{**_field(edge.source), **_transformation(edge)} for edge in inputs]
        found[target.dataset_id].append({"name": target.name, "inputFields": fields, **_transformation(None)})
    return {pk: sorted(entries, key=lambda entry: entry["name"]) for pk, entries in found.items()}


def graph(start: Dataset | Job | Column, *, depth: int, with_downstream: bool) -> Shape:
    """Returns the columns within `depth` of the start. As in Marquez, a column with no edge is not a node."""
    first = _columns_of(start)
    walked = _walk(first, depth, "target") + (_walk(first, depth, "source") if with_downstream else [])
    ids = {pk for edge in walked for pk in (edge.source_id, edge.target_id)}
    require_few_nodes(len(ids))
    columns = {column.pk: column for column in Column.objects.filter(pk__in=ids).select_related("dataset")}
    known = metadata_of_each({column.dataset_id for column in columns.values()})
    types = {(pk, name): kind for pk, each in known.items() for name, kind in each.fields}
    out_of = defaultdict(set)
    for edge in walked:
        edge.source = columns[edge.source_id]
        out_of[edge.source_id].add(edge.target_id)
    into = _by_target(walked)

    def node(column: Column) -> Shape:
        own, inputs = node_id(column), into.get(column.pk, [])
        return {
            "id": own,
            "type": "DATASET_FIELD",
            "data": {
                **_field(column),
                "datasetVersion": None,
                "fieldType": types.get((column.dataset_id, column.name)) or None,
                **_transformation(None),
                "inputFields": [
                    {**_field(edge.source), "datasetVersion": None, **_transformation(edge)} for edge in inputs
                ],
            },
            # Marquez starts these at the node itself, against the flow, and scripts count on that.
            "inEdges": edges((own, node_id(edge.source)) for edge in inputs),
            "outEdges": edges((own, node_id(columns[target])) for target in out_of[column.pk]),
        }

    return {"graph": sorted(map(node, columns.values()), key=lambda each: each["id"])}


def _columns_of(start: Dataset | Job | Column) -> set[int]:
    if isinstance(start, Column):
        return {start.pk}
    datasets = {start.pk}
    if isinstance(start, Job):
        datasets = jobs.ports_of(Job.objects.filter(pk=start.pk)).outputs[start.pk]
    return set(Column.objects.filter(dataset__in=datasets).values_list("pk", flat=True))


def _walk(first: set[int], depth: int, near: Literal["source", "target"]) -> list[ColumnEdge]:
    """Returns the edges within `depth`. `walk_columns` starts from a single column, and keeps no transformations."""
    in_force = EdgesInForce(None)
    walked, seen, frontier = [], set(first), first
    for _ in range(depth):
        require_few_nodes(len(seen))
        found = list(in_force.into(frontier) if near == "target" else in_force.out_of(frontier))
        walked += found
        if not (frontier := {pk for edge in found for pk in (edge.source_id, edge.target_id)} - seen):
            break
        seen |= frontier
    return walked


def _by_target(found: Iterable[ColumnEdge]) -> dict[int, list[ColumnEdge]]:
    """Groups edges by their target, with one for each pair of columns: a direct one, where there is one."""
    into: defaultdict[int, dict[int, ColumnEdge]] = defaultdict(dict)
    for edge in sorted(found, key=lambda edge: (node_id(edge.source), not edge.is_direct, edge.subtype, edge.pk)):
        into[edge.target_id].setdefault(edge.source_id, edge)
    return {target: list(by_source.values()) for target, by_source in into.items()}


def _field(column: Column) -> Shape:
    return {"namespace": column.dataset.namespace, "dataset": column.dataset.name, "field": column.name}


def _transformation(edge: ColumnEdge | None) -> Shape:
    """Returns an edge's transformation, or nulls. Tieout knows one for each input, and none for a whole column."""
    kind, expression = (edge.subtype.upper(), masker().text(edge.expression, Role.EXPRESSION)) if edge else ("", "")
    return {"transformationType": kind or None, "transformationDescription": expression or None}
