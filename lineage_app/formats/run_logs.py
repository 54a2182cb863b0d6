"""Reads a five-part run log. Raises BadInput, naming the field, for one that is not whole."""

from datetime import datetime
from typing import Any

from lineage_app.formats.events import SNAPSHOT_NAME, DatasetMention, Event, Script, Tag
from lineage_app.formats.openlineage import read_fields, read_tags
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.times import read_time
from tieout_engine.tags import STATED_RULE
from tieout_engine.text import quoted, storable

_KNOWN = {
    *("run_id", "job", "transform_version", "input_snapshot", "output_snapshot", "sql", "dialect"),
    *("namespace", "name", "snapshot", "fields", "type", "tags", "key", "field"),
}


def read_run_log(document: dict[str, Any], *, received_at: datetime) -> Event:
    root = Node(document)
    for part in ("run_id", "job", "transform_version", "input_snapshot", "output_snapshot", "parameters"):
        if not root[part]:
            raise root[part].complaint("This field is required.")
    _check_texts(root)
    event = Event(
        time=_time(root["ended_at"]) or received_at,
        type="RUN_LOG",
        run_id=root["run_id"].required_text(),
        job=root["job"].name(),
        inputs=_snapshots(root["input_snapshot"]),
        outputs=_snapshots(root["output_snapshot"]),
        script=Script(root["sql"].text(), root["dialect"].text()) if root["sql"] else None,
        declared_version=root["transform_version"].required_text(),
        parameters={name: value.any_as_text() for name, value in root["parameters"].members() if value},
        job_tags=(Tag(STATED_RULE, "", "true"),) if root[STATED_RULE].value is True else None,
        started_at=_time(root["started_at"]),
    )
    if not root["ended_at"]:
        event.assumptions.append("The run log has no time, so the time of its receipt was taken.")
    return event


def _check_texts(node: Node) -> None:
    """Raises BadInput unless every known part is storable text. A run log can be refused, so none is guessed."""
    if isinstance(node.value, dict):
        for name, member in node.members():
            if member and name in _KNOWN:
                _check_texts(member)
    elif isinstance(node.value, list):
        for item in node:
            _check_texts(item)
    elif not isinstance(node.value, str):
        raise node.complaint("Expected text.")
    elif storable(node.value) != node.value:
        raise node.complaint("It holds a NUL character or half of a surrogate pair.")


def _time(node: Node) -> datetime | None:
    return read_time(node.text(), field=node.path)[0] if node else None


def _snapshots(node: Node) -> list[DatasetMention]:
    return [_snapshot(each) for each in (node if isinstance(node.value, list) else [node])]


def _snapshot(node: Node) -> DatasetMention:
    if not isinstance(node.value, dict):
        return DatasetMention(None, read_version(node))
    return DatasetMention(
        node.name(),
        read_version(node["snapshot"]),
        fields=read_fields(node["fields"]) if node["fields"] else None,
        tags=read_tags(node["tags"]) if node["tags"] else None,
    )


def read_version(node: Node) -> str:
    text = node.required_text().strip()
    for name in (text.lower(), f"sha256:{text.lower()}"):
        if SNAPSHOT_NAME.fullmatch(name):
            return name
    if text.lower().startswith("sha256:"):
        raise node.complaint(f"{quoted(text)} is not a snapshot's name: sha256: is followed by 64 hex digits.")
    return text
