"""Changes one line's proof in memory: resets it, stores its result, and applies its adjustments."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import structs

from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.proofs.replays.evidence import Stamps, evidence_digest
from lineage_app.proofs.replays.queries import UNSTABLE, mismatched_evidence
from reviews.filings.adjustments import adjustments_on
from reviews.filings.models import Document, FiledLine, Filing, LaterProof, NoNumber, Proof
from tieout_engine.bridges import Adjusted, line_verdict, unexplained
from tieout_engine.traces import Hop, Table, Trace
from tieout_engine.verdicts import CellProof, Fault, HopProof, Status, Verdict
from tieout_engine.versions import ENGINE


def writable_proof(line: FiledLine) -> Proof:
    """Returns the line's own proof or, once that is signed, its later proof. That starts as a copy."""
    if not line.proof.is_frozen:
        return line.proof
    return line.since_signing or LaterProof(
        line=line, **{f.name: getattr(line.proof, f.name) for f in Proof._meta.fields}
    )


def reset(proof: Proof, trace: Document, evidence_digest: str, rows_digest: str) -> None:
    """Makes the line pending again: a verdict never outlives the evidence that it was given on."""
    proof.trace_document, proof.hops_document = trace, None
    proof.evidence_digest, proof.rows_digest, proof.engine = evidence_digest, rows_digest, ENGINE
    proof.status, proof.reason = Status.PENDING, ""
    proof.computed, proof.cell_json, proof.tested_at = None, "", None
    proof.cell = CellProof(Verdict(Status.PENDING))
    if isinstance(proof, LaterProof):
        signed = proof.line.proof
        proof.is_due_to_engine = signed.engine != ENGINE and _has_same_evidence(signed.trace_document or trace, trace)


def finish(results: Sequence[tuple[Proof, CellProof, datetime | None]]) -> None:
    """Gives the lines the engine's results, each with when it was tested, and their statuses."""
    usual: dict[tuple[str, ...], tuple[Document, dict[str, HopProof]]] = {}
    for proof, cell, tested_at in results:
        if (keys := tuple(cell.hops)) not in usual:
            usual[keys] = Document.stored(cell.hops), cell.hops
        proof.hops_document, shared = usual[keys]
        own = {key: hop for key, hop in cell.hops.items() if hop is not shared[key] and hop != shared[key]}
        proof.cell, proof.cell_json = cell, msgspec.json.encode(structs.replace(cell, hops=own)).decode()
        proof.computed, proof.tested_at = cell.computed, tested_at
        if isinstance(proof, LaterProof) and any(map(_is_due_to_evidence, cell.verdicts)):
            proof.is_due_to_engine = False
        _judge(proof)


def break_unstable_hops(trace: Trace, cells: list[CellProof], stamp_of: Stamps) -> None:
    """Marks as broken each hop that held just now, if a replay of the same evidence once did not."""
    held = {
        key for cell in cells for key, hop in cell.hops.items() if (hop.tested or hop.verdict).status == Status.PROVEN
    }
    mismatched = mismatched_evidence({hop.run_pk for key in held if (hop := trace.tables[key].run)})
    for key in held if mismatched else ():
        hop = trace.tables[key].run
        if hop and (hop.run_pk, evidence_digest(trace, key, stamp_of)) in mismatched:
            for proof in (cell.hops[key] for cell in cells if key in cell.hops):
                proof.verdict, proof.tested = Verdict(Status.BROKEN, UNSTABLE, fault=Fault.NONDETERMINISM), None


@lru_cache(maxsize=1)  # lines come in the order of their traces
def _has_same_evidence(signed: Document, later: Document) -> bool:
    return _as_recorded(signed.trace) == _as_recorded(later.trace)


def _as_recorded(trace: Trace) -> list[Table]:
    """Returns the tables without what an earlier release may have worked out differently from the same events."""
    number = {key: str(position) for position, key in enumerate(trace.tables)}

    def renumbered(hop: Hop) -> Hop:
        reads = [structs.replace(read, table=number[read.table]) for read in hop.reads]
        return structs.replace(hop, reads=reads, fingerprint=current_fingerprint(hop), job_names_entities=False)

    return [structs.replace(table, hop=table.hop and renumbered(table.hop)) for table in trace.tables.values()]


def _is_due_to_evidence(verdict: Verdict) -> bool:
    """Returns whether the cause is a damaged snapshot or a replay that once failed, which the trace does not show."""
    return verdict.fault in (Fault.INPUT, Fault.OUTPUT) or verdict.reason == UNSTABLE


def approved_adjustments(filing: Filing) -> dict[int, list[Any]]:
    """Returns the filing's approved adjustments by line id, as a proof stores them."""
    by_line = defaultdict(list)
    for each in adjustments_on(filing):
        adjusted = Adjusted(each.proposal_id, each.amount, each.proposal.reason, each.proposal.approved_by)
        by_line[each.line_id].append(msgspec.to_builtins(adjusted))
    return by_line


def apply_adjustments(proof: Proof, adjustments: list[Any]) -> bool:
    """Gives the proof its adjustments, and returns whether they changed. Nothing has to be replayed for them."""
    if adjustments == proof.adjustments:
        return False
    proof.adjustments = adjustments
    if proof.status != Status.PENDING:
        _judge(proof)
    return True


def _judge(proof: Proof) -> None:
    """Gives the line its status. One that takes the pipeline's value gets that first."""
    line = proof.line
    if not (line.is_given or line.is_frozen):
        is_read = proof.computed is not None or proof.cell.is_blank
        amounts = [proof.adjusted_by] if is_read and proof.adjustments else []
        if (value := line.adjusted_value(proof.computed, amounts)) != line.filed:
            line.filed = value  # an equal one keeps the decimals that the journal has
    if line.filed is not None:
        verdict = line_verdict(proof.cell, proof.bridge, line.scale)
        proof.status, proof.reason = verdict.status, verdict.reason
    else:
        proof.status, proof.reason = _without_a_number(proof)


def _without_a_number(proof: Proof) -> tuple[str, str]:
    line, cell = proof.line, proof.cell
    if line.text:
        return NoNumber.ENTERED, ""
    if cell.computed is not None and unexplained(proof.bridge):
        return Status.BROKEN, f"The line is blank, and its cell holds {line.scale.text(cell.computed)}."
    if cell.is_blank and unexplained(proof.bridge):
        return Status.BROKEN, f"The line is blank, and is adjusted by {line.scale.text(proof.adjusted_by)}."
    if cell.is_blank or (line.is_given and not (cell.has_figures or cell.is_unread)):
        return NoNumber.BLANK, ""
    return cell.verdict.status, cell.verdict.reason  # the pipeline's value cannot be read
