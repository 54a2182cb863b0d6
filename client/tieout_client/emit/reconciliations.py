"""Reconciles a retired system's last snapshot with the export that pipelines read in its place."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tieout_client.emit import events
from tieout_client.emit.outbox import Destination
from tieout_client.emit.snapshots import Snapshot, freeze

POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Reconciliation:
    id: int
    # "matched" or "differs", or "pending" if the wait ended first.
    state: str
    summary: str

    def __bool__(self) -> bool:
        return self.state == "matched"


def reconcile(
    destination: Destination,
    original: Snapshot,
    export: Snapshot,
    columns: Mapping[str, str],
    ignore: Sequence[str],
    seconds: float,
) -> Reconciliation:
    if not original._key:
        raise ValueError(f"Give {original.name} a `row_key`, by which its rows are matched with the export's.")
    if (original.namespace, original.name) == (export.namespace, export.name):
        raise ValueError("An export needs another name than its original.")
    original = replace(original, system_of_record=True)
    export = replace(export, export_of=export.export_of or f"{original.namespace}/{original.name}")
    outbox, api, deadline = destination.outbox, destination.api, time.monotonic() + seconds
    with outbox.scratch() as folder:
        sides = freeze([original, export], folder)
        for each in sides:
            each.spool(outbox)
            outbox.add_event(events.envelope("DatasetEvent") | {"dataset": each.mention()})
    if not outbox.sender.flush(seconds):
        raise outbox.sender.problem or TimeoutError(f"The snapshots were not sent in {seconds} seconds.")
    left, right = (f"sha256:{each.sha256}" for each in sides)
    asked = {"left": left, "right": right, "key": original._key, "columns": dict(columns), "ignore": list(ignore)}
    address = f"/reconciliations/{api.send('POST', '/reconciliations', asked)['id']}"
    while (reply := api.send("GET", address))["state"] == "pending" and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return Reconciliation(reply["id"], reply["state"], reply["summary"])
