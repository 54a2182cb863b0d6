"""Reads the owners and descriptions in dbt's manifest as OpenLineage facets."""

from typing import Any

from lineage_app.formats.catalog import COLUMNS_FACET
from tieout_engine.formats.nodes import Node

Facets = dict[str, Any]


def job_facets(node: Node, manifest: Node) -> Facets:
    """Returns a node's description, and its `meta.owner` or else its group."""
    facets = {"ownership": _ownership(_own(node) or _of_group(node, manifest)), "documentation": _documentation(node)}
    return {name: facet for name, facet in facets.items() if facet}


def dataset_facets(node: Node, manifest: Node) -> Facets:
    stated = {name: _ownership(_own(each)) | _documentation(each) for name, each in node["columns"].members()}
    columns = {name: each for name, each in stated.items() if each}
    return job_facets(node, manifest) | ({COLUMNS_FACET: {"columns": columns}} if columns else {})


def _own(node: Node) -> list[str]:
    """Returns the names in `meta.owner`. A source's table has its source's, unless it names its own."""
    metas = node["config"]["meta"], node["meta"], node["source_meta"]
    return next(filter(None, (_names(meta["owner"].value) for meta in metas)), [])


def _of_group(node: Node, manifest: Node) -> list[str]:
    if not (name := (node["group"] or node["config"]["group"]).text()):
        return []
    owners = (group["owner"].value for _, group in manifest["groups"].members() if group["name"].text() == name)
    return [f"team:{name}", *_names(next(owners, None))]


def _names(owner: object) -> list[str]:
    """Returns the names in a text, a list, or an object with an `email` or a `name`. `meta` can hold anything."""
    if isinstance(owner, dict):
        return _names(owner.get("email")) or _names(owner.get("name"))
    if isinstance(owner, list):
        return [name for each in owner for name in _names(each)]
    return [owner] if isinstance(owner, str) and owner.strip() else []


def _ownership(names: list[str]) -> Facets:
    return {"owners": [{"name": name} for name in names]} if names else {}


def _documentation(node: Node) -> Facets:
    return {"description": text} if (text := node["description"].text().strip()) else {}
