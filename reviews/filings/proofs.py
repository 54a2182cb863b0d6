"""Brings a line's proof up to date. Nothing here saves it."""

from collections import defaultdict
from typing import Any

import msgspec
from django.utils import timezone

from reviews.filings.models import Adjustment, FiledLine, Filing, LaterProof, Proof
from reviews.proposals.models import State
from tieout_engine.bridges import Adjusted, line_verdict
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Status


def open_to_evidence(line: FiledLine) -> Proof:
    """The line's own or, once that is signed, the one beside it. That starts as a copy."""
    if not line.proof.is_frozen:
        return line.proof
    return line.since_signing or LaterProof(
        line=line, **{f.name: getattr(line.proof, f.name) for f in Proof._meta.fields}
    )


def begin(proof: Proof, trace: Trace, evidence_digest: str) -> None:
    """The line is pending again: a verdict never outlives the evidence that it was given on."""
    proof.trace, proof.trace_json = trace, msgspec.json.encode(trace).decode()
    proof.evidence_digest, proof.status, proof.reason = evidence_digest, Status.PENDING, ""
    proof.computed, proof.cell_json, proof.tested_at = None, "", None


def finish(proof: Proof, cell: CellProof) -> None:
    proof.cell, proof.cell_json = cell, msgspec.json.encode(cell).decode()
    proof.computed, proof.tested_at = cell.computed, timezone.now()
    _judge(proof)


def approved_adjustments(filing: Filing) -> dict[int, list[Any]]:
    """By line, as a proof keeps them."""
    by_line = defaultdict(list)
    approved = Adjustment.objects.filter(line__filing=filing, proposal__state=State.APPROVED)
    for each in approved.select_related("proposal").order_by("pk"):
        adjusted = Adjusted(each.pk, each.amount, each.proposal.reason, each.proposal.approved_by)
        by_line[each.line_id].append(msgspec.to_builtins(adjusted))
    return by_line


def take_adjustments(proof: Proof, adjustments: list[Any]) -> bool:
    """Returns whether they are new. They change the bridge, and nothing has to be replayed for them."""
    if adjustments == proof.adjustments:
        return False
    proof.adjustments = adjustments
    if proof.status != Status.PENDING:
        _judge(proof)
    return True


def _judge(proof: Proof) -> None:
    verdict = line_verdict(proof.cell, proof.bridge)
    proof.status, proof.reason = verdict.status, verdict.reason
