"""Looks up replays, and says which of them still count."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import Exists, Max, OuterRef, QuerySet

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.graph.models import Run
from lineage_app.graph.traces import trace_of_run
from lineage_app.proofs.replays.evidence import Stamps, evidence_digest
from lineage_app.proofs.replays.models import Occasion, Replay, Request, Standing
from lineage_app.proofs.rows.differences import Differences, masked_except, open_differences
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from lineage_app.proofs.rows.pii_in_rules import RuleColumns
from lineage_app.proofs.rows.trusted_queries import column_names
from lineage_app.snapshots import store
from lineage_app.snapshots.queries import derived_file
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Fault, HopProof, Status

UNSTABLE = "An earlier replay of the same logic on the same snapshots gave other rows than the recorded ones."


def visible_replays(reader: User, *, run_id: str = "") -> QuerySet[Replay]:
    """Returns the replays that the reader may see, newest first, of one run or of all."""
    replays = visible(Replay, reader).select_related("run__job").order_by("-id")
    return replays.filter(run__in=Run.objects.named([run_id])) if run_id else replays


def latest_replays(reader: User, run_ids: Collection[int]) -> QuerySet[Replay]:
    """Returns the latest replay of each output of these runs."""
    latest = Replay.objects.filter(run__among=run_ids).values("run", "dataset").annotate(last=Max("pk")).values("last")
    return visible_replays(reader).filter(pk__in=latest)


def last_request(filing_id: int) -> Request | None:
    return Request.objects.filter(filing_id=filing_id).select_related("made_by").order_by("pk").last()


def overturning_replays(run_ids: Collection[int]) -> dict[int, int]:
    """Returns, for each run, the id of the last replay that failed where the one before it had held."""
    return dict(Replay.objects.filter(run__among=run_ids, overturns=True).order_by("pk").values_list("run", "pk"))


def differing_rows(replay: Replay, *, reader: User) -> tuple[Sequence[str], Differences] | None:
    """Returns the column names and the rows that a replay found to differ, with personal columns masked."""
    reader.require(Ability.READ_ROWS)
    if (digest := replay.proof.verdict.differences) is None:
        return None
    names = column_names(derived_file(digest, "differences"))
    # The output's dataset is gone if it was named after a bare snapshot. The run's outputs now stand for it.
    datasets = {replay.dataset_id, *replay.run.outputs.values_list("dataset", flat=True)}
    masked = {name for dataset in datasets for name in personal_columns(dataset, names[1:])}
    is_added = replay.proof.is_of_rule and not replay.run.script_id
    clear = _clear_against_added_rule(replay, names[1:], reader) if is_added else set(names) - masked
    return names, open_differences(digest, masked_except(clear, names), {"replay": replay.pk}, reader=reader)


def _clear_against_added_rule(replay: Replay, names: Sequence[str], reader: User) -> set[str]:
    """Returns the columns that may be shown. None may once the rule has gone, since it could have taken any."""
    trace, key = trace_of_run(replay.run), f"out{replay.dataset_id}"
    is_same = key in trace.tables and evidence_digest(trace, key, store.stamps()) == replay.evidence_digest
    return RuleColumns(trace, key, names).clear_for(reader) if is_same else set()


def reusable_proofs(trace: Trace, stamp_of: Stamps | None = None) -> dict[str, HopProof]:
    """Returns, by table, what a replay found on the same evidence, unless another is due or asked for."""
    hops = {key: table.run for key, table in trace.tables.items() if table.run and not table.run.runs}
    of_runs = Replay.objects.filter(run__among={hop.run_pk for hop in hops.values()})
    is_wanted = Exists(Standing.objects.filter(run=OuterRef("run"), wanted_since__gt=OuterRef("replayed_at")))
    latest = of_runs.values("run", "dataset").annotate(last=Max("pk")).values("last")
    replays = {(each.run_id, each.dataset_id): each for each in Replay.objects.filter(~is_wanted, pk__in=latest)}
    stamp_of, proofs = stamp_of or store.stamps(), dict[str, HopProof]()
    for key, hop in hops.items():
        replay = replays.get((hop.run_pk, trace.tables[key].dataset_pk))
        if replay and replay.evidence_digest == evidence_digest(trace, key, stamp_of):
            file = replay.proof.verdict.differences
            proofs |= {key: replay.proof} if not file or store.derived_path(file).exists() else {}
    return proofs


def mismatched_evidence(run_ids: Collection[int]) -> set[tuple[int, str]]:
    """Returns each run and digest of evidence that has ever failed to give its output. No later pass undoes that."""
    failed = Replay.objects.filter(run__among=run_ids, status=Status.BROKEN)
    return {(each.run_id, each.evidence_digest) for each in failed if each.proof.verdict.fault == Fault.LOGIC}


def last_replay(output: Table) -> Replay | None:
    assert output.hop
    return Replay.objects.filter(run=output.hop.run_pk, dataset=output.dataset_pk).order_by("pk").last()


def current_or_draft(trace: Trace, key: str, stamp_of: Stamps, now: datetime) -> Replay:
    """Returns an output's last replay if that still counts, or else a new, unsaved one."""
    output, digest = trace.tables[key], evidence_digest(trace, key, stamp_of)
    assert output.hop
    run_id, last = output.hop.run_pk, last_replay(output)
    draft = Replay(run_id=run_id, dataset_id=output.dataset_pk, output=output.name, evidence_digest=digest)
    draft.replayed_at, draft.occasion = now, Occasion.EVIDENCE
    draft.overturns = last is not None and last.status == Status.PROVEN
    if last and (wanted := Standing.objects.filter(run=run_id, wanted_since__gt=last.replayed_at).first()):
        draft.occasion = wanted.wanted_for
    elif last and last.evidence_digest == digest:
        return last
    return draft
