"""Brings the proofs of a filing's traced lines up to date, and has the engine prove only what it has to."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from django.utils import timezone

from lineage_app.core.work.leases import HeldLease
from lineage_app.proofs.replays import queries as replays
from lineage_app.proofs.replays.actions import save_as_replays
from lineage_app.proofs.replays.evidence import Stamps
from lineage_app.snapshots import store
from reviews.filings import proofs, reuse
from reviews.filings.lapses import lapse_outdated
from reviews.filings.line_traces import TracedLines
from reviews.filings.models import Document, Filing, Progress, Proof
from reviews.filings.proof_saves import save_proofs
from reviews.filings.traced_files import filing_workspace
from tieout_engine.digests import digest_of
from tieout_engine.judgement import judge_all
from tieout_engine.prover import prove
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, HopProof, Status, Verdict
from tieout_engine.versions import ENGINE


def update_proofs(filing: Filing, whole: Trace, groups: list[TracedLines], lease: HeldLease) -> None:
    """Proves each line whose evidence has changed, applies the approved adjustments, and saves the proofs."""
    began, stamp_of = timezone.now(), store.stamps()
    stale, approved = list(_reset_stale_proofs(filing, whole, groups, stamp_of)), proofs.approved_adjustments(filing)
    adjusted = [proof for proof in proofs_in(groups) if proofs.apply_adjustments(proof, approved[proof.pk])]
    unknown = list(_reuse_earlier_proofs(filing, stale))
    changed = list(dict.fromkeys(proofs_in(stale) + adjusted))
    save_proofs(filing, [proof for proof in changed if not _is_held_back(proof)], lease)
    for some in _independent_parts(unknown):
        save_as_replays(whole, _prove_lines(filing, whole, some, stamp_of, lease), stamp_of, began, lease)
    _save_adjusted(filing, proofs_in(groups), [proof for proof in changed if _is_held_back(proof)], lease)
    _report_progress(filing, 1, 1)


def _is_held_back(proof: Proof) -> bool:
    """Returns whether a verdict rests on adjustments. It waits for the other lines, which may show that one lapses."""
    return bool(proof.adjustments) and proof.status != Status.PENDING


def _save_adjusted(filing: Filing, every: list[Proof], held_back: list[Proof], lease: HeldLease) -> None:
    if lapse_outdated(filing, every, lease):
        approved = proofs.approved_adjustments(filing)
        held_back += [proof for proof in every if proofs.apply_adjustments(proof, approved[proof.pk])]
    save_proofs(filing, list(dict.fromkeys(held_back)), lease)


def proofs_in(groups: list[TracedLines]) -> list[Proof]:
    return [proof for group in groups for proof in group.proofs]


def _reset_stale_proofs(
    filing: Filing, whole: Trace, groups: list[TracedLines], stamp_of: Stamps
) -> Iterator[TracedLines]:
    """Makes each line pending whose evidence has changed, and yields those lines."""
    # A request, or a replay that no longer holds, has a line proved again even if its evidence looks the same.
    request, overturned = replays.last_request(filing.pk), replays.overturning_replays(whole.run_pks)
    for group in groups:
        tables = group.trace.tables.values()
        stamps = [stamp_of(table.snapshot) for table in tables if table.is_stored]
        stamps += [stamp_of(name) for table in tables if table.hop for name in table.hop.record_files]
        doubts = sorted(overturned[run] for run in group.trace.run_pks & overturned.keys())
        rest = ENGINE, group.root, filing.period, filing.entity, stamps, request and request.pk, doubts
        evidence, of_rows = digest_of(group.trace, rest), digest_of(reuse.what_rows_depend_on(group.trace), rest)
        document, stale = cache(partial(Document.stored, group.trace)), []
        for proof in group.proofs:
            binding = proof.line.definition.binding
            if (digest := digest_of(evidence, binding)) != proof.evidence_digest or proof.status == Status.PENDING:
                proofs.reset(proof, document(), digest, digest_of(of_rows, binding))
                stale.append(proof)
        if stale:
            yield replace(group, proofs=stale)


def _reuse_earlier_proofs(filing: Filing, stale: list[TracedLines]) -> Iterator[TracedLines]:
    """Finishes the lines that need no replay, and yields the others."""
    earlier, now = reuse.earlier_proofs(filing, {proof.rows_digest for proof in proofs_in(stale)}), timezone.now()
    for group in stale:
        if isinstance(group.root, Verdict):
            proofs.finish([(proof, CellProof(group.root), now) for proof in group.proofs])
            continue
        pairs = [(proof, known) for proof in group.proofs if (known := earlier.get(proof.rows_digest))]
        cells = [proof.line.cell_in(group.root) for proof, _ in pairs]
        judged = judge_all([known.cell for _, known in pairs], group.trace, cells)
        proofs.finish([(proof, cell, known.tested_at) for (proof, known), cell in zip(pairs, judged, strict=True)])
        if unknown := [proof for proof in group.proofs if proof.status == Status.PENDING]:
            yield replace(group, proofs=unknown)


def _independent_parts(groups: list[TracedLines]) -> list[list[TracedLines]]:
    """Returns the groups in parts that share no hop, smallest first, so that lines show as soon as they are decided."""
    parts: list[tuple[set[str], list[TracedLines]]] = []
    for group in groups:
        hops, members = {key for key, table in group.trace.tables.items() if table.hop}, [group]
        for joined in [part for part in parts if not hops.isdisjoint(part[0])]:
            parts = [part for part in parts if part is not joined]
            hops, members = hops | joined[0], joined[1] + members
        parts.append((hops, members))
    return [members for _, members in sorted(parts, key=lambda part: len(part[0]))]


def _prove_lines(
    filing: Filing, whole: Trace, stale: list[TracedLines], stamp_of: Stamps, lease: HeldLease
) -> dict[str, HopProof]:
    """Has the engine prove the lines. Returns, by table, what was found of each hop that had to be tested."""
    _report_progress(filing, 0, 1)
    cells = [proof.line.cell_in(group.root) for group in stale for proof in group.proofs]
    wanted = {key for group in stale for key in group.trace.tables}
    trace = Trace({key: table for key, table in whole.tables.items() if key in wanted})
    tested, fresh = replays.reusable_proofs(trace, stamp_of), dict[str, HopProof]()
    with filing_workspace(filing.pk) as space:
        progress = partial(_report_progress, filing)
        results = prove(trace, cells, space, progress, tested=tested, on_tested=fresh.__setitem__)
    proofs.break_unstable_hops(whole, results, stamp_of)
    proved, now = proofs_in(stale), timezone.now()
    proofs.finish([(proof, result, now) for proof, result in zip(proved, results, strict=True)])
    save_proofs(filing, [proof for proof in proved if not _is_held_back(proof)], lease)
    return {key: found for key, found in fresh.items() if (hop := trace.tables[key].run) and not hop.runs}


def _report_progress(filing: Filing, done: int, total: int) -> None:
    Progress.objects.filter(filing=filing).exclude(done=done, total=total).update(done=done, total=total)
