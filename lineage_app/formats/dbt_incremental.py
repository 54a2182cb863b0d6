"""What dbt does with an incremental model's rows. Its compiled SQL only selects them."""

import json
import re

from tieout_engine.formats.nodes import Node

_STRATEGIES = ("", "default", "append", "delete+insert", "merge")
_OPTIONS = ("incremental_predicates", "predicates", "merge_", "partition_by")
_NEW = '"dbt new rows"'


def is_incremental(node: Node) -> bool:
    return node["config"]["materialized"].text() == "incremental"


def has_known_strategy(node: Node) -> bool:
    has_options = any(name.startswith(_OPTIONS) and value.value for name, value in node["config"].members())
    return node["config"]["incremental_strategy"].text() in _STRATEGIES and not has_options


def unique_key(node: Node) -> list[str]:
    key = node["config"]["unique_key"]
    return [each.text() for each in key] if isinstance(key.value, list) else [key.text()] if key.value else []


def options(node: Node) -> str:
    """How its rows are added, as far as that is configured."""
    names = ("incremental_strategy", "unique_key", *_OPTIONS)
    chosen = {name: value.value for name, value in node["config"].members() if name.startswith(names) and value.value}
    return json.dumps(chosen, sort_keys=True, default=str)


def branch(node: Node) -> str:
    """The part of its template that the SQL of a first build leaves out."""
    code = node["raw_code"].text()
    if (start := code.find("is_incremental")) < 0:
        return ""
    end = max((each.start() for each in re.finditer(r"%}", code)), default=0)
    return " ".join(code[start : end if end > start else None].split())


def as_script(node: Node, sql: str, dialect: str) -> str:
    """Turns the table as it was into the table as it is."""
    table = node["relation_name"].text()
    statements = [f"CREATE TEMPORARY TABLE {_NEW} AS (\n{sql.strip().rstrip(';')}\n)"]
    if (key := unique_key(node)) and node["config"]["incremental_strategy"].text() != "append":
        same = " AND ".join(f"kept.{column} = fresh.{column}" for column in key)
        statements.append(f"DELETE FROM {table} AS kept USING {_NEW} AS fresh WHERE {same}")
    statements.append(f"INSERT INTO {table}{' BY NAME' * (dialect == 'duckdb')} SELECT * FROM {_NEW}")
    return ";\n".join(statements)
