"""Brings the proofs of a filing's traced lines up to date, and has the engine prove only what it has to."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from django.utils import timezone

from lineage_app.core.work.leases import HeldLease
from lineage_app.proofs.replays import queries as replays
from lineage_app.proofs.replays.actions import save_as_replays
from lineage_app.proofs.replays.evidence import Stamps
from lineage_app.snapshots import store
from reviews.filings import proofs, reuse
from reviews.filings.line_traces import TracedLine
from reviews.filings.models import Filing, Progress
from reviews.filings.traced_files import filing_workspace
from tieout_engine.digests import digest_of
from tieout_engine.judgement import judge
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, HopProof, Status, Verdict
from tieout_engine.versions import ENGINE


def update_proofs(filing: Filing, whole: Trace, lines: list[TracedLine], lease: HeldLease) -> None:
    """Proves each line whose evidence has changed, applies the approved adjustments, and saves the proofs."""
    began, stamp_of = timezone.now(), cache(store.stamp_of)
    stale, approved = list(_reset_stale_proofs(filing, whole, lines, stamp_of)), proofs.approved_adjustments(filing)
    adjusted = [line for line in lines if proofs.apply_adjustments(line.proof, approved[line.proof.pk])]
    stale = _reuse_earlier_proofs(filing, stale, lease)
    _save(adjusted, lease)
    if stale:
        save_as_replays(whole, _prove_lines(filing, whole, stale, stamp_of, lease), stamp_of, began, lease)


def _reset_stale_proofs(
    filing: Filing, whole: Trace, lines: list[TracedLine], stamp_of: Stamps
) -> Iterator[TracedLine]:
    """Makes each line pending whose evidence has changed, and yields it."""
    # A request, or a replay that no longer holds, has a line proved again even if its evidence looks the same.
    request, overturned = replays.last_request(filing.pk), replays.overturning_replays(whole.run_pks)
    for line in lines:
        tables = line.trace.tables.values()
        stamps = [stamp_of(table.snapshot) for table in tables if table.is_stored]
        stamps += [stamp_of(name) for table in tables if table.hop for name in table.hop.record_files]
        doubts = sorted(overturned[run] for run in line.trace.run_pks & overturned.keys())
        rest = ENGINE, line.cell, stamps, request and request.pk, doubts
        digest = digest_of(line.trace, rest)
        if digest != line.proof.evidence_digest or line.proof.status == Status.PENDING:
            proofs.reset(line.proof, line.trace, digest, digest_of(reuse.what_rows_depend_on(line.trace), rest))
            yield line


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
    tested, fresh = replays.reusable_proofs(trace, stamp_of), dict[str, HopProof]()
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


def _save(lines: Iterable[TracedLine], lease: HeldLease) -> None:
    with lease.atomic():
        for line in lines:
            line.proof.save()
