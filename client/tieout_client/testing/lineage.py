"""Fetches a job's last run from the server."""

import json
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from tieout_client.api import ServerRefused
from tieout_client.emit.client import Client
from tieout_client.emit.spool import EntryKind, Spool, kind_of

WAIT_SECONDS = 120


class Dataset(NamedTuple):
    namespace: str
    name: str
    snapshot: str = ""


class Edge(NamedTuple):
    dataset: Dataset
    column: str
    into: str
    # Whether the value flows, or else only filters, joins or groups.
    is_direct: bool


@dataclass(frozen=True)
class Lineage:
    job: str
    run_id: str
    state: str
    transform_version: str
    fingerprint: str
    sql: str
    parameters: dict[str, str]
    inputs: list[Dataset]
    outputs: list[Dataset]
    # Where its inputs come from in the end.
    sources: list[Dataset]
    edges: list[Edge]
    # What could not be worked out of its column lineage.
    unknown: list[str]
    in_scope: bool
    approved_by: str
    # How it differs from the job's last approved version, in sentences.
    changes: list[str]
    # The part of that which is about what it reads. None where no version is approved.
    input_changes: list[str] | None
    # Each has its `kind` and `message`.
    findings: list[dict[str, Any]]
    # The latest for each output, with its `status` and `reason`.
    replays: list[dict[str, Any]]


def get_lineage(job: str, namespace: str = "", *, client: Client | None = None, wait: float = WAIT_SECONDS) -> Lineage:
    """Returns a job's last run. It sends what is spooled first, and waits for the server to finish with it.

    It never gives an earlier run in place of one that is on its way. Raises LookupError for a job that has not run,
    or whose latest events were refused.
    """
    client, deadline = client or Client(), time.monotonic() + wait
    if not client.flush(wait):
        raise client._destination.outbox.sender.problem or TimeoutError(f"The spool was not sent in {wait} seconds.")
    query = {"name": job, "namespace": namespace, "or_model": "true"}
    while True:
        try:
            reply = client._destination.api.send("GET", f"/last-run?{urlencode(query)}&wait=true")
        except ServerRefused as refusal:
            raise (LookupError(str(refusal)) if refusal.status in (404, 409) else refusal) from None
        if not reply["pending"]:
            _check_none_refused(client._destination.outbox.spool, reply)
            return _lineage(reply)
        if time.monotonic() > deadline:
            raise TimeoutError(f"After {wait} seconds, Tieout is still working on {job}.")
        query["since"] = reply["since"]
        time.sleep(0.2)


def _lineage(reply: dict[str, Any]) -> Lineage:
    datasets = {side: [Dataset(**each) for each in reply[side]] for side in ("inputs", "outputs", "sources")}
    edges = [
        Edge(Dataset(origin["namespace"], origin["name"]), origin["field"], edge["to"]["field"], edge["is_direct"])
        for edge in reply["column_edges"]
        for origin in [edge["from"]]
    ]
    given = datasets | {"job": reply["job"]["name"], "edges": list(dict.fromkeys(edges))}
    return Lineage(**{name: reply.get(name) for name in Lineage.__dataclass_fields__} | given)  # type: ignore[arg-type]


def _check_none_refused(spool: Spool, run: dict[str, Any]) -> None:
    """Raises LookupError if the spool has a refused entry that may be about the job and is no older than `run`."""
    job, began = run["job"]["name"], run["started_at"] or run["ended_at"]
    since = datetime.fromisoformat(began).timestamp() * 1e9 if began else 0
    for entry in sorted(spool.refused.glob("[0-9]*-*"), reverse=True):
        if int(entry.name.partition("-")[0]) >= since and _may_be_about(entry, job):
            raise LookupError(
                f"Tieout refused lineage that may be of the last run of {job}. {entry}.txt has the reason. "
                "Correct that, and run the job again."
            )


def _may_be_about(entry: Path, job: str) -> bool:
    if kind_of(entry) == EntryKind.DBT:
        return job.count(".") >= 3  # DATABASE.SCHEMA.PROJECT.MODEL
    if kind_of(entry) != EntryKind.EVENT:
        return False
    try:
        return bool(json.loads(entry.read_bytes())["job"]["name"] == job)
    except (ValueError, LookupError, TypeError):
        return True
