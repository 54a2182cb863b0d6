"""Reads dbt's manifest and results, cut down to what the server needs."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from tieout_client.files import BadFile, read_text

MANIFEST, RESULTS = "manifest.json", "run_results.json"
# What `tieout-client dbt` adds: the snapshots that it took before and after the build.
FROZEN = "tieout.json"
# `dbt docs generate` and `dbt compile` write results too, and build nothing.
BUILD_COMMANDS = ("build", "run", "snapshot", "retry")
COMMANDS = (*BUILD_COMMANDS, "test")
Node = dict[str, Any]
TABLE_TYPES = ("model", "snapshot", "seed", "source")
# How the id of an `on-run-start` or `on-run-end` hook starts.
HOOK = "operation."
_TEST = "test."
_CALL = re.compile(r"""\b(\w+)(?:\s*\(|['"])""")
_VARIABLE = re.compile(r"""\bvar\s*\(\s*['"]([^'"]+)""")
# These adapters extend another, and dbt falls back on that one's macros.
_PARENT_ADAPTERS = {"redshift": "postgres", "databricks": "spark", "sqlserver": "fabric", "synapse": "fabric"}
ERROR_KIND = re.compile(r"(Compilation|Database|Runtime) Error")


def read_artifact(path: Path, must_have: str) -> Node:
    try:
        document = json.loads(read_text(path))
    except ValueError as error:
        raise BadFile(f"{path} is not JSON: {error}.") from error
    if not (isinstance(document, dict) and isinstance(document.get(must_have), dict)):
        raise BadFile(f"{path} has no `{must_have}`, so it is not that artifact of dbt's.")
    return document


def read_manifest(path: Path) -> Node:
    """Reads a manifest without its docs, its tests' SQL and the macros that no table or hook uses."""
    manifest = read_artifact(path, "nodes")
    nodes = {key: node for key, node in manifest["nodes"].items() if key.partition(".")[0] in TABLE_TYPES}
    # Only as written: a compiled hook can hold a secret, or an error that quotes a row.
    hooks = {key: _only(node, "raw_code", "tags") for key, node in manifest["nodes"].items() if key.startswith(HOOK)}
    tests = {key: _test(node) for key, node in manifest["nodes"].items() if key.startswith(_TEST)}
    macros = manifest.get("macros") or {}
    every = nodes | macros
    called = [*nodes, *macros_called(_hooks_as_written(nodes | hooks), macros)]
    adapter = (manifest.get("metadata") or {}).get("adapter_type") or ""
    for kind in {(node.get("config") or {}).get("materialized") or "" for node in nodes.values()}:
        called += custom_materializations(kind, adapter, macros)
    used = sorted(with_all_upstream(every, called, through="macros") - nodes.keys())
    return {
        "metadata": manifest.get("metadata"),
        "nodes": nodes | hooks | tests,
        "sources": manifest.get("sources") or {},
        "groups": {key: _only(group, "name", "owner") for key, group in (manifest.get("groups") or {}).items()},
        "macros": {key: _only(every[key], "unique_id", "macro_sql", "depends_on") for key in used},
    }


def _test(node: Node) -> Node:
    return _only(node, "name", "column_name", "attached_node") | {
        "depends_on": _only(node.get("depends_on") or {}, "nodes"),
        "config": _only(node.get("config") or {}, "severity"),
        "test_metadata": _only(node.get("test_metadata") or {}, "name"),
    }


def _hooks_as_written(nodes: dict[str, Node]) -> str:
    of_project = [node.get("raw_code") or "" for key, node in nodes.items() if key.startswith(HOOK)]
    return "\n".join(of_project + [code for node in nodes.values() for code in _own_hooks(node)])


def _own_hooks(node: Node) -> Iterator[str]:
    config = node.get("config") or {}
    for hooks in filter(None, map(config.get, ("pre-hook", "post-hook", "sql_header"))):
        for hook in hooks if isinstance(hooks, list) else [hooks]:
            yield str(hook.get("sql") if isinstance(hook, dict) else hook)


def macros_called(code: str, macro_ids: Iterable[str]) -> list[str]:
    """Returns the macros that a hook may call, by name or through `adapter.dispatch`.

    dbt's own list has only the calls that were made, so it differs between compiling and building.
    """
    names = set(_CALL.findall(code))
    return sorted(key for key in macro_ids if {key.rpartition(".")[2], key.rpartition("__")[2]} & names)


def built_in_prefixes(adapter: str) -> tuple[str, ...]:
    """Returns how the ids of dbt's own macros start, and those of its adapter's."""
    return "macro.dbt.", *(f"macro.dbt_{name}." for name in _with_parent(adapter))


def custom_materializations(kind: str, adapter: str, macro_ids: Iterable[str]) -> list[str]:
    """Returns the macros of the project and its packages that define this materialization, or override dbt's."""
    names = tuple(f".materialization_{kind}_{name}" for name in ("default", *_with_parent(adapter)))
    return sorted(key for key in macro_ids if key.endswith(names) and not key.startswith(built_in_prefixes(adapter)))


def _with_parent(adapter: str) -> set[str]:
    return {adapter, _PARENT_ADAPTERS.get(adapter, adapter)}


def variables_read(code: str) -> set[str]:
    return set(_VARIABLE.findall(code))


def variables_around_models(manifest: Node) -> set[str]:
    """Returns the variables that the hooks and macros in a cut-down manifest read."""
    macros = (macro.get("macro_sql") or "" for macro in manifest["macros"].values())
    return variables_read("\n".join([_hooks_as_written(manifest["nodes"]), *macros]))


def read_results(path: Path) -> Node:
    """Reads dbt's results without the warehouse's messages, which may quote a row. Of an error, it keeps the kind."""
    results = read_artifact(path, "args")
    return {
        "metadata": _only(results.get("metadata") or {}, "invocation_id", "generated_at"),
        "args": _only(results["args"], "which", "vars", "full_refresh"),
        "results": [
            _only(each, "unique_id", "status", "timing", "compiled_code")
            | {"message": kind[0] if (kind := ERROR_KIND.match(each.get("message") or "")) else None}
            for each in results.get("results", ())
        ],
    }


def _only(node: Node, *names: str) -> Node:
    return {name: node[name] for name in names if name in node}


def edited_since(manifest: Node, project: Path) -> Iterator[Path]:
    """Yields the files of the models in a project that have changed since the manifest was made."""
    own = (manifest["metadata"] or {}).get("project_name")
    for node in manifest["nodes"].values():
        if node.get("resource_type") == "model" and node.get("package_name") == own and node.get("raw_code"):
            file = project / node.get("original_file_path", "")
            if file.is_file() and read_text(file).split() != node["raw_code"].lstrip("\ufeff").split():
                yield file


def views_left_out(tables: dict[str, Node], results: Node) -> list[str]:
    """Returns the unbuilt views that a built model read. Their rows follow the sources, with no run to say so."""
    built = {each["unique_id"] for each in results.get("results", ()) if each["status"] == "success"}
    behind = with_all_upstream(tables, built) - built
    return sorted(tables[key]["name"] for key in behind if tables[key]["config"].get("materialized") == "view")


def tables_of(manifest: Node) -> dict[str, Node]:
    nodes = manifest["nodes"] | manifest["sources"]
    return {key: node for key, node in nodes.items() if not key.startswith((HOOK, _TEST))}


def name_parts(node: Node) -> tuple[str, str, str]:
    return node["database"], node["schema"], node.get("alias") or node.get("identifier") or node["name"]


def table_name(node: Node) -> str:
    return ".".join(filter(None, name_parts(node)))


def is_tagged(node: Node) -> bool:
    """Returns whether a node has the scope tag, or is marked as a report's line."""
    holders = [node, *node.get("columns", {}).values()]
    holders += [each.get("config") or {} for each in holders]
    stated = {key for each in holders for key in (*(each.get("tags") or ()), *(each.get("meta") or ()))}
    return not stated.isdisjoint(("regulatory_scope", "line"))


def with_all_upstream(tables: dict[str, Node], start: Collection[str], *, through: str = "nodes") -> set[str]:
    """Returns the ids in `start`, and those of all that they depend on."""
    found, waiting = set(), list(start)
    while waiting:
        if (key := waiting.pop()) in tables and key not in found:
            found.add(key)
            waiting += tables[key].get("depends_on", {}).get(through, ())
    return found
