"""Carries a mend out, and undoes it. What shapes the graph goes there through the journal, so a rebuild keeps it."""

from lineage_app.accounts.models import User
from lineage_app.common.errors import NotAllowed, WrongState
from lineage_app.graph import aliases
from lineage_app.graph.actions import remove_tag, set_tag
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, ManualTag
from lineage_app.ingest.actions import keep_mend
from reviews.mending import queries
from reviews.proposals import kinds
from reviews.proposals.models import Kind, Proposal, State
from tieout_engine.names import Name
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted

SYSTEM_OF_RECORD = TagKey.SYSTEM_OF_RECORD.value


def carry_out(mend: Proposal, actor: User) -> None:
    if mend.content["kind"] == SYSTEM_OF_RECORD:
        tag = ManualTag(dataset=_dataset(mend), key=SYSTEM_OF_RECORD, value="true")
        tag.set_by, tag.approved_by = mend.proposer, mend.approved_by
        set_tag(tag, actor=actor)
    else:
        keep_mend(mend.content | {"id": mend.pk}, actor=mend.proposer)


def check_has_no_writer(dataset: Dataset) -> None:
    if aliases.is_written(dataset):
        raise WrongState(f"A job writes {quoted(dataset)}, so traces cannot end there.")


def _check(mend: Proposal) -> None:
    if mend.content["kind"] == SYSTEM_OF_RECORD:
        check_has_no_writer(_dataset(mend))


def _undo(mend: Proposal, actor: User) -> None:
    if mend.content["kind"] == SYSTEM_OF_RECORD:
        for tag in _dataset(mend).manual_tags.filter(key=SYSTEM_OF_RECORD):
            remove_tag(tag, actor=actor)
    else:
        keep_mend(mend.content | {"id": mend.pk, "is_undone": True}, actor=actor)


def _withdraw(mend: Proposal, actor: User) -> None:
    if Proposal.objects.filter(pk=mend.pk, state=State.DONE).exists():
        if queries.is_in_scope(mend.content):
            raise NotAllowed("It is in regulatory scope now, so a risk officer has to revoke it.")
        _undo(mend, actor)


def _dataset(mend: Proposal) -> Dataset:
    return Dataset.objects.get(key=name_key(Name(**mend.content["dataset"])))


kinds.register(Kind.MEND, kinds.Rules(on_approval=carry_out, check=_check, on_revocation=_undo, on_refusal=_withdraw))
