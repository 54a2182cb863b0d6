"""Creates and edits proposals, under the lock that all proposals, decisions and signatures share."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.proposals import queries
from reviews.proposals.models import OPEN, Attachment, Policy, Proposal, ProposalKind, State
from reviews.proposals.uploads import Upload
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.money import DOLLAR

_DIGESTED = ("kind", "key", "title", "reason", "details", "content", "effect", "author", "revision")
_ALSO_JOURNALLED = ("id", "state", "digest", "about", "approvers_needed", "proposed_at", "due_at")


def lock_decisions() -> Policy:
    """Takes the lock that makes proposals, decisions and signatures happen one at a time, and returns the policy.

    It comes first in their transactions. People act seldom, and with one lock no two actions can miss each other.
    """
    Policy.objects.bulk_create([Policy(pk=1)], ignore_conflicts=True)
    return Policy.objects.select_for_update().get()


def require_reason(text: str, field: str = "reason") -> None:
    if not text.strip():
        raise BadInput("Say why.", field=field)


@transaction.atomic
def propose(
    kind: ProposalKind,
    subject: object,
    *,
    title: str,
    reason: str,
    about: str,
    details: Sequence[str] = (),
    content: Mapping[str, Any] | None = None,
    effect: Decimal | None = None,
    currency: str = DOLLAR,
    uploads: Sequence[Upload] = (),
    author: str = "",
    state: State = State.VALIDATED,
    due_at: datetime | None = None,
    actor: User,
) -> Proposal:
    """Creates a proposal for `subject`, which is plain data. The caller checks that the actor may propose this kind."""
    policy = lock_decisions()
    require_reason(reason)
    proposal = Proposal(
        kind=kind,
        title=title,
        reason=reason,
        about=about,
        details=list(details),
        content=content or {},
        proposer=actor,
        author=author,
        state=state,
        due_at=due_at or timezone.now() + timedelta(days=policy.days_to_decide),
    )
    proposal.set_effect(effect, currency)
    set_subject(proposal, subject)
    proposal.save()
    _attach(proposal, uploads, actor)
    save_proposal(proposal, f"{kind}_proposed", actor=actor)
    return proposal


def set_subject(proposal: Proposal, subject: object) -> None:
    """Sets what the proposal is for. Raises WrongState if another is open for the same thing."""
    proposal.key = digest_of(proposal.kind, subject)
    if other := Proposal.objects.filter(key=proposal.key, state__in=OPEN).exclude(pk=proposal.pk).first():
        raise WrongState(f"{other} is already open for this. Edit or withdraw that one.")


def open_for_editing(proposal_id: int, uploads: Sequence[Upload], *, actor: User) -> Proposal:
    """Starts a new revision, which voids the approvals so far. End the same transaction with `save_proposal`."""
    lock_decisions()
    proposal = Proposal.objects.get(pk=proposal_id)
    if not queries.is_owner(proposal, actor):
        raise NotAllowed(f"Only its proposer or its author can edit {proposal}.")
    if not proposal.is_open:
        raise WrongState(f"{proposal} is {proposal.state}, so it cannot be edited. Propose another.")
    proposal.revision += 1
    _attach(proposal, uploads, actor)
    return proposal


@transaction.atomic
def resubmit(proposal: Proposal, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    """Submits it again with a new reason and any more files. A change is edited elsewhere, to be validated again."""
    proposal = open_for_editing(proposal.pk, uploads, actor=actor)
    if proposal.kind == ProposalKind.CHANGE:
        raise WrongState("Edit a change through its own address.")
    proposal.reason, proposal.state = reason, State.VALIDATED
    save_proposal(proposal, f"{proposal.kind}_edited", actor=actor)
    return proposal


def save_proposal(proposal: Proposal, event: str, *, actor: User | None) -> int:
    """Saves a proposal with the digest of what it now says, and journals that. Returns the entry's id."""
    facts = {name: getattr(proposal, name) for name in _DIGESTED}
    facts["attachments"] = list(proposal.attachments.values("name", "stored_as"))
    digest, earlier = digest_of(facts), proposal.digest
    proposal.digest, proposal.approvers_needed = digest, _approvers_needed(proposal)
    proposal.save()
    if proposal.state == State.VALIDATED and digest != earlier:
        notify_deciders(proposal)
    facts |= {name: getattr(proposal, name) for name in _ALSO_JOURNALLED}
    return journal.record(event, facts, actor=actor, about=[proposal])


def _approvers_needed(proposal: Proposal) -> int:
    """Returns the number under the strictest policy since it was proposed, so that an edit cannot lower it."""
    earlier = Policy.history.filter(history_date__lte=proposal.proposed_at).order_by("-history_id")[:1]
    policies = [*earlier, *Policy.history.filter(history_date__gt=proposal.proposed_at), Policy.current()]
    return max(Policy(threshold=each.threshold, currency=each.currency).approvers_for(proposal) for each in policies)


def notify_deciders(proposal: Proposal) -> None:
    text = f"{proposal} awaits a decision by {proposal.due_at:%Y-%m-%d}: {proposal.title}"
    notify("proposal_ready", text, proposal.get_absolute_url(), queries.deciders(proposal))


def _attach(proposal: Proposal, uploads: Sequence[Upload], actor: User) -> None:
    attached = set(proposal.attachments.values_list(*Upload._fields))
    new = (each for each in dict.fromkeys(uploads) if each not in attached)
    Attachment.objects.bulk_create(Attachment(proposal=proposal, added_by=actor, **each._asdict()) for each in new)
