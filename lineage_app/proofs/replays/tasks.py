"""Background work: replays an in-scope run where that is due, and says what is wrong with it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cache

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from lineage_app.core.batches import batches
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles, sweeps
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import FindingCheck, FindingKind, FindingOrigin
from lineage_app.graph.models import ExpiredRun, Run, RunState
from lineage_app.graph.traces import trace_of_run
from lineage_app.journal import actions as journal
from lineage_app.proofs.replays.evidence import Stamps, evidence_digest, tables_of
from lineage_app.proofs.replays.models import Occasion, Replay, Standing
from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from tieout_engine.hops.single_hop import check_hop
from tieout_engine.text import quoted
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Fault, HopProof, Status, Verdict

REVIEW_RUN = "replays.review"
SCHEDULED_AT_ONCE = 20
UNSTABLE = "An earlier replay of the same logic on the same snapshots gave other rows than the recorded ones."
_KINDS = {
    Fault.LOGIC: FindingKind.REPLAY_MISMATCH,
    Fault.INPUT: FindingKind.SNAPSHOT_MISMATCH,
    Fault.OUTPUT: FindingKind.SNAPSHOT_MISMATCH,
    Fault.NONDETERMINISM: FindingKind.NONDETERMINISTIC,
    Fault.LIMIT: FindingKind.REPLAY_STOPPED,
}


@transaction.atomic
def review_runs(run_ids: Collection[int], *, afresh_for: Occasion | None = None) -> None:
    """The runs must be in scope. Unless it is asked for afresh, a replay of the same evidence is not repeated."""
    expired = ExpiredRun.objects.filter(pk__among=run_ids).values_list("pk", flat=True)
    for ids in batches(sorted(set(run_ids).difference(expired)), 1000):
        Standing.objects.bulk_create([Standing(run_id=pk) for pk in ids], ignore_conflicts=True)
        if afresh_for:
            wanted = {"wanted_since": timezone.now(), "wanted_for": afresh_for, "replayed_at": None}
            Standing.objects.filter(run__among=ids).update(**wanted)
        request_work(REVIEW_RUN, ids)


@sweeps
def queue_scheduled_replays() -> None:
    """A few at a time, so that a quarter's worth of them never stands between a filing and its proof."""
    due = Standing.objects.filter(replayed_at__lte=timezone.now() - settings.TIEOUT_REPLAY_EVERY)
    ids = list(due.order_by("replayed_at").values_list("run", flat=True)[:SCHEDULED_AT_ONCE])
    if ids and Work.objects.filter(kind=REVIEW_RUN, failures=0).count() < SCHEDULED_AT_ONCE:
        review_runs(ids, afresh_for=Occasion.SCHEDULE)


# Patient, because a filing that is being proved may be replaying this very run.
@handles(REVIEW_RUN, blocks=Blocks.FILINGS_ON_RUN, is_low_priority=True)
def review_run(work: Work, lease: HeldLease) -> None:
    run = Run.objects.select_related("job", "version", "script", "expiry").get(pk=work.key)
    if hasattr(run, "expiry"):
        Standing.objects.filter(run=run).delete()  # it was queued just as it expired
        return
    trace = trace_of_run(run) if run.state == RunState.COMPLETE else Trace()
    stamp_of, replays = cache(store.stamp_of), []
    for key, table in trace.tables.items():
        if table.hop and all(each.is_stored for each in tables_of(trace, key)):
            replay = _current_or_draft(table, evidence_digest(trace, key, stamp_of), timezone.now())
            if replay.pk is None:
                with workspace() as space:
                    _keep(replay, table, check_hop(trace, key, space), lease)
            replays.append(replay)
    with transaction.atomic():
        lease.renew()
        Standing.objects.filter(run=run).update(replayed_at=min((each.replayed_at for each in replays), default=None))
        causes = [*_snapshot_causes(run, trace), *_replay_causes(run, replays)]
        report_causes(FindingOrigin(FindingCheck.REPLAY, run.pk), causes)


def adopt_proofs(
    trace: Trace, tested: Mapping[str, HopProof], stamp_of: Stamps, began: datetime, lease: HeldLease
) -> None:
    """Proving a filing replays its hops. What that found is kept as replays, which saves running them twice."""
    runs: set[int] = set()
    for key, proof in tested.items():
        table = trace.tables[key]
        assert table.hop
        replay = _current_or_draft(table, evidence_digest(trace, key, stamp_of), began)
        if replay.pk or proof.verdict.fault == Fault.LIMIT:  # on its own, it may stay within the limit
            continue
        # Only the run's own replay overturns one that passed, or takes that back. A filing describes each input as its
        # writer did, so the two can disagree, and would then set each other off for ever.
        passes, last = proof.verdict.status == Status.PROVEN, _last_replay(table)
        would_overturn, would_take_back = replay.overturns and not passes, passes and last and last.overturns
        if not (would_overturn or would_take_back):
            _keep(replay, table, proof, lease)
        runs.add(table.hop.run_pk)
    review_runs(runs)


def already_tested(trace: Trace, stamp_of: Stamps) -> dict[str, HopProof]:
    """Returns, by table, what a replay found on the same evidence, unless another is due or asked for."""
    replays = {
        key: _current_or_draft(table, evidence_digest(trace, key, stamp_of), timezone.now())
        for key, table in trace.tables.items()
        if table.run
    }
    return {key: replay.proof for key, replay in replays.items() if replay.pk and _has_its_file(replay.proof.verdict)}


def _has_its_file(verdict: Verdict) -> bool:
    return not verdict.differences or store.derived_path(verdict.differences).exists()


def has_mismatched(run_id: int, digest: str) -> bool:
    """Whether this very evidence has ever failed to give its output. Passing another time does not undo that."""
    failed = Replay.objects.filter(run=run_id, evidence_digest=digest, status=Status.BROKEN)
    return any(replay.proof.verdict.fault == Fault.LOGIC for replay in failed)


def _last_replay(output: Table) -> Replay | None:
    assert output.hop
    return Replay.objects.filter(run=output.hop.run_pk, dataset=output.dataset_pk).order_by("pk").last()


def _current_or_draft(output: Table, digest: str, now: datetime) -> Replay:
    """The last replay if it still counts, or else an unsaved one."""
    assert output.hop
    run_id, last = output.hop.run_pk, _last_replay(output)
    draft = Replay(run_id=run_id, dataset_id=output.dataset_pk, output=output.name, evidence_digest=digest)
    draft.replayed_at, draft.occasion = now, Occasion.EVIDENCE
    draft.overturns = last is not None and last.status == Status.PROVEN
    if last and (wanted := Standing.objects.filter(run=run_id, wanted_since__gt=last.replayed_at).first()):
        draft.occasion = wanted.wanted_for
    elif last and last.evidence_digest == digest:
        return last
    return draft


@transaction.atomic
def _keep(draft: Replay, output: Table, proof: HopProof, lease: HeldLease) -> None:
    assert output.hop
    lease.renew()
    verdict = proof.verdict
    draft.status, draft.found = verdict.status, msgspec.to_builtins(proof)
    draft.overturns = draft.overturns and verdict.status != Status.PROVEN
    draft.save()
    facts = {"id": draft.pk, "run_id": output.hop.run_id, "snapshot": output.snapshot, "occasion": draft.occasion}
    journal.record("run_replayed", facts | {"status": verdict.status, "reason": verdict.reason}, actor=None)
    if draft.overturns:
        flow.replay_overturned(output.dataset_key)


def _snapshot_causes(run: Run, trace: Trace) -> Iterator[Cause]:
    def cause(kind: FindingKind, key: str, message: str) -> Cause:
        return Cause(kind, run.job.name, message, run.get_absolute_url(), about=key, run_id=run.pk)

    late = set(run.inputs.filter(is_named_late=True).values_list("dataset", flat=True))
    sides = {"in": run.inputs.exclude(pointer=""), "out": run.outputs.exclude(pointer="")}
    pointed_at = {f"{side}{port.dataset_id}" for side, ports in sides.items() for port in ports}
    for key, table in trace.tables.items():
        name = f"{'output' if table.hop else 'input'} {quoted(table.name)}"
        if not table.snapshot and key in pointed_at:
            yield cause(FindingKind.SNAPSHOT_MISSING, key, f"The pointer to the run's {name} has not been fetched.")
        elif not table.snapshot:
            yield cause(FindingKind.SNAPSHOT_MISSING, key, f"The run names no snapshot of its {name}.")
        elif table.has_expired:
            yield cause(
                FindingKind.SNAPSHOT_MISSING, key, f"The snapshot of the run's {name} has expired. Upload it again."
            )
        elif not table.is_stored:
            yield cause(FindingKind.SNAPSHOT_MISSING, key, f"The snapshot of the run's {name} has not been uploaded.")
        if table.snapshot and not table.hop and table.dataset_pk in late:
            message = f"The snapshot of the {name} was first named after START, so it may not be what the run read."
            yield cause(FindingKind.SNAPSHOT_LATE, key, message)


def _replay_causes(run: Run, replays: Iterable[Replay]) -> Iterator[Cause]:
    for replay in replays:
        verdict = replay.proof.verdict
        if verdict.status == Status.PROVEN and has_mismatched(run.pk, replay.evidence_digest):
            verdict = Verdict(Status.RECORDED, UNSTABLE, fault=Fault.NONDETERMINISM)
        # A difference that may come from the dialect or from floating point is no accusation.
        if verdict.fault and (verdict.fault != Fault.LOGIC or verdict.status == Status.BROKEN):
            kind, address = _KINDS[verdict.fault], replay.get_absolute_url()
            yield Cause(kind, run.job.name, verdict.reason, address, about=str(replay.dataset_id), run_id=run.pk)
