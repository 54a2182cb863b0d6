"""Finds a job's last run, and gathers what a pipeline's own tests ask about it."""

import difflib
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from django.db.models import Q, QuerySet
from django.http import Http404

from lineage_app.accounts.models import User
from lineage_app.core.errors import WrongState
from lineage_app.core.web.secrets import masker
from lineage_app.core.work.models import Work
from lineage_app.findings.models import Finding, State
from lineage_app.findings.queries import visible_findings
from lineage_app.graph.aliases import has_a_writer
from lineage_app.graph.models import Dataset, Job, Run
from lineage_app.graph.scope.actions import UPDATE_SCOPE
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.graph.scope.queries import is_job_in_scope
from lineage_app.graph.scope.upstream import with_upstream
from lineage_app.ingest import queries as intake
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.proofs.items.actions import SUMMARISE
from lineage_app.proofs.items.models import Pipeline
from lineage_app.proofs.replays.actions import REVIEW_RUN
from lineage_app.proofs.replays.models import Replay
from lineage_app.proofs.replays.queries import latest_replays
from reviews.changes import queries
from reviews.changes.logic import Logic
from reviews.changes.tasks.run_approvals import CHECK_RUN
from reviews.changes.validation import checks, provenance
from tieout_engine.formats import json_text
from tieout_engine.text import quoted

MAX_DIFF_LINES = 60
_BUILD = ".build.run"


def last_run_when_ready(name: str, namespace: str, *, or_model: bool, wait: bool, since: datetime) -> Run | None:
    """Returns a job's last run. With `wait`, returns None until what had arrived by `since` is read and reviewed."""
    if wait and has_unread_events(since):
        return None
    run = find_last_run(name, namespace, or_model=or_model)
    if wait:
        check_no_later_run_unread(run)
    return None if wait and is_under_review(run) else run


def find_last_run(name: str, namespace: str, *, or_model: bool = False) -> Run:
    """Returns the job's last run to start, whatever came of it. `or_model` also accepts a dbt model's name."""
    jobs = list(Job.objects.filter(name=name).order_by("namespace"))
    wanted = [job for job in jobs if namespace in ("", job.namespace)]
    if jobs and len(wanted) != 1:
        namespaces = " and in ".join(quoted(job.namespace) for job in jobs[:3])
        raise WrongState(f"There is a job {quoted(name)} in {namespaces}. Give that namespace.", field="namespace")
    if or_model and not jobs:
        wanted = _jobs_of_model(name, namespace)
    runs = Run.objects.filter(job__in=wanted).select_related("job", "version", "script")
    if (run := runs.order_by("first_event_at", "key").last()) is None:
        raise Http404(f"No run of a job {quoted(name)} has arrived.")
    return run


def _jobs_of_model(model: str, namespace: str) -> list[Job]:
    """Returns a dbt model's jobs, named [DATABASE.]SCHEMA.PROJECT.MODEL, with an ending under `dbt build`."""
    named = Job.objects.filter(Q(name__endswith=f".{model}") | Q(name__endswith=f".{model}{_BUILD}"), retired_at=None)
    jobs = [job for job in named if namespace in ("", job.namespace) and job.name.count(".") >= 2]
    jobs = [job for job in jobs if job.name.removesuffix(_BUILD).endswith(f".{model}")]
    if len({(job.namespace, job.name.removesuffix(_BUILD)) for job in jobs}) > 1:
        choices = " or ".join(sorted(f"{quoted(job.name)} in {quoted(job.namespace)}" for job in jobs)[:4])
        raise WrongState(f"Several jobs build {quoted(model)}. Name {choices}.", field="name")
    return jobs


def has_unread_events(since: datetime) -> bool:
    """Returns whether something that was acknowledged by then is not in the graph yet."""
    uploads = Backfill.objects.filter(kind=Backfill.Kind.UPLOAD, started_at__lte=since)
    if uploads.filter(state=Backfill.State.RUNNING).exists():
        return True
    was_sent = Q(entry__received_at__lte=since) | Q(entry__backfilled__backfill__in=uploads)
    return intake.pending().filter(was_sent).exists()


def check_no_later_run_unread(run: Run) -> None:
    """Raises WrongState if an event or upload that could not be read may hold a later run of the job."""
    first = run.intakes.order_by("pk").values_list("pk", flat=True).first() or 0
    for each in intake.quarantined().filter(pk__gt=first).select_related("entry__payload").order_by("-pk").iterator(20):
        document = json_text.read_object(each.entry.payload.content)
        if isinstance(job := document.get("job"), dict) and job.get("name") == run.job.name:
            raise WrongState(
                f"{each} may be of the last run of {quoted(run.job.name)}, and is in quarantine. {each.reason}"
            )
    # A pipeline that uploads its runs, as `tieout-client dbt` does, gives each upload the same name.
    uploads = Backfill.objects.filter(kind=Backfill.Kind.UPLOAD)
    if own := uploads.filter(pk__in=run.intakes.values("entry__backfilled__backfill")).order_by("pk").last():
        later = uploads.filter(pk__gt=own.pk, origin=own.origin, started_by=own.started_by)
        if failed := later.filter(Q(state=Backfill.State.FAILED) | Q(bad__gt=0)).order_by("pk").last():
            raise WrongState(f"{failed} may hold the last run of {quoted(run.job.name)}. {failed.problems[0]}")


def is_under_review(run: Run) -> bool:
    """Returns whether work on the run is pending. It looks in the order that work is handed on, to miss none."""
    ports = [*run.inputs.values_list("dataset__key", "version"), *run.outputs.values_list("dataset__key", "version")]
    subjects, work = {each for port in ports for each in port}, Work.objects.filter(failures=0)
    surveys = work.filter(kind=UPDATE_SCOPE).values_list("detail", flat=True)
    pipelines = map(str, Pipeline.objects.filter(run_key=run.key).values_list("pk", flat=True))
    return (
        any(subjects.intersection(each["subjects"]) for each in surveys if each)
        or work.filter(kind=SUMMARISE, key__in=list(pipelines)).exists()
        or work.filter(kind__in=[REVIEW_RUN, CHECK_RUN], key=str(run.pk)).exists()
    )


@dataclass
class RunSummary:
    sql: str
    in_scope: bool
    approved_by: str
    sources: list[Dataset]
    unknown: list[str]
    findings: QuerySet[Finding]
    replays: QuerySet[Replay]
    changes: list[str] = field(default_factory=list)
    input_changes: list[str] | None = None


def summarise_run(run: Run, reader: User) -> RunSummary:
    """Returns a run's approval, sources, findings and replays, and how it differs from the approved version."""
    scoped = ScopedRun.objects.filter(run=run).first()
    behind = with_upstream(run.inputs.values_list("dataset__key", flat=True))
    summary = RunSummary(
        sql=masker().text(run.script.sql) if run.script else "",
        in_scope=bool(scoped) or is_job_in_scope(run.job.full_name),
        approved_by=scoped.approved_by if scoped and scoped.fingerprint == run.version.fingerprint else "",
        sources=list(Dataset.objects.filter(~has_a_writer(), key__in=behind).order_by("namespace", "name")),
        unknown=sorted({each for some in run.outputs.values_list("column_map__unknown", flat=True) for each in some}),
        findings=visible_findings(reader).filter(run=run).exclude(state=State.CLOSED),
        replays=latest_replays(reader, [run.pk]),
    )
    if approved := queries.last_approved(run.job.key):
        new = Logic.of_run(run).masked
        old = approved.logic.for_period(new.period).masked
        summary.input_changes = []
        if not summary.approved_by and old.fingerprint != new.fingerprint:
            read, reads = (map(provenance.label, side.inputs) for side in (old, new))
            summary.input_changes += checks.set_changes(read, reads, "It now reads {}.", "It no longer reads {}.")
            diff = difflib.unified_diff(old.sql.splitlines(), new.sql.splitlines(), "approved", "run", n=1, lineterm="")
            summary.changes = summary.input_changes + checks.check_version(new, old).notes
            summary.changes += islice(diff, MAX_DIFF_LINES)
    return summary
