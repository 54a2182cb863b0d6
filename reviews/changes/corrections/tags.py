"""The tags that a correction gives to datasets, or removes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lineage_app.formats.events import Tag
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset
from lineage_app.graph.tags import metadata_of
from tieout_engine.names import Name
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted

# Two kinds of correction: one marks a dataset, and the other confirms many, with their keys and money columns.
SYSTEM_OF_RECORD, SOURCES = TagKey.SYSTEM_OF_RECORD.value, "sources"
# The kind that adds or removes one tag of any dataset.
TAG = "tag"


class CorrectedTag(NamedTuple):
    dataset_key: str
    key: str
    field: str = ""
    value: str = "true"
    is_removal: bool = False


def tags_of(content: Mapping[str, Any]) -> list[CorrectedTag]:
    """Returns the tags in a correction's content. Corrections of names, hops and jobs have none."""
    if content["kind"] == SYSTEM_OF_RECORD:
        return [CorrectedTag(name_key(Name(**content["dataset"])), SYSTEM_OF_RECORD)]
    if content["kind"] == TAG:
        names = [content["dataset"], *content.get("other_names", ())]
        return [CorrectedTag(name_key(Name(**name)), **content[TAG]) for name in names]
    sources = content.get(SOURCES, {})
    return [CorrectedTag(key, *tag) for key in sorted(sources) for tag in sources[key]["tags"]]


def removable_tags(dataset: Dataset) -> list[Tag]:
    """Returns all its tags but the scope tag, which goes with a removal from scope."""
    known = metadata_of(dataset.pk)
    tags = [Tag(tag.key, tag.field, tag.value) for tag in known.tags if tag.key not in (TagKey.SCOPE, TagKey.EXPORT_OF)]
    return sorted(tags + [Tag(TagKey.EXPORT_OF.value, "", original) for original in known.originals])


def tag_in_words(tag: Tag) -> str:
    if tag.key == TagKey.EXPORT_OF:
        return f"{tag.key} {quoted(tag.value)}"
    return f"{tag.key} on {quoted(tag.field)}" if tag.field else tag.key
