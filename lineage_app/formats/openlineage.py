"""Reads an OpenLineage event. Raises BadInput, naming the field, for one that cannot be understood."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from lineage_app.common.digests import digest_of
from lineage_app.common.text import quoted
from lineage_app.formats.events import SNAPSHOT_NAME, DatasetMention, Edge, Event, Field, Script, Tag
from lineage_app.formats.nodes import Node
from lineage_app.formats.times import read_time

EVENT_TYPES = ("START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER")


def read_event(document: dict[str, Any], *, received_at: datetime) -> Event:
    root = Node(document)
    event = Event(received_at, root["eventType"].text().strip().upper())
    if event.type and event.type not in EVENT_TYPES:
        raise root["eventType"].complaint(f"{quoted(event.type)} is not one of {', '.join(EVENT_TYPES)}.")
    _read_time(root["eventTime"], event)
    if root["dataset"] and not root["job"]:
        event.type, event.inputs = "DATASET", [_dataset(root["dataset"])]
        return event

    event.job = root["job"].name()
    event.inputs = [_dataset(dataset) for dataset in root["inputs"]]
    event.outputs = [_dataset(dataset) for dataset in root["outputs"]]
    _move_lineage_from_inputs(event)
    _read_job_facets(root["job"]["facets"], event)
    if root["run"]:
        event.run_id, event.type = root["run"]["runId"].required_text(), event.type or "OTHER"
        _read_run_facets(root["run"]["facets"], event)
    elif event.type:
        event.run_id = "derived-" + digest_of(event.job, event.time)[:24]
        event.assumptions.append("The event names no run, so its id was derived from the job and the time.")
    else:
        event.type = "JOB"
    return event


def _read_time(node: Node, event: Event) -> None:
    if not node:
        event.assumptions.append("The event has no time, so the time of its receipt was taken.")
        return
    event.time, zone_assumed = read_time(node.text(), field=node.path)
    if zone_assumed:
        event.assumptions.append("The event's time names no zone, so UTC was assumed.")


def _read_job_facets(facets: Node, event: Event) -> None:
    if sql := facets["sql"]:
        event.script = Script(sql["query"].text(), sql["dialect"].text())
    if location := facets["sourceCodeLocation"]:
        event.declared_version = location["version"].text()
    event.job_tags = _tags(facets["tags"])


def _read_run_facets(facets: Node, event: Event) -> None:
    if facet := facets["executionParameters"]:
        stated = (each for each in facet["parameters"] if each["value"])
        event.parameters = {each["key"].required_text(): each["value"].any_as_text() for each in stated}
    event.run_tags = _tags(facets["tags"])


def _dataset(node: Node) -> DatasetMention:
    facets = node["facets"]
    mention = DatasetMention(node.name(), tags=_tags(facets["tags"]))
    if version := facets["version"]:
        text = version["datasetVersion"].text().strip()
        mention.version = text.lower() if SNAPSHOT_NAME.fullmatch(text.lower()) else text
    if schema := facets["schema"]:
        mention.fields = read_fields(schema["fields"])
    if lineage := facets["columnLineage"]:
        mention.edges = tuple(_edges(lineage))
    return mention


def read_fields(fields: Node) -> tuple[Field, ...]:
    types: dict[str, str] = {}
    for each in fields:
        name = each["name"].text()
        types[name] = types.get(name) or each["type"].any_as_text()
    return tuple(Field(name, kind) for name, kind in types.items() if name)


def _tags(facet: Node) -> tuple[Tag, ...] | None:
    return read_tags(facet["tags"]) if facet else None


def read_tags(tags: Node) -> tuple[Tag, ...]:
    return tuple(sorted({Tag(tag["key"].text(), tag["field"].text(), tag["value"].any_as_text()) for tag in tags}))


def _edges(lineage: Node) -> Iterator[Edge]:
    for target, stated in lineage["fields"].members():
        # The old form describes the column as a whole.
        subtype, expression = stated["transformationType"].text(), stated["transformationDescription"].text()
        for origin in stated["inputFields"]:
            yield from _edges_from(origin, target, subtype, expression)
    for origin in lineage["dataset"]:
        yield from _edges_from(origin, None, "", "")


def _edges_from(origin: Node, target: str | None, subtype: str, expression: str) -> Iterator[Edge]:
    source, field = origin.name(), origin["field"].text()
    transformations = list(origin["transformations"])
    if not transformations:
        yield Edge(source, field, target, target is not None, subtype.lower(), expression)
    for each in transformations:
        is_direct = target is not None and each["type"].text().upper() != "INDIRECT"
        yield Edge(source, field, target, is_direct, each["subtype"].text().lower(), each["description"].text())


def _move_lineage_from_inputs(event: Event) -> None:
    """Hand-written events put it there, and mean the output's columns."""
    misplaced = tuple(edge for mention in event.inputs for edge in mention.edges or ())
    for mention in event.inputs:
        mention.edges = None
    if misplaced and len(event.outputs) == 1 and event.outputs[0].edges is None:
        event.outputs[0].edges = misplaced
        event.assumptions.append("Column lineage was given on an input, and was taken to describe the output.")
