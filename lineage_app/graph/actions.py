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
    columns = {folded(name) for name in dataset.columns.filter(is_declared=True).values_list("name", flat=True)}
    if field and columns and folded(field) not in columns:
        raise BadInput(f"The dataset has no column {quoted(field)}.", field="subject")
    value = subject if key == TagKey.EXPORT_OF else "true"
    set_tag(ManualTag(dataset=dataset, key=key, field=field, value=value, set_by=actor), actor=actor)


def set_tag(tag: ManualTag, *, actor: User) -> None:
    """The caller checks that the actor may."""
    if not tag.dataset.manual_tags.filter(key=tag.key, field=tag.field, value=tag.value).exists():
        journal.save_with_history(tag, actor=actor)
        _record("tag_set", tag, actor=actor)


@transaction.atomic
def untag_dataset(tag: ManualTag, *, actor: User) -> None:
    actor.require(Ability.TAG_DATASETS)
    if tag.key in PERMANENT:
        raise NotAllowed(f"The {tag.key} tag is a safeguard, so one person cannot remove it.")
    if tag.key == TagKey.SYSTEM_OF_RECORD:
        raise NotAllowed("A mend marked it. Withdraw or revoke that.")
    remove_tag(tag, actor=actor)


def remove_tag(tag: ManualTag, *, actor: User) -> None:
    _record("tag_removed", tag, actor=actor)
    journal.delete_with_history(tag, actor=actor)


def _record(kind: str, tag: ManualTag, *, actor: User) -> None:
    dataset = {"namespace": tag.dataset.namespace, "name": tag.dataset.name}
    facts = {"dataset": dataset, "key": tag.key, "field": tag.field, "value": tag.value}
    journal.record(kind, facts, actor=actor, about=[tag.dataset])
    evidence_arrived.send(ManualTag, subjects=aliases.with_other_names([tag.dataset.key]))
