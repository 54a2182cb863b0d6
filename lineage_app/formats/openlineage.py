"""Reads an OpenLineage event.

Raises BadInput, naming the field, if its type, its time or one of its names cannot be understood. A part of a facet
that cannot be understood is left out, and the event says so.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

from lineage_app.formats import catalog
from lineage_app.formats.column_lineage import fast_edges
from lineage_app.formats.events import SNAPSHOT_NAME, DatasetMention, Edge, Event, Lifecycle, Script, Tag
from lineage_app.formats.platforms import is_local_name
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.formats.assertions import read_assertions
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.times import read_time
from tieout_engine.names import Field, Name
from tieout_engine.text import quoted, shortened

T = TypeVar("T")
EVENT_TYPES = ("START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER")
# Run facets of Tieout's own.
SEQUENCE, FROM_ARTIFACTS = "tieout_sequence", "tieout_dbtArtifacts"
MAX_MESSAGE_LENGTH = 2000
MAX_PARTS_NAMED = 5


class ErrorCollector:
    """Catches BadInput as a context manager, notes it, and goes on after the block."""

    def __init__(self) -> None:
        self._problems: dict[str, None] = {}

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if is_skipped := isinstance(error, BadInput):
            self._problems[str(error)] = None
        return is_skipped

    def each(self, array: Node, read: Callable[[Node], T]) -> list[T]:
        """Returns the items that can be read."""
        items = []
        with self:
            for item in array:
                with self:
                    items.append(read(item))
        return items

    def stated(self, array: Node, read: Callable[[Node], T]) -> list[T] | None:
        """Returns the items that can be read, or None if none can. An empty list would undo an earlier event."""
        return self.each(array, read) or (None if array.value else [])

    @property
    def notes(self) -> list[str]:
        notes = [f"Left out {problem}" for problem in self._problems]
        if (more := len(notes) - MAX_PARTS_NAMED) > 0:
            notes[MAX_PARTS_NAMED:] = [f"Left out {more:,} more."]
        return notes


def read_event(document: dict[str, Any], *, received_at: datetime) -> Event:
    """Returns what an OpenLineage event says. `received_at` stands in for a missing time."""
    root, errors = Node(document), ErrorCollector()
    event = Event(received_at, root["eventType"].text().strip().upper())
    if event.type and event.type not in EVENT_TYPES:
        raise root["eventType"].complaint(f"{quoted(event.type)} is not one of {', '.join(EVENT_TYPES)}.")
    _read_time(root["eventTime"], event)
    with errors:
        _read_sequence((root["run"] or root["job"] or root["dataset"])["facets"], event)
    if root["dataset"] and not root["job"]:
        event.type, event.inputs = "DATASET", [_dataset(root["dataset"], errors)]
    else:
        _read_job(root, event, errors)
        _read_run(root, event, errors)
    event.assertions = read_assertions(root, errors)
    event.left_out = errors.notes
    return event


def check_event(document: dict[str, Any]) -> None:
    """Raises what `read_event` would, without the cost of reading the facets."""

    def without_facets(part: object) -> object:
        if isinstance(part, list):
            return list(map(without_facets, part))
        return part | {"facets": None} if isinstance(part, dict) else part

    read_event({name: without_facets(part) for name, part in document.items()}, received_at=datetime.now(UTC))


def _read_job(root: Node, event: Event, errors: ErrorCollector) -> None:
    event.job = root["job"].name()
    event.inputs = [_dataset(dataset, errors) for dataset in root["inputs"]]
    event.outputs = [_dataset(dataset, errors) for dataset in root["outputs"]]
    _move_lineage_from_inputs(event)
    _read_job_facets(root["job"]["facets"], event, errors)


def _read_run(root: Node, event: Event, errors: ErrorCollector) -> None:
    if root["run"]:
        event.run_id, event.type = root["run"]["runId"].required_text(), event.type or "OTHER"
        _read_run_facets(root["run"]["facets"], event, errors)
        with errors:
            _read_dbt(root["job"]["facets"], root["run"]["facets"], event)
    elif event.type:
        event.run_id = "derived-" + digest_of(event.job, event.time)[:24]
        event.assumptions.append("The event names no run, so its id was derived from the job and the time.")
    else:
        event.type = "JOB"


def _read_time(node: Node, event: Event) -> None:
    if not node:
        event.assumptions.append("The event has no time, so the time of its receipt was taken.")
        return
    event.time, zone_assumed = read_time(node.text(), field=node.path)
    if zone_assumed:
        event.assumptions.append("The event's time names no zone, so UTC was assumed.")


def _read_job_facets(facets: Node, event: Event, errors: ErrorCollector) -> None:
    with errors:
        if sql := facets["sql"]:
            event.script = Script(_live(sql)["query"].text(), _live(sql)["dialect"].any_as_text())
    with errors:
        if location := facets["sourceCodeLocation"]:
            event.declared_version = _live(location)["version"].text()
    with errors:
        event.job_tags = _tags(facets["tags"], errors)
    event.job_notes = catalog.notes_in(facets, errors)
    with errors:
        event.is_streaming = facets["jobType"]["processingType"].any_as_text().upper() == "STREAMING"
    with errors:
        errors.each(_live(facets["lineage"])["entries"], lambda entry: _add_lineage(entry, event, errors))


def _live(facet: Node) -> Node:
    """Returns a facet, or an empty one if it is marked `_deleted`, which replaces what an earlier event said."""
    return Node({}) if facet["_deleted"].value is True else facet


def _add_lineage(entry: Node, event: Event, errors: ErrorCollector) -> None:
    """Adds the edges of an entry in the job's `lineage` facet, which supersedes `columnLineage`."""
    if entry["type"].text().upper() != "DATASET":
        return
    name = entry.name()
    if (output := next((each for each in event.outputs if each.name == name), None)) is None:
        event.outputs.append(output := DatasetMention(name))
    output.edges = tuple(_lineage_edges(entry, errors))
    sources = {name for name, _ in _datasets_among(entry["inputs"], errors)} | {edge.source for edge in output.edges}
    event.inputs += map(DatasetMention, sorted(sources.difference(each.name for each in event.inputs)))


def _read_dbt(job_facets: Node, run_facets: Node, event: Event) -> None:
    """Gives a dbt model's run one id, whether it comes as artifacts, as events, or as those events sent again."""
    kind, invocation = job_facets["jobType"]["jobType"].any_as_text(), run_facets["dbt_run"]["invocation_id"].text()
    if invocation and kind == "TEST":
        event.outputs = []  # it names a table for its failures, which it seldom makes
        # dbt-ol dates these by when it sends them, so their time does not say which build they tested.
        tested = job_facets["dbt_node"]["unique_id"].text()
        if tested.startswith("model.") and event.job and event.job.name.endswith(".build.test"):
            event.tested_run_id = dbt_run_id(invocation, tested)
    if invocation and kind in ("MODEL", "SNAPSHOT") and (node := job_facets["dbt_node"]["unique_id"].text()):
        event.sent_run_id, event.run_id = event.run_id, dbt_run_id(invocation, node)
        for output in event.outputs:  # dbt-ol takes an ephemeral model's CTE for a table
            output.edges = output.edges and tuple(e for e in output.edges if "__dbt__cte__" not in e.source.name)
        event.is_from_artifacts = bool(run_facets[FROM_ARTIFACTS])


def dbt_run_id(invocation: str, node: str) -> str:
    return f"{node}@{invocation}"


def _read_run_facets(facets: Node, event: Event, errors: ErrorCollector) -> None:
    with errors:
        if engine := facets["processing_engine"]:
            event.engine = shortened(f"{engine['name'].any_as_text()} {engine['version'].any_as_text()}".strip(), 100)
    with errors:
        if facet := facets["executionParameters"]:
            event.parameters = dict(filter(None, errors.each(facet["parameters"], _parameter)))
    with errors:
        event.run_tags = _tags(facets["tags"], errors)
    with errors:
        event.parent_run_id = (facets["parent"] or facets["parentRun"])["run"]["runId"].any_as_text() or None
    with errors:
        event.error = shortened(facets["errorMessage"]["message"].any_as_text(), MAX_MESSAGE_LENGTH) or None
    with errors:
        if failure := facets["extractionError"]:
            reasons = errors.each(failure["errors"], lambda each: each["errorMessage"].any_as_text())
            event.unknown = [f"The emitter says: {shortened(each, MAX_MESSAGE_LENGTH)}" for each in reasons]
            if not reasons and failure["failedTasks"].value:
                event.unknown = ["The emitter could not work out all of the lineage."]


def _parameter(node: Node) -> tuple[str, str] | None:
    return (node["key"].required_text(), node["value"].any_as_text()) if node["value"] else None


def _read_sequence(facets: Node, event: Event) -> None:
    number = facets[SEQUENCE]["number"].value
    if type(number) is int and 0 < number < 2**63 and (sender := facets[SEQUENCE]["sender"].any_as_text()):
        event.sequence = sender, number


def _dataset(node: Node, errors: ErrorCollector) -> DatasetMention:
    mention = DatasetMention(name := node.name())
    if not (facets := node["facets"]) or facets.value == {}:
        return mention
    mention.notes = catalog.notes_in(facets, errors)
    with errors:
        mention.tags = _tags(facets["tags"], errors)
    with errors:
        if version := facets["version"]:
            text = _live(version)["datasetVersion"].text().strip()
            mention.version = text.lower() if SNAPSHOT_NAME.fullmatch(text.lower()) else text
    with errors:
        if (schema := facets["schema"]) and (fields := errors.stated(_live(schema)["fields"], _field)) is not None:
            mention.fields = _distinct(fields)
            mention.nested = tuple(_nested(_live(schema)["fields"], "", errors))
    with errors:
        if symlinks := facets["symlinks"]:
            mention.other_names = tuple(sorted(set(errors.each(_live(symlinks)["identifiers"], Node.name)) - {name}))
            mention.local_names = tuple(other for other in mention.other_names if is_local_name(other, name))
    with errors:
        if lineage := facets["lineage"]:
            mention.edges = tuple(_lineage_edges(_live(lineage), errors))
        elif lineage := facets["columnLineage"]:
            mention.edges = _edges(_live(lineage), errors)
    with errors:
        if change := facets["lifecycleStateChange"]:
            mention.lifecycle = _lifecycle(_live(change), node, errors)
    return mention


def _lifecycle(facet: Node, dataset: Node, errors: ErrorCollector) -> Lifecycle:
    change, previous, has_rows = facet["lifecycleStateChange"].text().strip().upper(), None, False
    with errors:
        if change == "RENAME" and facet["previousIdentifier"]:
            previous = facet["previousIdentifier"].name()
    with errors:
        has_rows = bool(dataset["outputFacets"]["outputStatistics"]["rowCount"].value)
    return Lifecycle(change, previous, has_rows)


def read_fields(fields: Node) -> tuple[Field, ...]:
    return _distinct(map(_field, fields))


def _field(node: Node) -> Field:
    return Field(node["name"].text(), node["type"].any_as_text())


def _distinct(fields: Iterable[Field]) -> tuple[Field, ...]:
    types: dict[str, str] = {}
    for name, kind in fields:
        types[name] = types.get(name) or kind
    return tuple(Field(name, kind) for name, kind in types.items() if name)


def _nested(fields: Node, within: str, errors: ErrorCollector) -> Iterator[str]:
    for each in fields:
        with errors:
            if (within or each["fields"]) and (name := each["name"].text()):
                yield from [within + name] if within else []
                yield from _nested(each["fields"], f"{within}{name}.", errors)


def _tags(facet: Node, errors: ErrorCollector) -> tuple[Tag, ...] | None:
    tags = errors.stated(_live(facet)["tags"], _tag) if facet else None
    return None if tags is None else tuple(sorted(set(tags)))


def read_tags(tags: Node) -> tuple[Tag, ...]:
    return tuple(sorted(set(map(_tag, tags))))


def _tag(node: Node) -> Tag:
    return Tag(node["key"].text(), node["field"].text(), node["value"].any_as_text())


def _edges(lineage: Node, errors: ErrorCollector) -> tuple[Edge, ...]:
    if (edges := fast_edges(lineage["fields"].value)) is None:
        edges = tuple(_edges_read_carefully(lineage["fields"], errors))
    into_all = tuple(_edges_from_each(lineage["dataset"], None, "", "", errors))
    return edges + into_all if into_all else edges


def _edges_read_carefully(fields: Node, errors: ErrorCollector) -> Iterator[Edge]:
    with errors:
        for target, stated in fields.members():
            with errors:
                # The old form describes the column as a whole.
                subtype, expression = (stated[f"transformation{each}"].text() for each in ("Type", "Description"))
                yield from _edges_from_each(stated["inputFields"], target, subtype, expression, errors)


def _edges_from_each(
    origins: Node, target: str | None, subtype: str, expression: str, errors: ErrorCollector
) -> Iterator[Edge]:
    for edges in errors.each(origins, lambda origin: list(_edges_from(origin, target, subtype, expression))):
        yield from edges


def _lineage_edges(lineage: Node, errors: ErrorCollector) -> Iterator[Edge]:
    for target, stated in (*lineage["fields"].members(), (None, lineage)):
        with errors:
            for _, origin in _datasets_among(stated["inputs"], errors):
                with errors:
                    yield from _edges_from(origin, target, "", "") if origin["field"] else ()


def _datasets_among(origins: Node, errors: ErrorCollector) -> Iterator[tuple[Name, Node]]:
    named = errors.each(origins, lambda each: None if each["type"].text().upper() == "JOB" else (each.name(), each))
    return filter(None, named)


def _edges_from(origin: Node, target: str | None, subtype: str, expression: str) -> Iterator[Edge]:
    source, field = origin.name(), origin["field"].text()
    transformations = list(origin["transformations"])
    if not transformations:
        yield Edge(source, field, target, target is not None, subtype.lower(), expression)
    for each in transformations:
        is_direct = target is not None and each["type"].text().upper() != "INDIRECT"
        yield Edge(source, field, target, is_direct, each["subtype"].text().lower(), each["description"].text())


def _move_lineage_from_inputs(event: Event) -> None:
    """Moves column lineage from the inputs to the only output. Hand-written events misplace it so."""
    misplaced = tuple(edge for mention in event.inputs for edge in mention.edges or ())
    for mention in event.inputs:
        mention.edges = None
    if misplaced and len(event.outputs) == 1 and event.outputs[0].edges is None:
        event.outputs[0].edges = misplaced
        event.assumptions.append("Column lineage was given on an input, and was taken to describe the output.")
