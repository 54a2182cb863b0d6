"""Checks each proposal against its entries. Decisions are recounted on purpose, without the code that took them."""

from typing import Any

from lineage_app.graph.keys import name_key
from lineage_app.journal.sealing.verification import Altered
from reviews.changes.models import Change
from reviews.evidence.integrity.checks.entry_pairs import compare, label, proposed_row, with_entries, with_histories
from reviews.evidence.integrity.checks.facts import Stated, consistent_read, require_agreement, values_of
from reviews.proposals.models import Choice, Decision, Proposal, ProposalKind, State
from reviews.signoff.models import Waiver
from tieout_engine.digests import sha256

_DECIDED = [f"proposal_{choice.label.lower()}" for choice in Choice]
_STORED = [f"{kind}_{event}" for kind in ProposalKind.values for event in ("proposed", "edited")]
_STORED += ["change_validated", "change_failed", "second_approver_required", "adjustment_restated"]
_STORED += ["adjustment_lapsed", "proposal_lapsed"]
_REFUSED = {Choice.REJECT: State.REJECTED, Choice.RETURN: State.RETURNED, Choice.WITHDRAW: State.WITHDRAWN}
_FIELDS = (
    "state approved_by approved_at effective_from effective_until revoked_at approvers_needed "
    "kind key title reason about details content effect proposer_id author revision digest proposed_at due_at"
)


@consistent_read()
def check_decisions() -> int:
    decisions = with_entries(Decision.objects.all(), _DECIDED, by="made_by")
    fields = "choice comment digest effective_from effective_until made_at"
    return compare(decisions, fields, lambda decision: {"proposal": decision.proposal_id})


@consistent_read()
def check_proposals() -> int:
    for proposal, history in with_histories(Proposal.objects.all(), [*_STORED, *_DECIDED]):
        shown = values_of(proposal, _FIELDS) | {"attachments": list(proposal.attachments.values("name", "stored_as"))}
        stated, entry_id = _recount(history), history[-1].entry_id
        # That a change is being validated again is not journalled. Nobody can decide on it meanwhile.
        if proposal.kind == ProposalKind.CHANGE and stated["state"] in (State.VALIDATED, State.FAILED):
            shown["state"] = stated["state"] if proposal.state == State.VALIDATING else proposal.state
        require_agreement(label(proposal), shown, stated, entry_id)
        _check_versions(proposal, entry_id)
        _check_row_of_its_kind(proposal, entry_id)
    return Proposal.objects.count()


def _recount(history: list[Stated]) -> dict[str, Any]:
    """Returns the fields that a proposal should have, by going through its entries and counting the approvals."""
    fields: dict[str, Any] = {"proposer_id": history[0].actor_id, "approved_by": "", "state": None}
    approvals: list[Stated] = []
    for stated in history:
        facts = stated.facts
        if stated.kind not in _DECIDED:
            fields |= facts
        elif facts["choice"] in _REFUSED:
            fields["state"] = _REFUSED[facts["choice"]]
        elif facts["choice"] == Choice.REVOKE:
            last = facts["effective_until"] and min(facts["effective_until"], fields.get("effective_until") or "9999")
            fields |= {"state": State.REVOKED, "revoked_at": facts["made_at"], "effective_until": last}
        elif stated.actor_id in (None, fields["proposer_id"]):
            raise Altered(
                f"Journal entry {stated.entry_id} approves proposal {facts['proposal']} without a second person."
            )
        else:
            approvals.append(stated)
            current = [each for each in approvals if each.facts["digest"] == fields["digest"]]
            if len({each.actor_id for each in current}) >= fields["approvers_needed"]:
                fields |= _approval(current)
    return fields


def _approval(current: list[Stated]) -> dict[str, Any]:
    """Returns the fields that these approvals give a proposal. Dates are compared as ISO text, which sorts rightly."""
    return {
        "state": State.APPROVED,
        "approved_by": " and ".join(str(each.actor) for each in current),
        "approved_at": current[-1].facts["made_at"],
        "effective_from": max(filter(None, (each.facts["effective_from"] for each in current)), default=None),
        "effective_until": min(filter(None, (each.facts["effective_until"] for each in current)), default=None),
    }


def _check_versions(proposal: Proposal, entry_id: int) -> None:
    """Checks the candidates against the content that was decided on, since the gate and run checks read only them."""
    by_kind = {
        ProposalKind.CHANGE.value: [proposal.content],
        ProposalKind.BASELINE.value: proposal.content.get("versions"),
    }
    versions, candidates = by_kind.get(proposal.kind) or [], list(proposal.candidates.order_by("pk"))
    require_agreement(label(proposal), {"versions": len(candidates)}, {"versions": len(versions)}, entry_id)
    for candidate, version in zip(candidates, versions, strict=True):
        shown = {"logic": candidate.logic_json, "provenance": candidate.provenance_json}
        shown |= values_of(candidate, "fingerprint job_key has_relative_dates is_frozen")
        # From the candidate's logic, which is compared first.
        implied = {"job_key": name_key(candidate.logic.job), "has_relative_dates": bool(candidate.logic.relative_dates)}
        implied |= {"provenance": {}, "is_frozen": proposal.approved_at is not None}
        # The fingerprint in the content is by the rule of its day.
        stated = implied | version | {"fingerprint": candidate.logic.fingerprint}
        require_agreement(f"A version in proposal {proposal.pk}", shown, stated, entry_id)


def _check_row_of_its_kind(proposal: Proposal, entry_id: int) -> None:
    if change := proposed_row(Change, proposal, ProposalKind.CHANGE):
        shown = values_of(change, "ticket fallback_plan is_emergency") | {"version": change.candidate.proposal_id}
        shown["validation"] = change.validation and sha256(change.validation.outcome_json.encode())
        require_agreement(label(change), shown, proposal.content | {"version": proposal.pk}, entry_id)
    _check_adjustments(proposal, entry_id)
    if waiver := proposed_row(Waiver, proposal, ProposalKind.WAIVER):
        require_agreement(label(waiver), {"finding": waiver.finding_id}, proposal.content, entry_id)


def _check_adjustments(proposal: Proposal, entry_id: int) -> None:
    rows, content = list(proposal.adjustments.select_related("line")), proposal.content
    if proposal.kind != ProposalKind.ADJUSTMENT:
        if rows:
            raise Altered(f"An adjustment was never proposed: proposal {proposal.pk} is for something else.")
        return
    stated = content["lines"] if "lines" in content else {content["line"]: content["amount"]}  # as 1.0.0 wrote it
    if stated.keys() - {row.line.code for row in rows}:
        raise Altered(f"The adjustment that proposal {proposal.pk} asked for has been deleted.")
    what = f"Adjustment {proposal.pk}"
    require_agreement(what, {"lines": len(rows)}, {"lines": len(stated)}, entry_id)
    for row in rows:
        code = row.line.code
        shown = values_of(row, "amount is_rolled_up") | {"filing": row.line.filing_id}
        asked = {"amount": stated[code], "is_rolled_up": code not in content.get("entered", stated)}
        if "computed" in content:
            shown["computed"], asked["computed"] = row.computed, content["computed"][code]
        require_agreement(what, shown, asked | {"filing": content["filing"]}, entry_id)
