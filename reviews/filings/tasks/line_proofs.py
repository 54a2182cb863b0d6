"""Background work: traces and proves a filing's lines, and does so again when evidence that bears on them arrives."""

from collections.abc import Iterable
from functools import cache, partial

from django.db import transaction
from django.utils import timezone

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import is_queued
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.ingest import queries as intake
from lineage_app.proofs.reconciliations import traces
from lineage_app.proofs.replays.actions import REVIEW_RUN, save_as_replays
from lineage_app.proofs.replays.evidence import Stamps
from lineage_app.proofs.replays.queries import reusable_proofs
from lineage_app.snapshots import store
from reviews.filings import findings, proofs, reuse
from reviews.filings.line_traces import TracedLine, reset_stale_proofs, trace_and_watch
from reviews.filings.models import Filing, FilingRun, Progress, TracedRun, Watch
from reviews.filings.traced_files import add_traced_files, filing_workspace
from tieout_engine.judgement import judge
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, HopProof, Status, Verdict

TRACE_FILING = "filings.trace"
FIND_WATCHERS = "filings.find_watchers"


def is_being_replayed(filing: Filing) -> bool:
    return is_queued(TRACE_FILING, [filing.pk]) or is_queued(REVIEW_RUN, filing.run_ids())


@handles(FIND_WATCHERS, blocks=Blocks.WATCHERS)
def find_watchers(work: Work, lease: HeldLease) -> None:
    """Queues every filing that watches a dataset or snapshot for which evidence has arrived."""
    arrived = work.detail or []
    watches = Watch.objects.filter(subject__among=[*arrived, *traces.subjects_for(arrived)])
    request_work(TRACE_FILING, watches.values_list("filing_id", flat=True))


@handles(TRACE_FILING, blocks=Blocks.FILING)
def trace_filing(work: Work, lease: HeldLease) -> None:
    """Traces a filing's lines, proves those whose evidence has changed, and brings its findings up to date."""
    filing = Filing.objects.get(pk=work.key)
    if filing.progress.expired_at:
        return
    if intake.is_any_pending_before(filing.entry_id):
        raise NotYet  # what was acknowledged before the filing was made is part of it
    whole, lines = trace_and_watch(filing)
    run_ids = whole.run_pks
    TracedRun.objects.bulk_create([TracedRun(filing=filing, run_id=pk) for pk in run_ids], ignore_conflicts=True)
    add_traced_files([filing.pk], {table.snapshot for table in whole.tables.values() if table.snapshot})

    began, stamp_of = timezone.now(), cache(store.stamp_of)
    stale, approved = list(reset_stale_proofs(filing, whole, lines, stamp_of)), proofs.approved_adjustments(filing)
    adjusted = [line for line in lines if proofs.apply_adjustments(line.proof, approved[line.proof.pk])]
    stale = _reuse_earlier_proofs(filing, stale, lease)
    _save(adjusted, lease)
    if stale:
        save_as_replays(whole, _prove_lines(filing, whole, stale, stamp_of, lease), stamp_of, began, lease)
    with transaction.atomic():
        lease.renew()
        _update_filing_runs(filing, run_ids)
        findings.report_on_filing(filing, "lines", findings.causes_in(filing, [line.proof for line in lines]))
        flow.filing_traced(filing, run_ids)


def _reuse_earlier_proofs(filing: Filing, stale: list[TracedLine], lease: HeldLease) -> list[TracedLine]:
    """Finishes the lines that need no replay, and returns the others."""
    earlier = reuse.earlier_proofs(filing, {line.proof.rows_digest for line in stale})
    for line in stale:
        if isinstance(line.cell, Verdict):
            proofs.finish(line.proof, CellProof(line.cell), timezone.now())
        elif known := earlier.get(line.proof.rows_digest):
            proofs.finish(line.proof, judge(known.cell, line.trace, line.cell), known.tested_at)
    _save(stale, lease)
    if not (unknown := [line for line in stale if line.proof.status == Status.PENDING]):
        _report_progress(filing, 1, 1)
    return unknown


def _prove_lines(
    filing: Filing, whole: Trace, stale: list[TracedLine], stamp_of: Stamps, lease: HeldLease
) -> dict[str, HopProof]:
    """Has the engine prove the lines. Returns, by table, what was found of each hop that had to be tested."""
    _report_progress(filing, 0, 1)
    cells = [line.cell for line in stale if isinstance(line.cell, Cell)]
    wanted = {key for line in stale for key in line.trace.tables}
    trace = Trace({key: table for key, table in whole.tables.items() if key in wanted})
    tested, fresh = reusable_proofs(trace, stamp_of), dict[str, HopProof]()
    with filing_workspace(filing.pk) as space:
        progress = partial(_report_progress, filing)
        results = prove(trace, cells, space, progress, tested=tested, on_tested=fresh.__setitem__)
    proofs.break_unstable_hops(whole, results, stamp_of)
    for line, result in zip(stale, results, strict=True):
        proofs.finish(line.proof, result, timezone.now())
    _save(stale, lease)
    _report_progress(filing, 1, 1)
    return {key: found for key, found in fresh.items() if trace.tables[key].run}


def _report_progress(filing: Filing, done: int, total: int) -> None:
    Progress.objects.filter(filing=filing).update(done=done, total=total)


def _update_filing_runs(filing: Filing, run_ids: set[int]) -> None:
    if not hasattr(filing, "freeze"):
        known = filing.run_ids()
        filing.filing_runs.filter(run__in=known - run_ids).delete()
        FilingRun.objects.bulk_create(FilingRun(filing=filing, run_id=pk) for pk in run_ids - known)


@transaction.atomic
def _save(lines: Iterable[TracedLine], lease: HeldLease) -> None:
    lease.renew()
    for line in lines:
        line.proof.save()
