"""Proposals to take a dataset or a job out of regulatory scope, which needs a second person."""

from collections.abc import Sequence

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, Job
from lineage_app.graph.scope import queries, upstream
from lineage_app.graph.scope.actions import remove_from_scope
from reviews.proposals.actions.proposals import propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from reviews.proposals.uploads import Upload
from tieout_engine.text import quoted, shortened

MODELS: dict[str, type[Dataset] | type[Job]] = {"dataset": Dataset, "job": Job}


def propose_removal(subject: Dataset | Job, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    actor.require(Ability.NARROW_SCOPE)
    check_can_leave(subject)
    named = {"noun": subject._meta.model_name, "key": subject.key}
    others = _other_names(subject)
    return propose(
        ProposalKind.SCOPE_REMOVAL,
        named,
        title=f"Take the {named['noun']} {shortened(subject.name, 200)} out of regulatory scope",
        reason=reason,
        about=subject.get_absolute_url(),
        details=[
            *(f"{step}." for step in queries.why_in_scope(subject)),
            *(f"Its other name {quoted(each.name)} in {quoted(each.namespace)} would leave too." for each in others),
            "Later runs would not be replayed, or need approval. Earlier ones keep their findings.",
        ],
        content=named | {"other_names": [each.key for each in others]},
        uploads=uploads,
        actor=actor,
    )


def check_can_leave(subject: Dataset | Job) -> None:
    """Raises WrongState unless the subject is in scope by itself, and feeds no report line."""
    name = quoted(subject.name)
    if isinstance(subject, Job) and not queries.is_in_scope_by_itself(subject):
        raise WrongState(f"{name} has no scope tag of its own. It follows the datasets that it writes.")
    if not queries.is_in_scope_by_itself(subject):
        raise WrongState(f"{name} is not in regulatory scope.")
    if isinstance(subject, Dataset) and upstream.feeds_a_line_now(subject.key):
        raise WrongState(f"{name} still feeds a report line, so it stays in scope.")


def can_leave(subject: Dataset | Job) -> bool:
    try:
        check_can_leave(subject)
    except WrongState:
        return False
    return True


def _other_names(subject: Dataset | Job) -> list[Dataset]:
    return aliases.other_names(subject) if isinstance(subject, Dataset) else []


def _check(proposal: Proposal) -> None:
    """Refuses an approval if the subject cannot leave, or has gained a name that would leave with it unreviewed."""
    check_can_leave(subject := _subject_of(proposal))
    for other in _other_names(subject):
        if other.key not in proposal.content["other_names"]:
            raise WrongState(
                f"{quoted(other.name)} has been joined to {quoted(subject.name)} since this was proposed, "
                "and would leave scope with it. Withdraw this, and propose the removal again."
            )


def _subject_of(proposal: Proposal) -> Dataset | Job:
    return MODELS[proposal.content["noun"]].objects.get(key=proposal.content["key"])


RULES[ProposalKind.SCOPE_REMOVAL] = Rules(
    on_approval=lambda proposal, actor: remove_from_scope(_subject_of(proposal), actor=actor),
    check=_check,
)
