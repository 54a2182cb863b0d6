"""Plans the subqueries within expressions. One that gives a value is joined in, so that its amount can be followed.

The others run as written, over whole blocks, and only decide things.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from tieout_engine.sql import expressions
from tieout_engine.sql.blocks import Block, Select, Source
from tieout_engine.sql.coverage import untraced
from tieout_engine.sql.operators import LOOKUP, check_names, column, inner, with_names
from tieout_engine.sql.parser import RESERVED, Declined
from tieout_engine.sql.stand_ins import stand_in


@dataclass
class SubqueryPlanner:
    plan: Callable[[exp.Expr], Block]
    table: Callable[[exp.Table], Block]

    def finish(self, select: Select) -> Select:
        # Each output is wrapped, so that one that is itself a subquery can be replaced in place.
        wrapped = [exp.Paren(this=output.copy()) for output in select.outputs]
        select.sources = list(select.sources)
        for leaf, role in [each for output in wrapped for each in expressions.leaves(output)]:
            if role is None and isinstance(leaf, exp.Subquery) and not _is_a_set(leaf):
                self._join(leaf, select)
        for output in wrapped:
            try:
                self._look_up_all(output, select)
            except Declined as declined:  # which costs only what depends on this column
                output.set("this", stand_in(exp.null(), declined))
        select.outputs = [output.this for output in wrapped]
        for condition in select.conditions():
            self._look_up_all(condition, select)
        return check_names(select)

    def _join(self, subquery: exp.Subquery, select: Select) -> None:
        alias = f"{RESERVED}_value_{len(select.sources)}"
        value: exp.Expr = column(0, subquery, alias)
        query, on = subquery.unnest().copy(), None
        if expressions.outer_columns(query):
            if not (isinstance(query, exp.Select) and (outer_keys := _decorrelate(query))):
                return
            on = exp.and_(*(column(n, alias=alias).eq(key) for n, key in enumerate(outer_keys, start=1)))
            if query.args.get("group"):
                value = exp.case().when(column(1, alias=alias).is_(exp.null()), _over_no_rows(query)).else_(value)
        source = inner(self.plan(query), alias)
        source.join = exp.Join(side="LEFT", on=on)
        select.sources.append(source)
        subquery.replace(value)

    def _look_up_all(self, expression: exp.Expr, select: Select) -> None:
        for subquery in list(filter(expressions.is_query, expressions.own_nodes(expression))):
            self._look_up(subquery, select)

    def _look_up(self, subquery: exp.Expr, select: Select) -> None:
        if not any(expressions.outer_columns(subquery)) and subquery.parent is not None:
            subquery.parent.meta.setdefault(expressions.SHOWN, expressions.shown(subquery.parent))
            source = inner(self.plan(subquery), f"{LOOKUP}{len(select.lookups)}")
            select.lookups.append(source)
            whole = exp.select(*(column(n, alias=source.alias) for n in range(len(source.names)))).from_(source.alias)
            subquery.replace(whole.subquery() if isinstance(subquery, exp.Subquery) else whole)
            return
        is_exists = isinstance(subquery.parent, exp.Exists)
        limits = [
            each for each in subquery.find_all(exp.Limit, exp.Offset) if not (is_exists and each.parent is subquery)
        ]
        if limits or subquery.find(exp.Window, exp.With):
            raise untraced("LIMIT, a window or WITH in a correlated subquery")
        for table in subquery.find_all(exp.Table):
            block = self.table(table)
            table.meta[expressions.SHOWN] = expressions.shown(table)
            table.set("this", exp.to_identifier(f"{LOOKUP}{len(select.lookups)}"))
            select.lookups.append(Source(table.alias_or_name, block, with_names(block, table.alias_column_names)))


def _is_a_set(subquery: exp.Subquery) -> bool:
    return subquery.arg_key == "query" or isinstance(subquery.parent, exp.Any | exp.All)


def _decorrelate(query: exp.Select) -> list[exp.Expr] | None:
    """Turns a subquery's equalities with the outer row into keys, and returns their outer sides, or else None."""
    where, outer = query.args.get("where"), set(map(id, expressions.outer_columns(query)))
    others = ("group", "having", "limit", "offset", "distinct", "qualify")
    if not where or any(query.args.get(name) for name in others) or query.find(exp.Window):
        return None

    def places(node: exp.Expr) -> set[bool]:
        return {id(each) in outer for each in node.find_all(exp.Column)}

    kept, inner_keys, outer_keys = [], [], []
    for condition in expressions.conjuncts(where.this):
        sides = sorted(condition.iter_expressions(), key=lambda side: True in places(side))
        if isinstance(condition, exp.EQ) and list(map(places, sides)) == [{False}, {True}]:
            inner_keys.append(sides[0])
            outer_keys.append(sides[1])
        else:
            kept.append(condition)
    query.set("where", exp.Where(this=exp.and_(*kept)) if kept else None)
    if expressions.has_aggregate(query.selects[0]):
        query.set("group", exp.Group(expressions=[key.copy() for key in inner_keys]))
    query.select(*(exp.alias_(key, f"{RESERVED}_key_{n}") for n, key in enumerate(inner_keys)), copy=False)
    return None if expressions.outer_columns(query) else outer_keys


def _over_no_rows(query: exp.Select) -> exp.Expr:
    def empty(node: exp.Expr) -> exp.Expr:
        function = node.this if isinstance(node, exp.Filter) else node
        if not expressions.is_aggregate(function):
            return node
        return exp.Literal.number(0) if isinstance(function, exp.Count) else exp.null()

    return query.selects[0].unalias().transform(empty)
