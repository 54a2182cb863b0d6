"""Compiles an Ibis expression to the rule that it states. It is imported only where the pipeline uses Ibis."""

from collections.abc import Mapping
from typing import Any

import ibis
from ibis.expr import operations


def other_tables(expression: Any, known: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the tables that the expression reads besides the known ones, by name."""
    given = {node for frame in known.values() for node in _nodes_of(frame, expression)}
    found = expression.op().find(operations.PhysicalTable, filter=lambda node: node not in given)
    # Ibis names a file or a table in memory at random, which would make each run another version.
    return {
        f"table_{number}" if node.name.startswith("ibis_") else node.name: node.to_expr()
        for number, node in enumerate(found, start=1)
    }


def rule_of(expression: Any, tables: Mapping[str, Any], period: str | None) -> str:
    """Returns the expression as DuckDB's SQL, in which each of the tables has the name that it is given here."""
    replacements = {}
    for dataset, table in tables.items():
        database, _, name = dataset.rpartition(".")
        for node in _nodes_of(table, expression):
            replacements[node] = ibis.table(node.schema, name=name, database=database or None).op()
    # As text, which Tieout knows for the period. MAKE_DATE(2026, 9, 30) would make each quarter another version.
    for literal in expression.op().find(operations.Literal):
        if literal.dtype.is_temporal() and str(literal.value).removesuffix(" 00:00:00") == period:
            replacements[literal] = operations.Cast(ibis.literal(period).op(), literal.dtype)
    return str(ibis.to_sql(expression.as_table().op().replace(replacements).to_expr(), dialect="duckdb"))


def _nodes_of(frame: Any, expression: Any) -> list[Any]:
    """Returns what stands for a frame in the expression. One of another library gets there through `ibis.memtable`."""
    if isinstance(frame, ibis.Expr):
        return [frame.op()]
    return [node for node in expression.op().find(operations.InMemoryTable) if node.data.obj is frame]


def evaluated(expression: Any) -> Any:
    """Runs the expression on its own backend, and returns a table of the result."""
    return ibis.memtable(expression.as_table().to_pyarrow())
