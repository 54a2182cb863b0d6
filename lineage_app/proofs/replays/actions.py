"""Queues runs for replay, and saves what a replay found."""

from collections.abc import Collection, Mapping
from datetime import datetime

import msgspec
from django.db import transaction
from django.utils import timezone

from lineage_app.core.batches import batches
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.graph.models import ExpiredRun
from lineage_app.journal import actions as journal
from lineage_app.proofs.replays.evidence import Stamps
from lineage_app.proofs.replays.models import Occasion, Replay, Standing
from lineage_app.proofs.replays.queries import current_or_draft, last_replay
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Fault, HopProof, Status

REVIEW_RUN = "replays.review"


@transaction.atomic
def review_runs(run_ids: Collection[int], *, afresh_for: Occasion | None = None) -> None:
    """Queues these in-scope runs for replay. The same evidence is replayed again only with `afresh_for`."""
    expired = ExpiredRun.objects.filter(pk__among=run_ids).values_list("pk", flat=True)
    for ids in batches(sorted(set(run_ids).difference(expired)), 1000):
        Standing.objects.bulk_create([Standing(run_id=pk) for pk in ids], ignore_conflicts=True)
        if afresh_for:
            wanted = {"wanted_since": timezone.now(), "wanted_for": afresh_for, "replayed_at": None}
            Standing.objects.filter(run__among=ids).update(**wanted)
        request_work(REVIEW_RUN, ids)


def save_as_replays(
    trace: Trace, tested: Mapping[str, HopProof], stamp_of: Stamps, began: datetime, lease: HeldLease
) -> None:
    """Saves the hop tests of a filing's proof as replays, which saves running them twice."""
    runs: set[int] = set()
    for key, proof in tested.items():
        table = trace.tables[key]
        assert table.hop
        replay = current_or_draft(trace, key, stamp_of, began)
        if replay.pk or proof.verdict.fault == Fault.LIMIT:  # on its own, it may stay within the limit
            continue
        # Only the run's own replay overturns one that passed, or takes that back. A filing describes each input as its
        # writer did, so the two can disagree, and would then set each other off for ever.
        passes, last = proof.overall.status == Status.PROVEN, last_replay(table)
        would_overturn, would_take_back = replay.overturns and not passes, passes and last and last.overturns
        if not (would_overturn or would_take_back):
            save_replay(replay, table, proof, lease)
        runs.add(table.hop.run_pk)
    review_runs(runs)


@transaction.atomic
def save_replay(draft: Replay, output: Table, proof: HopProof, lease: HeldLease) -> None:
    assert output.hop
    lease.renew()
    verdict = proof.overall
    draft.status, draft.found = verdict.status, msgspec.to_builtins(proof)
    draft.overturns = draft.overturns and verdict.status != Status.PROVEN
    draft.save()
    facts = {"id": draft.pk, "run_id": output.hop.run_id, "snapshot": output.snapshot, "occasion": draft.occasion}
    journal.record("run_replayed", facts | {"status": verdict.status, "reason": verdict.reason}, actor=None)
    if draft.overturns:
        flow.replay_overturned(output.dataset_key)
