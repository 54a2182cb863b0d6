"""Says whether a dataset or a job is in scope, and why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from lineage_app.core.batches import grouped
from lineage_app.graph import aliases
from lineage_app.graph.keys import name_key, subject_key
from lineage_app.graph.models import Dataset, Job, RunInput, Writer
from lineage_app.graph.scope import upstream
from lineage_app.graph.scope.models import Root, ScopedDataset, ScopedJob
from lineage_app.graph.tags import metadata_of
from tieout_engine.names import Name
from tieout_engine.tags import TagKey

MAX_STEPS = 100


class ScopeReason(NamedTuple):
    """One step in the answer to "why is this in scope?". `name` ends the sentence, and has the page."""

    words: str
    name: str = ""
    address: str = ""

    def __str__(self) -> str:
        return f"{self.words} {self.name}".strip()


def is_job_in_scope(job: Name) -> bool:
    return are_jobs_in_scope([(job, [])])[0]


def are_jobs_in_scope(jobs: Sequence[tuple[Name, Iterable[Name]]]) -> list[bool]:
    """Returns whether each job is in scope, by its tag, by what it has written, or by the outputs given with it."""
    keys, known = [name_key(job) for job, _ in jobs], defaultdict(set)
    for job_key, dataset_key in Writer.objects.filter(job__key__among=keys).values_list("job__key", "dataset__key"):
        known[job_key].add(dataset_key)
    written = [known[name_key(job)].union(map(subject_key, outputs)) for job, outputs in jobs]
    names = aliases.keys_of_each(chain(*written))
    written = [each.union(*(names.get(key, ()) for key in each)) for each in written]
    scoped = keys_in_scope(chain(*written))
    tagged = ScopedJob.objects.filter(job__key__among=keys).values_list("job__key", flat=True)
    return [not scoped.isdisjoint(each) or key in tagged for key, each in zip(keys, written, strict=True)]


def is_any_in_scope(dataset_keys: Iterable[str]) -> bool:
    return bool(keys_in_scope(aliases.with_other_names(dataset_keys)))


def keys_in_scope(dataset_keys: Iterable[str]) -> set[str]:
    """Returns those of the datasets that are in scope, or will be once the scope task has caught up."""
    keys = set(dataset_keys)
    scoped = ScopedDataset.objects.filter(pk__among=keys).values_list("pk", flat=True)
    if scoped.count() == len(keys):
        return keys
    entering = upstream.newly_feeding(upstream.pending_roots() | upstream.pending_originals())
    # Read after that, or a dataset that the task adds in between would be in neither.
    return keys.intersection(entering).union(scoped)


def is_in_scope_by_itself(subject: Dataset | Job) -> bool:
    """Returns whether it has its own place in scope. A job can also be in scope through what it writes."""
    if isinstance(subject, Dataset):
        return ScopedDataset.objects.filter(pk=subject.key).exists()
    return ScopedJob.objects.filter(job=subject).exists()


def lines_resting_on(starts: Sequence[set[str]]) -> list[list[Root]]:
    """Returns the lines of today's reports that any run's reads and writes connect to these datasets."""
    leads_to = _downstream_links(set().union(*starts))
    roots = list(Root.objects.filter(dataset_key__among=leads_to).order_by("pk"))

    def lines(keys: set[str]) -> list[Root]:
        reached = set(keys)
        while keys := set().union(*(leads_to[key] for key in keys)) - reached:
            reached |= keys
        return [root for root in roots if root.dataset_key in reached]

    return list(map(lines, starts))


def _downstream_links(keys: set[str]) -> dict[str, set[str]]:
    """Returns, for these datasets and all downstream, their other names and what their readers in scope write."""
    leads_to: dict[str, set[str]] = {}
    while keys:
        names = aliases.keys_of_each(keys)
        level = {key: set(names.get(key, ())) for key in keys}
        reads = RunInput.objects.filter(dataset__key__among=keys, run__scoped__isnull=False)
        readers = grouped(reads.values_list("run__job", "dataset__key").distinct(), itemgetter(0))
        writers = Writer.objects.filter(job__among=readers, job__retired_at=None)
        for job, written in writers.values_list("job", "dataset__key"):
            for _, read in readers[job]:
                level[read].add(written)
        leads_to |= level
        keys = set().union(*level.values()) - leads_to.keys()
    return leads_to


def why_in_scope(subject: Dataset | Job) -> list[ScopeReason]:
    """Returns the steps from the subject to a report or a tag. There are none if it is not in scope."""
    if isinstance(subject, Dataset):
        return _why_dataset(subject, [])
    written = Dataset.objects.filter(writers__job=subject, key__in=ScopedDataset.objects.values("pk"))
    if dataset := written.order_by("name").first():
        return _why_dataset(dataset, [ScopeReason("It writes", dataset.name, dataset.get_absolute_url())])
    if tagged := ScopedJob.objects.filter(job=subject).first():
        return [ScopeReason(f"It was tagged regulatory_scope by {tagged.tagged_by or 'one of its runs'}")]
    return []


def _why_dataset(dataset: Dataset, steps: list[ScopeReason]) -> list[ScopeReason]:
    while len(steps) < MAX_STEPS and (scoped := ScopedDataset.objects.filter(pk=dataset.key).first()):
        it = "That" if steps else "It"
        if root := Root.objects.filter(dataset_key__in=aliases.with_other_names([dataset.key])).order_by("pk").first():
            return [*steps, ScopeReason(f"{it} is the dataset of", root.description, root.address)]
        if not scoped.feeds_a_line:
            by = next((tag.declared_by for tag in metadata_of(dataset.pk).tags if tag.key == TagKey.SCOPE), "an event")
            return [*steps, ScopeReason(f"{it} was tagged regulatory_scope by {by}")]
        if not scoped.feeds:
            return [*steps, ScopeReason(f"{it} was once the dataset of a report line")]
        dataset = Dataset.objects.get(key=scoped.feeds)
        how = f"is read by {scoped.read_by}, which writes" if scoped.read_by else "is the original of the export"
        steps.append(ScopeReason(f"{it} {how}", str(dataset), dataset.get_absolute_url()))
    return steps
