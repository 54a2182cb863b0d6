"""Works out who is whose parent on a day, from the approved changes of parent."""

from collections.abc import Iterable
from datetime import date
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Self

from reviews.proposals.models import Proposal, ProposalKind, State

# What a filing watches, and what its edits depend on, where a change of any parent could matter to it.
GROUPS = "groups"


class ParentChange(NamedTuple):
    """Gives an entity a parent from a day until its next change. Without a parent, it leaves its group that day."""

    entity: str
    parent: str
    as_of: date
    proposal: Proposal

    @classmethod
    def proposed_in(cls, proposal: Proposal) -> Self:
        said = proposal.content
        return cls(said["entity"], said["parent"], date.fromisoformat(said["as_of"]), proposal)


class Loop(NamedTuple):
    day: date
    # Each is a subsidiary of the next, and the last is the first again.
    entities: list[str]


class Groups:
    def __init__(self, changes: Iterable[ParentChange]) -> None:
        self.changes = sorted(changes, key=attrgetter("as_of"))

    @classmethod
    def approved(cls) -> Self:
        proposals = Proposal.objects.filter(kind=ProposalKind.PARENT, state=State.APPROVED).order_by("pk")
        return cls(map(ParentChange.proposed_in, proposals))

    def on(self, day: date) -> dict[str, ParentChange]:
        """Returns, for each entity that has a parent on this day, the change that gave it that parent."""
        latest = {each.entity: each for each in self.changes if each.as_of <= day}
        return {entity: each for entity, each in latest.items() if each.parent}

    def parent_of(self, entity: str, day: date) -> str:
        return change.parent if (change := self.on(day).get(entity)) else ""

    def subsidiaries_of(self, entity: str, day: date) -> list[str]:
        """Returns the codes of those that have it as their own parent, and not those further down."""
        return sorted(code for code, each in self.on(day).items() if each.parent == entity)

    def first_loop(self) -> Loop | None:
        """Returns the earliest day on which an entity would be among its own parents, if there is one."""
        parents: dict[str, str] = {}
        for day, changes in groupby(self.changes, attrgetter("as_of")):
            parents |= (changed := {each.entity: each.parent for each in changes})
            for entity in changed:
                chain: dict[str, None] = {}
                while entity and entity not in chain:
                    chain[entity], entity = None, parents.get(entity, "")
                if entity:
                    return Loop(day, [*list(chain)[list(chain).index(entity) :], entity])
        return None
