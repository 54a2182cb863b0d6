"""Leaving regulatory scope needs a second person."""

from collections.abc import Sequence

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.common.errors import WrongState
from lineage_app.common.text import quoted, shortened
from lineage_app.graph.models import Dataset, Job
from lineage_app.scope import queries, upstream
from lineage_app.scope.actions import release
from reviews.proposals import kinds
from reviews.proposals.actions import propose
from reviews.proposals.models import Kind, Proposal
from reviews.proposals.uploads import Upload

MODELS: dict[str, type[Dataset] | type[Job]] = {"dataset": Dataset, "job": Job}


def propose_removal(subject: Dataset | Job, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    actor.require(Ability.NARROW_SCOPE)
    check_can_leave(subject)
    content = {"noun": subject._meta.model_name, "key": subject.key}
    return propose(
        Kind.SCOPE_REMOVAL,
        content,
        title=f"Take the {content['noun']} {shortened(subject.name, 200)} out of regulatory scope",
        reason=reason,
        about=subject.get_absolute_url(),
        details=[
            *(f"{step}." for step in queries.why_in_scope(subject)),
            "Later runs would not be replayed, or need approval. Earlier ones keep their findings.",
        ],
        content=content,
        uploads=uploads,
        actor=actor,
    )


def check_can_leave(subject: Dataset | Job) -> None:
    name = quoted(subject.name)
    if isinstance(subject, Job) and not queries.is_in_scope_by_itself(subject):
        raise WrongState(f"{name} has no scope tag of its own. It follows the datasets that it writes.")
    if not queries.is_in_scope_by_itself(subject):
        raise WrongState(f"{name} is not in regulatory scope.")
    if isinstance(subject, Dataset) and upstream.feeds_a_line_now(subject.key):
        raise WrongState(f"{name} still feeds a report line, so it stays in scope.")


def _subject_of(proposal: Proposal) -> Dataset | Job:
    return MODELS[proposal.content["noun"]].objects.get(key=proposal.content["key"])


kinds.register(
    Kind.SCOPE_REMOVAL,
    kinds.Rules(
        on_approval=lambda proposal, actor: release(_subject_of(proposal), actor=actor),
        check=lambda proposal: check_can_leave(_subject_of(proposal)),
    ),
)
