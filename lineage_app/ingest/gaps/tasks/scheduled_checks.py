"""Background work, on a schedule: the gaps that no event announces, since they are a silence."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles, sweeps
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin, State
from lineage_app.formats.events import Tag
from lineage_app.graph.models import Job, Run, RunState, Writer
from lineage_app.graph.scope.models import ScopedDataset, ScopedJob
from lineage_app.graph.writers import CLOCK_SKEW
from lineage_app.ingest.gaps import cadence
from lineage_app.ingest.gaps.models import Round
from lineage_app.ingest.gaps.tasks.run_checks import FIND_RUN_GAPS
from lineage_app.ingest.tasks.graph_builds import BuiltEvent

EVERY = timedelta(minutes=10)
SCAN_FOR_GAPS, FIND_JOB_GAPS = "gaps.round", "gaps.job"


@sweeps
def queue_scan() -> None:
    now = timezone.now()
    if not Round.objects.filter(due_at__gt=now).exists():
        with transaction.atomic():
            Round.objects.bulk_create(
                [Round(1, now + EVERY)], update_conflicts=True, unique_fields=["id"], update_fields=["due_at"]
            )
            request_work(SCAN_FOR_GAPS, ["all"])


def overdue_jobs(events: Sequence[BuiltEvent]) -> list[int]:
    """Returns those of the events' jobs that were reported as overdue."""
    return list(_reported_overdue().filter(checked_id__among={each.job_id for each in events if each.job_id}))


@handles(SCAN_FOR_GAPS, blocks=Blocks.NOTHING, is_low_priority=True)
def scan_for_gaps(work: Work, lease: HeldLease) -> None:
    """Queues checks of silent runs and overdue jobs. It goes by job, since a started run may name no dataset."""
    silent = Run.objects.filter(state=RunState.RUNNING, last_event_at__lt=timezone.now() - settings.TIEOUT_RUN_PATIENCE)
    known = Finding.objects.filter(run=OuterRef("pk"), kind=FindingKind.RUN_NEVER_ENDED).exclude(state=State.CLOSED)
    unreported = silent.filter(~Exists(known), expiry=None, job__in=_jobs_in_scope())
    request_work(FIND_RUN_GAPS, unreported.values_list("pk", flat=True))
    were_overdue = set(_reported_overdue())
    request_work(FIND_JOB_GAPS, were_overdue.symmetric_difference(job.pk for job in _jobs_in_scope() if _overdue(job)))


@handles(FIND_JOB_GAPS, blocks=Blocks.NOTHING)
def find_job_gaps(work: Work, lease: HeldLease) -> None:
    job = _jobs_in_scope().filter(pk=work.key).first()
    cause = job and _overdue(job)
    with lease.atomic():
        report_causes(FindingOrigin(FindingCheck.CADENCE, int(work.key)), [cause] if cause else [])


def _reported_overdue() -> QuerySet[Finding, Any]:
    """Returns the ids of the jobs that have a finding for being overdue."""
    findings = Finding.objects.filter(raised_by=FindingCheck.CADENCE).exclude(state=State.CLOSED)
    return findings.values_list("checked_id", flat=True)


def _jobs_in_scope() -> QuerySet[Job]:
    writers = Writer.objects.filter(dataset__key__in=ScopedDataset.objects.values("pk"))
    return Job.objects.filter(retired_at=None).filter(
        Q(pk__in=writers.values("job")) | Q(pk__in=ScopedJob.objects.values("job"))
    )


def _overdue(job: Job) -> Cause | None:
    """Returns the cause for a finding if the job is overdue. A stream never is: its silence is a gap of its own."""
    runs = job.runs.order_by("-first_event_at").only("job", "first_event_at", "tags", "is_streaming", "is_manual")
    # Otherwise one wrong date would silence the check for years.
    runs = runs.filter(first_event_at__lte=F("received_at") + CLOCK_SKEW)
    last = list(runs.filter(Q(state=RunState.COMPLETE) | Q(is_streaming=True))[: cadence.RUNS_LOOKED_AT])
    if not last or last[0].is_streaming or last[0].is_manual:
        return None
    due_by = cadence.due_by([run.first_event_at for run in last], map(Tag._make, last[0].tags))
    if due_by is None or due_by > timezone.now():
        return None
    last_start = last[0].first_event_at
    message = f"It last succeeded on {last_start:%Y-%m-%d}, and was due again by {due_by:%Y-%m-%d %H:%M} UTC."
    return Cause(FindingKind.RUN_OVERDUE, job.name, message, job.get_absolute_url())
