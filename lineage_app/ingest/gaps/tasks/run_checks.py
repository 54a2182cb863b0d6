"""Background work: what is missing from one run in scope, or from what it read."""

from collections.abc import Iterator, Sequence

from django.db.models import Exists, OuterRef, Q

from lineage_app.core.batches import batches
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin, State
from lineage_app.graph.aliases import with_other_names
from lineage_app.graph.first_builds import empty_starts
from lineage_app.graph.models import Run, RunOutput, RunState
from lineage_app.graph.traces import describe_tables
from lineage_app.graph.writers import inputs_without_writer
from lineage_app.ingest.tasks.graph_builds import BuiltEvent
from tieout_engine.text import quoted

FIND_RUN_GAPS = "gaps.run"
_FAILED = (RunState.FAIL, RunState.ABORT)


def runs_with_gaps(events: Sequence[BuiltEvent]) -> set[int]:
    """Returns the runs with a gap that these events may close: their own, and those that read what they write."""
    runs = {each.run_id for each in events if each.run_id}
    unclosed = Finding.objects.exclude(state=State.CLOSED)
    own = unclosed.filter(kind__in=[FindingKind.RUN_NEVER_ENDED, FindingKind.START_MISSING], run__among=runs)
    writes = RunOutput.objects.filter(run__among=runs)
    groups = writes.exclude(dataset__group="").values("dataset__group")
    is_read = Q(run__inputs__dataset__in=writes.values("dataset")) | Q(run__inputs__dataset__group__in=groups)
    downstream = unclosed.filter(is_read, kind=FindingKind.NO_PRODUCER)
    return {pk for each in (own, downstream) for pk in each.values_list("run", flat=True)}


def parents_of_failed_runs(events: Sequence[BuiltEvent]) -> Iterator[int]:
    """Yields the runs in scope that a failure within them contradicts, or that a successful retry may clear."""
    ended = {each.run_id for each in events if each.event_type in ("COMPLETE", "FAIL", "ABORT")}
    failed_siblings = Run.objects.filter(parent_key=OuterRef("parent_key"), job=OuterRef("job"), state__in=_FAILED)
    children = Run.objects.filter(pk__among=ended).exclude(parent_key="").filter(Exists(failed_siblings))
    if ended and (parents := set(children.values_list("parent_run_id", flat=True))):
        for some in batches(parents):
            yield from Run.objects.named(some).filter(scoped__isnull=False).values_list("pk", flat=True)


@handles(FIND_RUN_GAPS, blocks=Blocks.FILINGS_ON_RUN)
def find_run_gaps(work: Work, lease: HeldLease) -> None:
    run = Run.objects.select_related("job", "expiry").get(pk=work.key)
    if hasattr(run, "expiry"):
        return
    causes = [
        Cause(kind, run.job.name, message, run.get_absolute_url(), about, run.pk) for kind, message, about in _gaps(run)
    ]
    with lease.atomic():
        report_causes(FindingOrigin(FindingCheck.GAPS, run.pk), causes)


def _gaps(run: Run) -> Iterator[tuple[FindingKind, str, str]]:
    if run.is_silent:
        what = "The stream has stopped reporting" if run.is_streaming else "The run has no end"
        yield FindingKind.RUN_NEVER_ENDED, f"{what}. Its last event is from {run.last_event_at:%Y-%m-%d %H:%M} UTC.", ""
    if run.lacks_start:
        message = "The run has an end and no START, so what it read at its start is not known."
        yield FindingKind.START_MISSING, message, ""
    if run.has_two_outcomes:
        outcome = run.get_state_display().lower()
        message = f"The run was reported as complete and as {outcome}. It counts as {outcome}."
        yield FindingKind.CONFLICTING_OUTCOME, message, ""
    if run.conflicts:
        yield FindingKind.CONFLICTING_OUTCOME, " ".join(run.conflicts), "shared id"
    if run.state == RunState.COMPLETE and (child := _failed_child(run)):
        outcome = f"the run of {quoted(child.job.name)} within it {child.get_state_display().lower()}"
        yield FindingKind.CONFLICTING_OUTCOME, f"The run was reported as complete, but {outcome}.", "child"
    unwritten = inputs_without_writer(run) if run.state == RunState.COMPLETE else []
    starts = empty_starts(dict(zip(unwritten, describe_tables(unwritten), strict=True))) if unwritten else set()
    for read in (each for each in unwritten if each not in starts):
        what = f"the snapshot of {quoted(read.dataset)} that this run read" if read.snapshot else quoted(read.dataset)
        when = "" if read.snapshot else " before this run read it"
        yield FindingKind.NO_PRODUCER, f"No successful run is known to have written {what}{when}.", read.dataset.key


def _failed_child(run: Run) -> Run | None:
    """Returns a failed run within this one. Spark reports an application as complete although a write failed.

    A failure does not count if it was retried with success, or if the two runs name different outputs.
    """
    children = Run.objects.filter(parent_key__in=[run.key, *run.sent_ids.values_list("key", flat=True)])
    retries = children.filter(job=OuterRef("job"), state=RunState.COMPLETE, ended_at__gt=OuterRef("ended_at"))
    failed = children.filter(~Exists(retries), state__in=_FAILED).select_related("job")
    for child in failed.order_by("ended_at", "key"):
        ours, theirs = (with_other_names(each.outputs.values_list("dataset__key", flat=True)) for each in (run, child))
        if not (ours and theirs) or ours & theirs:
            return child
    return None
