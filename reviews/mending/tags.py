"""The tags that a mend gives to sources."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lineage_app.graph.keys import name_key
from tieout_engine.names import Name
from tieout_engine.tags import TagKey

# Two kinds of mend: one marks a dataset, and the other confirms many, with their keys and money columns.
SYSTEM_OF_RECORD, SOURCES = TagKey.SYSTEM_OF_RECORD.value, "sources"


class SourceTag(NamedTuple):
    dataset_key: str
    key: str
    field: str = ""


def tags_of(content: Mapping[str, Any]) -> list[SourceTag]:
    """Returns the tags in a mend's content. Joins, manual hops and retirements have none."""
    if content["kind"] == SYSTEM_OF_RECORD:
        return [SourceTag(name_key(Name(**content["dataset"])), SYSTEM_OF_RECORD)]
    sources = content.get(SOURCES, {})
    return [SourceTag(key, *tag) for key in sorted(sources) for tag in sources[key]["tags"]]
