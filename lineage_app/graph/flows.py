"""Works out which datasets a job reads and writes, now or as of a moment."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import OuterRef, Q, Subquery

from lineage_app.graph.models import Job, Reader, Run, RunInput, RunOutput, RunState, Writer

# A stream writes without ever completing.
_HAS_WRITTEN = Q(state=RunState.COMPLETE) | Q(state=RunState.RUNNING, is_streaming=True)
_ENDS = Reader, Writer


@dataclass
class Flow:
    """One job's datasets, by id.

    Each is True where the job's latest successful run or its job event names it. It is False where only an earlier run
    does, whose output the job has not written again, and where the job has yet to succeed.
    """

    inputs: dict[int, bool] = field(default_factory=dict)
    outputs: dict[int, bool] = field(default_factory=dict)
    # Its latest successful run, or else its latest.
    run_id: int | None = None


def flows_of(job_ids: Collection[int], as_of: datetime | None = None) -> defaultdict[int, Flow]:
    """Returns each job's flow by the job's id. Whether a job is retired makes no difference."""
    flows: defaultdict[int, Flow] = defaultdict(Flow)
    latest = _latest_runs(job_ids, as_of)
    successes = {succeeded for _, succeeded, _ in latest if succeeded}
    by_run = {}
    for job, succeeded, tried in latest:
        if run := succeeded or tried:
            by_run[run], flows[job].run_id = flows[job], run
    for run, dataset in RunOutput.objects.filter(run__among=by_run).values_list("run", "dataset"):
        by_run[run].outputs[dataset] = run in successes
    writers = Writer.objects.filter(job__among=job_ids)
    for job, dataset, run in writers.values_list("job", "dataset", _last_write(as_of)):
        if run:
            by_run[run] = flows[job]
            flows[job].outputs.setdefault(dataset, False)
    for run, dataset in RunInput.objects.filter(run__among=by_run).values_list("run", "dataset"):
        by_run[run].inputs[dataset] = by_run[run].inputs.get(dataset) or run in successes
    _add_declared(flows, [job for job, succeeded, _ in latest if not succeeded], as_of)
    return flows


def jobs_around(dataset_ids: Collection[int]) -> set[int]:
    """Returns the ids of all the jobs that have ever named one of these datasets."""
    named = (model.objects.filter(dataset__among=dataset_ids) for model in _ENDS)
    return {job for some in named for job in some.values_list("job", flat=True)}


def _latest_runs(job_ids: Collection[int], as_of: datetime | None) -> list[tuple[int, int | None, int | None]]:
    runs = Run.objects.filter(job=OuterRef("pk")).order_by("-first_event_at", "-key").values("pk")
    successes = runs.filter(_HAS_WRITTEN)
    if as_of:
        runs = runs.filter(first_event_at__lte=as_of)
        successes = successes.filter(first_event_at__lte=as_of).exclude(ended_at__gt=as_of, is_streaming=False)
    return list(Job.objects.filter(pk__among=job_ids).values_list("pk", Subquery(successes[:1]), Subquery(runs[:1])))


def _last_write(as_of: datetime | None) -> Subquery:
    writes = RunOutput.objects.filter(dataset=OuterRef("dataset"), job=OuterRef("job"), state=RunState.COMPLETE)
    if as_of:
        writes = writes.filter(written_at__lte=as_of)
    return Subquery(writes.order_by("-written_at", "-run__key").values("run")[:1])


def _add_declared(flows: defaultdict[int, Flow], job_ids: list[int], as_of: datetime | None) -> None:
    """Adds what each job's latest job event names, which stands in until a run succeeds."""
    by_then = Q(job__among=job_ids) & (Q(declared_at__lte=as_of) if as_of else Q(declared_at__isnull=False))
    reads, writes = (model.objects.filter(by_then).values_list("declared_at", "job", "dataset") for model in _ENDS)
    latest = {job: at for at, job, _ in sorted([*reads, *writes])}
    for at, job, dataset in reads:
        if at == latest[job]:
            flows[job].inputs[dataset] = True
    for at, job, dataset in writes:
        if at == latest[job]:
            flows[job].outputs[dataset] = True
