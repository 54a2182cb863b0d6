"""dbt's manifest and results, cut down to what the server reads."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tieout_client.files import BadFile, read_text

MANIFEST, RESULTS = "manifest.json", "run_results.json"
Node = dict[str, Any]
_TABLES = ("model", "snapshot", "seed", "source")


def read_artifact(path: Path, must_have: str) -> Node:
    try:
        document = json.loads(read_text(path))
    except ValueError as error:
        raise BadFile(f"{path} is not JSON: {error}.") from error
    if not (isinstance(document, dict) and isinstance(document.get(must_have), dict)):
        raise BadFile(f"{path} has no `{must_have}`, so it is not that artifact of dbt's.")
    return document


def read_manifest(path: Path) -> Node:
    """Without macros, tests and docs, which are most of it."""
    manifest = read_artifact(path, "nodes")
    nodes = {key: node for key, node in manifest["nodes"].items() if key.partition(".")[0] in _TABLES}
    return {"metadata": manifest.get("metadata"), "nodes": nodes, "sources": manifest.get("sources") or {}}


def tables_of(manifest: Node) -> dict[str, Node]:
    return {**manifest["nodes"], **manifest["sources"]}


def name_parts(node: Node) -> tuple[str, str, str]:
    return node["database"], node["schema"], node.get("alias") or node.get("identifier") or node["name"]


def table_name(node: Node) -> str:
    return ".".join(filter(None, name_parts(node)))


def is_tagged(node: Node) -> bool:
    """With the scope tag, or as a report's line."""
    holders = [node, *node.get("columns", {}).values()]
    holders += [each.get("config") or {} for each in holders]
    stated = {key for each in holders for key in (*(each.get("tags") or ()), *(each.get("meta") or ()))}
    return not stated.isdisjoint(("regulatory_scope", "line"))


def with_all_upstream(tables: dict[str, Node], start: Collection[str]) -> set[str]:
    found, waiting = set(), list(start)
    while waiting:
        if (key := waiting.pop()) in tables and key not in found:
            found.add(key)
            waiting += tables[key].get("depends_on", {}).get("nodes", ())
    return found
