"""Jobs in Marquez's shape."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from lineage_app.graph.models import Dataset, Job, Run, RunInput, RunOutput, RunState, Writer
from lineage_app.ingest.models import Intake
from lineage_app.marquez import runs, tags
from lineage_app.marquez.facets import Facets, facet_text, facets_of
from lineage_app.marquez.shapes import Shape, name_of

_TYPES = {"BATCH": "BATCH", "STREAMING": "STREAM", "SERVICE": "SERVICE"}


class Ports(NamedTuple):
    """The ids of the datasets that each job reads and writes, by the job's id."""

    inputs: defaultdict[int, set[int]]
    outputs: defaultdict[int, set[int]]


def ports_of(jobs: QuerySet[Job]) -> Ports:
    """Returns what jobs read and write, by the last completed run, since an unfinished one may not name it all."""
    own = _own_runs().values("pk")
    current = jobs.values_list(Coalesce(Subquery(own.filter(state=RunState.COMPLETE)[:1]), Subquery(own[:1])))
    ports = Ports(defaultdict(set), defaultdict(set))
    for side, pairs in (
        (ports.inputs, RunInput.objects.filter(run__in=current).values_list("run__job", "dataset")),
        (ports.outputs, RunOutput.objects.filter(run__in=current).values_list("job", "dataset")),
        (ports.outputs, Writer.objects.filter(job__in=jobs, declared_at__isnull=False).values_list("job", "dataset")),
    ):
        for job, dataset in pairs:
            side[job].add(dataset)
    return ports


def updated_at() -> Subquery:
    return _event_time("-event_time")


def detail(key: str) -> Shape:
    [job] = describe([Job.objects.get(key=key).pk]).values()
    return job


def listing(namespace: str, page: slice) -> Shape:
    jobs = Job.objects.filter(namespace=namespace)
    ids = list(jobs.order_by("name").values_list("pk", flat=True)[page])
    return {"jobs": list(describe(ids).values()), "totalCount": jobs.count()}


def describe(ids: Collection[int], *, with_facets: bool = True) -> dict[int, Shape]:
    chosen = Job.objects.filter(pk__in=ids)
    latest = Subquery(_own_runs().values("pk")[:1])
    jobs = chosen.annotate(latest=latest, created=_event_time("event_time"), updated=updated_at()).order_by("name")
    run_ids = [job.latest for job in jobs if job.latest]
    facets = facets_of(run_ids) if with_facets else defaultdict(Facets)
    latest_runs, run_tags, ports = runs.describe(run_ids, facets), tags.of_runs(run_ids), ports_of(chosen)
    datasets = Dataset.objects.in_bulk({pk for side in ports for some in side.values() for pk in some})

    def names(dataset_ids: set[int]) -> list[Shape]:
        return [name_of(each) for each in sorted((datasets[pk] for pk in dataset_ids), key=lambda each: each.full_name)]

    described = {}
    for job in jobs:
        run, job_facets = latest_runs.get(job.latest), facets[job.latest].job
        described[job.pk] = {
            "id": name_of(job),
            **name_of(job),
            "type": _TYPES.get((facet_text(job_facets, "jobType", "processingType") or "").upper()),
            "simpleName": job.name,
            "parentJobName": None,
            "createdAt": job.created,
            "updatedAt": job.updated,
            "inputs": names(ports.inputs[job.pk]),
            "outputs": names(ports.outputs[job.pk]),
            "location": facet_text(job_facets, "sourceCodeLocation", "url"),
            "description": facet_text(job_facets, "documentation", "description"),
            "latestRun": run,
            "currentVersion": run["jobVersion"]["version"] if run else None,
            "tags": run_tags.get(job.latest, []),
            "facets": job_facets,
        }
    return described


def tag_names() -> set[str]:
    latest = Job.objects.values_list(Subquery(_own_runs().values("pk")[:1]))
    return {name for names in tags.of_runs(latest).values() for name in names}


def _own_runs() -> QuerySet[Run]:
    return Run.objects.filter(job=OuterRef("pk")).order_by(*runs.NEWEST_FIRST)


def _event_time(order: str) -> Subquery:
    return Subquery(Intake.objects.filter(job=OuterRef("pk")).order_by(order).values("event_time")[:1])
