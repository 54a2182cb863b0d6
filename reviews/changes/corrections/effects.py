"""Carries out and undoes corrections. They reach the graph through the journal, so a rebuild keeps them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.formats.corrections import RULE
from lineage_app.graph import aliases
from lineage_app.graph.actions import remove_tags, set_tags
from lineage_app.graph.models import Dataset, ManualTag
from lineage_app.graph.tags import metadata_of_each
from lineage_app.ingest.actions import store_correction
from reviews.changes.corrections import queries
from reviews.changes.corrections.tags import SOURCES, SYSTEM_OF_RECORD, TAG, CorrectedTag, tags_of
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.queries import proposer_names
from tieout_engine.names import Name
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted


def apply_correction(correction: Proposal, actor: User) -> None:
    """Sets or removes a correction's tags, or else journals it for the graph to take in."""
    if tags := tags_of(correction.content):
        _apply_tags(tags, correction, actor)
    else:
        approval = {"approved_by": correction.approved_by} if correction.content["kind"] == RULE else {}
        store_correction(correction.content | {"id": correction.pk} | approval, actor=correction.proposer)


def check(content: Mapping[str, Any]) -> None:
    """Raises WrongState if a correction with this content cannot stand beside what is known."""
    if content["kind"] != RULE:
        _check_sources(content)
    elif other := queries.rules_of(Name(**content["job"]), content["fingerprint"]).filter(state=State.APPROVED).first():
        raise WrongState(f"This version has the rule in {other}. Have a risk officer revoke that first.")


def _check_sources(content: Mapping[str, Any]) -> None:
    """Raises WrongState if a job writes a source that is being confirmed, or the source already has another key."""
    tags = [] if content["kind"] == TAG else tags_of(content)
    datasets = _datasets(tags)
    known = metadata_of_each(each.pk for each in datasets.values())
    if written := Dataset.objects.filter(aliases.has_a_writer(), key__among=list(datasets)).order_by("name").first():
        raise WrongState(f"A job writes {quoted(written)}, so traces cannot end there.")
    for key, dataset in datasets.items():
        given = {folded(tag.field) for tag in tags if (tag.dataset_key, tag.key) == (key, TagKey.ROW_KEY)}
        current = {folded(tag.field) for tag in known[dataset.pk].tags if tag.key == TagKey.ROW_KEY}
        if given and current and given != current:
            raise WrongState(f"{quoted(dataset)} has the key {quoted(', '.join(sorted(current)))}. Remove that first.")


def _apply_tags(tags: Collection[CorrectedTag], correction: Proposal, actor: User) -> None:
    datasets, by = _datasets(tags), {"set_by": correction.proposer, "approved_by": correction.approved_by}
    rows = [
        ManualTag(dataset=datasets[at], key=key, field=field, value=value, is_removal=is_removal, **by)
        for at, key, field, value, is_removal in tags
        if at in datasets  # a name that only a run log gave can have gone since
    ]
    set_tags(rows, actor=actor)


def _undo(correction: Proposal, actor: User) -> None:
    if not (tags := set(tags_of(correction.content))):
        store_correction(correction.content | {"id": correction.pk, "is_undone": True}, actor=actor)
        return
    theirs = ManualTag.objects.filter(set_by=correction.proposer, approved_by=correction.approved_by)
    rows = {
        CorrectedTag(row.dataset.key, row.key, row.field, row.value, row.is_removal): row
        for row in theirs.select_related("dataset").order_by("pk")
    }
    taken = tags & rows.keys()
    remove_tags([rows[tag] for tag in sorted(taken)], actor=actor)
    # A tag that another correction also gave now stands on that one's word, unless a later correction has reversed it.
    opposite = {tag._replace(is_removal=not tag.is_removal): tag for tag in taken}
    set_by: dict[CorrectedTag, Proposal] = {}
    for other in _tag_corrections().exclude(pk=correction.pk).filter(state__in=[State.APPROVED, State.DONE]):
        for tag in tags_of(other.content):
            if tag in taken:
                set_by.setdefault(tag, other)
            elif tag in opposite:
                set_by.pop(opposite[tag], None)
    for other in dict.fromkeys(set_by.values()):
        _apply_tags(sorted(tag for tag, giver in set_by.items() if giver == other), other, actor)


def _check_withdrawal(correction: Proposal) -> None:
    if correction.state == State.DONE and queries.is_in_scope(correction.content):
        raise NotAllowed("It is in regulatory scope now, so a risk officer has to revoke it.")


def _withdraw(correction: Proposal, actor: User) -> None:
    if Proposal.objects.filter(pk=correction.pk, state=State.DONE).exists():
        _undo(correction, actor)


def _contributors(corrections: list[Proposal]) -> Iterator[set[str]]:
    """Yields who proposed any of its tags before. Putting them in another list does not make them someone else's."""
    tagging = _tag_corrections()
    for correction in corrections:
        tags = set(tags_of(correction.content))
        earlier = (each for each in (tagging if tags else ()) if each.pk < correction.pk)
        yield proposer_names(each for each in earlier if tags.intersection(tags_of(each.content)))


def _tag_corrections() -> QuerySet[Proposal]:
    tagging = Proposal.objects.filter(kind=ProposalKind.CORRECTION, content__kind__in=[SYSTEM_OF_RECORD, SOURCES, TAG])
    return tagging.select_related("proposer").order_by("pk")


def _datasets(tags: Iterable[CorrectedTag]) -> dict[str, Dataset]:
    return {each.key: each for each in Dataset.objects.filter(key__among={tag.dataset_key for tag in tags})}


RULES[ProposalKind.CORRECTION] = Rules(
    on_approval=apply_correction,
    check=lambda correction: check(correction.content),
    check_withdrawal=_check_withdrawal,
    on_revocation=_undo,
    on_refusal=_withdraw,
    contributors=_contributors,
)
