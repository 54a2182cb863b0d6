"""Brings the list of writers up to date after runs are saved, and drops what only an unfinished run had said.

Otherwise the graph would depend on whether a run's START and COMPLETE came in the same batch.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from django.db.models import BigIntegerField, Case, Exists, F, OuterRef, Q, Subquery, When
from django.db.models.functions import Coalesce

from lineage_app.core.database.bulk import save_rows
from lineage_app.graph.builder.folded_runs import BARE_NAMESPACE
from lineage_app.graph.models import (
    Alias,
    Column,
    ColumnEdge,
    ColumnMap,
    Dataset,
    Job,
    Run,
    RunInput,
    RunOutput,
    RunState,
    TransformVersion,
    Writer,
)


@dataclass
class Footprint:
    """The shared rows that some runs point at."""

    versions: set[int] = field(default_factory=set)
    maps: set[int] = field(default_factory=set)
    writers: set[tuple[int, int]] = field(default_factory=set)
    # The job, dataset and column map of each write that was just saved.
    writes: set[tuple[int, int, int]] = field(default_factory=set)
    dataset_keys: set[str] = field(default_factory=set)
    bare_datasets: set[int] = field(default_factory=set)
    # Each successful write: its dataset's key, its run and its version's key.
    successes: set[tuple[str, int, str]] = field(default_factory=set)

    def add(self, other: Self) -> None:
        for name, ids in vars(other).items():
            getattr(self, name).update(ids)

    @classmethod
    def of_runs(cls, run_ids: Collection[int]) -> Self:
        found = cls(set(Run.objects.filter(pk__among=run_ids).values_list("version_id", flat=True)))
        outputs = RunOutput.objects.filter(run__among=run_ids)
        for job, dataset, key, column_map in outputs.values_list("job", "dataset", "dataset__key", "column_map"):
            found.writers.add((job, dataset))
            found.dataset_keys.add(key)
            found.maps.add(column_map)
        successes = outputs.filter(state=RunState.COMPLETE)
        found.successes.update(successes.values_list("dataset__key", "run", "version_key"))
        for ports in (outputs, RunInput.objects.filter(run__among=run_ids)):
            found.bare_datasets.update(ports.filter(is_bare=True).values_list("dataset_id", flat=True))
        return found


def without_writers(dataset_keys: Iterable[str]) -> set[str]:
    return set(Dataset.objects.filter(key__among=dataset_keys, writers=None).values_list("key", flat=True))


def used_by_runs(dataset_keys: Iterable[str]) -> set[str]:
    reads, writes = (Exists(model.objects.filter(dataset=OuterRef("pk"))) for model in (RunInput, RunOutput))
    return set(Dataset.objects.filter(reads | writes, key__among=dataset_keys).values_list("key", flat=True))


def map_in_force(as_of: datetime | None = None) -> Case:
    """Returns an expression for a Writer's column map: its last write's, or else the declared. None if retired."""
    is_retired = Q(retired_at__lte=as_of) if as_of else Q(retired_at__isnull=False)
    declared = Case(When(declared_at__lte=as_of, then="declared_map")) if as_of else F("declared_map")
    return Case(
        When(Exists(Job.objects.filter(is_retired, pk=OuterRef("job"))), then=None),
        default=Coalesce(_last_written(as_of), declared),
        output_field=BigIntegerField(),
    )


def _last_written(as_of: datetime | None) -> Subquery:
    """Returns a subquery for the column map of a Writer's last write. A failed run does not count."""
    writes = RunOutput.objects.filter(
        dataset=OuterRef("dataset"), job=OuterRef("job"), state__in=[RunState.COMPLETE, RunState.RUNNING]
    )
    if as_of:
        writes = writes.filter(written_at__lte=as_of)
    # A run that has only started, and has said nothing of its columns yet, does not hide the one before.
    writes = writes.filter(
        Q(state=RunState.COMPLETE) | Exists(ColumnEdge.objects.filter(column_map=OuterRef("column_map")))
    )
    return Subquery(writes.order_by("-written_at", "-run__key").values("column_map")[:1])


def update_writers_and_prune(before: Footprint, after: Footprint) -> None:
    """Updates the writers of the datasets that a batch touched, and deletes the rows that nothing uses any more."""
    touched = Writer.objects.filter(dataset__among={dataset for _, dataset in before.writers | after.writers})
    held = set(touched.values_list("job", "dataset", "column_map"))
    new = after.writers.difference(each[:2] for each in held)
    save_rows(Writer, ({"job_id": job, "dataset_id": dataset} for job, dataset in sorted(new)))
    writes = RunOutput.objects.filter(dataset=OuterRef("dataset"), job=OuterRef("job"))
    left = {dataset for _, dataset in before.writers - after.writers}
    if left:  # here and below: building a query that can find nothing would take a third of a small batch's time
        Writer.objects.filter(~Exists(writes), dataset__among=left, declared_at=None).delete()
    # One more write with the edges that are in force changes nothing, and nearly every write is that.
    in_doubt = Writer.objects.filter(dataset__among={each[1] for each in (*before.writers, *(after.writes - held))})
    in_force = in_doubt.annotate(now=map_in_force()).values_list("pk", "column_map", "now")
    if stale := [pk for pk, was, now in in_force if was != now]:
        Writer.objects.filter(pk__among=stale).update(column_map=map_in_force())
    if maps := before.maps - after.maps:
        _drop_unused_maps(maps)
    if versions := before.versions - after.versions:
        _drop_unused_versions(versions)
    if before.bare_datasets:
        _drop_unused_bare_datasets(before.bare_datasets)


def _drop_unused_versions(ids: set[int]) -> None:
    TransformVersion.objects.filter(
        ~Exists(Run.objects.filter(version=OuterRef("pk"))),
        ~Exists(RunOutput.objects.filter(column_map__version=OuterRef("pk"))),
        ~Exists(Writer.objects.filter(declared_map__version=OuterRef("pk"))),
        pk__among=ids,
        corrected_at=None,
    ).delete()


def _drop_unused_bare_datasets(ids: set[int]) -> None:
    unused = {"runinputs": None, "runoutputs": None, "manual_tags": None, "columns": None}
    Dataset.objects.filter(pk__among=ids, namespace=BARE_NAMESPACE, **unused).exclude(
        Exists(Alias.objects.filter(Q(first=OuterRef("pk")) | Q(second=OuterRef("pk"))))
    ).delete()


def _drop_unused_maps(ids: set[int]) -> None:
    unused = ColumnMap.objects.filter(
        ~Exists(RunOutput.objects.filter(column_map=OuterRef("pk"))),
        ~Exists(Writer.objects.filter(declared_map=OuterRef("pk"))),
        pk__among=ids,
    )
    ends = ColumnEdge.objects.filter(column_map__in=unused).values_list("source_id", "target_id")
    columns = {column for edge in ends for column in edge}
    unused.delete()
    Column.objects.filter(pk__among=columns, is_declared=False, edges_in=None, edges_out=None).delete()
