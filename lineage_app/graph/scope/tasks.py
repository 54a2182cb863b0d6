"""Background work: extends scope as evidence arrives, and has the runs in it reviewed."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import itemgetter

from django.db.models import Q, QuerySet

from lineage_app.core.database.bulk import save_rows
from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease, try_lease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.formats.events import SNAPSHOT_NAME, Tag
from lineage_app.graph import aliases
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import Job, ManualTag, Run, RunInput, RunOutput, StatedFact
from lineage_app.graph.scope import upstream
from lineage_app.graph.scope.actions import UPDATE_SCOPE, add_runs_to_scope
from lineage_app.graph.scope.models import Departure, ScopedDataset, ScopedJob, Survey
from tieout_engine.tags import TagKey

WRITES_AT_ONCE = 5000


@handles(UPDATE_SCOPE, blocks=Blocks.WATCHERS, subjects_in=itemgetter("subjects"))
def update_scope(work: Work, lease: HeldLease) -> None:
    assert work.detail
    snapshots = set(filter(SNAPSHOT_NAME.fullmatch, work.detail["subjects"]))
    datasets = set(work.detail["subjects"]) - snapshots
    if datasets:
        # One at a time, or a run and the scope that takes it in could each miss the other.
        with try_lease("scope") as alone:
            if alone is None:
                raise NotYet
            while _extend_scope(datasets, alone):
                datasets = set()
    _review_touching("version_key", list(map(version_key, snapshots)))
    if work.detail["is_retagged"]:
        _review_touching("dataset__key", work.detail["subjects"])


def _review_touching(field: str, wanted: list[str]) -> None:
    for model in (RunInput, RunOutput) if wanted else ():
        ports = model.objects.filter(**{f"{field}__among": wanted}, run__scoped__isnull=False)
        add_runs_to_scope(set(ports.values_list("run", flat=True)))


def _extend_scope(datasets: set[str], lease: HeldLease) -> bool:
    """Extends scope from these datasets or runs, and the next writes. Returns whether there may be more writes."""
    # The graph has one writer, which stores a run's writes anew at each of its events. So new ids are all that changed.
    position, _ = Survey.objects.get_or_create(pk=1)
    ids = list(RunOutput.objects.filter(pk__gt=position.last_write).order_by("pk").values_list("pk")[:WRITES_AT_ONCE])
    last = ids[-1][0] if ids else position.last_write
    writes = RunOutput.objects.filter(pk__gt=position.last_write, pk__lte=last)

    fed = writes.filter(dataset__key__in=ScopedDataset.objects.filter(feeds_a_line=True).values("pk"))
    also_feeding, also_tagged = upstream.under_another_name(datasets)
    start = upstream.pending_originals() | also_feeding | upstream.reads_behind(fed)
    feeding = upstream.newly_feeding(start | upstream.pending_roots())
    tagged = _outside_scope(also_tagged | aliases.with_other_names(_newly_tagged(datasets))) - feeding.keys()
    without_outputs = Run.objects.filter(key__among=datasets)
    jobs = _newly_tagged_jobs(Run.objects.filter(pk__in=writes.values("run")), without_outputs)

    in_scope = Q(dataset__key__in=ScopedDataset.objects.values("pk")) | Q(job__in=ScopedJob.objects.values("job"))
    runs = set(writes.filter(in_scope | Q(run__scoped__isnull=False)).values_list("run", flat=True))
    is_of_a_tagged_job = Q(job__in=ScopedJob.objects.values("job")) | Q(scoped__isnull=False)
    runs.update(without_outputs.filter(is_of_a_tagged_job).values_list("pk", flat=True))
    runs.update(Run.objects.filter(job__in=jobs).values_list("pk", flat=True))
    runs.update(RunOutput.objects.filter(dataset__key__among=feeding.keys() | tagged).values_list("run", flat=True))

    entering = [
        {"dataset_key": key, "feeds_a_line": key in feeding, "read_by_id": link.job_id, "feeds": link.feeds}
        for key, link in (feeding | dict.fromkeys(tagged, upstream.Link())).items()
    ]
    with lease.atomic():
        save_rows(ScopedDataset, entering, replacing=["dataset_key"])
        ScopedJob.objects.bulk_create([ScopedJob(job_id=job) for job in jobs], ignore_conflicts=True)
        Survey.objects.update(last_write=last)
        add_runs_to_scope(runs)
    return len(ids) == WRITES_AT_ONCE


def _outside_scope(datasets: Iterable[str]) -> set[str]:
    keys = set(datasets)
    return keys.difference(ScopedDataset.objects.filter(pk__among=keys).values_list("pk", flat=True))


def _newly_tagged(datasets: set[str]) -> Iterator[str]:
    left_at = _departures(Departure.Kind.DATASET)
    outside = _outside_scope(datasets)
    facts = StatedFact.objects.filter(dataset__key__among=outside)
    for key, tags, stated_at in facts.values_list("dataset__key", "description__stated_tags", "stated_at"):
        if _has_scope(tags) and stated_at >= left_at.get(key, stated_at):
            yield key
    manual = ManualTag.objects.filter(dataset__key__among=outside, key=TagKey.SCOPE)
    yield from manual.values_list("dataset__key", flat=True)


def _newly_tagged_jobs(*new_runs: QuerySet[Run]) -> set[int]:
    left_at = _departures(Departure.Kind.JOB)
    outside = (each.exclude(job__in=ScopedJob.objects.values("job")) for each in new_runs)
    runs = (run for each in outside for run in each.values_list("job", "job__key", "tags", "received_at"))
    declared = Job.objects.exclude(scope_stated_at=None).exclude(pk__in=ScopedJob.objects.values("job"))
    stated = [(job, key, at) for job, key, tags, at in runs if _has_scope(tags)]
    stated += [(job.pk, job.key, job.scope_stated_at) for job in declared if job.scope_stated_at]
    return {job for job, key, at in stated if at >= left_at.get(key, at)}


def _departures(kind: Departure.Kind) -> dict[str, datetime]:
    return dict(Departure.objects.filter(kind=kind).values_list("key", "left_at"))


def _has_scope(stated: Iterable[list[str]]) -> bool:
    return any(tag.puts_in_scope for tag in map(Tag._make, stated))
