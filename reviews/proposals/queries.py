"""Finds the proposals that a reader may see, and who may decide on each."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter
from typing import NamedTuple, TypeVar

from django.db.models import Model, OuterRef, Q, QuerySet, Subquery
from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import grouped
from lineage_app.journal.models import Subject
from reviews.proposals.kinds import RULES
from reviews.proposals.models import OPEN, Choice, Decision, Proposal, ProposalKind, State
from reviews.proposals.uploads import download_response
from tieout_engine.errors import BadInput

M = TypeVar("M", bound=Model)


def visible_proposals(reader: User, *, state: str = "", kind: str = "") -> QuerySet[Proposal]:
    """Returns the reader's proposals, newest first. Every list and look-up starts here. `state` can also be "open"."""
    proposals = visible(Proposal, reader)
    for name, wanted, known in (("state", state, ["open", *State.values]), ("kind", kind, ProposalKind.values)):
        if wanted and wanted not in known:
            raise BadInput(f"Use one of {', '.join(known)}.", field=name)
        if wanted:
            proposals = proposals.filter(**{f"{name}__in": OPEN if wanted == "open" else [wanted]})
    return proposals.select_related("proposer").order_by("-id")


def find_proposal(reader: User, proposal_id: int, kind: str = "") -> Proposal:
    proposal = visible_proposals(reader, kind=kind).filter(pk=proposal_id).first()
    if proposal is None:
        raise Http404(f"There is no {kind or 'proposal'} {proposal_id}.")
    return proposal


def open_policy_proposals() -> list[Proposal]:
    return list(Proposal.objects.filter(kind=ProposalKind.POLICY, state__in=OPEN))


def download_attachment(reader: User, proposal_id: int, attachment_id: int) -> FileResponse:
    """Returns an attached file to whoever added it or can see rows, since it may hold some."""
    attachment = get_object_or_404(find_proposal(reader, proposal_id).attachments, pk=attachment_id)
    if attachment.added_by_id != reader.pk:
        reader.require(Ability.READ_ROWS)
    return download_response(attachment.name, attachment.stored_as)


def ability_for(proposal: Proposal, person: User) -> Ability:
    """Returns what this person needs before they can edit, withdraw or decide on a proposal of this kind."""
    sets_it = proposal.kind == ProposalKind.POLICY and person.can(Ability.SET_POLICY)
    return Ability.SET_POLICY if sets_it else Ability.WITHDRAW


def is_owner(proposal: Proposal, person: User) -> bool:
    return proposal.proposer_id == person.pk or person.goes_by(proposal.author)


@dataclass
class Contributors:
    """The people who wrote a proposal, or an earlier one for the same thing, and so cannot decide on it."""

    names: set[str]
    proposers: set[int] = field(default_factory=set)
    # An admin makes or resets an engineer's account alone. Those who had chosen the password of an account when it
    # proposed or edited this may have been the ones who used it.
    admins: set[int] = field(default_factory=set)

    def include(self, person: User) -> bool:
        return person.pk in self.proposers or any(map(person.goes_by, self.names))


class Writer(NamedTuple):
    user_id: int | None
    # Whoever had chosen the account's password at the time.
    password_chooser_id: int | None


def contributors_of_each(proposals: Collection[Proposal]) -> dict[Proposal, Contributors]:
    found: dict[Proposal, Contributors] = {}
    for kind, alike in grouped(proposals, attrgetter("kind")).items():
        found |= zip(alike, map(Contributors, RULES[kind].contributors(alike)), strict=True)
    same = Proposal.objects.filter(key__among={each.key for each in proposals}).only("key", "proposer", "author")
    wordings = [f"{kind}_{verb}" for kind in ProposalKind.values for verb in ("proposed", "edited")]
    by_key, writers = grouped(same, attrgetter("key")), writers_of(same, wordings)
    for proposal, contributors in found.items():
        for each in (each for each in by_key[proposal.key] if each.pk <= proposal.pk):
            contributors.proposers.add(each.proposer_id)
            contributors.names = contributors.names | {each.author}
            contributors.admins.update(admin for _, admin in writers[each] if admin)
    return found


def writers_of(records: Collection[M], kinds: Collection[str]) -> dict[M, list[Writer]]:
    """Returns who made each record's journal entries of these kinds."""
    written = Subject.objects.filter(record__among=map(Subject.name_of, records), entry__kind__in=kinds)
    then = User.history.filter(id=OuterRef("entry__actor"), history_date__lte=OuterRef("entry__received_at"))
    chooser = Subquery(then.order_by("-history_id").values("password_set_by")[:1])
    rows = grouped(written.values_list("record", "entry__actor", chooser), itemgetter(0))
    return {each: [Writer(*row[1:]) for row in rows[Subject.name_of(each)]] for each in records}


def proposer_names(proposals: Iterable[Proposal]) -> set[str]:
    return {name for each in proposals for name in (each.proposer.username, each.author) if name}


def owners(proposal: Proposal) -> list[User]:
    name = proposal.author
    named = Q(username__iexact=name) | Q(full_name__iexact=name) | Q(email__iexact=name)
    return [proposal.proposer, *(User.objects.filter(named) if name else ())]


def deciders(proposal: Proposal) -> list[User]:
    """Returns those who could approve it now."""
    return deciders_of_each([proposal], User.objects.able_to(Ability.DECIDE))[proposal]


def deciders_of_each(proposals: Collection[Proposal], officers: Collection[User]) -> dict[Proposal, list[User]]:
    """Returns, for each proposal, those of these officers who could approve it now."""
    approvals = Decision.objects.filter(proposal__among=[each.pk for each in proposals], choice=Choice.APPROVE)
    given, found = set(approvals.values_list("proposal", "digest", "made_by")), {}
    for proposal, contributors in contributors_of_each(proposals).items():
        others = (each for each in officers if not (contributors.include(each) or each.pk in contributors.admins))
        found[proposal] = [each for each in others if (proposal.pk, proposal.digest, each.pk) not in given]
    return found
