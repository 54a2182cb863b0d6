from collections.abc import Iterable

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import Http404

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.journal.models import Entry, Subject
from reviews.proposals.kinds import RULES
from reviews.proposals.models import OPEN, Proposal, ProposalKind, State
from tieout_engine.errors import BadInput


def visible_proposals(reader: User, *, state: str = "", kind: str = "") -> QuerySet[Proposal]:
    """Every list and look-up of proposals starts here. Newest first. `state` can also be "open"."""
    proposals = visible(Proposal, reader)
    for field, wanted, known in (("state", state, ["open", *State.values]), ("kind", kind, ProposalKind.values)):
        if wanted and wanted not in known:
            raise BadInput(f"Use one of {', '.join(known)}.", field=field)
        if wanted:
            proposals = proposals.filter(**{f"{field}__in": OPEN if wanted == "open" else [wanted]})
    return proposals.select_related("proposer").order_by("-id")


def find_proposal(reader: User, proposal_id: int, kind: str = "") -> Proposal:
    proposal = visible_proposals(reader, kind=kind).filter(pk=proposal_id).first()
    if proposal is None:
        raise Http404(f"There is no {kind or 'proposal'} {proposal_id}.")
    return proposal


def ability_for(proposal: Proposal, person: User) -> Ability:
    """Returns what this person needs before they can edit, withdraw or decide on a proposal of this kind."""
    sets_it = proposal.kind == ProposalKind.POLICY and person.can(Ability.SET_POLICY)
    return Ability.SET_POLICY if sets_it else Ability.WITHDRAW


def is_theirs(proposal: Proposal, person: User) -> bool:
    return proposal.proposer_id == person.pk or person.goes_by(proposal.author)


def has_a_hand_in(proposal: Proposal, person: User) -> bool:
    """In it, or in an earlier one for the same thing: having someone else propose it again changes nothing."""
    same = Proposal.objects.filter(key=proposal.key, pk__lte=proposal.pk).only("proposer", "author")
    return any(is_theirs(each, person) for each in same) or any(
        map(person.goes_by, RULES[proposal.kind].hands(proposal))
    )


def admins_behind(proposal: Proposal) -> set[int]:
    """The ids of those who had chosen the password of an account when it proposed or edited this.

    An admin makes or resets an engineer's account alone, so may have been the one who used it.
    """
    same = Proposal.objects.filter(key=proposal.key, pk__lte=proposal.pk).only("pk")
    kinds = [f"{proposal.kind}_proposed", f"{proposal.kind}_edited"]
    entries = Entry.objects.filter(subjects__record__in=[Subject.name_of(each) for each in same], kind__in=kinds)
    then = User.history.filter(id=OuterRef("actor"), history_date__lte=OuterRef("received_at")).order_by("-history_id")
    choosers = entries.annotate(chooser=Subquery(then.values("password_set_by")[:1]))
    return set(filter(None, choosers.values_list("chooser", flat=True)))


def names_behind(proposals: Iterable[Proposal]) -> set[str]:
    return {name for each in proposals for name in (each.proposer.username, each.author) if name}


def owners(proposal: Proposal) -> list[User]:
    name = proposal.author
    named = Q(username__iexact=name) | Q(full_name__iexact=name) | Q(email__iexact=name)
    return [proposal.proposer, *(User.objects.filter(named) if name else ())]


def deciders(proposal: Proposal) -> list[User]:
    """Those who could approve it now."""
    barred = {decision.made_by_id for decision in proposal.approvals} | admins_behind(proposal)
    officers = User.objects.able_to(Ability.DECIDE)
    return [each for each in officers if each.pk not in barred and not has_a_hand_in(proposal, each)]
