"""Finds the personal columns of a dataset, by their own tag or by that of a column that flows into them."""

from collections.abc import Iterable
from functools import cache

from lineage_app.graph import aliases
from lineage_app.graph.models import Column, ColumnEdge, ColumnMap, Dataset, RunInput
from lineage_app.graph.traces import Mention, describe_tables
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace


def personal_columns(dataset_id: int, names: Iterable[str]) -> set[str]:
    """Returns the names that may hold personal data, for rows with no proven trace. Any doubt counts as personal."""
    tables = _tables_behind(dataset_id)
    if not any(table.tag(TagKey.PII) for table in tables.values()):
        return set()
    columns = list(Column.objects.filter(dataset=dataset_id))

    maps = ColumnMap.objects.filter(dataset__in=list(map(int, tables)))
    unclear = set(maps.exclude(unknown=[]).values_list("dataset", flat=True))

    @cache
    def reads_personal_data(pk: int) -> bool:
        return any(str(each) not in tables or tables[str(each)].tag(TagKey.PII) for each in _upstream(pk) - {pk})

    def is_personal(name: str) -> bool:
        own = [column for column in columns if folded(column.name) == folded(name)]
        origins = {pk: origin for column in own for pk, origin in _flowing_into(column).items()}
        # Lineage that stops short, or is known in part, may have left out the personal column.
        in_doubt = {dataset_id, *(pk for pk, _ in origins.values())} & unclear
        in_doubt |= {origins[pk][0] for pk in origins.keys() - _with_sources(origins)}
        return (
            (len(tables) > 1 and not origins)
            or any(table.is_personal(name) for table in tables.values())
            or any(str(pk) not in tables or tables[str(pk)].is_personal(source) for pk, source in origins.values())
            or any(map(reads_personal_data, in_doubt))
        )

    return set(filter(is_personal, names))


def has_personal_data(dataset_id: int) -> bool:
    """Returns whether a dataset, or any that it is made from, has a personal column."""
    return any(table.tag(TagKey.PII) for table in _tables_behind(dataset_id).values())


def _tables_behind(dataset_id: int) -> dict[str, Table]:
    upstream = describe_tables(list(map(Mention, Dataset.objects.filter(pk__among=_upstream(dataset_id)))))
    return with_current_pii(Trace({str(table.dataset_pk): table for table in upstream})).tables


def _upstream(dataset_id: int) -> set[int]:
    seen, frontier = {dataset_id}, {dataset_id}
    while frontier:
        frontier = {pk for ids in aliases.ids_of_each(frontier).values() for pk in ids}
        reads = RunInput.objects.filter(run__outputs__dataset__among=frontier)
        frontier = set(reads.values_list("dataset", flat=True).distinct()) - seen
        seen |= frontier
    return seen


def _with_sources(columns: Iterable[int]) -> set[int]:
    edges = ColumnEdge.objects.filter(target__among=list(columns), is_direct=True)
    return set(edges.values_list("target", flat=True))


def _flowing_into(column: Column) -> dict[int, tuple[int, str]]:
    """Returns the dataset and name of each column whose values flow into this one, by its id."""
    seen: dict[int, tuple[int, str]] = {}
    frontier = {column.pk}
    while frontier:
        edges = ColumnEdge.objects.filter(target__among=frontier, is_direct=True)
        ends = edges.values_list("source", "source__dataset", "source__name")
        found = {pk: (dataset, name) for pk, dataset, name in ends}
        frontier = found.keys() - seen.keys()
        seen |= found
    return seen
