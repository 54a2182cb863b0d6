"""Works out which runs are in regulatory scope, and has them reviewed when evidence about them arrives."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver

from lineage_app.common.batches import batches
from lineage_app.formats.events import SNAPSHOT_NAME, Tag
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import ManualTag, Run, RunInput, RunOutput, StatedFact
from lineage_app.graph.tags import TagKey
from lineage_app.journal.signals import evidence_arrived
from lineage_app.replays.models import ScopedDataset, ScopedJob, ScopeRoot, Survey
from lineage_app.replays.reviewing import review_runs
from lineage_app.snapshots.models import Snapshot
from lineage_app.work.actions import NotYet, handles, request_work
from lineage_app.work.leases import Held, lease
from lineage_app.work.models import Work

WRITES_AT_ONCE = 5000
_SURVEY = "replays.survey"


def add_scope_roots(dataset_keys: Iterable[str]) -> None:
    """Puts these datasets in scope, with all that is upstream of them now or later."""
    keys = set(dataset_keys)
    if new := keys - set(ScopeRoot.objects.filter(pk__in=keys).values_list("pk", flat=True)):
        with transaction.atomic():
            ScopeRoot.objects.bulk_create(map(ScopeRoot, sorted(new)), ignore_conflicts=True)
            _request_survey(new)


@receiver(evidence_arrived)
def note_evidence(sender: type, subjects: set[str], **signal_arguments: Any) -> None:
    if subjects and sender in (Run, ManualTag, Snapshot):
        _request_survey(subjects, is_retagged=sender is ManualTag)


def _request_survey(subjects: Iterable[str], *, is_retagged: bool = False) -> None:
    request_work(_SURVEY, [uuid.uuid4()], detail={"subjects": sorted(subjects), "is_retagged": is_retagged})


@handles(_SURVEY)
def survey(work: Work, held: Held) -> None:
    assert work.detail
    snapshots = set(filter(SNAPSHOT_NAME.fullmatch, work.detail["subjects"]))
    datasets = set(work.detail["subjects"]) - snapshots
    if datasets:
        # One at a time, or a run and the scope that takes it in could each miss the other.
        with lease("scope") as alone:
            if alone is None:
                raise NotYet
            while _extend_scope(datasets, alone):
                datasets = set()
    _review_touching("version_key", map(version_key, snapshots))
    if work.detail["is_retagged"]:
        _review_touching("dataset__key", work.detail["subjects"])


def _review_touching(field: str, wanted: Iterable[str]) -> None:
    for some in batches(wanted):
        for model in (RunInput, RunOutput):
            ports = model.objects.filter(**{f"{field}__in": some}, run__standing__isnull=False)
            review_runs(set(ports.values_list("run", flat=True)))


def _extend_scope(datasets: set[str], held: Held) -> bool:
    """Looks at these datasets, and at the next writes. Returns whether there may be more writes."""
    # The graph has one writer, which stores a run's writes anew at each of its events. So new ids are all that changed.
    position, _ = Survey.objects.get_or_create(pk=1)
    ids = list(RunOutput.objects.filter(pk__gt=position.last_write).order_by("pk").values_list("pk")[:WRITES_AT_ONCE])
    last = ids[-1][0] if ids else position.last_write
    writes = RunOutput.objects.filter(pk__gt=position.last_write, pk__lte=last)

    fed = writes.filter(dataset__key__in=ScopedDataset.objects.filter(feeds_a_line=True).values("pk"))
    roots = {key for some in batches(datasets) for key in _keys(ScopeRoot.objects.filter(pk__in=some))}
    feeding = _new_upstream(roots | _read_by(fed))
    tagged = set(_newly_tagged(datasets)) - feeding
    jobs = {job for job, tags in writes.values_list("job", "run__tags") if _has_scope(Tag(*tag) for tag in tags)}
    jobs -= set(ScopedJob.objects.filter(job__in=jobs).values_list("job", flat=True))

    in_scope = Q(dataset__key__in=ScopedDataset.objects.values("pk")) | Q(job__in=ScopedJob.objects.values("job"))
    runs = set(writes.filter(in_scope | Q(run__standing__isnull=False)).values_list("run", flat=True))
    runs.update(Run.objects.filter(job__in=jobs).values_list("pk", flat=True))
    for some in batches(feeding | tagged):
        runs.update(RunOutput.objects.filter(dataset__key__in=some).values_list("run", flat=True))

    with transaction.atomic():
        held.confirm()
        entering = [ScopedDataset(key, feeds_a_line=key in feeding) for key in sorted(feeding | tagged)]
        ScopedDataset.objects.bulk_create(
            entering, update_conflicts=True, unique_fields=["dataset_key"], update_fields=["feeds_a_line"]
        )
        ScopedJob.objects.bulk_create(ScopedJob(job_id=job) for job in jobs)
        Survey.objects.update(last_write=last)
        review_runs(runs)
    return len(ids) == WRITES_AT_ONCE


def _new_upstream(keys: set[str]) -> set[str]:
    """Of these datasets and all behind them, those not yet known to feed a line."""
    found: set[str] = set()
    while keys:
        known = (ScopedDataset.objects.filter(pk__in=some, feeds_a_line=True) for some in batches(keys))
        new = keys - found - {key for each in known for key in _keys(each)}
        found |= new
        keys = {key for some in batches(new) for key in _read_by(RunOutput.objects.filter(dataset__key__in=some))}
    return found


def _read_by(writes: QuerySet[RunOutput]) -> set[str]:
    return set(RunInput.objects.filter(run__in=writes.values("run")).values_list("dataset__key", flat=True).distinct())


def _newly_tagged(datasets: set[str]) -> Iterator[str]:
    for some in batches(datasets):
        outside = set(some) - _keys(ScopedDataset.objects.filter(pk__in=some))
        facts = StatedFact.objects.filter(dataset__key__in=outside)
        for key, tags in facts.values_list("dataset__key", "description__stated_tags"):
            if _has_scope(Tag(*tag) for tag in tags):
                yield key
        yield from ManualTag.objects.filter(dataset__key__in=outside, key=TagKey.SCOPE).values_list(
            "dataset__key", flat=True
        )


def _has_scope(tags: Iterable[Tag]) -> bool:
    return any(tag.key == TagKey.SCOPE and tag.is_set for tag in tags)


def _keys(rows: QuerySet[ScopeRoot] | QuerySet[ScopedDataset]) -> set[str]:
    return set(rows.values_list("pk", flat=True))
