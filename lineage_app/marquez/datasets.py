"""Datasets and their versions in Marquez's shape."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from rest_framework.exceptions import NotFound

from lineage_app.formats.events import Tag
from lineage_app.formats.openlineage import ErrorCollector
from lineage_app.graph.models import Dataset, RunInput, RunOutput, StatedFact
from lineage_app.graph.tags import metadata_of_each
from lineage_app.marquez import columns, runs, tags
from lineage_app.marquez.facets import Facets, facet_text, facets_of
from lineage_app.marquez.ids import dataset_version_id, run_key_prefix
from lineage_app.marquez.shapes import Shape, name_of
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Field
from tieout_engine.tags import HeldTag
from tieout_engine.text import quoted

_TYPES = {"TABLE": "DB_TABLE", "VIEW": "DB_TABLE", "TOPIC": "STREAM", "STREAM": "STREAM"}


def updated_at() -> Coalesce:
    """Returns an expression for a dataset's last write, or else its last read, or else its last description."""
    return Coalesce(
        _first(_writes(), "written_at"), _first(_reads(), "run__first_event_at"), _first(_facts(), "stated_at")
    )


def detail(key: str) -> Shape:
    [dataset] = _with_column_lineage([Dataset.objects.get(key=key).pk])
    return dataset


def listing(namespace: str, page: slice) -> Shape:
    datasets = Dataset.objects.filter(namespace=namespace)
    ids = list(datasets.order_by("name").values_list("pk", flat=True)[page])
    return {"datasets": _with_column_lineage(ids), "totalCount": datasets.count()}


def describe(ids: Collection[int], *, with_facets: bool = True) -> dict[int, Shape]:
    datasets = (
        Dataset.objects.filter(pk__in=ids)
        .annotate(
            first_written=_first(_writes().reverse(), "written_at"),
            first_read=_first(_reads().reverse(), "run__first_event_at"),
            first_described=_first(_facts().reverse(), "stated_at"),
            updated=updated_at(),
            modified=_first(_writes(), "written_at"),
            lifecycle=_first(_definitions(), "description__lifecycle"),
            defined=_first(_definitions(), "stated_at"),
            writer=_first(_writes(), "run__key"),
            latest_run=Coalesce(_first(_writes(), "run"), _first(_reads(), "run")),
        )
        .order_by("name")
    )
    facets = (
        facets_of({each.latest_run for each in datasets if each.latest_run}) if with_facets else defaultdict(Facets)
    )
    known = metadata_of_each(ids)
    described = {}
    for each in datasets:
        stated_facets = facets[each.latest_run].datasets[each.full_name, "facets"]
        is_redefined = each.defined and (not each.modified or each.defined > each.modified)
        lifecycle = (
            each.lifecycle
            if is_redefined
            else facet_text(stated_facets, "lifecycleStateChange", "lifecycleStateChange")
        )
        described[each.pk] = {
            **_common(each, known[each.pk].fields, known[each.pk].tags, stated_facets),
            "createdAt": min(filter(None, [each.first_written, each.first_read, each.first_described]), default=None),
            "updatedAt": each.updated,
            "lastModifiedAt": each.modified,
            "lastLifecycleState": lifecycle,
            "currentVersion": dataset_version_id(each.key, each.writer),
            "deleted": False,
        }
    return described


def version(key: str, version_id: str) -> Shape:
    writes = runs.completed_writes().filter(dataset__key=key, run__key__startswith=run_key_prefix(key, version_id))
    if not (found := _versions(writes, slice(1))):
        raise NotFound(f"The dataset has no version {quoted(version_id)}.")
    return found[0]


def versions(key: str, page: slice) -> Shape:
    writes = runs.completed_writes().filter(dataset__key=key)
    return {"versions": _versions(writes, page), "totalCount": writes.count()}


def _versions(writes: QuerySet[RunOutput], page: slice) -> list[Shape]:
    """Describes a page of writes, each with the schema and tags that its own run stated, which may be none."""
    chosen = writes.select_related("dataset", "description", "run")[page]
    run_ids = [write.run_id for write in chosen]
    facets = facets_of(run_ids)
    writers = runs.describe(run_ids, facets)
    described = []
    for write in chosen:
        dataset, description = write.dataset, write.description
        stated_facets = facets[write.run_id].datasets[dataset.full_name, "facets"]
        fields, stated_tags = (description.fields, description.tags) if description else ([], [])
        described.append(
            {
                **_common(dataset, fields, [tag for tag in stated_tags if tag.is_set], stated_facets),
                "createdAt": write.written_at,
                "version": dataset_version_id(dataset.key, write.run.key),
                "lifecycleState": facet_text(stated_facets, "lifecycleStateChange", "lifecycleStateChange"),
                "createdByRun": writers[write.run_id],
            }
        )
    return described


def _with_column_lineage(ids: list[int]) -> list[Shape]:
    lineage = columns.lineage_into(ids)
    return [{**dataset, "columnLineage": lineage.get(pk)} for pk, dataset in describe(ids).items()]


def _common(dataset: Dataset, fields: list[Field], held: Sequence[Tag | HeldTag], facets: Shape) -> Shape:
    notes = _field_descriptions(facets)
    return {
        "id": name_of(dataset),
        **name_of(dataset),
        "type": _TYPES.get((facet_text(facets, "datasetType", "datasetType") or "").upper()),
        "physicalName": dataset.name,
        "sourceName": facet_text(facets, "dataSource", "name"),
        "description": facet_text(facets, "documentation", "description"),
        "fields": [
            {"name": name, "type": kind or None, "tags": tags.names_on(held, name), "description": notes.get(name)}
            for name, kind in fields
        ],
        "tags": tags.names_on(held),
        "facets": facets,
    }


def _field_descriptions(facets: Shape) -> dict[str, str]:
    notes: list[tuple[str, str]] = []
    with (skipping := ErrorCollector()):
        fields = Node(facets)["schema"]["fields"]
        notes = skipping.each(fields, lambda each: (each["name"].text(), each["description"].any_as_text()))
    return {name: note for name, note in notes if note}


def _writes() -> QuerySet[RunOutput]:
    return runs.completed_writes().filter(dataset=OuterRef("pk"))


def _reads() -> QuerySet[RunInput]:
    return RunInput.objects.filter(dataset=OuterRef("pk")).order_by("-run__first_event_at", "-run__key")


def _facts() -> QuerySet[StatedFact]:
    return StatedFact.objects.filter(dataset=OuterRef("pk")).order_by("-stated_at")


def _definitions() -> QuerySet[StatedFact]:
    """Returns the facts from runs that create, alter or drop the table. Those runs are not among its writes."""
    return _facts().exclude(description__lifecycle="")


def _first(rows: QuerySet[Any], field: str) -> Subquery:
    return Subquery(rows.values(field)[:1])
