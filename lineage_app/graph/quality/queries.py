"""Looks up the results of tests by dataset."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import attrgetter, or_

from django.db.models import F, OuterRef, Q, Subquery, Window
from django.db.models.functions import Rank

from lineage_app.core.batches import batches, grouped
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset
from lineage_app.graph.quality.models import QualityResult
from tieout_engine.formats.assertions import Outcome

EARLIEST, LATEST = datetime(1, 1, 3, tzinfo=UTC), datetime(9999, 12, 29, tzinfo=UTC)
# A test whose last result is so much older than its dataset's latest is taken to have been removed.
_STILL_RUN = timedelta(days=370)
# SQLite limits how many terms a condition has.
_SPANS_AT_ONCE = 100


def latest_tests(dataset_ids: Iterable[int]) -> dict[int, list[QualityResult]]:
    """Returns the latest result of each test of each dataset, under any of its names, by column and name.

    A result has `name`, `column` (empty for the whole dataset), `outcome` and `tested_at`. Of several at one moment,
    the worst is taken.
    """
    names = aliases.ids_of_each(dataset_ids)
    by_dataset = grouped(_latest({pk for ids in names.values() for pk in ids}), attrgetter("dataset_id"))

    def of_any(ids: list[int]) -> list[QualityResult]:
        every = sorted((each for pk in ids for each in by_dataset[pk]), key=lambda r: (r.tested_at, -severity(r)))
        return sorted({each.test: each for each in every}.values(), key=attrgetter("column", "name"))

    return {pk: of_any(ids) for pk, ids in names.items()}


def severity(result: QualityResult) -> int:
    """Returns a sort key that puts the worst outcome first."""
    return list(Outcome).index(Outcome(result.outcome))


def within(spans: Mapping[int, Sequence[datetime]], names: Mapping[int, list[int]], time: str) -> Iterator[Q]:
    """Yields conditions that together select each dataset's rows from the first of its times to the last."""
    each = (Q(dataset__in=names[pk], **{f"{time}__range": (min(at), max(at))}) for pk, at in spans.items())
    return (reduce(or_, some) for some in batches(each, _SPANS_AT_ONCE))


def _latest(dataset_ids: set[int]) -> Iterator[QualityResult]:
    results = QualityResult.objects.filter(is_confined=False)
    last = results.filter(dataset=OuterRef("pk")).order_by("-tested_at").values("tested_at")[:1]
    times = Dataset.objects.filter(pk__among=dataset_ids).values_list("pk", Subquery(last))
    spans = {pk: (max(at, EARLIEST + _STILL_RUN) - _STILL_RUN, at) for pk, at in times if at}
    newest_first = Window(Rank(), partition_by=["dataset", "name", "column"], order_by=F("tested_at").desc())
    for recent in within(spans, {pk: [pk] for pk in spans}, "tested_at"):
        yield from results.filter(recent).annotate(age=newest_first).filter(age=1).select_related("dataset", "run")
