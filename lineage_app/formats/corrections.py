"""Reads a correction as the journal keeps it. It then goes into the graph as an event does."""

from datetime import datetime
from typing import Any

from lineage_app.formats.events import DatasetMention, Edge, Event
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.times import read_time

JOIN, SPLIT, MANUAL_HOP, RETIRE, RULE = "join", "split", "manual_hop", "retire", "rule"


def manual_run_id(correction_id: int) -> str:
    return f"manual-{correction_id}"


def correction_id_of(run_id: str) -> int:
    return int(run_id.removeprefix("manual-"))


def read_correction(document: dict[str, Any], *, received_at: datetime) -> Event:
    root = Node(document)
    kind = root["kind"].text()
    event = Event(received_at, "MEND", is_undone=root["is_undone"].value is True)
    if kind in (JOIN, SPLIT):
        names = root["dataset"].name(), root["other"].name()
        event.joins, event.splits = (names, None) if kind == JOIN else (None, names)
        event.inputs = [DatasetMention(name) for name in names]
        return event
    event.job = root["job"].name()
    if kind == RETIRE:
        event.retires = True
        return event
    if kind == RULE:
        rule: dict[str, object] = {name: root[name].text() for name in ("sql", "dialect", "approved_by")}
        event.adds_rule = root["fingerprint"].text(), rule | {"proposal_id": root["id"].value}
        return event
    event.type, event.is_manual = "ABORT" if event.is_undone else "RUN_LOG", True
    event.run_id, event.time = manual_run_id(root["id"].value), read_time(root["done_at"].text(), field="done_at")[0]
    event.parameters = {name: value.text() for name, value in root["parameters"].members()}
    event.inputs = [DatasetMention(each.name(), each["snapshot"].text() or None) for each in root["inputs"]]
    edges = tuple(
        Edge(each["dataset"].name(), each["source"].text(), each["target"].text(), True, "by hand", "")
        for each in root["columns"]
    )
    event.outputs = [DatasetMention(root["dataset"].name(), root["snapshot"].text() or None, edges=edges)]
    return event
