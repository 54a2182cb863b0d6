"""Carries a mend out, and undoes it. What shapes the graph goes there through the journal, so a rebuild keeps it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.graph import aliases
from lineage_app.graph.actions import remove_tags, set_tags
from lineage_app.graph.models import Dataset, ManualTag
from lineage_app.graph.tags import known_about_each
from lineage_app.ingest.actions import keep_mend
from reviews.changes.corrections import queries
from reviews.changes.corrections.tags import SOURCES, SYSTEM_OF_RECORD, TAG, MendedTag, tags_of
from reviews.proposals import kinds
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.queries import names_behind
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted


def carry_out(mend: Proposal, actor: User) -> None:
    if tags := tags_of(mend.content):
        _give(tags, mend, actor)
    else:
        keep_mend(mend.content | {"id": mend.pk}, actor=mend.proposer)


def check_sources(content: Mapping[str, Any]) -> None:
    """Raises WrongState if a job writes one of a mend's sources, or one has another key than it is being given."""
    tags = [] if content["kind"] == TAG else tags_of(content)
    datasets = _datasets(tags)
    known = known_about_each(each.pk for each in datasets.values())
    if written := Dataset.objects.filter(aliases.has_a_writer(), key__among=list(datasets)).order_by("name").first():
        raise WrongState(f"A job writes {quoted(written)}, so traces cannot end there.")
    for key, dataset in datasets.items():
        given = {folded(tag.field) for tag in tags if (tag.dataset_key, tag.key) == (key, TagKey.ROW_KEY)}
        held = {folded(tag.field) for tag in known[dataset.pk].tags if tag.key == TagKey.ROW_KEY}
        if given and held and given != held:
            raise WrongState(f"{quoted(dataset)} has the key {quoted(', '.join(sorted(held)))}. Remove that first.")


def _give(tags: Collection[MendedTag], mend: Proposal, actor: User) -> None:
    datasets, by = _datasets(tags), {"set_by": mend.proposer, "approved_by": mend.approved_by}
    rows = [
        ManualTag(dataset=datasets[at], key=key, field=field, value=value, is_removal=is_removal, **by)
        for at, key, field, value, is_removal in tags
        if at in datasets  # a name that only a run log gave can have gone since
    ]
    set_tags(rows, actor=actor)


def _undo(mend: Proposal, actor: User) -> None:
    if not (tags := set(tags_of(mend.content))):
        keep_mend(mend.content | {"id": mend.pk, "is_undone": True}, actor=actor)
        return
    theirs = ManualTag.objects.filter(set_by=mend.proposer, approved_by=mend.approved_by).select_related("dataset")
    rows = {
        MendedTag(row.dataset.key, row.key, row.field, row.value, row.is_removal): row for row in theirs.order_by("pk")
    }
    taken = tags & rows.keys()
    remove_tags([rows[tag] for tag in sorted(taken)], actor=actor)
    # A tag that another mend also gave now stands on that one's word, unless a later mend has reversed it.
    opposite = {tag._replace(is_removal=not tag.is_removal): tag for tag in taken}
    givers: dict[MendedTag, Proposal] = {}
    for other in _others(mend).filter(state__in=[State.APPROVED, State.DONE]):
        for tag in tags_of(other.content):
            if tag in taken:
                givers.setdefault(tag, other)
            elif tag in opposite:
                givers.pop(opposite[tag], None)
    for other in dict.fromkeys(givers.values()):
        _give(sorted(tag for tag, giver in givers.items() if giver == other), other, actor)


def _check_withdrawal(mend: Proposal) -> None:
    if mend.state == State.DONE and queries.is_in_scope(mend.content):
        raise NotAllowed("It is in regulatory scope now, so a risk officer has to revoke it.")


def _withdraw(mend: Proposal, actor: User) -> None:
    if Proposal.objects.filter(pk=mend.pk, state=State.DONE).exists():
        _undo(mend, actor)


def _hands(mend: Proposal) -> set[str]:
    """Returns who proposed any of its tags before. Putting them in another list does not make them someone else's."""
    if not (tags := set(tags_of(mend.content))):
        return set()
    return names_behind(each for each in _others(mend).filter(pk__lt=mend.pk) if tags & set(tags_of(each.content)))


def _others(mend: Proposal) -> QuerySet[Proposal]:
    tagging = Proposal.objects.filter(kind=ProposalKind.MEND, content__kind__in=[SYSTEM_OF_RECORD, SOURCES, TAG])
    return tagging.exclude(pk=mend.pk).select_related("proposer").order_by("pk")


def _datasets(tags: Iterable[MendedTag]) -> dict[str, Dataset]:
    return {each.key: each for each in Dataset.objects.filter(key__among={tag.dataset_key for tag in tags})}


kinds.register(
    ProposalKind.MEND,
    kinds.Rules(
        on_approval=carry_out,
        check=lambda mend: check_sources(mend.content),
        check_withdrawal=_check_withdrawal,
        on_revocation=_undo,
        on_refusal=_withdraw,
        hands=_hands,
    ),
)
