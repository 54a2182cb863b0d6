"""Tags in Marquez's shape. There a tag is only a name, so Tieout's give their key without their value."""

from collections.abc import Iterable
from typing import Any

from lineage_app.formats.events import Tag
from lineage_app.graph.models import Description, ManualTag, Run, StatedFact
from lineage_app.marquez.shapes import Shape
from tieout_engine.sql.parser import folded
from tieout_engine.tags import HeldTag, TagKey


def names_on(tags: Iterable[Tag | HeldTag], field: str = "") -> list[str]:
    """Returns the keys of the tags on a column, or without `field` of those on the dataset itself."""
    return sorted({tag.key for tag in tags if folded(tag.field) == folded(field)})


def of_runs(run_ids: Iterable[Any]) -> dict[int, list[str]]:
    stored = Run.objects.filter(pk__in=run_ids).values_list("pk", "tags")
    return {pk: sorted({tag.key for each in tags if (tag := Tag(*each)).is_set}) for pk, tags in stored}


def listing(job_tags: set[str], page: slice) -> Shape:
    current = Description.objects.filter(pk__in=StatedFact.objects.values("description")).only("stated_tags")
    names = job_tags | {tag.key for description in current for tag in description.tags if tag.is_set}
    names.update(ManualTag.objects.filter(is_removal=False).values_list("key", flat=True))
    meanings = dict(TagKey.choices())
    return {"tags": [{"name": name, "description": meanings.get(name)} for name in sorted(names)[page]]}
