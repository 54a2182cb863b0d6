"""Background work: replays an in-scope run where that is due, and says what is wrong with it."""

from collections.abc import Iterable, Iterator

from django.conf import settings
from django.utils import timezone

from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles, sweeps
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import FindingCheck, FindingKind, FindingOrigin
from lineage_app.graph.models import Run, RunState
from lineage_app.graph.streams import plain_batches
from lineage_app.graph.traces import recent_trace, trace_of_run
from lineage_app.proofs.replays.actions import REVIEW_RUN, review_runs, save_replay
from lineage_app.proofs.replays.evidence import tables_of
from lineage_app.proofs.replays.models import Occasion, Replay, Standing
from lineage_app.proofs.replays.queries import UNSTABLE, current_or_draft, mismatched_evidence
from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from lineage_app.snapshots.parts import why_not_stored
from tieout_engine.daily.builds import earlier_state
from tieout_engine.daily.recording import record_on_arrival
from tieout_engine.hops.single_hop import check_hop
from tieout_engine.text import quoted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Fault, Status, Verdict

SCHEDULED_AT_ONCE = 20
# The reason is not repeated in a finding, since it can name a partition, whose value may be personal data.
_WHY_NOT_FETCHED = "If it could not be, Lineage → Snapshot pointers says why."
_KINDS = {
    Fault.LOGIC: FindingKind.REPLAY_MISMATCH,
    Fault.INPUT: FindingKind.SNAPSHOT_MISMATCH,
    Fault.OUTPUT: FindingKind.SNAPSHOT_MISMATCH,
    Fault.NONDETERMINISM: FindingKind.NONDETERMINISTIC,
    Fault.LIMIT: FindingKind.REPLAY_STOPPED,
}


@sweeps
def queue_scheduled_replays() -> None:
    """Queues the replays that are due, a few at a time, so that they never hold up a filing's proof."""
    due = Standing.objects.filter(replayed_at__lte=timezone.now() - settings.TIEOUT_REPLAY_EVERY)
    ids = list(due.order_by("replayed_at").values_list("run", flat=True)[:SCHEDULED_AT_ONCE])
    if ids and Work.objects.filter(kind=REVIEW_RUN, failures=0).count() < SCHEDULED_AT_ONCE:
        review_runs(ids, afresh_for=Occasion.SCHEDULE)


# Low priority, because a filing that is being proved may be replaying this very run.
@handles(REVIEW_RUN, blocks=Blocks.FILINGS_ON_RUN, is_low_priority=True)
def review_run(work: Work, lease: HeldLease) -> None:
    """Replays each output of a run unless a replay of it still counts, and reports the run's findings."""
    run = Run.objects.select_related("job", "version", "script", "expiry").get(pk=work.key)
    if hasattr(run, "expiry"):
        Standing.objects.filter(run=run).delete()  # it was queued just as it expired
        return
    trace = trace_of_run(run) if run.state == RunState.COMPLETE else Trace()
    stamp_of, replays = store.stamps(), []
    # Alone, a batch cannot show whether a row that it passed over is stored by another.
    for key, table in () if plain_batches([run.pk]).exists() else trace.tables.items():
        if table.hop and all(each.is_stored for each in tables_of(trace, key)):
            replay = current_or_draft(trace, key, stamp_of, timezone.now())
            if replay.pk is None:
                with workspace() as space:
                    save_replay(replay, table, check_hop(trace, key, space), lease)
                    if replay.status == Status.PROVEN and earlier_state(trace, key) is not None:
                        record_on_arrival(*recent_trace(run, table.dataset_pk), replay.proof, space)
            replays.append(replay)
    with lease.atomic():
        Standing.objects.filter(run=run).update(replayed_at=min((each.replayed_at for each in replays), default=None))
        causes = [*_snapshot_causes(run, trace), *_replay_causes(run, replays)]
        report_causes(FindingOrigin(FindingCheck.REPLAY, run.pk), causes)


def _snapshot_causes(run: Run, trace: Trace) -> Iterator[Cause]:
    def cause(key: str, message: str, kind: FindingKind = FindingKind.SNAPSHOT_MISSING) -> Cause:
        return Cause(kind, run.job.name, message, run.get_absolute_url(), about=key, run_id=run.pk)

    late = set(run.inputs.filter(is_named_late=True).values_list("dataset", flat=True))
    sides = {"in": run.inputs.exclude(pointer=""), "out": run.outputs.exclude(pointer="")}
    pointed_at = {f"{side}{port.dataset_id}" for side, ports in sides.items() for port in ports}
    for key, table in trace.tables.items():
        name = f"{'output' if table.hop else 'input'} {quoted(table.name)}"
        if not table.snapshot and key in pointed_at:
            yield cause(key, f"The pointer to the run's {name} has not been fetched. {_WHY_NOT_FETCHED}")
        elif not table.snapshot:
            yield cause(key, f"The run names no snapshot of its {name}.")
        elif table.has_expired:
            yield cause(key, f"The snapshot of the run's {name} has expired. Upload it again.")
        elif not table.is_stored:
            yield cause(key, f"The snapshot of the run's {name} {why_not_stored(table.snapshot)}.")
        if table.snapshot and not table.hop and table.dataset_pk in late:
            message = f"The snapshot of the {name} was first named after START, so it may not be what the run read."
            yield cause(key, message, FindingKind.SNAPSHOT_LATE)


def _replay_causes(run: Run, replays: Iterable[Replay]) -> Iterator[Cause]:
    for replay in replays:
        verdict = replay.proof.verdict
        if verdict.status == Status.PROVEN and (run.pk, replay.evidence_digest) in mismatched_evidence([run.pk]):
            verdict = Verdict(Status.RECORDED, UNSTABLE, fault=Fault.NONDETERMINISM)
        # A difference that may come from the dialect or from floating point is no accusation.
        if verdict.fault and (verdict.fault != Fault.LOGIC or verdict.status == Status.BROKEN):
            kind, address = _KINDS[verdict.fault], replay.get_absolute_url()
            yield Cause(kind, run.job.name, verdict.reason, address, about=str(replay.dataset_id), run_id=run.pk)
