"""Saves what events and corrections say of names and jobs, apart from any run. On each point the latest word holds."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from lineage_app.core.database.bulk import save_rows
from lineage_app.formats.events import Event
from lineage_app.graph.models import Alias, ColumnMap, Job, TransformVersion, Writer
from tieout_engine.names import Name


class Declared(NamedTuple):
    """A job event's statement that its job writes a dataset, and with which edges."""

    job_id: int
    dataset_id: int
    at: datetime
    # Settles a tie in time, in the same way whatever the order of arrival.
    map_key: str
    map_id: int


def save_aliases(events: Sequence[Event], dataset_ids: Mapping[Name, int]) -> set[int]:
    """Saves the aliases that the events state or undo, and returns the datasets whose aliases have changed."""
    stated: dict[tuple[int, int, bool], tuple[datetime, bool]] = {}
    for event in events:
        for pair in _pairs(event):
            first, second = (dataset_ids[name] for name in sorted(pair))
            key, word = (first, second, event.joins is not None), (event.time, not event.is_undone)
            stated[key] = max(word, stated.get(key, word))
    held = {}
    for each in Alias.objects.filter(first__among={first for first, _, _ in stated}):
        held[key := (each.first_id, each.second_id, each.is_manual)] = each.holds
        if key in stated and stated[key] <= (each.stated_at, each.holds):
            del stated[key]
    Alias.objects.bulk_create(
        [
            Alias(first_id=first, second_id=second, is_manual=is_manual, stated_at=at, holds=holds)
            for (first, second, is_manual), (at, holds) in stated.items()
        ],
        update_conflicts=True,
        unique_fields=["first", "second", "is_manual"],
        update_fields=["stated_at", "holds"],
    )
    return {pk for key, (_, holds) in stated.items() if holds != held.get(key) for pk in key[:2]}


def save_splits(events: Sequence[Event], dataset_ids: Mapping[Name, int]) -> set[int]:
    """Undoes the symlinks that corrections say are wrong, or restores them. Returns the datasets concerned."""
    changed: set[int] = set()
    for event in events:
        if event.splits:
            first, second = (dataset_ids[name] for name in sorted(event.splits))
            symlink = Alias.objects.filter(first=first, second=second, is_manual=False)
            symlink.exclude(corrected_at__gt=event.time).update(corrected_at=event.time, is_split=not event.is_undone)
            changed |= {first, second}
    return changed


def _pairs(event: Event) -> Iterator[tuple[Name, Name]]:
    if event.joins:
        yield event.joins
    for mention in event.mentions:
        yield from ((mention.name, other) for other in mention.aliases if mention.name)


def save_declared_writers(declared: Sequence[Declared]) -> set[int]:
    """Saves each writer's latest declaration, and returns the column maps that they had declared before."""
    writers = Writer.objects.filter(dataset__among={each.dataset_id for each in declared})
    stored = [
        Declared(each.job_id, each.dataset_id, each.declared_at, each.declared_map.key, each.declared_map.pk)
        for each in writers.select_related("declared_map")
        if each.declared_at and each.declared_map
    ]
    latest = {each[:2]: each for each in sorted([*stored, *declared])}
    rows = (
        {"job_id": job, "dataset_id": dataset, "declared_at": each.at, "declared_map_id": each.map_id}
        for (job, dataset), each in latest.items()
    )
    save_rows(Writer, rows, replacing=["dataset_id", "job_id"])
    return {each.map_id for each in stored}


def save_rules(events: Sequence[Event], job_ids: Mapping[Name, int]) -> set[str]:
    """Saves the rules that corrections add to versions, or revoke. Returns the keys of what those versions write."""
    changed = []
    for event in events:
        if event.job and event.adds_rule:
            fingerprint, rule = event.adds_rule
            versions = TransformVersion.objects.filter(job=job_ids[event.job], fingerprint=fingerprint)
            for version in versions.exclude(corrected_at__gt=event.time):
                held, version.added_rule = version.added_rule, None if event.is_undone else rule
                version.corrected_at = event.time
                version.save(update_fields=["added_rule", "corrected_at"])
                changed += [version.pk] if held != version.added_rule else []
    written = ColumnMap.objects.filter(version__in=changed).values_list("dataset__key", flat=True)
    return set(written) if changed else set()


def save_jobs(events: Sequence[Event], job_ids: Mapping[Name, int]) -> None:
    """Saves which jobs the events retire, bring back or tag as in scope."""
    for event in events:
        if event.job is None or not (event.retires or event.type == "JOB"):
            continue
        job = Job.objects.filter(pk=job_ids[event.job])
        if event.retires:
            retired_at = None if event.is_undone else event.time
            job.exclude(corrected_at__gt=event.time).update(corrected_at=event.time, retired_at=retired_at)
        elif any(tag.puts_in_scope for tag in event.job_tags or ()):
            job.exclude(scope_stated_at__gt=event.time).update(scope_stated_at=event.time)
