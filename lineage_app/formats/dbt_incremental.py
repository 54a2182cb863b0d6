"""Spells out what dbt does with an incremental model's rows, which its compiled SQL only selects."""

import json
import re

from sqlglot import exp

from tieout_engine import memory
from tieout_engine.backends.base import LimitReached
from tieout_engine.formats.nodes import Node
from tieout_engine.sql.dbt import NEW_ROWS
from tieout_engine.sql.parser import Declined, parse, sqlglot_dialect

_STRATEGIES = ("", "default", "append", "delete+insert", "merge")
_OPTIONS = ("incremental_predicates", "predicates", "merge_", "partition_by")


def is_incremental(node: Node) -> bool:
    return node["config"]["materialized"].text() == "incremental"


def has_known_strategy(node: Node) -> bool:
    has_options = any(name.startswith(_OPTIONS) and value.value for name, value in node["config"].members())
    return node["config"]["incremental_strategy"].text() in _STRATEGIES and not has_options


def unique_key(node: Node) -> list[str]:
    """Returns the names of the key's columns, or none if any part of it is an expression."""
    parts = _key_parts(node, "")
    return [each.name for each in parts] if all(isinstance(each, exp.Column) for each in parts) else []


def _key_parts(node: Node, dialect: str) -> list[exp.Expr]:
    """Parses a model's `unique_key`, which dbt pastes in as SQL: columns or expressions, with commas between."""
    key = node["config"]["unique_key"]
    written = ", ".join(each.text() for each in key) if isinstance(key.value, list) else key.text()
    try:
        with memory.limited():
            [query] = parse(f"SELECT {written}", dialect or ("mysql" if "`" in written else ""))
    except (Declined, LimitReached, ValueError):
        return [exp.var(written)]
    return [
        part for each in query.expressions for part in (each.expressions if isinstance(each, exp.Tuple) else [each])
    ]


def _of(table: str, part: exp.Expr, dialect: str) -> str:
    whole = exp.paren(part)
    for column in whole.find_all(exp.Column):
        column.set("table", exp.to_identifier(table))
    return (whole.this if isinstance(part, exp.Column) else whole).sql(sqlglot_dialect(dialect))


def options(node: Node) -> str:
    """Returns the settings that say how a model's rows are added, as JSON."""
    names = ("incremental_strategy", "unique_key", *_OPTIONS)
    chosen = {name: value.value for name, value in node["config"].members() if name.startswith(names) and value.value}
    return json.dumps(chosen, sort_keys=True, default=str)


def branch(node: Node) -> str:
    """Returns the part of a model's template that the SQL of a first build leaves out."""
    code = node["raw_code"].text()
    if (start := code.find("is_incremental")) < 0:
        return ""
    end = max((each.start() for each in re.finditer(r"%}", code)), default=0)
    return " ".join(code[start : end if end > start else None].split())


def as_script(node: Node, sql: str, dialect: str) -> str:
    """Returns the script that adds a model's new rows to its table, replacing those with the same key."""
    table = node["relation_name"].text()
    statements = [f"CREATE TEMPORARY TABLE {NEW_ROWS} AS (\n{sql.strip().rstrip(';')}\n)"]
    if (key := _key_parts(node, dialect)) and node["config"]["incremental_strategy"].text() != "append":
        same = " AND ".join(f"{_of('kept', part, dialect)} = {_of('fresh', part, dialect)}" for part in key)
        statements.append(f"DELETE FROM {table} AS kept USING {NEW_ROWS} AS fresh WHERE {same}")
    statements.append(f"INSERT INTO {table}{' BY NAME' * (dialect == 'duckdb')} SELECT * FROM {NEW_ROWS}")
    return ";\n".join(statements)
