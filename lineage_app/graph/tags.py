"""The tags that mean something to Tieout, and which of them hold for a dataset."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.db import models
from msgspec import Struct

from lineage_app.formats.events import DatasetMention, Field, Tag
from lineage_app.graph.models import ManualTag, StatedFact

SCHEMA = "schema"


class TagKey(models.TextChoices):
    SYSTEM_OF_RECORD = "system_of_record", "System of record: traces end here"
    EXPORT_OF = "export_of", "Export that stands in for another dataset"
    REFERENCE = "reference", "Mapping table: new content needs review"
    SCOPE = "regulatory_scope", "In regulatory scope"
    ROW_KEY = "row_key", "Column that identifies a row"
    AMOUNT = "amount", "Column that holds money"
    OCCURRED_AT = "occurred_at", "Column with the time of the transaction"
    PII = "pii", "Column with personal data"


COLUMN_TAGS = (TagKey.ROW_KEY, TagKey.AMOUNT, TagKey.OCCURRED_AT, TagKey.PII)
# An event can add these and never remove them.
PERMANENT = (TagKey.PII, TagKey.EXPORT_OF, TagKey.REFERENCE, TagKey.SCOPE)


class HeldTag(Struct, frozen=True):
    key: str
    field: str
    value: str
    declared_by: str


class Known(Struct):
    """What is known of a dataset apart from any one run."""

    fields: list[Field] = []
    tags: list[HeldTag] = []


def topics(mention: DatasetMention) -> Iterator[tuple[object, tuple[Field, ...], list[Tag]]]:
    """What a mention states, split so that a later event replaces only what it speaks of."""
    if mention.fields:
        yield SCHEMA, mention.fields, []
    by_key: dict[str, list[Tag]] = {}
    for tag in mention.tags or ():
        if tag.key not in PERMANENT:
            by_key.setdefault(tag.key, []).append(tag)
        elif tag.is_set:
            yield (tag.key, tag.field), (), [tag]
    for key, tags in by_key.items():
        yield (key,), (), tags


def known_about(dataset_id: int) -> Known:
    return known_about_each([dataset_id])[dataset_id]


def known_about_each(dataset_ids: Iterable[int]) -> defaultdict[int, Known]:
    known: defaultdict[int, Known] = defaultdict(Known)
    for fact in StatedFact.objects.filter(dataset__in=dataset_ids).select_related("description").order_by("topic"):
        each = known[fact.dataset_id]
        each.fields = fact.description.fields or each.fields
        each.tags += [HeldTag(*tag, fact.stated_by) for tag in fact.description.tags if tag.is_set]
    manual = defaultdict(list)
    for tag in ManualTag.objects.filter(dataset__in=dataset_ids).select_related("set_by").order_by("id"):
        manual[tag.dataset_id].append(HeldTag(tag.key, tag.field, tag.value, tag.set_by.username))
    for dataset_id in {*known, *manual}:
        known[dataset_id].tags = overlaid(known[dataset_id].tags, manual[dataset_id])
    return known


def overlaid(first: Iterable[HeldTag], fallback: Iterable[HeldTag]) -> list[HeldTag]:
    """`first`, and from `fallback` the keys that it does not speak of, and the permanent tags."""
    first = list(first)
    spoken_of = {tag.key for tag in first} - set(PERMANENT)
    held = {(tag.key, tag.field): tag for tag in fallback if tag.key not in spoken_of}
    held |= {(tag.key, tag.field): tag for tag in first if Tag(tag.key, tag.field, tag.value).is_set}
    return [held[key] for key in sorted(held)]
