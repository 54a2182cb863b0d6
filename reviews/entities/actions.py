"""Saves an entity, and proposes a change of its parent."""

from collections.abc import Sequence
from datetime import date

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.hooks import flow
from lineage_app.journal import actions as journal
from reviews.entities.groups import Groups, ParentChange
from reviews.entities.models import SAVED, Entity
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from reviews.proposals.uploads import Upload
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted, shortened


@transaction.atomic
def save_entity(*, code: str, name: str, regulator_id: str, may_exist: bool = True, actor: User) -> tuple[Entity, bool]:
    """Sets an entity's name and regulator's id, which no proof rests on. Returns it, and whether it is new."""
    actor.require(Ability.MANAGE_ENTITIES)
    lock_decisions()
    if regulator_id and (other := Entity.objects.filter(regulator_id=regulator_id).exclude(code=code).first()):
        raise WrongState(f"{quoted(other.code)} already has this id.", field="regulator_id")
    entity, is_new = Entity.objects.get_or_create(code=code)
    if not (is_new or may_exist):
        raise WrongState(f"There already is an entity {quoted(code)}.", field="code")
    if is_new or (entity.name, entity.regulator_id) != (name, regulator_id):
        entity.name, entity.regulator_id = name, regulator_id
        entity.save()
        journal.record(SAVED, {"code": code, "name": name, "regulator_id": regulator_id}, actor=actor, about=[entity])
    return entity, is_new


@transaction.atomic
def propose_parent(
    *, entity: str, parent: str, as_of: date, reason: str, uploads: Sequence[Upload] = (), actor: User
) -> Proposal:
    """Proposes that an entity has this parent from a day on, or with an empty `parent` that it has none."""
    actor.require(Ability.MANAGE_ENTITIES)
    lock_decisions()
    known = Entity.objects.in_bulk([entity, parent], field_name="code")
    for field, code in {"entity": entity, "parent": parent}.items():
        if code and code not in known:
            raise BadInput(f"There is no entity {quoted(code)}. Add it first.", field=field)
    content = {"entity": entity, "parent": parent, "as_of": as_of.isoformat()}
    _check_change(Proposal(content=content))
    outcome = f"is a subsidiary of {quoted(parent)}" if parent else "has no parent"
    return propose(
        ProposalKind.PARENT,
        (entity, as_of),
        title=f"{quoted(entity)} {outcome} as of {as_of}",
        reason=reason,
        about=known[entity].get_absolute_url(),
        details=_consequences(entity, parent, as_of),
        content=content,
        uploads=uploads,
        actor=actor,
    )


def _consequences(entity: str, parent: str, as_of: date) -> list[str]:
    """Returns what a change would do, in words that stay true whichever other change is approved first."""
    when = f"For periods that end on or after {as_of}, until its parent next changes"
    whose = f"the runs of {quoted(parent)} and of its parents" if parent else "no other entity's runs"
    return [
        f"{when}, {whose} may read those of {quoted(entity)} and of its subsidiaries without a declaration.",
        f"In edits, it then counts among the subsidiaries of {quoted(parent) if parent else 'no entity'}.",
        "Drafts are tested again. A signed filing stays as it was signed, and shows the later result beside that.",
    ]


def _check_change(proposal: Proposal) -> None:
    change, groups = ParentChange.proposed_in(proposal), Groups.approved()
    for other in groups.changes:
        if (other.entity, other.as_of) == (change.entity, change.as_of):
            raise WrongState(f"{other.proposal} has already settled its parent as of that day. Revoke that one first.")
    if groups.parent_of(change.entity, change.as_of) == change.parent:
        state = f"already is a subsidiary of {quoted(change.parent)}" if change.parent else "has no parent"
        raise WrongState(f"On {change.as_of}, {quoted(change.entity)} {state}.")
    _refuse_a_loop(Groups([*groups.changes, change]))


def _check_revocation(proposal: Proposal) -> None:
    """Refuses it where the earlier parent, which would then go on, has since become a subsidiary."""
    _refuse_a_loop(Groups(each for each in Groups.approved().changes if each.proposal != proposal))


def _refuse_a_loop(groups: Groups) -> None:
    if loop := groups.first_loop():
        chain = shortened(", which is under ".join(map(quoted, loop.entities[1:])), 1000)
        raise WrongState(
            f"That would make a loop of parents: on {loop.day}, {quoted(loop.entities[0])} is under {chain}."
        )


def _carry_out(proposal: Proposal, actor: User) -> None:
    change = ParentChange.proposed_in(proposal)
    entities = Entity.objects.filter(code__in=[change.entity, change.parent])
    facts = {"proposal": proposal.pk, **proposal.content}
    journal.record(f"parent_{proposal.state}", facts, actor=actor, about=entities)
    flow.group_changed()


RULES[ProposalKind.PARENT] = Rules(
    _carry_out, check=_check_change, on_revocation=_carry_out, check_revocation=_check_revocation
)
