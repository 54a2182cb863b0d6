"""Works out a version for a dbt model that leaves no compiled SQL: a Python model, or a microbatch one."""

from tieout_engine.digests import digest_of
from tieout_engine.formats.nodes import Node

PREFIX = "dbt-code."
_NOT_LOGIC = ("access", "docs", "grants", "group", "meta", "persist_docs", "tags")


def is_microbatch(node: Node) -> bool:
    return node["config"]["incremental_strategy"].text() == "microbatch"


def code_version(node: Node, manifest: Node) -> str:
    """Returns a digest of the model's code and configuration, and of the macros and ephemeral models that it uses."""
    parts: dict[str, object] = {}
    waiting = [node]
    while waiting:
        each = waiting.pop()
        if (unique_id := each["unique_id"].text()) in parts:
            continue
        if each is node or each["macro_sql"] or each["config"]["materialized"].text() == "ephemeral":
            config = {name: value.any_as_text() for name, value in each["config"].members() if _is_logic(name, value)}
            parts[unique_id] = (each["macro_sql"] or each["raw_code"]).text().splitlines(), sorted(config.items())
            used = (name.text() for kind in ("nodes", "macros") for name in each["depends_on"][kind])
            waiting += (
                manifest["nodes"][name] or manifest["sources"][name] or manifest["macros"][name] for name in used
            )
        else:
            parts[unique_id] = each["config"]["event_time"].text()  # dbt filters each batch's input by it
    return PREFIX + digest_of(sorted(parts.items()))[:16]


def _is_logic(name: str, value: Node) -> bool:
    return name not in _NOT_LOGIC and value.value not in (None, [], {})
