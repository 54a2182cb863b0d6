"""Finds what the pipelines have said about a snapshot: whose it is, and how to read it."""

from collections.abc import Collection

from django.db.models import OuterRef, Q, QuerySet, Subquery

from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.formats.openlineage import read_event
from lineage_app.graph.keys import name_key, version_key
from lineage_app.graph.models import Dataset, Description, RunInput, RunOutput
from lineage_app.graph.traces import Mention, describe_tables
from lineage_app.ingest.models import Intake
from lineage_app.proofs.reconciliations.models import Announcement
from lineage_app.snapshots.queries import snapshot_status
from tieout_engine.formats import json_text
from tieout_engine.traces import Table


def index_dataset_events() -> None:
    """Brings the index of dataset events up to date. It parses, so call it outside any transaction."""
    unread = Intake.objects.filter(event_type="DATASET", state=Intake.State.DONE, announcement=None)
    announcements = []
    for intake in unread.select_related("entry__payload").iterator(chunk_size=100):
        event = read_event(json_text.read_object(intake.entry.payload.content), received_at=intake.entry.received_at)
        announcement = Announcement(intake=intake)
        for mention in event.mentions:
            if mention.name and mention.version and SNAPSHOT_NAME.fullmatch(mention.version):
                announcement.dataset_key, announcement.snapshot = name_key(mention.name), mention.version
        announcements.append(announcement)
    Announcement.objects.bulk_create(announcements, ignore_conflicts=True, batch_size=1000)


def datasets_with(snapshot: str) -> QuerySet[Dataset]:
    """Returns the datasets that an event has given this snapshot by name."""
    named = Q(key__in=Announcement.objects.filter(snapshot=snapshot).values("dataset_key"))
    for model in (RunInput, RunOutput):
        named |= Q(pk__in=model.objects.filter(version_key=version_key(snapshot), is_bare=False).values("dataset"))
    return Dataset.objects.filter(named).order_by("key")


def dataset_names(snapshots: Collection[str]) -> dict[str, list[str]]:
    """Returns the names of `datasets_with` for each snapshot, in three queries for all."""
    names: dict[str, set[str]] = {snapshot: set() for snapshot in snapshots}
    announced = Announcement.objects.filter(snapshot__among=snapshots)
    name = Dataset.objects.filter(key=OuterRef("dataset_key")).values("name")
    found = list(announced.annotate(name=Subquery(name)).values_list("snapshot", "name"))
    for model in (RunInput, RunOutput):
        ports = model.objects.filter(version_key__among=map(version_key, snapshots), is_bare=False)
        found += ports.values_list("version", "dataset__name").distinct()
    for snapshot, dataset in found:
        if dataset:
            names[snapshot].add(dataset)
    return {snapshot: sorted(each) for snapshot, each in names.items()}


def has_any_snapshot(dataset: Dataset) -> bool:
    announced = Announcement.objects.filter(dataset_key=dataset.key)
    return announced.exists() or RunInput.objects.filter(dataset=dataset, version__startswith="sha256:").exists()


def table_of(snapshot: str, dataset: Dataset | None = None) -> Table:
    """Returns a snapshot as a table, with the schema that came with it, or else its dataset's, if it has either."""
    is_stored, has_expired, encoding = snapshot_status(snapshot)
    dataset = dataset or datasets_with(snapshot).first()
    if dataset is None:
        return Table(0, "", "", snapshot[:17], snapshot, is_stored, [], [], has_expired=has_expired, encoding=encoding)
    return describe_tables([Mention(dataset, snapshot, _description(dataset, snapshot))])[0]


def _description(dataset: Dataset, snapshot: str) -> Description | None:
    for model in (RunOutput, RunInput):
        ports = model.objects.filter(dataset=dataset, version_key=version_key(snapshot))
        if port := ports.exclude(description=None).order_by("description__key").first():
            return port.description
    return None
