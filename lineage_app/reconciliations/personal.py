"""Which columns hold personal data, by their own tag or by that of a column that flows into them."""

from collections.abc import Iterable
from functools import cache

from lineage_app.common.batches import batches
from lineage_app.graph.models import Column, ColumnEdge, RunInput
from lineage_app.graph.tags import TagKey, known_about
from lineage_app.sql.parsing import folded


def personal_columns(dataset_id: int, names: Iterable[str]) -> set[str]:
    """Lineage can be unknown, so a column also counts if one of its name is personal anywhere upstream."""

    @cache
    def tagged(dataset: int) -> set[str]:
        return {folded(tag.field) for tag in known_about(dataset).tags if tag.key == TagKey.PII}

    def is_personal(name: str) -> bool:
        own = [column for column in columns if folded(column.name) == folded(name)]
        return any(tagged(dataset) & {"", folded(name)} for dataset in datasets) or any(
            tagged(dataset) & {"", folded(source)} for column in own for dataset, source in _flowing_into(column)
        )

    datasets, columns = _upstream(dataset_id), list(Column.objects.filter(dataset=dataset_id))
    return set(filter(is_personal, names)) if any(map(tagged, datasets)) else set()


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
