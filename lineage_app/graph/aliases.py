"""Joins the several names of one dataset. Each name keeps its row, as it was sent, and they share a `group`."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from lineage_app.graph.keys import folded_key, name_key
from lineage_app.graph.models import Alias, Dataset, Writer
from tieout_engine.names import Name


def find_dataset(name: Name) -> Dataset | None:
    """Returns the dataset with that spelling, or else with another that its platform takes for the same."""
    return find_datasets([name]).get(name)


def find_datasets(names: Collection[Name]) -> dict[Name, Dataset]:
    """Returns `find_dataset` for each name that has one."""
    exact = {each.key: each for each in Dataset.objects.filter(key__among=set(map(name_key, names)))}
    wanted = {folded_key(name) for name in names if name_key(name) not in exact} - {""}
    folded = {each.folded_key: each for each in Dataset.objects.filter(folded_key__among=wanted).order_by("-key")}
    return {name: found for name in names if (found := exact.get(name_key(name)) or folded.get(folded_key(name)))}


def ids_of(*datasets: Dataset) -> list[int]:
    """Returns the datasets' ids under each of their names."""
    joined = Dataset.objects.filter(group__among={each.group for each in datasets} - {""})
    return [*(each.pk for each in datasets if not each.group), *joined.values_list("pk", flat=True)]


def other_names(dataset: Dataset) -> list[Dataset]:
    return other_names_of_each([dataset])[dataset.pk]


def other_names_of_each(datasets: Iterable[Dataset]) -> dict[int, list[Dataset]]:
    groups, members = {each.pk: each.group for each in datasets}, defaultdict(list)
    for each in Dataset.objects.filter(group__among=set(groups.values()) - {""}).order_by("namespace", "name"):
        members[each.group].append(each)
    return {pk: [each for each in members[group] if each.pk != pk] for pk, group in groups.items()}


def symlinks_of(dataset: Dataset) -> QuerySet[Alias]:
    """Returns the symlinks that join any of its names."""
    return Alias.objects.filter(first__in=ids_of(dataset), is_manual=False, is_split=False).order_by("pk")


def symlinked_names(dataset_id: int) -> list[Dataset]:
    """Returns the other names that only an event's symlink gives it, and not letter case or a correction."""
    ids = ids_of_each([dataset_id])[dataset_id]
    if len(ids) == 1:
        return []
    others = set(ids) - _joined_to(dataset_id, through=Q(is_manual=True)).keys()
    return list(Dataset.objects.filter(pk__among=others).order_by("pk"))


def ids_of_each(dataset_ids: Iterable[int]) -> dict[int, list[int]]:
    found = {pk: [pk] for pk in dataset_ids}
    # Read first, and sorted here: in one statement, the database may go through every dataset in order of key.
    groups = set(Dataset.objects.filter(pk__among=list(found)).exclude(group="").values_list("group", flat=True))
    members = defaultdict(list)
    for _, pk, group in sorted(Dataset.objects.filter(group__among=groups).values_list("key", "pk", "group")):
        members[group].append(pk)
    return found | {pk: each for each in members.values() for pk in each if pk in found}


def keys_of_each(dataset_keys: Iterable[str]) -> dict[str, set[str]]:
    """Returns every key that a dataset goes by, for the datasets that have more than one."""
    wanted, grouped = set(dataset_keys), Dataset.objects.filter(group__gt="")
    if not (wanted and grouped.exists()):
        return {}
    by = (grouped.filter(key__among=wanted), grouped.filter(folded_key__among=wanted))
    groups = {group for each in by for group in each.values_list("group", flat=True)}
    members: dict[str, set[str]] = defaultdict(set)
    for group, *keys in Dataset.objects.filter(group__among=groups).values_list("group", "key", "folded_key"):
        members[group].update(filter(None, keys))
    return {key: keys for keys in members.values() for key in keys & wanted}


def with_other_names(dataset_keys: Iterable[str]) -> set[str]:
    keys = set(dataset_keys)
    return keys.union(*keys_of_each(keys).values())


def has_a_writer(dataset: str = "") -> Q:
    """Returns a filter for datasets that a job writes, or for rows whose field `dataset` is such a dataset."""
    at = f"{dataset}__" if dataset else ""
    under_another_name = Writer.objects.filter(dataset__group=OuterRef(f"{at}group")).exclude(dataset__group="")
    return Q(Exists(Writer.objects.filter(dataset=OuterRef(f"{at}pk")))) | Q(Exists(under_another_name))


def is_written(dataset: Dataset) -> bool:
    return Writer.objects.filter(dataset__in=ids_of(dataset)).exists()


def regroup(dataset_ids: Collection[int]) -> None:
    """Recomputes the `group` of datasets with changed aliases or a new spelling. Only the builder calls it."""
    placed: set[int] = set()
    for start in sorted(dataset_ids):
        if start not in placed:
            members = _joined_to(start, through=Q())
            placed |= members.keys()
            is_plain = len(members) == 1 and not members[start].folded_key
            group = "" if is_plain else min(each.folded_key or each.key for each in members.values())
            moved = [pk for pk, each in members.items() if each.group != group]
            Dataset.objects.filter(pk__among=moved).update(group=group)


def _joined_to(start: int, *, through: Q) -> dict[int, Dataset]:
    members: dict[int, Dataset] = {}
    frontier = {start}
    while frontier:
        rows = Dataset.objects.filter(pk__among=frontier).only("key", "folded_key", "group").in_bulk()
        members |= rows
        spellings = Dataset.objects.filter(folded_key__among={each.folded_key for each in rows.values()} - {""})
        reached = set(spellings.values_list("pk", flat=True))
        # A side at a time, since PostgreSQL would read the whole table for the two joined by OR.
        for near, far in (("first", "second"), ("second", "first")):
            aliases = Alias.objects.filter(through, holds=True, is_split=False, **{f"{near}__among": frontier})
            reached.update(aliases.values_list(far, flat=True))
        frontier = reached - members.keys()
    return members
