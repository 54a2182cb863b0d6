"""Runs in Marquez's shape."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta

from django.db.models import Case, F, OuterRef, QuerySet, Subquery, When
from rest_framework.exceptions import NotFound

from lineage_app.core.web.secrets import masker
from lineage_app.graph.models import Dataset, Run, RunInput, RunOutput, RunState
from lineage_app.marquez.facets import Facets, facet_text, facets_of
from lineage_app.marquez.ids import dataset_version_id, job_version_id
from lineage_app.marquez.shapes import Shape, name_of
from tieout_engine.text import quoted

NEWEST_FIRST = ("-first_event_at", "-key")
_STATES: dict[str, str] = {
    RunState.RUNNING: "RUNNING",
    RunState.COMPLETE: "COMPLETED",
    RunState.FAIL: "FAILED",
    RunState.ABORT: "ABORTED",
}


def completed_writes() -> QuerySet[RunOutput]:
    """Returns the completed writes, newest first. Each is what Marquez calls a version of the dataset."""
    return RunOutput.objects.filter(state=RunState.COMPLETE).order_by("-written_at", "-run__key")


def detail(run_id: str) -> Shape:
    ids = list(Run.objects.named([run_id]).values_list("pk", flat=True))
    if not ids:
        raise NotFound(f"No run has the id {quoted(run_id)}.")
    return describe(ids, facets_of(ids))[ids[0]]


def listing(job_key: str, page: slice) -> Shape:
    runs = Run.objects.filter(job__key=job_key)
    ids = list(runs.order_by(*NEWEST_FIRST).values_list("pk", flat=True)[page])
    described = describe(ids, facets_of(ids))
    return {"runs": [described[pk] for pk in ids], "totalCount": runs.count()}


def describe(ids: Collection[int], facets: defaultdict[int, Facets]) -> dict[int, Shape]:
    inputs, outputs = defaultdict(list), defaultdict(list)
    by_name = ("dataset__namespace", "dataset__name")
    reads = RunInput.objects.filter(run__in=ids).annotate(writer=_writer_of_input())
    for read in reads.select_related("dataset").order_by(*by_name):
        inputs[read.run_id].append(_port(read.dataset, read.writer, facets[read.run_id], "inputFacets"))
    writes = RunOutput.objects.filter(run__in=ids).annotate(writer=Case(When(state=RunState.COMPLETE, then="run__key")))
    for write in writes.select_related("dataset").order_by(*by_name):
        outputs[write.run_id].append(_port(write.dataset, write.writer, facets[write.run_id], "outputFacets"))

    runs = Run.objects.filter(pk__in=ids).select_related("job")
    return {
        run.pk: {
            "id": run.run_id,
            "createdAt": run.first_event_at,
            "updatedAt": run.last_event_at,
            "nominalStartTime": facet_text(facets[run.pk].run, "nominalTime", "nominalStartTime"),
            "nominalEndTime": facet_text(facets[run.pk].run, "nominalTime", "nominalEndTime"),
            "state": _STATES[run.state],
            "startedAt": run.started_at,
            "endedAt": run.ended_at,
            "durationMs": _duration_ms(run),
            "args": masker().parameters(run.parameters),
            "jobVersion": {**name_of(run.job), "version": job_version_id(run.version_key)},
            "inputDatasetVersions": inputs[run.pk],
            "outputDatasetVersions": outputs[run.pk],
            "facets": facets[run.pk].run,
        }
        for run in runs.annotate(version_key=F("version__key"))
    }


def _writer_of_input() -> Case:
    """Returns an expression for the key of an input's last earlier writer, of the same version if one is given."""
    earlier = completed_writes().filter(dataset=OuterRef("dataset"), written_at__lte=OuterRef("run__first_event_at"))
    keys = earlier.exclude(run=OuterRef("run")).values("run__key")
    same = keys.filter(version_key=OuterRef("version_key"))
    return Case(When(version_key="", then=Subquery(keys[:1])), default=Subquery(same[:1]))


def _port(dataset: Dataset, writer: str | None, facets: Facets, kind: str) -> Shape:
    version = {**name_of(dataset), "version": dataset_version_id(dataset.key, writer)}
    return {"datasetVersionId": version, "facets": facets.datasets[dataset.full_name, kind]}


def _duration_ms(run: Run) -> int | None:
    return (run.ended_at - run.started_at) // timedelta(milliseconds=1) if run.started_at and run.ended_at else None
