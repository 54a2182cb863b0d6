"""Walks from datasets to those that they are made from."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, ManualTag, RunInput, RunOutput, RunState, StatedFact, Writer
from lineage_app.graph.name_lookup import originals_named
from lineage_app.graph.scope.models import Departure, Root, ScopedDataset
from lineage_app.graph.tags import metadata_of_each
from tieout_engine.tags import TagKey


class Link(NamedTuple):
    """How a dataset was reached: through a job that read it and wrote `feeds`.

    The original of the export `feeds` has no job, and a root has neither.
    """

    job_id: int | None = None
    feeds: str = ""


def reads_behind(writes: QuerySet[RunOutput]) -> dict[str, Link]:
    """Returns the datasets that these writes' runs read. A read from before a dataset left scope does not count."""
    departed = Departure.objects.filter(
        kind=Departure.Kind.DATASET, key=OuterRef("run__inputs__dataset__key"), left_at__gt=OuterRef("run__received_at")
    )
    reads = writes.annotate(is_past=Exists(departed)).values_list(
        "run__inputs__dataset__key", "job", "dataset__key", "is_past"
    )
    return {key: Link(job, feeds) for key, job, feeds, is_past in reads.distinct() if key and not is_past}


def newly_feeding(start: dict[str, Link]) -> dict[str, Link]:
    """Returns these datasets and all that any run made them from, less those already known to feed a line."""
    found: dict[str, Link] = {}
    while start:
        start = {other: start[key] for key, keys in aliases.keys_of_each(start).items() for other in keys} | start
        known = ScopedDataset.objects.filter(pk__among=list(start), feeds_a_line=True)
        skipped = {*found, *known.values_list("pk", flat=True)}
        new = {key: link for key, link in start.items() if key not in skipped}
        found |= new
        start = _originals_of(list(new)) | reads_behind(RunOutput.objects.filter(dataset__key__among=list(new)))
    return found


def _originals_of(dataset_keys: Iterable[str] | QuerySet[ScopedDataset, Any]) -> dict[str, Link]:
    """Returns the datasets that the exports among these stand in for. A line is proven from an original's rows."""
    among = {"dataset__key__in" if isinstance(dataset_keys, QuerySet) else "dataset__key__among": dataset_keys}
    stated = StatedFact.objects.filter(**among, description__stated_tags__0__0=TagKey.EXPORT_OF.value)
    by_hand = ManualTag.objects.filter(**among, key=TagKey.EXPORT_OF)
    exports = list(stated.values_list("dataset", flat=True).union(by_hand.values_list("dataset", flat=True)))
    if not exports:
        return {}
    known, datasets = metadata_of_each(exports), Dataset.objects.filter(pk__among=exports)
    return {
        original.key: Link(None, export.key)
        for export in datasets
        for name in known[export.pk].originals
        for original in originals_named(name, export)
    }


def pending_originals() -> dict[str, Link]:
    """Returns the originals of the exports that feed a line. Either can be named after the export entered scope.

    An original that has left scope comes back only if a line rests on it again.
    """
    originals = _originals_of(ScopedDataset.objects.filter(feeds_a_line=True).values("pk"))
    departures = Departure.objects.filter(kind=Departure.Kind.DATASET, key__in=list(originals))
    left = set(departures.values_list("key", flat=True))
    return {key: link for key, link in originals.items() if key not in left or feeds_a_line_now(key)}


def under_another_name(dataset_keys: Iterable[str]) -> tuple[dict[str, Link], set[str]]:
    """Returns the datasets whose other name feeds a line, and those whose other name is only tagged."""
    feeding, tagged = {}, set()
    names = aliases.keys_of_each(dataset_keys)
    scoped = ScopedDataset.objects.filter(pk__among={key for keys in names.values() for key in keys}).in_bulk()
    for key, keys in names.items():
        for each in (scoped[other] for other in sorted(keys & scoped.keys())):
            if each.feeds_a_line:
                feeding[key] = Link(each.read_by_id, each.feeds)
            else:
                tagged.add(key)
    return feeding, tagged


def pending_roots() -> dict[str, Link]:
    """Returns the report lines' datasets that the scope task has yet to reach."""
    feeding = ScopedDataset.objects.filter(feeds_a_line=True).values("pk")
    return dict.fromkeys(Root.objects.exclude(dataset_key__in=feeding).values_list("dataset_key", flat=True), Link())


def feeds_a_line_now(dataset_key: str) -> bool:
    """Returns whether the dataset feeds a line of the reports as they are defined now."""
    behind = with_upstream(Root.objects.values_list("dataset_key", flat=True))
    return dataset_key in behind or dataset_key in with_upstream(_originals_of(behind))


def with_upstream(dataset_keys: Iterable[str]) -> set[str]:
    """Returns the datasets and all upstream of them, by the last successful run of each job that is not retired."""
    seen, keys = set[str](), aliases.with_other_names(dataset_keys)
    while keys:
        seen |= keys
        keys = aliases.with_other_names(_last_read_for(keys)) - seen
    return seen


def _last_read_for(dataset_keys: Iterable[str]) -> Iterator[str]:
    writes = RunOutput.objects.filter(dataset=OuterRef("dataset"), job=OuterRef("job"), state=RunState.COMPLETE)
    last_run = Subquery(writes.order_by("-written_at").values("run")[:1])
    writers = Writer.objects.filter(dataset__key__among=dataset_keys, job__retired_at=None)
    runs = writers.annotate(last_run=last_run).values("last_run")
    yield from RunInput.objects.filter(run__in=runs).values_list("dataset__key", flat=True)
