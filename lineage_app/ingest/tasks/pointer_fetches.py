"""Background work: fetches what a run's pointers hold, and has the run built again with those snapshots."""

from django.db import transaction

from lineage_app.core.addresses import read_address
from lineage_app.core.errors import WrongState, is_disk_fault
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.core.work.wakeups import wake_after_commit
from lineage_app.graph.models import Run, RunDataset, RunOutput, RunState
from lineage_app.ingest.actions import BUILD_GRAPH
from lineage_app.ingest.models import Intake
from lineage_app.snapshots import actions
from lineage_app.snapshots.actions import FETCH_POINTERS
from lineage_app.snapshots.models import Capture, Miss
from lineage_app.snapshots.pointer_targets import copy_into_store
from lineage_app.snapshots.queries import PointerMention
from tieout_engine.errors import Refused
from tieout_engine.text import quoted

# With the waits between them, about half a minute. A failing disk is waited for without end.
MAX_FAILURES = 5
_LIVE = (RunState.RUNNING, RunState.COMPLETE)


@handles(FETCH_POINTERS, blocks=Blocks.NOTHING, tries=MAX_FAILURES + 1)
def fetch_pointers(work: Work, lease: HeldLease) -> None:
    run = Run.objects.get(key=work.key)
    ports: list[RunDataset] = [*run.inputs.exclude(pointer="")] if run.state in _LIVE else []
    if run.state == RunState.COMPLETE:  # until then, an output's address holds what was there before
        ports += run.outputs.exclude(pointer="")
    trouble, is_out_of_date = None, False
    for port in (port for port in ports if not port.snapshot):
        mention = PointerMention(run.run_id, isinstance(port, RunOutput), port.pointer)
        if Miss.objects.filter(key=mention.key).exists():
            continue
        try:
            if not Capture.objects.filter(key=mention.key).exists():
                _refuse_if_overwritten(run, port)
                actions.record_capture(mention, *copy_into_store(port.pointer))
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
