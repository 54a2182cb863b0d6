"""Approves, rejects, returns, withdraws and revokes proposals of every kind."""

from datetime import date

from django.db import transaction

from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.proposals import queries
from reviews.proposals.actions.proposals import lock_decisions, notify_deciders, require_reason
from reviews.proposals.kinds import RULES
from reviews.proposals.models import Choice, Decision, Proposal, State
from tieout_engine.errors import BadInput

_REFUSALS = {Choice.REJECT: State.REJECTED, Choice.RETURN: State.RETURNED, Choice.WITHDRAW: State.WITHDRAWN}


def decide(
    proposal: Proposal,
    *,
    choice: Choice,
    comment: str,
    password: str,
    digest: str = "",
    effective_from: date | None = None,
    effective_until: date | None = None,
    actor: User,
) -> Decision:
    """Records a decision and carries it out. Approving an edited proposal needs its `digest`, as the actor read it."""
    if choice != Choice.WITHDRAW:
        actor.require(Ability.DECIDE)
    actor.require(queries.ability_for(proposal, actor))
    require_password(actor, password)
    with transaction.atomic():
        lock_decisions()
        proposal = Proposal.objects.get(pk=proposal.pk)
        check_may_decide(proposal, choice, actor)
        require_reason(comment, "comment")
        if digest and digest != proposal.digest:
            raise WrongState(f"{proposal} has changed since you read it. Read it again, and then decide.")
        if not digest and proposal.revision > 1 and choice == Choice.APPROVE:
            raise WrongState(f"{proposal} has been edited. Send the `digest` of what you read.", field="digest")
        decision = Decision(proposal=proposal, choice=choice, comment=comment, digest=proposal.digest, made_by=actor)
        decision.effective_from, decision.effective_until = effective_from, effective_until
        _check_dates(decision)
        _record(decision)
        _carry_out(decision)
        proposal.save()
    return decision


def check_may_decide(proposal: Proposal, choice: Choice, person: User) -> None:
    """Raises the reason why this person cannot make this choice. The pages ask too, to offer only what would work."""
    state = proposal.get_state_display().lower()
    if choice == Choice.WITHDRAW:
        if not (queries.is_owner(proposal, person) or person.can(Ability.DECIDE)):
            raise NotAllowed(f"Only its proposer, its author or a risk officer can withdraw {proposal}.")
        if not proposal.is_open and proposal.state != State.DONE:
            raise WrongState(f"{proposal} is {state}, so it cannot be withdrawn.")
        RULES[proposal.kind].check_withdrawal(proposal)
        return
    person.require(Ability.DECIDE)
    contributors = queries.contributors_of_each([proposal])[proposal]
    if contributors.include(person):
        raise NotAllowed("You proposed or wrote this, so someone else has to decide on it.")
    if person.pk in contributors.admins:
        raise NotAllowed("You chose the password of an account that wrote this, so someone else has to decide.")
    if choice == Choice.REVOKE:
        # One that was revoked with a last day still covers runs, and that day may turn out to be too late.
        if proposal.state == State.REVOKED and proposal.effective_until:
            if proposal.decisions.filter(choice=Choice.REVOKE, made_by=person).exists():
                raise WrongState("You have revoked this already. Another risk officer can take more from it.")
        elif proposal.state not in (State.APPROVED, State.DONE):
            raise WrongState(f"Only an approval can be revoked, and the state of {proposal} is {proposal.state}.")
        if RULES[proposal.kind].on_revocation is None:
            raise WrongState(f"{proposal} has been carried out, and cannot be revoked. Put back what it changed.")
        RULES[proposal.kind].check_revocation(proposal)
    elif proposal.state != State.VALIDATED:
        raise WrongState(f"{proposal} does not await a decision: its state is {proposal.state}.")
    elif choice == Choice.APPROVE:
        if proposal.approvals.filter(made_by=person).exists():
            raise NotAllowed("You have approved this already. The second approval has to be someone else's.")
        RULES[proposal.kind].check(proposal)


def _check_dates(decision: Decision) -> None:
    proposal, first, last = decision.proposal, decision.effective_from, decision.effective_until
    if not (first or last):
        return
    if not RULES[proposal.kind].has_effective_dates or decision.choice in _REFUSALS:
        raise BadInput(
            "Only the approval of a version has dates.", field="effective_from" if first else "effective_until"
        )
    if decision.choice == Choice.REVOKE and first:
        raise BadInput("A revocation can keep the runs up to a last day, and has no first one.", field="effective_from")
    first, last = _agreed_dates([*proposal.approvals, decision])
    if first and last and last < first:
        raise BadInput(f"That leaves no day: from {first} until {last}.", field="effective_until")


def _agreed_dates(decisions: list[Decision]) -> tuple[date | None, date | None]:
    """Returns the first and last day that all the decisions allow."""
    firsts = [each.effective_from for each in decisions if each.effective_from]
    lasts = [each.effective_until for each in decisions if each.effective_until]
    return max(firsts, default=None), min(lasts, default=None)


def _record(decision: Decision) -> None:
    proposal = decision.proposal
    facts = {name: getattr(decision, name) for name in ("choice", "comment", "digest", "effective_from", "made_at")}
    facts |= {"effective_until": decision.effective_until, "proposal": proposal.pk, "kind": proposal.kind}
    decision.entry_id = journal.record(
        f"proposal_{decision.get_choice_display().lower()}", facts, actor=decision.made_by, about=[proposal]
    )
    decision.save()
    text = f"{proposal} was {decision.get_choice_display().lower()} by {decision.made_by}: {proposal.title}"
    notify("proposal_decided", text, proposal.get_absolute_url(), set(queries.owners(proposal)) - {decision.made_by})


def _carry_out(decision: Decision) -> None:
    proposal, actor, rules = decision.proposal, decision.made_by, RULES[decision.proposal.kind]
    approvals = list(proposal.approvals)
    if decision.choice in _REFUSALS:
        proposal.state = _REFUSALS[Choice(decision.choice)]
        rules.on_refusal(proposal, actor)
    elif decision.choice == Choice.REVOKE:
        assert rules.on_revocation
        proposal.state, proposal.revoked_at = State.REVOKED, decision.made_at
        # Without a last day, it covers nothing any more.
        last = decision.effective_until
        proposal.effective_until = last and min(last, proposal.effective_until or last)
        rules.on_revocation(proposal, actor)
    elif len(approvals) >= proposal.approvers_needed:
        proposal.state, proposal.approved_at = State.APPROVED, decision.made_at
        proposal.approved_by = " and ".join(each.made_by.username for each in approvals)
        proposal.effective_from, proposal.effective_until = _agreed_dates(approvals)
        rules.on_approval(proposal, actor)
    else:
        notify_deciders(proposal)
