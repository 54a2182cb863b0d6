"""Ends the adjustments whose line now has another computed value, and what is undecided on a draft that has ended."""

from collections.abc import Iterable
from decimal import Decimal
from operator import attrgetter

from django.db.models import Q, QuerySet

from lineage_app.core.batches import grouped
from lineage_app.core.work.leases import HeldLease
from lineage_app.findings.notifications.actions import notify
from reviews.filings.adjustments import LEFT, OPEN_OR_APPROVED, adjustments_in, effect_of
from reviews.filings.models import Adjustment, Filing, Proof
from reviews.filings.proof_saves import require_unchanged
from reviews.filings.revisions import Cause, record_revision
from reviews.proposals.actions.proposals import lock_decisions, save_proposal
from reviews.proposals.models import OPEN, Proposal, State
from tieout_engine import money
from tieout_engine.text import counted, quoted

_REMARK = "With "


def lapse_outdated(filing: Filing, proofs: Iterable[Proof], lease: HeldLease) -> bool:
    """Has each such adjustment of a draft lapse, open or approved. Returns whether there was one."""
    by_line = {proof.pk: proof for proof in proofs}
    if filing.is_frozen or not _outdated(filing, by_line):
        return False
    with lease.atomic():
        lock_decisions()
        require_unchanged(filing)
        for row in _outdated(filing, by_line):
            _lapse(filing, row, by_line[row.line_id].computed)
        restate_effects(filing)
    return True


def _outdated(filing: Filing, proofs: dict[int, Proof]) -> list[Adjustment]:
    """Returns a changed line of each proposal that has one."""
    entered = (row for row in adjustments_in(filing, OPEN_OR_APPROVED) if not row.is_rolled_up)
    return list({row.proposal_id: row for row in entered if _has_changed(row, proofs[row.line_id])}.values())


def _has_changed(row: Adjustment, proof: Proof) -> bool:
    if not proof.line.definition.dataset:
        return True
    if proof.computed is None:  # a cell that cannot be read yet is not known to have changed
        return proof.cell.is_blank and row.computed is not None
    if row.computed is None:
        return True
    return bool(money.without_noise(money.difference(proof.computed, row.computed), row.computed))


def _lapse(filing: Filing, row: Adjustment, now: Decimal | None) -> None:
    proposal, line = row.proposal, row.line
    then, since = ("no value" if each is None else line.scale.text(each) for each in (row.computed, now))
    why = f"The pipeline gave {then} for line {quoted(line.code)} when it was proposed, and now gives {since}."
    proposal.state = State.LAPSED
    save_proposal(proposal, "adjustment_lapsed", actor=None)
    record_revision(filing, Cause.LAPSED, actor=None, also_about=[proposal], proposal=proposal.pk, why=why)
    notify("proposal_decided", f"{proposal} has lapsed. {why}", proposal.get_absolute_url(), [proposal.proposer])


def lapse_undecided(drafts: QuerySet[Filing]) -> None:
    """Ends the open adjustments and typed balances of drafts that are replaced or discarded."""
    on_drafts = Q(adjustments__line__filing__in=drafts) | Q(tie__line__filing__in=drafts)
    for proposal in dict.fromkeys(Proposal.objects.filter(on_drafts, state__in=OPEN).order_by("pk")):
        proposal.state, proposal.content = State.LAPSED, proposal.content | {LEFT: True}
        save_proposal(proposal, "proposal_lapsed", actor=None)
        text = f"{proposal} has lapsed, since its draft was replaced or discarded."
        notify("proposal_decided", text, proposal.get_absolute_url(), [proposal.proposer])


def restate_effects(filing: Filing, *, without: Proposal | None = None) -> None:
    """Takes the adjustments that no longer count out of the effect of those that are still open."""
    rows = [row for row in adjustments_in(filing, OPEN_OR_APPROVED) if row.proposal != without]
    earlier: list[Adjustment] = []
    for proposal, own in grouped(rows, attrgetter("proposal")).items():
        if proposal.is_open:
            effect, remarks = effect_with_remarks(own, earlier)
            if proposal.effect != effect:
                proposal.set_effect(effect, own[0].line.filing.currency)
                proposal.details = [each for each in proposal.details if not each.startswith(_REMARK)] + remarks
                save_proposal(proposal, "adjustment_restated", actor=None)
        earlier += own


def effect_with_remarks(own: list[Adjustment], earlier: list[Adjustment]) -> tuple[Decimal | None, list[str]]:
    effect, others = effect_of(own, earlier)
    if effect is None or not others:
        return effect, []
    in_all = money.in_currency(effect, own[0].line.filing.currency)
    return effect, [f"{_REMARK}{counted(others, 'other adjustment')}, {in_all} of it is by hand."]
