"""Works out which owners and definitions hold, and finds them by their words."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import msgspec
from django.db.models import QuerySet

from lineage_app.catalog.models import ManualNote, Statement
from lineage_app.core.batches import batches, grouped
from lineage_app.formats.catalog import Topic
from lineage_app.graph import aliases
from lineage_app.graph.models import Column, Dataset, Job
from tieout_engine.sql.parser import folded

Subject = Dataset | Job


class Value(NamedTuple):
    """Owners or a definition, with who gave it and when."""

    text: str = ""
    by: str = ""
    at: datetime | None = None
    is_manual: bool = False

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def names(self) -> list[str]:
        return self.text.splitlines()

    @property
    def listed(self) -> str:
        return ", ".join(self.names)


@dataclass
class Entry:
    """All that is said of one dataset or job, by topic and folded column. The column "" is the whole."""

    stated: dict[tuple[Topic, str], Value] = field(default_factory=dict)
    manual: dict[tuple[Topic, str], Value] = field(default_factory=dict)

    def value(self, topic: Topic, column: str = "") -> Value:
        key = topic, folded(column)
        return self.manual.get(key) or self.stated.get(key, Value())

    def owners(self, column: str = "") -> Value:
        """Returns a column's own owners, or else its dataset's."""
        return self.value(Topic.OWNERS, column) or self.value(Topic.OWNERS)

    def definition(self, column: str = "") -> Value:
        return self.value(Topic.DEFINITION, column)


class Match(NamedTuple):
    """A dataset, a job or a column that a search found."""

    subject: Subject
    column: str
    entry: Entry
    # The column's, if an event has named it, and otherwise the subject's.
    address: str


def entry_of(subject: Subject) -> Entry:
    return (job_entries if isinstance(subject, Job) else dataset_entries)([subject.pk])[subject.pk]


def dataset_entries(dataset_ids: Iterable[int]) -> dict[int, Entry]:
    """Returns each dataset's entry, gathered from all of its names."""
    return _entries("dataset", aliases.ids_of_each(dataset_ids))


def job_entries(job_ids: Iterable[int]) -> dict[int, Entry]:
    return _entries("job", {pk: [pk] for pk in job_ids})


def manual_notes(subject: Subject) -> QuerySet[ManualNote]:
    if isinstance(subject, Job):
        return ManualNote.objects.filter(job=subject)
    return ManualNote.objects.filter(dataset__in=aliases.ids_of(subject))


def _entries(kind: str, names: dict[int, list[int]]) -> dict[int, Entry]:
    wanted, subject_of = {f"{kind}__among": {pk for ids in names.values() for pk in ids}}, attrgetter(f"{kind}_id")
    statements = grouped(Statement.objects.filter(**wanted), subject_of)
    manual = grouped(ManualNote.objects.filter(**wanted).select_related("set_by"), subject_of)
    entries = {pk: Entry() for pk in names}
    for pk, ids in names.items():
        for said in sorted((each for one in ids for each in statements[one]), key=attrgetter("stated_at", "digest")):
            for topic, column, text in said.notes:
                entries[pk].stated[topic, folded(column)] = Value(text, said.stated_by, said.stated_at)
        for note in sorted((each for one in ids for each in manual[one]), key=attrgetter("set_at")):
            value = Value(note.text, note.set_by.username, note.set_at, is_manual=True)
            entries[pk].manual[Topic(note.topic), folded(note.column)] = value
    return entries


def search(text: str, limit: int) -> list[Match]:
    """Returns at most `limit` of the datasets, columns and jobs that have this text in their owners or definition."""
    found = list(islice(_matches(text), limit))
    columns = Column.objects.filter(dataset__among={each.subject.pk for each in found if each.column})
    known = {(each.dataset_id, folded(each.name)): each for each in columns}
    return [
        match._replace(column=column.name, address=column.get_absolute_url())
        if match.column and (column := known.get((match.subject.pk, match.column)))
        else match
        for match in found
    ]


def _matches(text: str) -> Iterator[Match]:
    wanted, as_json = text.casefold(), msgspec.json.encode(text).decode()[1:-1]
    rows = Statement.objects.filter(content__icontains=as_json), ManualNote.objects.filter(text__icontains=text)
    candidates = {pair for some in rows for pair in some.values_list("dataset", "job")}
    for subject, entry in _with_entries(candidates):
        # A candidate's text may have been replaced, or overridden by a person.
        holding = (key for key in entry.stated | entry.manual if wanted in entry.value(*key).text.casefold())
        for column in sorted({column for _, column in holding}):
            yield Match(subject, column, entry, subject.get_absolute_url())


def _with_entries(pairs: Collection[tuple[int | None, int | None]]) -> Iterator[tuple[Subject, Entry]]:
    """Takes pairs of a dataset's id and a job's, and reads a few at a time, since a search stops at its limit."""
    for ids in batches(sorted(pk for pk, _ in pairs if pk), 500):
        entries = dataset_entries(ids)
        yield from ((each, entries[each.pk]) for each in Dataset.objects.filter(pk__among=ids).order_by("pk"))
    for ids in batches(sorted(pk for _, pk in pairs if pk), 500):
        entries = job_entries(ids)
        yield from ((each, entries[each.pk]) for each in Job.objects.filter(pk__among=ids).order_by("pk"))
