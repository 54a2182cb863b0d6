"""Finds the snapshots that a sheet may have been pasted from, by the sheet's name, its headers and the period."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, When, Window
from django.db.models.functions import Length, Lower, RowNumber

from lineage_app.graph import aliases
from lineage_app.graph.models import Column, Dataset, RunInput, RunOutput, RunState, run_parameter
from lineage_app.snapshots.models import Snapshot
from reviews.workbooks.uploads import RUN_PREFIX
from tieout_engine.checks.periods import period_of
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.workbooks.shapes import SheetPreview

MAX_DATASETS = 5
MAX_SNAPSHOTS = 8
# Of a dataset's writes, and of its reads. Many runs can name one snapshot.
RUNS_LOOKED_AT = 40
# A sheet that is not named for a dataset is taken to hold it if this share of its headers are that one's columns.
LIKELY_SHARE = 0.75


class Source(NamedTuple):
    """A stored snapshot of a dataset, with the period, entity and time of a run that wrote or read it."""

    dataset: Dataset
    snapshot: str
    period: date | None
    entity: str
    is_written: bool
    recorded_at: datetime

    def is_for(self, period: date, entity: str) -> bool:
        return self.period in (period, None) and self.entity in (entity, "")


class Likeness(NamedTuple):
    """Says how much a sheet is like a dataset. The greater of two is the likelier."""

    is_likely: bool
    is_named: bool
    share: float
    dataset_id: int


def _recorded(model: type[RunInput] | type[RunOutput]) -> QuerySet[Any]:
    """Returns the reads or writes of stored snapshots by pipelines. A preparer's own word makes nothing a dataset's."""
    is_stored = Exists(Snapshot.objects.stored().filter(name=OuterRef("version")))
    ports = model.objects.filter(is_stored, run__state=RunState.COMPLETE, run__is_manual=False)
    return ports.exclude(run__run_id__startswith=RUN_PREFIX) if model is RunInput else ports


def is_snapshot_of(dataset: Dataset, snapshot: str) -> bool:
    wanted = {"dataset__in": aliases.ids_of(dataset), "version": snapshot}
    return any(_recorded(model).filter(**wanted).exists() for model in (RunOutput, RunInput))


def sources_of(dataset_ids: Collection[int], period: date, entity: str) -> dict[int, list[Source]]:
    """Returns a few snapshots of each dataset that has any: those for the period and entity first, and then by age."""
    found: defaultdict[int, dict[str, Source]] = defaultdict(dict)
    order = [
        Case(When(period__startswith=period.isoformat(), then=0), default=1),
        Case(When(entity=entity, then=0), default=1),
        F("run__first_event_at").desc(),
    ]
    for model in (RunOutput, RunInput):  # in this order, since a run can read another period's snapshot
        ports = _recorded(model).filter(dataset__among=dataset_ids).select_related("dataset", "run")
        ports = ports.alias(period=run_parameter(PERIOD, "run__"), entity=run_parameter(ENTITY, "run__"))
        ranked = ports.annotate(rank=Window(RowNumber(), partition_by="dataset", order_by=order))
        for port in ranked.filter(rank__lte=RUNS_LOOKED_AT).order_by("rank"):
            run = port.run
            stated = period_of(run.parameters), run.parameters.get(ENTITY, "")
            source = Source(port.dataset, port.version, *stated, model is RunOutput, run.first_event_at)
            found[port.dataset_id].setdefault(port.version, source)

    def fit(source: Source) -> tuple[object, ...]:
        own = source.period == period, source.entity == entity
        return source.is_for(period, entity), *own, source.is_written, source.recorded_at

    return {pk: sorted(each.values(), key=fit, reverse=True)[:MAX_SNAPSHOTS] for pk, each in found.items()}


def datasets_like(sheets: Sequence[SheetPreview]) -> dict[str, list[Likeness]]:
    """Returns a few datasets for each sheet that has headers, the likeliest first."""
    headers = {each.name: {text.strip().lower() for text in each.headers} - {""} for each in sheets}
    if not (headers := {name: each for name, each in headers.items() if each}):
        return {}
    having = defaultdict(set)
    columns = Column.objects.annotate(lower=Lower("name")).filter(lower__among=set().union(*headers.values()))
    for dataset_id, column in columns.values_list("dataset", "lower"):
        having[dataset_id].add(column)
    alike = Dataset.objects.filter(reduce(or_, (Q(name__icontains=max(_words(each), key=len)) for each in headers)))
    names = alike.values_list("pk", "name", Exists(Column.objects.filter(dataset=OuterRef("pk"))))
    known = {pk: (_words(name), has_columns) for pk, name, has_columns in names}

    def likenesses(sheet: str) -> list[Likeness]:
        own, found = _words(sheet), []
        named = {pk: has_columns for pk, (words, has_columns) in known.items() if words[-len(own) :] == own}
        for pk in named.keys() | having.keys():
            share = (count := len(having.get(pk, set()) & headers[sheet])) / len(headers[sheet])
            is_likely = bool(count or not named[pk]) if pk in named else count > 1 and share >= LIKELY_SHARE
            found += [Likeness(is_likely, pk in named, share, pk)] if count or pk in named else []
        return sorted(found, reverse=True)[: 4 * MAX_DATASETS]  # some will turn out to have no snapshot

    return {sheet: likenesses(sheet) for sheet in headers}


def datasets_containing(text: str) -> list[int]:
    """Returns the first few datasets with the text in their name that have a snapshot, the shortest names first."""
    has_one = (Exists(_recorded(model).filter(dataset=OuterRef("pk"))) for model in (RunOutput, RunInput))
    found = Dataset.objects.filter(reduce(or_, has_one), name__icontains=text).order_by(Length("name"), "name", "pk")
    return list(found.values_list("pk", flat=True)[: 2 * MAX_DATASETS]) if text else []


def _words(name: str) -> list[str]:
    """Splits a name: "Loan Book" and loan_book.csv are both loan, book."""
    return re.findall(r"[^\W_]+", re.sub(r"\.(csv|parquet)$", "", name.lower())) or [name]
