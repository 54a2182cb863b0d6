"""Background work: fetches what a run's pointers hold, and has the run built again with those snapshots."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When

from lineage_app.core.addresses import read_address
from lineage_app.core.errors import WrongState, is_disk_fault
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.core.work.wakeups import wake_after_commit
from lineage_app.graph import aliases
from lineage_app.graph.models import Run, RunDataset, RunInput, RunOutput, RunState
from lineage_app.graph.quality.models import QualityResult
from lineage_app.graph.scope.models import ScopedDataset
from lineage_app.graph.traces import describe_tables
from lineage_app.ingest.actions import BUILD_GRAPH
from lineage_app.ingest.models import Intake
from lineage_app.snapshots import actions
from lineage_app.snapshots.actions import FETCH_POINTERS
from lineage_app.snapshots.lakes.copies import copy_folder, copy_table
from lineage_app.snapshots.models import Capture, Miss
from lineage_app.snapshots.pointer_targets import Roots
from lineage_app.snapshots.queries import PointerMention
from tieout_engine.errors import Refused
from tieout_engine.formats.pointers import has_many_files, is_table_version, split_version
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted

# With the waits between them, about half a minute. A failing disk is waited for without end.
MAX_FAILURES = 5
# Between the clocks of Tieout and of whoever commits to a table.
CLOCK_SKEW = timedelta(minutes=1)


def request_fetches(run_ids: Collection[int]) -> None:
    """Queues the runs that have a pointer to fetch, and the runs that tested the same versions of lake tables."""
    ports = _unfetched(run__among=run_ids) if run_ids else []
    if versions := {port.pointer_key for port in ports if is_table_version(port.pointer)}:
        ports += _unfetched(Exists(QualityResult.objects.filter(run=OuterRef("run"))), pointer_key__among=versions)
    request_work(FETCH_POINTERS, [port.run.key for port in ports])


@handles(FETCH_POINTERS, blocks=Blocks.NOTHING, tries=MAX_FAILURES + 1)
def fetch_pointers(work: Work, lease: HeldLease) -> None:
    run = Run.objects.get(key=work.key)
    trouble, is_out_of_date = None, False
    for port in _unfetched(run=run):
        mention = _mention_of(port)
        try:
            if not Capture.objects.filter(key=mention.key).exists():
                actions.record_capture(mention, *_copy(run, port))
            is_out_of_date = True
        except (Refused, OSError) as problem:
            if isinstance(problem, OSError) and (work.failures < MAX_FAILURES or is_disk_fault(problem)):
                trouble = problem  # the run's other pointers should not wait for it
            else:
                reason = problem.message if isinstance(problem, Refused) else f"Reading failed: {problem.strerror}."
                actions.record_miss(mention, run.key, reason)
    if is_out_of_date:
        with transaction.atomic():
            run.intakes.filter(state=Intake.State.DONE).update(state=Intake.State.PENDING)
            wake_after_commit(BUILD_GRAPH)
    if trouble:
        raise trouble


def _unfetched(*conditions: Exists, **filters: object) -> list[RunInput | RunOutput]:
    """Returns the inputs and outputs whose pointers are due to be fetched, and have not been missed.

    Spark names a version of every table that it touches, so what has many files is copied only for a run in scope.
    A dataset in scope is also copied for any run that tests it, and a folder for any at all, since it may not last.
    """
    tested = QualityResult.objects.filter(run=OuterRef("run"), dataset=OuterRef("dataset"))
    is_dataset_in_scope = Q(dataset__key__in=ScopedDataset.objects.values("pk"))
    is_wanted = Q(run__scoped__isnull=False) | (is_dataset_in_scope & (Q(pointer__endswith="/") | Q(Exists(tested))))
    # Until its run is complete, an output's address holds what was there before.
    sides: tuple[QuerySet[Any], ...] = (
        RunInput.objects.filter(run__state__in=(RunState.RUNNING, RunState.COMPLETE)),
        RunOutput.objects.filter(state=RunState.COMPLETE),
    )
    due = {}
    for side in sides:
        ports = side.filter(*conditions, **filters).exclude(pointer="").exclude(version__startswith="sha256:")
        for port in ports.select_related("run").annotate(is_wanted=Case(When(is_wanted, then=True), default=False)):
            if port.is_wanted or not has_many_files(port.pointer):
                due[_mention_of(port).key] = port
    missed = set(Miss.objects.filter(key__among=list(due)).values_list("key", flat=True)) if due else set()
    return [port for key, port in due.items() if key not in missed]


def _mention_of(port: RunInput | RunOutput) -> PointerMention:
    return PointerMention(port.run.run_id, isinstance(port, RunOutput), port.pointer)


def _copy(run: Run, port: RunDataset) -> tuple[str, int]:
    """Stores what a pointer holds, and returns the snapshot's name and size."""
    text, version = split_version(port.pointer)
    address = read_address(text)
    if version is not None:
        columns = [each.name for each in port.description.fields or ()] if port.description else []
        return copy_table(
            address, version, columns, existed_by=_existed_by(run, port), only_added=_is_appended(run, port)
        )
    _refuse_if_overwritten(run, port)
    return copy_folder(address) if has_many_files(text) else Roots().copy_into_store(address)


def _is_appended(run: Run, port: RunDataset) -> bool:
    """Returns whether SQL added to a table that only grows without reading it, so that a replay gives the new rows."""
    if not (isinstance(port, RunOutput) and run.script_id):
        return False
    [table] = describe_tables([port])
    return (
        bool(table.tag(TagKey.APPEND_ONLY)) and not run.inputs.filter(dataset__in=aliases.ids_of(port.dataset)).exists()
    )


def _existed_by(run: Run, port: RunDataset) -> datetime:
    """Returns a time by which the version that the run names must have been committed.

    A Delta table that is dropped and made again counts from zero. The run's own clock is trusted only where a later
    write has that number too, which does not itself show a new table: Spark reports one commit from several runs.
    """
    writes = RunOutput.objects.filter(pointer_key=port.pointer_key, state=RunState.COMPLETE)
    if run.ended_at and writes.filter(run__first_event_at__gt=run.ended_at).exists():
        return run.ended_at
    return run.received_at + CLOCK_SKEW


def _refuse_if_overwritten(run: Run, port: RunDataset) -> None:
    """Raises WrongState if a later write replaced the file, whose bytes must not be taken for this run's."""
    if run.ended_at is None or read_address(port.pointer).version_id:
        return
    writes = RunOutput.objects.filter(pointer_key=port.pointer_key, state=RunState.COMPLETE)
    later = writes.filter(written_at__gt=run.ended_at)
    if not isinstance(port, RunOutput):
        if writes.filter(run=run).exists():
            raise WrongState("The run wrote over this input before it could be fetched.")
        # Its own producer can seem to end later, by another clock or because its run log came second.
        later = later.filter(run__first_event_at__gte=run.ended_at)
        if run.assumptions and writes.count() == 1:
            return
    if write := later.select_related("run").first():
        raise WrongState(f"The run {quoted(write.run.run_id)} wrote over it before it could be fetched.")
