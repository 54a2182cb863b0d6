"""Finds entities and their changes of parent. A limited auditor is shown none."""

from django.db.models import QuerySet
from django.http import Http404

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from reviews.entities.groups import ParentChange
from reviews.entities.models import Entity
from reviews.proposals.models import ProposalKind
from reviews.proposals.queries import visible_proposals
from tieout_engine.text import quoted


def visible_entities(reader: User) -> QuerySet[Entity]:
    return visible(Entity, reader).order_by("code")


def find_entity(reader: User, code: str) -> Entity:
    if (entity := visible_entities(reader).filter(code=code).first()) is None:
        raise Http404(f"There is no entity {quoted(code)}.")
    return entity


def parent_changes(reader: User, entity: Entity) -> list[ParentChange]:
    """Returns every change of its parent that has been proposed, whatever became of it, latest day first."""
    proposals = visible_proposals(reader, kind=ProposalKind.PARENT)
    changes = (each for each in map(ParentChange.proposed_in, proposals) if each.entity == entity.code)
    return sorted(changes, key=lambda each: each.as_of, reverse=True)
