"""Sets and removes the tags that people put on datasets."""

from collections.abc import Iterable, Sequence

from django.db import transaction
from django.db.models import Q

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.hooks import flow
from lineage_app.formats.events import Tag
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, ManualTag
from lineage_app.graph.name_lookup import datasets_called, originals_named
from lineage_app.graph.tags import COLUMN_TAGS, identity
from lineage_app.journal import actions as journal
from tieout_engine.errors import BadInput
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted


@transaction.atomic
def tag_dataset(dataset: Dataset, key: TagKey, subject: str, *, actor: User) -> None:
    """Sets a tag at once. The caller checks that it needs no second person. See `validate_tag` for `subject`."""
    actor.require(Ability.WIDEN_SCOPE if key == TagKey.SCOPE else Ability.TAG_DATASETS)
    set_tags([ManualTag(dataset=dataset, set_by=actor, **validate_tag(dataset, key, subject)._asdict())], actor=actor)


def validate_tag(dataset: Dataset, key: TagKey, subject: str) -> Tag:
    """Returns the tag, or raises BadInput. `subject` is a column's name, or for an export its original's."""
    if key == TagKey.SYSTEM_OF_RECORD:
        raise BadInput("Marking a system of record is a correction, which takes a reason.", field="key")
    if key not in (*COLUMN_TAGS, TagKey.EXPORT_OF):
        if subject:
            raise BadInput(f"The {key} tag is on the whole dataset, so leave this empty.", field="subject")
        return Tag(key.value, "", "true")
    if not subject:
        raise BadInput("Name the original." if key == TagKey.EXPORT_OF else "Name the column.", field="subject")
    if key == TagKey.EXPORT_OF:
        _check_original(dataset, subject)
        return Tag(key.value, "", subject)
    if missing_columns(dataset, [subject]):
        raise BadInput(f"The dataset has no column {quoted(subject)}.", field="subject")
    return Tag(key.value, subject, "true")


def _check_original(export: Dataset, name: str) -> None:
    own = aliases.ids_of(export)
    originals = [each for each in originals_named(name, export) if each.pk not in own]
    if len(originals) != 1:
        near = (each for each in originals[:3] or datasets_called(name) if each.pk not in own)
        choices = " or ".join(quoted(f"{each.namespace}/{each.name}") for each in near)
        problem = f"{'Several datasets are' if originals else 'No other dataset is'} named {quoted(name)}."
        raise BadInput(f"{problem} Did you mean {choices}?" if choices else problem, field="subject")


def missing_columns(dataset: Dataset, names: Iterable[str]) -> list[str]:
    """Returns those that no schema of the dataset has listed. Without a schema, any name may be right."""
    columns = {folded(name) for name in dataset.columns.filter(is_declared=True).values_list("name", flat=True)}
    return [name for name in names if columns and folded(name) not in columns]


def set_tags(tags: Iterable[ManualTag], *, actor: User) -> None:
    """Saves the tags, and the removals, that are new. The caller checks that the actor may."""
    new = list(filter(_is_new, tags))
    for tag in new:
        journal.save_with_history(tag, actor=actor)
        _record("tag_removed" if tag.is_removal else "tag_set", tag, actor=actor)
    _announce(new)


def _is_new(tag: ManualTag) -> bool:
    rows = ManualTag.objects.filter(dataset__in=aliases.ids_of(tag.dataset), key=tag.key).order_by("pk")
    if tag.is_removal:  # each name has its own
        rows = rows.filter(Q(is_removal=False) | Q(dataset=tag.dataset))
    earlier = [(identity(row), row.is_removal) for row in rows if folded(row.field) == folded(tag.field)]
    return earlier[-1:] != [(identity(tag), tag.is_removal)]


def remove_tags(tags: Sequence[ManualTag], *, actor: User) -> None:
    """Deletes the rows that `set_tags` saved, which undoes those tags and removals."""
    for tag in tags:
        _record("tag_set" if tag.is_removal else "tag_removed", tag, actor=actor)
        journal.delete_with_history(tag, actor=actor)
    _announce(tags)


def _record(kind: str, tag: ManualTag, *, actor: User) -> None:
    dataset = {"namespace": tag.dataset.namespace, "name": tag.dataset.name}
    facts = {"dataset": dataset, "key": tag.key, "field": tag.field, "value": tag.value}
    journal.record(
        kind, facts | ({"overrides_events": True} if tag.is_removal else {}), actor=actor, about=[tag.dataset]
    )


def _announce(tags: Sequence[ManualTag]) -> None:
    """Reports the tags to the flow at once, so that a filing on many of the datasets is traced again only once."""
    if tags:
        flow.datasets_tagged(aliases.with_other_names(tag.dataset.key for tag in tags))
