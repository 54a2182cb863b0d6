"""The datasets where traces end, and what each still lacks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from django.db.models import OuterRef, Subquery

from lineage_app.accounts.models import User
from lineage_app.graph.aliases import has_a_writer
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, RunInput
from lineage_app.graph.scope.upstream import with_upstream
from lineage_app.graph.tags import DatasetMetadata, metadata_of_each
from lineage_app.graph.traces import describe_tables
from reviews.changes.corrections.tags import tags_of
from reviews.examination.outcomes import Question, Suggestion, Topic
from reviews.examination.studies import outcome_of
from reviews.filings.models import Filing, Report
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.queries import visible_proposals
from tieout_engine.tags import TagKey


@dataclass
class Source:
    dataset: Dataset
    known: DatasetMetadata
    # The correction that would confirm it, while that awaits a decision.
    awaits: Proposal | None = None
    suggestion: Suggestion = field(default_factory=Suggestion)

    @property
    def is_confirmed(self) -> bool:
        """Whether it is a system of record, or an export, which is reconciled with its original instead."""
        return any(tag.key in (TagKey.SYSTEM_OF_RECORD, TagKey.EXPORT_OF) for tag in self.known.tags)

    @property
    def key(self) -> list[str]:
        return self._tagged(TagKey.ROW_KEY)

    @property
    def amounts(self) -> list[str]:
        return self._tagged(TagKey.AMOUNT)

    def _tagged(self, key: TagKey) -> list[str]:
        return [tag.field for tag in self.known.tags if tag.key == key and tag.field]


def sources_behind(subject: Filing | Report | Dataset, reader: User) -> list[Source]:
    """Returns the datasets that the subject rests on and no job writes. For a dataset, that is itself or nothing."""
    datasets = list(Dataset.objects.filter(~has_a_writer(), key__among=_keys_behind(subject)).order_by("name", "pk"))
    known = metadata_of_each(each.pk for each in datasets)
    sources = [Source(each, known[each.pk]) for each in datasets]
    if unconfirmed := {each.dataset.key: each for each in sources if not each.is_confirmed}:
        for correction in visible_proposals(reader, kind=ProposalKind.CORRECTION, state=State.VALIDATED):
            for tag in tags_of(correction.content):
                if tag.key == TagKey.SYSTEM_OF_RECORD and tag.dataset_key in unconfirmed:
                    unconfirmed[tag.dataset_key].awaits = correction
    return sources


def _keys_behind(subject: Filing | Report | Dataset) -> Collection[str]:
    if isinstance(subject, Dataset):
        return [subject.key]
    if isinstance(subject, Report):
        return with_upstream({name_key(line.dataset) for line in subject.lines if line.dataset})
    # A traced filing has them listed, which spares a query for each hop.
    watched = set(subject.watches.values_list("subject", flat=True))
    return watched or _keys_behind(subject.report)


def add_suggestions(sources: Iterable[Source]) -> None:
    """Fills in what the snapshot that was last read of each suggests. Raises Underway until a worker has looked."""
    by_id = {each.dataset.pk: each for each in sources}
    latest = RunInput.objects.filter(dataset=OuterRef("pk")).exclude(version="").order_by("-read_at", "-pk")
    last_reads = Dataset.objects.filter(pk__among=list(by_id)).values(last=Subquery(latest.values("pk")[:1]))
    reads = RunInput.objects.filter(pk__in=last_reads).select_related("dataset", "description").order_by("dataset")
    tables = describe_tables(list(reads), {pk: each.known for pk, each in by_id.items()})
    # The personal columns of an export are its original's, and its key is that of its reconciliation.
    if tables := [table for table in tables if table.is_stored and not table.tag(TagKey.EXPORT_OF)]:
        for pk, suggestion in outcome_of(Question(Topic.COLUMNS, [], sources=tables)).suggestions.items():
            by_id[pk].suggestion = suggestion
