"""Looks up the results of tests by dataset."""

from collections.abc import Iterable
from operator import attrgetter

from django.db.models import F, QuerySet, Window
from django.db.models.functions import Rank

from lineage_app.core.batches import grouped
from lineage_app.graph import aliases
from lineage_app.graph.quality.models import QualityResult
from tieout_engine.formats.assertions import Outcome


def latest_tests(dataset_ids: Iterable[int]) -> dict[int, list[QualityResult]]:
    """Returns the latest result of each test of each dataset, under any of its names, by column and name.

    A result has `name`, `column` (empty for the whole dataset), `outcome` and `tested_at`. Of several at one moment,
    the worst is taken.
    """
    names = aliases.ids_of_each(dataset_ids)
    results = QualityResult.objects.filter(dataset__among={pk for ids in names.values() for pk in ids})
    by_dataset = grouped(
        _latest(results.filter(is_confined=False)).select_related("dataset", "run"), attrgetter("dataset_id")
    )

    def of_any(ids: list[int]) -> list[QualityResult]:
        every = sorted((each for pk in ids for each in by_dataset[pk]), key=lambda r: (r.tested_at, -severity(r)))
        return sorted({each.test: each for each in every}.values(), key=attrgetter("column", "name"))

    return {pk: of_any(ids) for pk, ids in names.items()}


def severity(result: QualityResult) -> int:
    """Returns a sort key that puts the worst outcome first."""
    return list(Outcome).index(Outcome(result.outcome))


def _latest(results: QuerySet[QualityResult]) -> QuerySet[QualityResult]:
    newest_first = Window(Rank(), partition_by=["dataset", "name", "column"], order_by=F("tested_at").desc())
    return results.annotate(age=newest_first).filter(age=1)
