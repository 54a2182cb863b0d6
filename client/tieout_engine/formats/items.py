"""Reads pipeline reports and item records, as tieout_client writes them and as NPipeline does."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, Any

from msgspec import Struct

from tieout_engine.errors import BadInput
from tieout_engine.formats import json_text
from tieout_engine.formats.event_files import events_in
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.times import read_time
from tieout_engine.item_outcomes import Outcome
from tieout_engine.text import quoted
from tieout_engine.versions import Format

MAX_NODES, MAX_NAME_LENGTH = 500, 1000
_OTHER_SPELLINGS = {"outcomereason": "outcome", "timestamputc": "timestamp", "pipelinename": "pipeline"}
_BODIES = {"inputsnapshot": "before", "outputsnapshot": "after", "data": "data"}
_A_TYPE = re.compile(r"([A-Za-z_]\w*\.)*_*[A-Z]\w{0,200}|", re.ASCII)


_OUTCOMES = {key: each for each in Outcome for key in (str(each.value), each.name.replace("_", "").lower())}


class PipelineNode(Struct):
    id: str
    type: str
    input_type: str
    output_type: str
    kind: str
    dataset: str


class Report(Struct):
    pipeline: str
    pipeline_id: str
    run_id: str
    nodes: list[PipelineNode]
    edges: list[tuple[str, str]]
    # NPipeline states none of these. With item records off, `sample_every` is 0.
    sample_every: int | None
    record_count: int | None
    failed: bool

    @property
    def doubt(self) -> str:
        """Returns why, by the report's own account, its item records cannot prove a hop. It is empty if they may."""
        if self.failed:
            return "The pipeline failed."
        if self.sample_every == 0:
            return "The pipeline ran without item records."
        if self.sample_every not in (None, 1):
            return f"The item records are a sample of one item in {self.sample_every:,}."
        return ""

    def ends(self, kind: str) -> list[PipelineNode]:
        """Returns the sources or the sinks: as the report says, or else the nodes without an edge on that side."""
        inner = {edge[kind == "source"] for edge in self.edges}
        return [node for node in self.nodes if node.kind == kind or (not node.kind and node.id not in inner)]


class Record(Struct):
    """Records what happened to an item at a node. `origin` and `id` name the item, or `id` alone without origins."""

    pipeline_id: str
    origin: str
    id: str
    node: str
    source: str
    at: str
    outcome: int
    is_terminal: bool
    is_truncated: bool
    is_guessed: bool
    retries: int
    parents: list[str]
    parent_origins: list[str]
    output_key: str
    # An exception's type.
    error: str
    # JSON, or empty.
    body: str


def read_report(document: dict[str, Any]) -> Report:
    root = _in_a_known_format(document)
    nodes = [
        PipelineNode(
            _name(each["id"]), *(each[name].text() for name in ("type", "inputtype", "outputtype", "kind", "dataset"))
        )
        for each in map(_normalised, root["nodes"])
    ]
    ids = {node.id for node in nodes}
    if not 0 < len(ids) == len(nodes) <= MAX_NODES:
        raise root["nodes"].complaint(f"Expected 1 to {MAX_NODES} nodes, each with an id of its own.")
    edges = sorted({(each["from"].text(), each["to"].text()) for each in map(_normalised, root["edges"])})
    if unknown := sorted({end for edge in edges for end in edge} - ids):
        raise root["edges"].complaint(f"{quoted(unknown[0])} is not one of the nodes.")
    sample_every = _count(root["sampleevery"]) if "sampleevery" in root.value else None
    names = (_name(root[name]) for name in ("pipeline", "pipelineid", "runid"))
    count = _count(root["recordcount"]) if root["recordcount"] else None
    return Report(*names, nodes, edges, sample_every, count, bool(root["failed"].value))  # type: ignore[call-arg, arg-type]


def records_in(file: IO[bytes]) -> Iterator[tuple[int, Record | BadInput]]:
    """Yields each record of a JSON Lines or JSON array file with its line number, or the error that it has."""
    for found in events_in(file, "records.jsonl"):
        try:
            if found.problem:
                raise BadInput(found.problem)
            yield found.line, _record(_in_a_known_format(json_text.read_object(found.content)))
        except BadInput as problem:
            yield found.line, problem


def _record(root: Node) -> Record:
    if (outcome := _OUTCOMES.get(_normal_key(root["outcome"].text()))) is None:
        raise root["outcome"].complaint("Expected a number from 0 to 7, or a name such as FilteredOut.")
    parents, origins = (_texts(root, name) for name in ("contributorcorrelationids", "contributororigins"))
    if origins and len(origins) != len(parents):
        raise root["contributororigins"].complaint("Expected one for each contributor.")
    node, path, stated = _node(root["nodeid"]), next(iter(root["traversalpath"]), None), root.value
    body = {shown: stated[name] for name, shown in _BODIES.items() if stated.get(name) is not None}
    if not _A_TYPE.fullmatch(error := root["error"].any_as_text()):  # a message may quote the item
        body["error"], error = error, ""
    return Record(
        pipeline_id=_name(root["pipelineid"]),
        origin=root["origin"].text(),
        id=root["correlationid"].text() if root["correlationid"] else _name(root["correlationid"]),
        node=node,
        source=_node(path) if path else node,
        at=read_time(root["timestamp"].text(), field="timestamp")[0].isoformat() if root["timestamp"] else "",
        outcome=outcome.value,
        is_terminal=stated.get("isterminal") is True,
        # Anything but a plain no is a doubt.
        is_truncated=bool(stated.get("truncated")),
        is_guessed=bool(stated.get("guessed")),
        retries=_count(root["retrycount"]),
        parents=parents,
        parent_origins=origins or [""] * len(parents),
        output_key=root["outputkey"].text(),
        error=error[:MAX_NAME_LENGTH],
        body=json.dumps(body) if body else "",
    )


def _in_a_known_format(document: dict[str, Any]) -> Node:
    """Returns a document as a node, and refuses a later format. Format 1 states no number, as in NPipeline."""
    if type(stated := document.get("format")) is int and (objection := Format.ITEMS.objection_to(stated)):
        raise BadInput(f"It {objection}.")
    return _normalised(Node(document))


def _normalised(node: Node) -> Node:
    """Returns the node with its keys normalised, so that snake_case, camelCase and PascalCase read alike."""
    if not isinstance(node.value, dict):
        raise node.complaint("Expected an object.")
    node.value = {_normal_key(name): value for name, value in node.value.items()}
    return node


@lru_cache(maxsize=256)
def _normal_key(name: str) -> str:
    plain = name.replace("_", "").lower()
    return _OTHER_SPELLINGS.get(plain, plain)


def _texts(root: Node, name: str) -> list[str]:
    return [each.text() for each in root[name]] if name in root.value else []


def _name(node: Node) -> str:
    if len(text := node.required_text()) > MAX_NAME_LENGTH:
        raise node.complaint(f"It can have {MAX_NAME_LENGTH:,} characters at most.")
    return text


def _node(node: Node) -> str:
    """Returns a node's id, without the pipeline's id that NPipeline puts before it."""
    pipeline, mark, name = (text := _name(node)).partition("::")
    return name if mark and len(pipeline) in (32, 36) else text


def _count(node: Node) -> int:
    if node and not (type(node.value) is int and 0 <= node.value < 2**53):
        raise node.complaint("Expected a whole number.")
    return int(node.value or 0)
