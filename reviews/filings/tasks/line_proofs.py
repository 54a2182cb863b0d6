"""Background work: traces and proves a filing's lines, and does so again when evidence that bears on them arrives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from django.db import transaction
from django.utils import timezone

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import RunOutput
from lineage_app.graph.traces import Tracer
from lineage_app.ingest import queries as intake
from lineage_app.proofs.reconciliations import traces
from lineage_app.proofs.replays import queries as replays
from lineage_app.proofs.replays.actions import save_as_replays
from lineage_app.proofs.replays.evidence import Stamps
from lineage_app.proofs.replays.queries import reusable_proofs
from lineage_app.snapshots import store
from reviews.filings import declarations, findings, pinned_runs, proofs, replayed_runs, reuse
from reviews.filings.models import Filing, FilingRun, Progress, Proof, TracedRun, Watch
from reviews.filings.traced_files import add_traced_files, filing_workspace
from tieout_engine.digests import digest_of
from tieout_engine.judgement import judge
from tieout_engine.names import Name
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, HopProof, Status, Unproven, Verdict
from tieout_engine.versions import ENGINE

TRACE_FILING = "filings.trace"
FIND_WATCHERS = "filings.find_watchers"


@handles(FIND_WATCHERS, blocks=Blocks.WATCHERS)
def find_watchers(work: Work, lease: HeldLease) -> None:
    arrived = work.detail or []
    watches = Watch.objects.filter(subject__among=[*arrived, *traces.subjects_for(arrived)])
    request_work(TRACE_FILING, watches.values_list("filing_id", flat=True))


@dataclass
class _Traced:
    """A line's evidence as it stands now."""

    proof: Proof
    trace: Trace
    # The line's cell, or why no run can be found for it.
    cell: Cell | Verdict


@handles(TRACE_FILING, blocks=Blocks.FILING)
def trace_filing(work: Work, lease: HeldLease) -> None:
    filing = Filing.objects.get(pk=work.key)
    if filing.progress.expired_at:
        return
    if intake.is_any_pending_before(filing.entry_id):
        raise NotYet  # what was acknowledged before the filing was made is part of it
    whole, lines = _trace_lines(filing)
    while _watch(filing, whole, lines):  # evidence that came before the watch did would not be announced
        whole, lines = _trace_lines(filing)
    run_ids = replayed_runs.runs_in(whole)
    TracedRun.objects.bulk_create([TracedRun(filing=filing, run_id=pk) for pk in run_ids], ignore_conflicts=True)
    add_traced_files([filing.pk], {table.snapshot for table in whole.tables.values() if table.snapshot})

    began, stamp_of = timezone.now(), cache(store.stamp_of)
    stale, approved = list(_begin_where_stale(filing, whole, lines, stamp_of)), proofs.approved_adjustments(filing)
    adjusted = [line for line in lines if proofs.take_adjustments(line.proof, approved[line.proof.pk])]
    stale = _judge_where_rows_are_known(filing, stale, lease)
    _save(adjusted, lease)
    if stale:
        save_as_replays(whole, _prove_lines(filing, whole, stale, stamp_of, lease), stamp_of, began, lease)
    with transaction.atomic():
        lease.renew()
        _note_runs(filing, run_ids)
        findings.report_on_filing(filing, "lines", findings.causes_in(filing, [line.proof for line in lines]))
        flow.filing_traced(filing, run_ids)


def _begin_where_stale(filing: Filing, whole: Trace, lines: list[_Traced], stamp_of: Stamps) -> Iterator[_Traced]:
    # A request, or a replay that no longer holds, has a line proved again even if its evidence looks the same.
    request, overturned = replays.last_request(filing.pk), replays.overturning_replays(replayed_runs.runs_in(whole))
    for line in lines:
        tables = line.trace.tables.values()
        stamps = [stamp_of(table.snapshot) for table in tables if table.is_stored]
        stamps += [stamp_of(name) for table in tables if table.hop for name in table.hop.record_files]
        doubts = sorted(overturned[run] for run in replayed_runs.runs_in(line.trace) & overturned.keys())
        rest = ENGINE, line.cell, stamps, request and request.pk, doubts
        digest = digest_of(line.trace, rest)
        if digest != line.proof.evidence_digest or line.proof.status == Status.PENDING:
            proofs.begin(line.proof, line.trace, digest, digest_of(reuse.what_rows_depend_on(line.trace), rest))
            yield line


def _judge_where_rows_are_known(filing: Filing, stale: list[_Traced], lease: HeldLease) -> list[_Traced]:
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
    filing: Filing, whole: Trace, stale: list[_Traced], stamp_of: Stamps, lease: HeldLease
) -> dict[str, HopProof]:
    """Returns, by table, what was found of each hop that had to be tested."""
    _report_progress(filing, 0, 1)
    cells = [line.cell for line in stale if isinstance(line.cell, Cell)]
    wanted = {key for line in stale for key in line.trace.tables}
    trace = Trace({key: table for key, table in whole.tables.items() if key in wanted})
    tested, fresh = reusable_proofs(trace, stamp_of), dict[str, HopProof]()
    with filing_workspace(filing.pk) as space:
        progress = partial(_report_progress, filing)
        results = prove(trace, cells, space, progress, tested=tested, on_tested=fresh.__setitem__)
    replayed_runs.doubt_unstable_runs(whole, results, stamp_of)
    for line, result in zip(stale, results, strict=True):
        proofs.finish(line.proof, result, timezone.now())
    _save(stale, lease)
    _report_progress(filing, 1, 1)
    return {key: found for key, found in fresh.items() if trace.tables[key].run}


def _trace_lines(filing: Filing) -> tuple[Trace, list[_Traced]]:
    @cache
    def find_write(dataset: Name, pinned_run_id: str) -> RunOutput | Verdict:
        try:
            return pinned_runs.find_write(filing, dataset, pinned_run_id)
        except Unproven as gap:
            return gap.verdict

    open_proofs = {line: proofs.open_to_evidence(line) for line in filing.lines.select_related("proof", "later_proof")}
    writes = {line: find_write(line.definition.dataset, proof.pinned_run_id) for line, proof in open_proofs.items()}
    tracer, lines = Tracer(filing.created_at, (each for each in writes.values() if isinstance(each, RunOutput))), []
    for line, proof in open_proofs.items():
        if isinstance(write := writes[line], Verdict):
            lines.append(_Traced(proof, Trace(), write))
        else:
            proof.pinned_run_id = write.run.run_id
            lines.append(_Traced(proof, Trace(), line.cell_in(tracer.follow(write))))
    declarations.attach_to(tracer.trace)
    whole = traces.with_reconciliations(tracer.trace)
    for traced in lines:
        traced.trace = whole.behind(traced.cell.table if isinstance(traced.cell, Cell) else "")
    return whole, lines


def _watch(filing: Filing, trace: Trace, lines: list[_Traced]) -> bool:
    """Returns whether there was anything new to watch."""
    subjects = {subject_key(line.proof.line.definition.dataset) for line in lines}
    subjects |= {each for table in trace.tables.values() for each in (table.dataset_key, table.snapshot) if each}
    subjects |= traces.awaited_subjects(trace)
    new = subjects - set(filing.watches.values_list("subject", flat=True))
    Watch.objects.bulk_create([Watch(filing=filing, subject=subject) for subject in new], ignore_conflicts=True)
    return bool(new)


def _report_progress(filing: Filing, done: int, total: int) -> None:
    Progress.objects.filter(filing=filing).update(done=done, total=total)


def _note_runs(filing: Filing, run_ids: set[int]) -> None:
    if not hasattr(filing, "freeze"):
        known = filing.run_ids()
        filing.filing_runs.filter(run__in=known - run_ids).delete()
        FilingRun.objects.bulk_create(FilingRun(filing=filing, run_id=pk) for pk in run_ids - known)


@transaction.atomic
def _save(lines: Iterable[_Traced], lease: HeldLease) -> None:
    lease.renew()
    for line in lines:
        line.proof.save()
