"""Which columns hold personal data, by their own tag or by that of a column that flows into them."""

from collections.abc import Iterable

from lineage_app.common.batches import batches
from lineage_app.graph.models import Column, ColumnEdge, Dataset, RunInput
from lineage_app.graph.tags import TagKey
from lineage_app.graph.traces import Trace, described
from lineage_app.rows.personal import with_later_tags
from lineage_app.sql.parsing import folded


def personal_columns(dataset_id: int, names: Iterable[str]) -> set[str]:
    """It reads the graph, since these rows have no proven trace. With personal data upstream, doubt masks."""
    datasets = Dataset.objects.in_bulk(_upstream(dataset_id))
    tables = with_later_tags(Trace({str(pk): described(each, "", None) for pk, each in datasets.items()})).tables
    if not any(table.tag(TagKey.PII) for table in tables.values()):
        return set()
    columns = list(Column.objects.filter(dataset=dataset_id))

    def is_personal(name: str) -> bool:
        own = [column for column in columns if folded(column.name) == folded(name)]
        origins = [origin for column in own for origin in _flowing_into(column)]
        return (
            (len(tables) > 1 and not origins)
            or any(table.is_personal(name) for table in tables.values())
            or any(str(pk) not in tables or tables[str(pk)].is_personal(source) for pk, source in origins)
        )

    return set(filter(is_personal, names))


def _upstream(dataset_id: int) -> set[int]:
    seen, frontier = {dataset_id}, {dataset_id}
    while frontier:
        reads = (RunInput.objects.filter(run__outputs__dataset__in=some) for some in batches(frontier))
        frontier = {pk for each in reads for pk in each.values_list("dataset", flat=True).distinct()} - seen
        seen |= frontier
    return seen


def _flowing_into(column: Column) -> Iterable[tuple[int, str]]:
    seen: dict[int, tuple[int, str]] = {}
    frontier = {column.pk}
    while frontier:
        edges = (ColumnEdge.objects.filter(target__in=some, is_direct=True) for some in batches(frontier))
        ends = (end for each in edges for end in each.values_list("source", "source__dataset", "source__name"))
        found = {pk: (dataset, name) for pk, dataset, name in ends}
        frontier = found.keys() - seen.keys()
        seen |= found
    return seen.values()
