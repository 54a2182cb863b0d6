"""Proposes manual adjustments to a filed line, and applies them once they are decided."""

import uuid
from collections.abc import Iterator, Sequence
from decimal import Decimal
from operator import attrgetter

from django.db import transaction
from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import grouped
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.journal import actions as journal
from reviews.filings.models import Adjustment, FiledLine
from reviews.filings.queries import require_draft, require_traced
from reviews.filings.tasks.line_proofs import TRACE_FILING
from reviews.proposals.actions.proposals import lock_decisions, propose, save_proposal
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import OPEN, Proposal, ProposalKind, State
from reviews.proposals.queries import proposer_names
from reviews.proposals.uploads import Upload
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import counted

_OPEN_OR_APPROVED = (*OPEN, State.APPROVED)


@transaction.atomic
def propose_adjustment(
    line: FiledLine, *, amount: Decimal, reason: str, uploads: Sequence[Upload], actor: User
) -> Proposal:
    actor.require(Ability.PROPOSE_EXCEPTIONS)
    lock_decisions()
    require_draft(line.filing)
    require_traced(line)
    if line.proof.computed is None:
        raise WrongState("This line has no computed value to adjust. Correct its trace, or propose a waiver.")
    if not amount:
        raise BadInput("An adjustment of nothing explains nothing.", field="amount")
    if money.to_nearest(amount, min(line.filing.rounding, money.CENT)) != amount:
        raise BadInput("That has a fraction of a cent. Write thousands without a point: 1234.00.", field="amount")
    if not uploads:
        raise BadInput("Attach what supports the adjustment.", field="attachments")
    filed, computed = line.scale.text(line.filed_or_zero), line.scale.text(line.proof.computed)
    compared = f"The line is filed as {filed}, and computed as {computed}."
    effect, remarks = _effect(amount, [each.amount for each in _open_or_approved(line)])
    proposal = propose(
        ProposalKind.ADJUSTMENT,
        uuid.uuid4(),
        title=f"{money.dollars(amount)} on {line.label} in {line.filing}",
        reason=reason,
        about=line.get_absolute_url(),
        details=[compared, *remarks],
        content={"filing": line.filing_id, "line": line.code, "amount": money.plain(amount)},
        effect=effect,
        uploads=uploads,
        actor=actor,
    )
    Adjustment.objects.create(proposal=proposal, line=line, amount=amount)
    return proposal


def _open_or_approved(line: FiledLine) -> QuerySet[Adjustment]:
    """Returns the line's adjustments that are approved or may yet be, oldest first."""
    return line.adjustments.filter(proposal__state__in=_OPEN_OR_APPROVED).select_related("proposal").order_by("pk")


def _effect(amount: Decimal, earlier: list[Decimal]) -> tuple[Decimal, list[str]]:
    """Returns its effect, with a remark. Earlier ones count too, or a large one could pass the threshold in parts."""
    effect = money.total(each.copy_abs() for each in (amount, *earlier))
    remark = f"With {counted(len(earlier), 'other adjustment')}, {money.dollars(effect)} of it is by hand."
    return effect, [remark] if earlier else []


def _restate_others(proposal: Proposal, actor: User) -> None:
    """Takes an adjustment that no longer counts out of the effect of those that are still open."""
    if proposal.state in _OPEN_OR_APPROVED:
        return
    earlier: list[Decimal] = []
    for adjustment in _open_or_approved(proposal.adjustment.line).exclude(pk=proposal.pk):
        other, (effect, remarks) = adjustment.proposal, _effect(adjustment.amount, earlier)
        if other.is_open and other.effect != effect:
            other.effect, other.details = effect, [other.details[0], *remarks]
            save_proposal(other, "adjustment_restated", actor=None)
        earlier.append(adjustment.amount)


def _check_is_draft(proposal: Proposal) -> None:
    require_draft(proposal.adjustment.line.filing)


def _update_bridge(proposal: Proposal, actor: User) -> None:
    _check_is_draft(proposal)
    filing = proposal.adjustment.line.filing
    facts = {"proposal": proposal.pk, **proposal.content}
    journal.record(f"adjustment_{proposal.state}", facts, actor=actor, about=[filing])
    request_work(TRACE_FILING, [filing.pk])
    _restate_others(proposal, actor)


def _contributors(adjustments: list[Proposal]) -> Iterator[set[str]]:
    """Yields those who proposed the same amount on the same line before."""
    every = Adjustment.objects.filter(line__filing__among={each.content["filing"] for each in adjustments})
    every = every.select_related("proposal__proposer", "line")
    alike = grouped(every, attrgetter("line.filing_id", "line.code", "amount"))
    for proposal in adjustments:
        same = alike[proposal.content["filing"], proposal.content["line"], Decimal(proposal.content["amount"])]
        yield proposer_names(each.proposal for each in same if each.pk < proposal.pk)


RULES[ProposalKind.ADJUSTMENT] = Rules(
    _update_bridge,
    check=_check_is_draft,
    on_revocation=_update_bridge,
    on_refusal=_restate_others,
    contributors=_contributors,
    check_revocation=_check_is_draft,
)
