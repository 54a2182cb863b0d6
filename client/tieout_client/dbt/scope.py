"""Chooses which of a project's tables to snapshot."""

import hashlib
import json
import logging
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from tieout_client.api import ServerRefused, ServerUnreachable
from tieout_client.dbt import artifacts
from tieout_client.dbt.artifacts import Node
from tieout_client.emit.outbox import Destination

WAIT_SECONDS = 5

logger = logging.getLogger("tieout_client")


class Scope(NamedTuple):
    needed: dict[str, Node]
    # All the others, if the server has not said what is in scope. A report may have been defined on any of them.
    in_doubt: dict[str, Node]


def tables_in_scope(manifest: Node, namespace: str, also: Collection[str], destination: Destination) -> Scope:
    """Returns the tables that are tagged, named in `also` or in scope on the server, and all that they come from."""
    tables = artifacts.tables_of(manifest)
    names = sorted(map(artifacts.table_name, tables.values()))
    known, is_current = _ask_server(namespace, names, manifest, destination)
    for name in set(also).difference(node["name"] for node in tables.values()):
        logger.warning("The project has no model %s.", name)
    start = [
        key
        for key, node in tables.items()
        if artifacts.is_tagged(node) or node["name"] in also or artifacts.table_name(node) in known
    ]
    needed = _with_upstream(tables, start)
    unsure = () if is_current else [key for key, node in tables.items() if node["resource_type"] != "source"]
    return Scope(needed, {key: node for key, node in _with_upstream(tables, unsure).items() if key not in needed})


def _with_upstream(tables: dict[str, Node], start: Collection[str]) -> dict[str, Node]:
    wanted = sorted(artifacts.with_all_upstream(tables, start))
    return {key: tables[key] for key in wanted if tables[key]["config"].get("materialized") != "ephemeral"}


def _ask_server(namespace: str, names: list[str], manifest: Node, destination: Destination) -> tuple[set[str], bool]:
    """Returns the tables in scope, and whether the server has just said so. If not, that is its last answer."""
    project = hashlib.sha256(f"{namespace} {manifest['metadata']['project_name']}".encode()).hexdigest()[:16]
    spool, answers = destination.outbox.spool, []
    remembered = spool.folder / f"scope-{project}.json"

    def ask() -> None:
        with suppress(ServerRefused, ServerUnreachable, OSError):
            answers.append(destination.api.send("POST", "/scope/datasets", {"namespace": namespace, "names": names}))
            spool.write(remembered, json.dumps(answers[0]).encode())

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(WAIT_SECONDS)
    if not (is_current := bool(answers)):
        logger.warning("Tieout has not said what is in scope, so every model gets a snapshot.")
        with suppress(OSError, ValueError):
            answers.append(json.loads(remembered.read_bytes()))
    return set(answers[0].get("in_scope", ())) if answers else set(), is_current
