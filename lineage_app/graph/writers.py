"""Finds a dataset's successful writes, and which of them a run read."""

from collections.abc import Collection, Iterable
from contextlib import nullcontext
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Case, Min, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce, Left, Replace

from lineage_app.core.database.jit import without_jit
from lineage_app.graph import aliases, streams
from lineage_app.graph.models import Dataset, Run, RunInput, RunOutput, RunState, run_parameter
from tieout_engine.checks.periods import period_of
from tieout_engine.sql.fingerprint import ENTITY, PERIOD

CLOCK_SKEW = timedelta(hours=1)
LATEST_FIRST = ("-written_at", "-run__key", "dataset__key")
WITH_A_WRITE = ("dataset", "description", "run__job", "run__version", "run__script")
# PostgreSQL would not compile the search for the writers of so few.
_FEW_READS = 100


def successful_writes(*datasets: Dataset) -> QuerySet[RunOutput]:
    """Returns their writes under any of their names, latest first."""
    writes = RunOutput.objects.filter(dataset__in=aliases.ids_of(*datasets), state=RunState.COMPLETE)
    return writes.order_by(*LATEST_FIRST).select_related(*WITH_A_WRITE)


def last_writes(datasets: Iterable[Dataset]) -> dict[int, RunOutput]:
    """Returns the last successful write under any name of each dataset that has one, by the dataset's id."""
    ids = aliases.ids_of_each(each.pk for each in datasets)
    last = RunOutput.objects.filter(dataset=OuterRef("pk"), state=RunState.COMPLETE).order_by(*LATEST_FIRST)
    each_name = Dataset.objects.filter(pk__among=ids).values(write=Subquery(last.values("pk")[:1]))
    writes = RunOutput.objects.filter(pk__in=each_name).order_by(*LATEST_FIRST).select_related(*WITH_A_WRITE)
    return {pk: write for write in list(writes)[::-1] for pk in ids[write.dataset_id]}


class EntityNaming:
    """Tells which runs leave out an entity that their job names elsewhere, as that was known when a filing was made."""

    def __init__(self, filed_at: datetime) -> None:
        self._filed_at = filed_at
        self._first_named: dict[int, datetime | None] = {}

    def load(self, runs: Iterable[Run]) -> None:
        """Reads what `is_left_out_by` needs for all of these runs at once."""
        if jobs := {run.job_id for run in runs if ENTITY not in run.parameters} - self._first_named.keys():
            naming = Run.objects.filter(job__among=jobs, parameters__has_key=ENTITY)
            self._first_named |= dict.fromkeys(jobs) | dict(naming.values_list("job").annotate(Min("received_at")))

    def is_left_out_by(self, run: Run, alike: Collection[int] = ()) -> bool:
        """Returns whether the run omits an entity that its job had named by the filing, or by the run's arrival.

        `alike` has the ids of the runs that it stands for. Then the last of them to arrive counts.
        """
        self.load([run])
        first = None if ENTITY in run.parameters else self._first_named[run.job_id]
        return first is not None and (
            first <= max(self._filed_at, run.received_at)
            or (bool(alike) and Run.objects.filter(pk__among=alike, received_at__gte=first).exists())
        )


class Writer(NamedTuple):
    write: RunOutput
    is_inferred: bool


class _Candidates(NamedTuple):
    """The ids of the writes that an input may have read."""

    # The nearest of the same snapshot.
    same: int | None
    # The last before the reading run that is for its period, and for its entity if there is one. Any snapshot.
    own: int | None
    # The last before the reading run.
    last: int | None


def writers_of(reads: Collection[RunInput]) -> dict[RunInput, Writer]:
    """Returns the write that each input read, for those that have one."""
    other_names = aliases.other_names_of_each(read.dataset for read in reads)
    aliased = [read for read in reads if other_names[read.dataset_id]]
    # Apart, since an index has the writes of one name in order, and those of several have to be sorted.
    found = _likely_writes(set(reads).difference(aliased), Q(dataset=OuterRef("dataset")))
    found |= _likely_writes(aliased, Q(dataset__group=OuterRef("dataset__group")))
    ids = {pk for each in found.values() for pk in (each.same or each.last, each.own) if pk}
    writes = RunOutput.objects.filter(pk__among=ids).select_related(*WITH_A_WRITE).in_bulk() if ids else {}
    writers = {}
    for read in reads:
        same, own, last = map(writes.get, found.get(read.pk, (None, None, None)))
        if same:
            writers[read] = Writer(own if own and _serves_for(own, same, read.run) else same, is_inferred=False)
        elif last and not (last.snapshot and read.snapshot):
            writers[read] = Writer(last, is_inferred=True)
    return writers


def _likely_writes(reads: Collection[RunInput], of_its_dataset: Q) -> dict[int, _Candidates]:
    """Returns the candidates by the input's id."""
    if not reads:
        return {}
    period, entity = (run_parameter(name, "run__") for name in (PERIOD, ENTITY))
    stated = {"day": Left(Replace(period, Value("-"), output_field=TextField()), 8), "entity": entity}
    by_others = RunOutput.objects.filter(of_its_dataset, ~Q(run=OuterRef("run")), state=RunState.COMPLETE)
    writes = by_others.order_by(*LATEST_FIRST).values("pk")
    before = writes.filter(written_at__lte=Coalesce(OuterRef("run__started_at"), OuterRef("run__first_event_at")))
    # The same bytes prove the link, even where clocks disagree about the order.
    is_alike = Q(version_key=OuterRef("version_key"))
    same = Coalesce(Subquery(before.filter(is_alike)[:1]), Subquery(writes.filter(is_alike).reverse()[:1]))
    # Nothing before the first write of these bytes can serve, which keeps the search from reading all of history.
    first = RunOutput.objects.filter(is_alike).values("version_key").annotate(at=Min("written_at")).values("at")
    recent = before.alias(**stated).filter(written_at__gte=OuterRef("first_written_at"))
    for_period = recent.filter(Q(day=OuterRef("day")) | Q(day__isnull=True))
    own = Coalesce(Subquery(for_period.filter(Q(entity=OuterRef("entity")))[:1]), Subquery(for_period[:1]))
    has_snapshot = Q(pk__among=[read.pk for read in reads if read.snapshot])
    rows = RunInput.objects.filter(pk__among=[read.pk for read in reads])
    rows = rows.alias(**stated, first_written_at=Subquery(first))
    ids = rows.values_list("pk", *(Case(When(has_snapshot, then=each)) for each in (same, own)), Subquery(before[:1]))
    with without_jit() if len(reads) > _FEW_READS else nullcontext():
        return {pk: _Candidates(*candidates) for pk, *candidates in ids}


def _serves_for(own: RunOutput, nearest: RunOutput, reader: Run) -> bool:
    """Returns whether the period's own last write may be linked in place of the nearest of the same snapshot.

    A table that does not change from one quarter to the next has been written by the runs of both. But if the period's
    last run wrote other rows, the reader did get the wrong ones. Nor may the link move to a third entity, or to a run
    that leaves out the period or the entity, which would fit any reader.
    """
    stated = ((period_of(run.parameters), run.parameters.get(ENTITY)) for run in (own.run, nearest.run, reader))
    return own.version_key == nearest.version_key and all(
        new == old or (old and new and new == wanted) for new, old, wanted in zip(*stated, strict=True)
    )


def is_later(writer: Run, reader: Run) -> bool:
    """Returns whether the writer began after the reader had ended, by more than clocks can differ."""
    if writer.assumptions or reader.assumptions or reader.ended_at is None:
        return False  # a time that was assumed says nothing of the order
    return writer.first_event_at - reader.ended_at > CLOCK_SKEW


def inputs_without_writer(run: Run) -> list[RunInput]:
    """Returns what it read of a dataset that a job writes, and that no successful run is known to have written.

    No one run writes what is read of a dataset that only grows. Its link tests that, row by row.
    """
    reads = list(run.inputs.filter(aliases.has_a_writer("dataset")).select_related("dataset"))
    writers = writers_of(reads)
    reads = [read for read in reads if read not in writers]
    growing = streams.only_growing(read.dataset_id for read in reads) if reads else set()
    return [read for read in reads if read.dataset_id not in growing]
