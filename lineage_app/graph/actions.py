from collections.abc import Iterable, Sequence

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.common.errors import NotAllowed
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, ManualTag
from lineage_app.graph.tags import COLUMN_TAGS, PERMANENT
from lineage_app.journal import actions as journal
from lineage_app.journal.signals import evidence_arrived
from tieout_engine.errors import BadInput
from tieout_engine.sql.parsing import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted


@transaction.atomic
def tag_dataset(dataset: Dataset, key: TagKey, subject: str, *, actor: User) -> None:
    """`subject` is the column, for a tag on one, or the original's name, for an export."""
    actor.require(Ability.WIDEN_SCOPE if key == TagKey.SCOPE else Ability.TAG_DATASETS)
    if key == TagKey.SYSTEM_OF_RECORD:
        raise BadInput("Marking a system of record is a mend, which takes a reason.", field="key")
    if not subject and key in (*COLUMN_TAGS, TagKey.EXPORT_OF):
        raise BadInput("Name the original." if key == TagKey.EXPORT_OF else "Name the column.", field="subject")
    field = subject if key in COLUMN_TAGS else ""
    if field and missing_columns(dataset, [field]):
        raise BadInput(f"The dataset has no column {quoted(field)}.", field="subject")
    value = subject if key == TagKey.EXPORT_OF else "true"
    set_tags([ManualTag(dataset=dataset, key=key, field=field, value=value, set_by=actor)], actor=actor)


def missing_columns(dataset: Dataset, names: Iterable[str]) -> list[str]:
    """Returns those that no schema of the dataset has listed. Without a schema, any name may be right."""
    columns = {folded(name) for name in dataset.columns.filter(is_declared=True).values_list("name", flat=True)}
    return [name for name in names if columns and folded(name) not in columns]


def set_tags(tags: Iterable[ManualTag], *, actor: User) -> None:
    """Saves those that are new. The caller checks that the actor may."""
    new = [tag for tag in tags if not tag.dataset.manual_tags.filter(key=tag.key, field=tag.field, value=tag.value)]
    for tag in new:
        journal.save_with_history(tag, actor=actor)
        _record("tag_set", tag, actor=actor)
    _announce(new)


@transaction.atomic
def untag_dataset(tag: ManualTag, *, actor: User) -> None:
    actor.require(Ability.TAG_DATASETS)
    if tag.key in PERMANENT:
        raise NotAllowed(f"The {tag.key} tag is a safeguard, so one person cannot remove it.")
    if tag.key == TagKey.SYSTEM_OF_RECORD:
        raise NotAllowed("A mend marked it. Withdraw or revoke that.")
    remove_tags([tag], actor=actor)


def remove_tags(tags: Sequence[ManualTag], *, actor: User) -> None:
    for tag in tags:
        _record("tag_removed", tag, actor=actor)
        journal.delete_with_history(tag, actor=actor)
    _announce(tags)


def _record(kind: str, tag: ManualTag, *, actor: User) -> None:
    dataset = {"namespace": tag.dataset.namespace, "name": tag.dataset.name}
    facts = {"dataset": dataset, "key": tag.key, "field": tag.field, "value": tag.value}
    journal.record(kind, facts, actor=actor, about=[tag.dataset])


def _announce(tags: Sequence[ManualTag]) -> None:
    """Sends one signal for them all, so that a filing that rests on many of the datasets is traced again once."""
    if tags:
        evidence_arrived.send(ManualTag, subjects=aliases.with_other_names(tag.dataset.key for tag in tags))
