"""Reads an OpenLineage event. Raises BadInput, naming the field, for one that cannot be understood."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from lineage_app.formats.events import SNAPSHOT_NAME, DatasetMention, Edge, Event, Script, Tag
from lineage_app.formats.regular_lineage import regular_edges
from tieout_engine.digests import digest_of
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.times import read_time
from tieout_engine.names import Field, Name
from tieout_engine.text import quoted, shortened

EVENT_TYPES = ("START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER")
# Run facets of Tieout's own.
SEQUENCE, FROM_ARTIFACTS = "tieout_sequence", "tieout_dbtArtifacts"
MAX_MESSAGE_LENGTH = 2000


def read_event(document: dict[str, Any], *, received_at: datetime) -> Event:
    root = Node(document)
    event = Event(received_at, root["eventType"].text().strip().upper())
    if event.type and event.type not in EVENT_TYPES:
        raise root["eventType"].complaint(f"{quoted(event.type)} is not one of {', '.join(EVENT_TYPES)}.")
    _read_time(root["eventTime"], event)
    _read_sequence((root["run"] or root["job"] or root["dataset"])["facets"], event)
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
        _read_dbt(root["job"]["facets"], root["run"]["facets"], event)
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
        event.script = Script(_kept(sql)["query"].text(), _kept(sql)["dialect"].text())
    if location := facets["sourceCodeLocation"]:
        event.declared_version = _kept(location)["version"].text()
    event.job_tags = _tags(facets["tags"])
    event.is_streaming = facets["jobType"]["processingType"].any_as_text().upper() == "STREAMING"
    for entry in _kept(facets["lineage"])["entries"]:
        if entry["type"].text().upper() == "DATASET":
            _add_lineage(entry, event)


def _kept(facet: Node) -> Node:
    """A facet with `_deleted` says that there is none, which replaces what an earlier event said."""
    return Node({}) if facet["_deleted"].value is True else facet


def _add_lineage(entry: Node, event: Event) -> None:
    """The job's own statement of what makes what. It supersedes `columnLineage`."""
    name = entry.name()
    if (output := next((each for each in event.outputs if each.name == name), None)) is None:
        event.outputs.append(output := DatasetMention(name))
    output.edges = tuple(_lineage_edges(entry))
    sources = {origin.name() for origin in _datasets_among(entry["inputs"])} | {edge.source for edge in output.edges}
    event.inputs += map(DatasetMention, sorted(sources.difference(each.name for each in event.inputs)))


def _read_dbt(job_facets: Node, run_facets: Node, event: Event) -> None:
    """One execution of a model is one run, whether it comes as artifacts, as events, or as those events sent again."""
    kind, invocation = job_facets["jobType"]["jobType"].any_as_text(), run_facets["dbt_run"]["invocation_id"].text()
    if invocation and kind == "TEST":
        event.outputs = []  # it names a table for its failures, which it seldom makes
    if invocation and kind in ("MODEL", "SNAPSHOT") and (node := job_facets["dbt_node"]["unique_id"].text()):
        event.sent_run_id, event.run_id = event.run_id, dbt_run_id(invocation, node)
        for output in event.outputs:  # dbt-ol takes an ephemeral model's CTE for a table
            output.edges = output.edges and tuple(e for e in output.edges if "__dbt__cte__" not in e.source.name)
        event.is_from_artifacts = bool(run_facets[FROM_ARTIFACTS])


def dbt_run_id(invocation: str, node: str) -> str:
    return f"{node}@{invocation}"


def _read_run_facets(facets: Node, event: Event) -> None:
    if facet := facets["executionParameters"]:
        stated = (each for each in facet["parameters"] if each["value"])
        event.parameters = {each["key"].required_text(): each["value"].any_as_text() for each in stated}
    event.run_tags = _tags(facets["tags"])
    event.parent_run_id = (facets["parent"] or facets["parentRun"])["run"]["runId"].any_as_text() or None
    event.error = shortened(facets["errorMessage"]["message"].any_as_text(), MAX_MESSAGE_LENGTH) or None
    if failure := facets["extractionError"]:
        reasons = [each["errorMessage"].any_as_text() for each in failure["errors"]]
        event.unknown = [f"The emitter says: {shortened(each, MAX_MESSAGE_LENGTH)}" for each in reasons]
        if not reasons and failure["failedTasks"].value:
            event.unknown = ["The emitter could not work out all of the lineage."]


def _read_sequence(facets: Node, event: Event) -> None:
    number = facets[SEQUENCE]["number"].value
    if type(number) is int and 0 < number < 2**63 and (sender := facets[SEQUENCE]["sender"].any_as_text()):
        event.sequence = sender, number


def _dataset(node: Node) -> DatasetMention:
    if not (facets := node["facets"]) or facets.value == {}:
        return DatasetMention(node.name())
    mention = DatasetMention(node.name(), tags=_tags(facets["tags"]))
    if version := facets["version"]:
        text = _kept(version)["datasetVersion"].text().strip()
        mention.version = text.lower() if SNAPSHOT_NAME.fullmatch(text.lower()) else text
    if schema := facets["schema"]:
        mention.fields = read_fields(_kept(schema)["fields"])
        mention.nested = tuple(_nested(_kept(schema)["fields"], ""))
    names = (Name(each["namespace"].text(), each["name"].text()) for each in _kept(facets["symlinks"])["identifiers"])
    mention.other_names = tuple(sorted({name for name in names if all(map(str.strip, name))} - {mention.name}))
    if lineage := facets["lineage"]:
        mention.edges = tuple(_lineage_edges(_kept(lineage)))
    elif lineage := facets["columnLineage"]:
        mention.edges = _edges(_kept(lineage))
    return mention


def read_fields(fields: Node) -> tuple[Field, ...]:
    types: dict[str, str] = {}
    for each in fields:
        name = each["name"].text()
        types[name] = types.get(name) or each["type"].any_as_text()
    return tuple(Field(name, kind) for name, kind in types.items() if name)


def _nested(fields: Node, within: str) -> Iterator[str]:
    for each in fields:
        if name := each["name"].text():
            yield from [within + name] if within else []
            yield from _nested(each["fields"], f"{within}{name}.") if each["fields"] else []


def _tags(facet: Node) -> tuple[Tag, ...] | None:
    return read_tags(_kept(facet)["tags"]) if facet else None


def read_tags(tags: Node) -> tuple[Tag, ...]:
    return tuple(sorted({Tag(tag["key"].text(), tag["field"].text(), tag["value"].any_as_text()) for tag in tags}))


def _edges(lineage: Node) -> tuple[Edge, ...]:
    if (edges := regular_edges(lineage["fields"].value)) is None:
        edges = tuple(_edges_read_carefully(lineage["fields"]))
    into_all = tuple(edge for origin in lineage["dataset"] for edge in _edges_from(origin, None, "", ""))
    return edges + into_all if into_all else edges


def _edges_read_carefully(fields: Node) -> Iterator[Edge]:
    for target, stated in fields.members():
        # The old form describes the column as a whole.
        subtype, expression = stated["transformationType"].text(), stated["transformationDescription"].text()
        for origin in stated["inputFields"]:
            yield from _edges_from(origin, target, subtype, expression)


def _lineage_edges(lineage: Node) -> Iterator[Edge]:
    for target, stated in (*lineage["fields"].members(), (None, lineage)):
        for origin in _datasets_among(stated["inputs"]):
            if origin["field"]:
                yield from _edges_from(origin, target, "", "")


def _datasets_among(origins: Node) -> Iterator[Node]:
    return (origin for origin in origins if origin["type"].text().upper() != "JOB")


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
