"""Works out which tags hold for a dataset."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from lineage_app.core.batches import grouped
from lineage_app.formats.events import DatasetMention, Tag
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, ManualTag, StatedFact
from tieout_engine.names import Field
from tieout_engine.sql.parser import folded
from tieout_engine.tags import HeldTag, TagKey

SCHEMA = "schema"
# A tag's key, column and value. See `identity`.
Identity = tuple[str, str, str]

COLUMN_TAGS = (TagKey.ROW_KEY, TagKey.AMOUNT, TagKey.OCCURRED_AT, TagKey.PII)
# An event can add these and never remove them.
PERMANENT = (TagKey.PII, TagKey.EXPORT_OF, TagKey.REFERENCE, TagKey.SCOPE)


class DatasetMetadata(Struct):
    """What is known of a dataset apart from any one run."""

    fields: list[Field] = []
    tags: list[HeldTag] = []
    # All that it has ever been called an export of. The tag names only the latest.
    originals: set[str] = set()
    # The tags that were removed from this name on the pages.
    removed: set[Identity] = set()

    def without_removed(self, tags: Iterable[HeldTag]) -> list[HeldTag]:
        return [tag for tag in tags if identity(tag) not in self.removed]


def identity(tag: Tag | HeldTag | ManualTag) -> Identity:
    """Returns a value that is the same for two statements of one tag. Only an export's value matters."""
    return tag.key, folded(tag.field), tag.value if tag.key == TagKey.EXPORT_OF else ""


def topics(mention: DatasetMention) -> Iterator[tuple[object, tuple[Field, ...], list[Tag]]]:
    """Yields what a mention states, by topic, so that a later event replaces only what it speaks of."""
    if mention.fields:
        yield SCHEMA, mention.fields, []
    by_key: dict[str, list[Tag]] = {}
    for tag in mention.tags or ():
        if tag.key not in PERMANENT:
            by_key.setdefault(tag.key, []).append(tag)
        elif tag.is_set:
            yield tag if tag.key == TagKey.EXPORT_OF else (tag.key, tag.field), (), [tag]
    for key, tags in by_key.items():
        yield (key,), (), tags


def metadata_of(dataset_id: int) -> DatasetMetadata:
    return metadata_of_each([dataset_id])[dataset_id]


def metadata_of_each(dataset_ids: Iterable[int]) -> defaultdict[int, DatasetMetadata]:
    """Returns each dataset's schema and tags, gathered from all of its names."""
    names = aliases.ids_of_each(dataset_ids)
    every_id = {pk for ids in names.values() for pk in ids}
    dataset_of = attrgetter("dataset_id")
    facts = grouped(StatedFact.objects.filter(dataset__among=every_id).select_related("description"), dataset_of)
    manual = grouped(ManualTag.objects.filter(dataset__among=every_id).select_related("set_by"), dataset_of)
    spellings: dict[int, str] = {}
    if any(row.is_removal for rows in manual.values() for row in rows):
        keys = Dataset.objects.filter(pk__among=every_id).values_list("pk", "folded_key", "key")
        spellings = {pk: folded_key or key for pk, folded_key, key in keys}
    known: defaultdict[int, DatasetMetadata] = defaultdict(DatasetMetadata)
    for dataset_id, ids in names.items():
        rows = sorted((tag for pk in ids for tag in manual[pk]), key=attrgetter("pk"))
        removed = _removed(dataset_id, rows, {pk: spellings[pk] for pk in ids if pk in spellings})
        in_order = sorted((fact for pk in ids for fact in facts[pk]), key=attrgetter("stated_at", "description.key"))
        # Or a removed tag would hide the same one from a name that the removal does not cover.
        in_order = [fact for fact in in_order if not _states_removed_tag(fact, removed[fact.dataset_id])]
        each = known[dataset_id] = DatasetMetadata(removed=removed[dataset_id])
        latest = {fact.topic: fact for fact in in_order}
        for fact in (fact for fact in in_order if fact is latest[fact.topic]):
            each.fields = fact.description.fields or each.fields
            stated = (tag for tag in fact.description.tags if identity(tag) not in removed[fact.dataset_id])
            each.tags += [HeldTag(*tag, fact.stated_by) for tag in stated if tag.is_set]
        in_force = (row for row in rows if not row.is_removal and identity(row) not in removed[row.dataset_id])
        by_hand = [HeldTag(row.key, row.field, row.value, row.declarer) for row in in_force]
        each.originals = {tag.value for tag in (*each.tags, *by_hand) if tag.key == TagKey.EXPORT_OF}
        each.tags = merge_tags(each.tags, by_hand)
    return known


def _removed(reading: int, rows: Iterable[ManualTag], spellings: dict[int, str]) -> defaultdict[int, set[Identity]]:
    """Returns, for each name of a dataset, the tags from it that do not hold under the name `reading`.

    A removal has a row for each name that its proposal listed. A name that is joined later keeps its own tags, and is
    masked as if no `pii` tag had been removed, since nobody has looked at its data.
    """
    covered: dict[Identity, set[str]] = defaultdict(set)
    for row in rows:
        if row.is_removal:
            covered[identity(row)].add(spellings[row.dataset_id])
        else:
            covered.pop(identity(row), None)
    holding = {tag: names for tag, names in covered.items() if tag[0] != TagKey.PII or spellings[reading] in names}
    return defaultdict(set, {pk: {tag for tag in holding if name in holding[tag]} for pk, name in spellings.items()})


def _states_removed_tag(fact: StatedFact, removed: set[Identity]) -> bool:
    return bool(removed) and any(tag.key in PERMANENT and identity(tag) in removed for tag in fact.description.tags)


def merge_tags(first: Iterable[HeldTag], fallback: Iterable[HeldTag]) -> list[HeldTag]:
    """Returns the tags in `first`, with those in `fallback` that are permanent or whose key `first` lacks."""
    first = list(first)
    spoken_of = {tag.key for tag in first} - set(PERMANENT)
    held = {(tag.key, tag.field): tag for tag in fallback if tag.key not in spoken_of}
    held |= {(tag.key, tag.field): tag for tag in first if Tag(tag.key, tag.field, tag.value).is_set}
    return [held[key] for key in sorted(held)]
