"""Plans an aggregate query as three blocks: the rows, their groups, and what is computed from each group."""

from collections.abc import Callable
from itertools import chain, combinations, product

from sqlglot import exp

from tieout_engine.sql import expressions
from tieout_engine.sql.blocks import Block, Group, Select
from tieout_engine.sql.coverage import untraced
from tieout_engine.sql.operators import column, inner, numbered, union_all

MAX_GROUPING_SETS = 64


def plan_groups(
    select: Select, sets: list[list[exp.Expr]], having: exp.Expr | None, finish: Callable[[Select], Block]
) -> Select:
    """Returns the blocks of a query with GROUP BY or aggregates. `finish` plans the subqueries of its rows."""
    keys = list(dict.fromkeys(chain(*sets)))
    # For each column of the groups: what the SQL calls it, what its members hold, and how that is summed up.
    computed, members = list(keys), [key.copy() for key in keys]
    aggregates: list[exp.AggFunc | None] = [None] * len(keys)

    def from_group(node: exp.Expr) -> exp.Expr:
        if expressions.is_query(node) and node not in computed:
            return _with_keys_from_group(node, keys)
        if node not in computed:
            function = node.this if isinstance(node, exp.Filter) else node
            if not (isinstance(function, exp.AggFunc) and expressions.is_aggregate(function)):
                return node
            computed.append(node.copy())
            aggregates.append(function.copy())
            is_flag = isinstance(function, exp.Grouping)
            members.append(exp.Literal.number(0) if is_flag else expressions.argument_of(node))
        elif isinstance(node, exp.Literal):
            return node
        return column(computed.index(node), node)

    outputs = [output.transform(from_group) for output in select.outputs]
    having, qualify = (each and each.transform(from_group) for each in (having, select.qualify))
    rows = finish(Select(numbered(len(members)), members, select.sources, select.where))
    groups = union_all([_one_set(rows, keys, kept, aggregates) for kept in sets])
    return Select(select.columns, outputs, [inner(groups)], having, qualify)


def grouping_sets(select: exp.Select) -> list[list[exp.Expr]]:
    """Returns the keys of each grouping set: one for a plain GROUP BY, several for ROLLUP, CUBE and the like."""
    group = select.args.get("group")
    if group is None or group.args.get("all"):
        return [expressions.group_keys(select)]
    outputs = [output.unalias() for output in select.selects]

    def keys_in(node: exp.Expr) -> list[exp.Expr]:
        if isinstance(node, exp.Tuple | exp.Paren):
            return [key for each in node.iter_expressions() for key in keys_in(each)]
        return [outputs[int(node.name) - 1] if node.is_int else node]

    def sets_in(node: exp.Expr) -> list[list[exp.Expr]]:
        if isinstance(node, exp.GroupingSets):
            return [each for child in node.expressions for each in sets_in(child)]
        if not isinstance(node, exp.Rollup | exp.Cube):
            return [keys_in(node)]
        units, sizes = list(map(keys_in, node.expressions)), range(len(node.expressions), -1, -1)
        if isinstance(node, exp.Rollup):
            return [list(chain(*units[:size])) for size in sizes]
        _check_count(2 ** len(units))
        return [list(chain(*some)) for size in sizes for some in combinations(units, size)]

    sets: list[list[exp.Expr]] = [[]]
    for element in group.iter_expressions():
        sets = [before + more for before, more in product(sets, sets_in(element))]
        _check_count(len(sets))
    return sets


def _check_count(sets: int) -> None:
    if sets > MAX_GROUPING_SETS:
        raise untraced(f"more than {MAX_GROUPING_SETS} grouping sets")


def _one_set(rows: Block, keys: list[exp.Expr], kept: list[exp.Expr], aggregates: list[exp.AggFunc | None]) -> Block:
    """Returns the block for one grouping set. A key that is not in the set is NULL, and GROUPING says which."""
    fixed: dict[int, exp.Expr] = {number: exp.null() for number, key in enumerate(keys) if key not in kept}
    for number, each in enumerate(aggregates):
        if isinstance(each, exp.Grouping):
            fixed[number] = exp.Literal.number(int("".join("01"[key not in kept] for key in each.expressions), 2))
    unused = exp.Count(this=exp.Star())
    group = Group(rows.columns, rows, [unused if n in fixed else each for n, each in enumerate(aggregates)])
    if not fixed:
        return group
    return Select(rows.columns, [fixed.get(n) or column(n) for n in range(len(aggregates))], [inner(group)])


def _with_keys_from_group(subquery: exp.Expr, keys: list[exp.Expr]) -> exp.Expr:
    subquery = subquery.copy()
    for outer in expressions.outer_columns(subquery):
        if outer in keys:
            outer.replace(column(keys.index(outer), outer))
    return subquery
