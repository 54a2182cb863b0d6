"""A tag in Marquez is only a name, so Tieout's give their key and leave out their value."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from lineage_app.formats.events import Tag
from lineage_app.graph.models import Description, ManualTag, Run, StatedFact
from lineage_app.graph.tags import HeldTag, Known, TagKey, overlaid
from lineage_app.marquez.shapes import Shape
from lineage_app.sql.parsing import folded


def known_about_each(dataset_ids: Iterable[int]) -> defaultdict[int, Known]:
    """`graph.tags.known_about` for many datasets, in two queries and without who declared what."""
    known: defaultdict[int, Known] = defaultdict(Known)
    for fact in StatedFact.objects.filter(dataset__in=dataset_ids).select_related("description").order_by("topic"):
        each = known[fact.dataset_id]
        each.fields = fact.description.fields or each.fields
        each.tags += [HeldTag(*tag, "") for tag in fact.description.tags if tag.is_set]
    manual = defaultdict(list)
    for tag in ManualTag.objects.filter(dataset__in=dataset_ids).order_by("id"):
        manual[tag.dataset_id].append(HeldTag(tag.key, tag.field, tag.value, ""))
    for dataset_id, fallback in manual.items():
        known[dataset_id].tags = overlaid(known[dataset_id].tags, fallback)
    return known


def names_on(tags: Iterable[Tag | HeldTag], field: str = "") -> list[str]:
    """Those on a column, or else on the dataset itself."""
    return sorted({tag.key for tag in tags if folded(tag.field) == folded(field)})


def of_runs(run_ids: Iterable[Any]) -> dict[int, list[str]]:
    stored = Run.objects.filter(pk__in=run_ids).values_list("pk", "tags")
    return {pk: sorted({tag.key for each in tags if (tag := Tag(*each)).is_set}) for pk, tags in stored}


def listing(job_tags: set[str], page: slice) -> Shape:
    current = Description.objects.filter(pk__in=StatedFact.objects.values("description")).only("stated_tags")
    names = job_tags | {tag.key for description in current for tag in description.tags if tag.is_set}
    names.update(ManualTag.objects.values_list("key", flat=True))
    meanings = dict(TagKey.choices)
    return {"tags": [{"name": name, "description": meanings.get(name)} for name in sorted(names)[page]]}
