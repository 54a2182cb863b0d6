"""Finds the batches that were written to a topic, or to a table that only grows, and groups those that are alike."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet
from msgspec import structs

from lineage_app.core.batches import grouped
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.graph import aliases
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import Dataset, ItemEvidence, Run, RunInput, RunOutput, RunState
from lineage_app.graph.quality.models import QualityResult
from lineage_app.graph.tags import metadata_of_each
from lineage_app.snapshots.actions import store_trees
from lineage_app.snapshots.queries import SnapshotStatus, snapshot_statuses
from tieout_engine.formats.part_lists import Part, Tree, build_tree
from tieout_engine.names import Field
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table

# Runs that agree in all of these, and in what they say of their inputs, give the same hop but for their snapshots.
_ALIKE = ("dataset", "description", "column_map", "run__version", "run__declared_version", "run__parameters")


class Batch(NamedTuple):
    """One successful write."""

    # Among the dataset's batches, oldest first.
    position: int
    write_pk: int
    run_pk: int
    run_id: str
    version: str
    # Those of its run's inputs, in the order of their datasets' keys.
    read: Sequence[str]


class BatchGroup(NamedTuple):
    """Batches that one hop stands for, which need not be consecutive."""

    batches: list[Batch]
    is_folded: bool

    def unfolded(self) -> list["BatchGroup"]:
        return [BatchGroup([each], is_folded=False) for each in self.batches]


class BatchList(NamedTuple):
    """A snapshot that Tieout has made, which lists the snapshots of some batches."""

    name: str
    status: SnapshotStatus
    size: int

    def of(self, table: Table) -> Table:
        """Returns the table with this snapshot."""
        return structs.replace(table, snapshot=self.name, **self.status._asdict(), batches=self.size)


def is_plain_code(run: str = "") -> Q:
    """Returns a filter for runs that are tested by key alone, or for rows whose field `run` is such a run."""
    at = f"{run}__" if run else ""
    has_items = Exists(ItemEvidence.objects.filter(run_key=OuterRef(f"{at}key")))
    has_no_rule = Q(**{f"{at}version__added_rule__isnull": True})
    return Q(**{f"{at}script": None, f"{at}is_manual": False, f"{at}conflicts": []}) & ~Q(has_items) & has_no_rule


def batch_groups(dataset: Dataset, wanted: Q, snapshots: Collection[str] | None = None) -> list[BatchGroup]:
    """Returns a dataset's wanted batches, or only the last that wrote each of some `snapshots`."""
    writes = RunOutput.objects.filter(wanted, dataset__in=aliases.ids_of(dataset), state=RunState.COMPLETE)
    listed = writes.annotate(is_plain=is_plain_code("run")).order_by("written_at", "run__key", "dataset__key")
    rows = list(listed.values_list("pk", "run", "run__run_id", "version", "is_plain", *_ALIKE))
    rows = list({row[1]: row for row in rows}.values())  # a run can name its output twice, under two names
    if snapshots is not None:
        last = {row[3]: row[0] for row in rows if row[3] in snapshots}
        rows = [row for row in rows if last.get(row[3]) == row[0]]
    inputs = RunInput.objects.filter(run__among=[row[1] for row in rows]).order_by("dataset__key")
    reads = grouped(inputs.values_list("run", "version", "dataset", "description"), itemgetter(0))
    found: dict[object, BatchGroup] = {}
    for position, (pk, run, run_id, version, is_plain, *alike, parameters) in enumerate(rows):
        key = (*alike, *sorted(parameters.items()), *(each[2:] for each in reads[run])) if is_plain else pk
        if key not in found:
            found[key] = BatchGroup([], bool(is_plain))
        found[key].batches.append(Batch(position, pk, run, run_id, version, [each[1] for each in reads[run]]))
    return list(found.values())


def expired_until(dataset: Dataset, wanted: Q) -> date | None:
    """Returns the day of the last of the wanted batches that has expired, unless all of them have."""
    writes = RunOutput.objects.filter(wanted, dataset__in=aliases.ids_of(dataset), state=RunState.COMPLETE)
    last = writes.filter(run__expiry__isnull=False).aggregate(at=Max("written_at"))["at"]
    return last.date() if last and writes.filter(run__expiry=None).exists() else None


def order_of(groups: Sequence[BatchGroup]) -> list[int]:
    """Returns the number of each batch's group, oldest batch first."""
    placed = ((batch.position, number) for number, each in enumerate(groups) for batch in each.batches)
    return [number for _, number in sorted(placed)]


def snapshots_of_batches(lists: Sequence[Sequence[str]], columns: Iterable[Field] = ()) -> list[BatchList]:
    """Stores each list of snapshots as one. A list has no name if any of its entries is not a snapshot."""
    stored, names = snapshot_statuses(chain(*lists)), [Field(name, "") for name, _ in columns]
    trees = [
        # Large nodes, since each is a file to write, and a stream changes only at its end.
        build_tree((Part(name, encoding=stored[name].encoding or "") for name in versions), names, zeros=2)
        if all(map(SNAPSHOT_NAME.fullmatch, versions))
        else Tree("", {})
        for versions in lists
    ]
    made = {version_key(name): name for tree in trees for name in tree.lists}
    ports = (model.objects.filter(version_key__among=made).values_list("version") for model in (RunInput, RunOutput))
    # To announce the rest would have the filing that is being traced traced again.
    store_trees(trees, unnamed=set(made.values()) - {name for (name,) in chain(*ports)})
    statuses = snapshot_statuses(tree.name for tree in trees)
    return [BatchList(tree.name, statuses[tree.name], len(each)) for tree, each in zip(trees, lists, strict=True)]


def only_growing(dataset_ids: Iterable[int]) -> set[int]:
    """Returns those of the datasets that are tagged `append_only` today."""
    known = metadata_of_each(dataset_ids)
    return {pk for pk, each in known.items() if any(tag.key == TagKey.APPEND_ONLY for tag in each.tags)}


def plain_batches(run_ids: Collection[int]) -> QuerySet[Run]:
    """Returns those of the runs that are batches of a stream, and that a filing's proof tests all at once."""
    runs = Run.objects.filter(is_plain_code(), pk__among=run_ids, state=RunState.COMPLETE)
    written = set(RunOutput.objects.filter(run__in=runs.values("pk")).values_list("dataset", flat=True).distinct())
    if not (written and (growing := only_growing(written))):
        return Run.objects.none()
    outputs = RunOutput.objects.filter(run=OuterRef("pk"))
    return runs.filter(Exists(outputs), ~Exists(outputs.filter(dataset__among=written - growing)))


def only_added_to(run_ids: Collection[int]) -> dict[str, datetime]:
    """Returns the datasets of which these runs say nothing new, by key, each with when the first of them began.

    They have reported no test of it, and have described it as other runs have.
    """
    began: dict[str, datetime] = {}
    with_news = set(QualityResult.objects.filter(run__among=run_ids).values_list("dataset__key", flat=True))
    for model in (RunInput, RunOutput):
        ports = model.objects.filter(run__among=run_ids).values_list("dataset__key", "dataset", "description")
        for key, dataset, description, first in ports.annotate(Min("run__first_event_at")):
            began[key] = min(first, began.get(key, first))
            alike = model.objects.filter(dataset=dataset, description=description)
            if description and not alike.exclude(run__among=run_ids).exists():
                with_news.add(key)
    names = aliases.keys_of_each(began)
    with_news = aliases.with_other_names(with_news)
    return {
        name: min(began[each] for each in names.get(key, {key}) & began.keys())
        for key in began.keys() - with_news
        for name in names.get(key, {key})
    }
