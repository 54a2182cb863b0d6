"""Splits a SELECT, whose names have been resolved, into blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from tieout_engine.sql import expressions, operators
from tieout_engine.sql.blocks import Block, Constants, Select, Source
from tieout_engine.sql.coverage import untraced
from tieout_engine.sql.groups import grouping_sets, plan_groups
from tieout_engine.sql.parser import RESERVED, input_index
from tieout_engine.sql.subqueries import SubqueryPlanner
from tieout_engine.sql.windows import plan_windows

Ctes = Mapping[str, Block]


@dataclass
class Planner:
    # By the index that `resolve` gave each table.
    tables: Sequence[Block]

    def query(self, node: exp.Expr, ctes: Ctes) -> Block:
        if isinstance(node, exp.Values):
            return _constants(node)
        if not isinstance(node, exp.Query):
            raise untraced("a join in parentheses")
        ctes = dict(ctes)
        for cte in node.ctes:
            block = self.query(cte.this, ctes)
            names = cte.alias_column_names
            ctes[cte.alias] = operators.project(block, operators.with_names(block, names)) if names else block
        if isinstance(node, exp.Select):
            return self._select(node, ctes)
        if isinstance(node, exp.SetOperation):
            block = operators.set_operation(node, self.query(node.left, ctes), self.query(node.right, ctes))
        else:
            block = self.query(node.this, ctes)
        keys = _Keys(block.columns, [])
        order = keys.order_of(node)
        if keys.extra:
            raise untraced("LIMIT after a UNION sorted by an expression")
        return operators.apply_limit(block, node, len(block.columns), order)

    def _select(self, select: exp.Select, ctes: Ctes) -> Block:
        if any(output.is_star for output in select.selects):
            raise untraced("SELECT * over columns that share a name")
        names = [output.alias_or_name for output in select.selects]
        keys = _Keys(names, [output.unalias() for output in select.selects])
        distinct = select.args.get("distinct")
        distinct_on = distinct and distinct.args.get("on")
        order = keys.order_of(select, always=bool(distinct_on))
        partition = list(map(keys.position, distinct_on.expressions)) if distinct_on else []
        if keys.extra and distinct and not distinct_on:
            raise untraced("DISTINCT sorted by something that it does not select")

        finish = SubqueryPlanner(lambda query: self.query(query, ctes), lambda table: self._table(table, ctes)).finish
        sources = [self._source(clause, ctes) for clause in _from_clauses(select)]
        where, having, qualify = (_clause(select, name) for name in ("where", "having", "qualify"))
        hidden = [f"{RESERVED}_sort_{number}" for number in range(len(keys.extra))]
        rows = Select(names + hidden, keys.outputs + keys.extra, sources, where, qualify)
        if select.args.get("group") or having or any(map(expressions.has_aggregate, rows.expressions())):
            rows = plan_groups(rows, grouping_sets(select), having, finish)
        if any(map(expressions.has_window, rows.outputs)):
            rows = plan_windows(rows, finish)
        block: Block = finish(rows)
        if distinct and distinct_on:
            is_limited = select.args.get("limit") or select.args.get("offset")
            block = operators.project(block, block.columns if is_limited else names)
            block.qualify = operators.row_number(partition, order).eq(1)
            block.qualify.meta[expressions.SHOWN] = expressions.shown(distinct)
        elif distinct:
            block = operators.distinct(block)
        return operators.apply_limit(block, select, len(names), order)

    def _source(self, clause: exp.Expr, ctes: Ctes) -> Source:
        table = clause.this
        block = self._table(table, ctes) if isinstance(table, exp.Table) else self.query(table, ctes)
        join = clause if isinstance(clause, exp.Join) else None
        if join and join.args.get("using"):
            raise untraced("USING on columns that it cannot place")
        return Source(table.alias_or_name, block, operators.with_names(block, table.alias_column_names), join)

    def _table(self, table: exp.Table, ctes: Ctes) -> Block:
        index = input_index(table)
        if index is None and table.name not in ctes:
            raise untraced("a CTE that reads itself or a later one")
        return ctes[table.name] if index is None else self.tables[index]


def _constants(values: exp.Values) -> Constants:
    if any(row.find(exp.Column, exp.Query) for row in values.expressions):
        raise untraced("VALUES that are not constants")
    width = len(values.expressions[0].expressions)
    if any(len(row.expressions) != width for row in values.expressions):
        raise untraced("VALUES whose rows differ in length")
    return Constants([f"col{number}" for number in range(width)], values)


def _from_clauses(select: exp.Select) -> list[exp.Expr]:
    joins: list[exp.Join] = select.args.get("joins") or []
    # A comma binds less tightly than JOIN. That changes the rows only where a later join keeps its own unmatched ones.
    commas = [n for n, join in enumerate(joins) if not (join.side or join.kind or join.args.get("on"))]
    if commas and any(join.side in ("RIGHT", "FULL") for join in joins[commas[0] :]):
        raise untraced("a RIGHT or FULL JOIN after a comma")
    return [clause for clause in (select.args.get("from_"), *joins) if clause]


def _clause(select: exp.Select, name: str) -> exp.Expr | None:
    return select.args[name].this if select.args.get(name) else None


@dataclass
class _Keys:
    """Places what a query sorts by among its outputs, adding any that it does not show."""

    names: list[str]
    outputs: list[exp.Expr]
    extra: list[exp.Expr] = field(default_factory=list)

    def position(self, key: exp.Expr) -> int:
        if key.is_int:
            return int(key.name) - 1
        if isinstance(key, exp.Column) and not key.table and self.names.count(key.name) == 1:
            return self.names.index(key.name)
        if key in self.outputs:
            return self.outputs.index(key)
        self.extra.append(key)
        return len(self.names) + len(self.extra) - 1

    def order_of(self, query: exp.Query, *, always: bool = False) -> list[tuple[int, exp.Ordered]]:
        """Returns the sort keys with their positions, or none without a LIMIT, since ORDER BY then decides nothing."""
        if not (always or query.args.get("limit") or query.args.get("offset")):
            return []
        order = expressions.sort_order(query)
        if order and isinstance(order[0].this, exp.Var):  # ORDER BY ALL
            return [(position, order[0]) for position in range(len(self.names))]
        return [(self.position(ordered.this), ordered) for ordered in order]
