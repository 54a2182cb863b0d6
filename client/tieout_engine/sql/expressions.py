"""Inspects single SQL expressions, for both column lineage and row tracing."""

from collections.abc import Iterator

from sqlglot import exp

COUNTS = (exp.Count, exp.CountIf)
RANKINGS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist)
# Each gives the value of one other row.
POINTERS = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue)
# In a node's `meta`: the text that it stands for.
SHOWN = "shown"


def is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)


def is_chained_call(node: exp.Expr) -> bool:
    """Returns whether a node is a call like DuckDB's `name.upper()`, in which sqlglot sees no column."""
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)


def own_nodes(expression: exp.Expr) -> Iterator[exp.Expr]:
    """Yields an expression's nodes, with each subquery as a single node."""
    return expression.walk(bfs=False, prune=is_query)


def is_aggregate(node: exp.Expr) -> bool:
    """Returns whether a node aggregates a group, as opposed to a window."""
    if not isinstance(node, exp.AggFunc):
        return False
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls) and node.arg_key == "this":
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def has_aggregate(expression: exp.Expr) -> bool:
    return any(map(is_aggregate, own_nodes(expression)))


def group_keys(select: exp.Select) -> list[exp.Expr]:
    """Returns the keys of a query's GROUP BY, with ordinals and ALL spelled out."""
    group = select.args.get("group")
    if group is None:
        return []
    outputs = [output.unalias() for output in select.selects]
    if group.args.get("all"):
        return [each for each in outputs if each.find(exp.Column) and not has_aggregate(each) and not has_window(each)]
    return [outputs[int(key.name) - 1] if key.is_int else key for key in group.expressions]


def has_window(expression: exp.Expr) -> bool:
    return any(isinstance(node, exp.Window) for node in own_nodes(expression))


def leaves(expression: exp.Expr, role: str | None = None) -> Iterator[tuple[exp.Expr, str | None]]:
    """Yields each column and subquery, with None if its value flows into the result, or else how it steers it."""
    pending = [(expression, role)]
    while pending:
        node, role = pending.pop()
        if isinstance(node, exp.Column) or is_query(node):
            yield node, role
        else:
            pending.extend((child, role or _steering(node, child)) for child in node.iter_expressions(reverse=True))


def _steering(parent: exp.Expr, child: exp.Expr) -> str | None:
    match parent, child.arg_key:
        case (exp.If() | exp.Case(), "this") | (exp.Filter() | exp.Nullif(), "expression") | (exp.Exists(), _):
            return "condition"
        case exp.Window(), key if key != "this":
            return "window"
        case exp.Order(), "expressions":
            return "sort"
    return None


def branches_of(node: exp.Expr) -> list[exp.Expr]:
    """Returns the values that a CASE, IF, COALESCE, GREATEST or LEAST chooses among."""
    if isinstance(node, exp.Case):
        return [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default") or exp.null()]
    if isinstance(node, exp.If):
        return [node.args["true"], node.args.get("false") or exp.null()]
    return [node.this, *node.expressions]


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    """Splits a condition at each AND."""
    if condition is None:
        return []
    condition = condition.unnest() if isinstance(condition, exp.Paren) else condition
    return [*conjuncts(condition.left), *conjuncts(condition.right)] if isinstance(condition, exp.And) else [condition]


def outer_columns(subquery: exp.Expr) -> list[exp.Column]:
    """Returns a subquery's columns that belong to a table of the query around it."""
    own = {node.alias_or_name for node in subquery.find_all(exp.Table, exp.Subquery, exp.Values)}
    return [column for column in subquery.find_all(exp.Column) if column.table and column.table not in own]


def sort_order(node: exp.Expr) -> list[exp.Ordered]:
    return list(node.args["order"].expressions) if node.args.get("order") else []


def function_of(node: exp.Expr) -> exp.Expr:
    """Returns a call's function without its OVER, FILTER or IGNORE NULLS."""
    while isinstance(node, exp.Window | exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        node = node.this
    return node


def argument_of(call: exp.Expr) -> exp.Expr:
    """Returns what an aggregate or window function gets from each row, which is NULL where its FILTER fails."""
    argument = function_of(call).this
    if isinstance(argument, exp.Distinct):
        argument = argument.expressions[0]
    value = exp.Literal.number(1) if argument is None or isinstance(argument, exp.Star) else argument.copy()
    return exp.case().when(call.expression.this, value) if isinstance(call, exp.Filter) else value


def applied_to(call: exp.Expr, argument: exp.Expr) -> exp.Expr:
    """Returns a copy of an aggregate or window function with another argument."""
    call = call.copy()
    function = function_of(call)
    if not isinstance(function, RANKINGS):
        function.set(
            "this", exp.Distinct(expressions=[argument]) if isinstance(function.this, exp.Distinct) else argument
        )
    return call


def depends_on_order(window: exp.Window) -> bool:
    """Returns whether a window's result can depend on the order of rows that its ORDER BY does not tell apart."""
    function, frame = function_of(window), window.args.get("spec")
    if isinstance(function, (exp.RowNumber, *POINTERS)):
        return True
    is_whole = frame and frame.args.get("start") == frame.args.get("end") == "UNBOUNDED"
    return bool(frame and frame.text("kind").upper() == "ROWS" and not is_whole and not isinstance(function, RANKINGS))


def as_sql(expression: exp.Expr) -> str:
    return expression.sql("duckdb", identify=True, comments=False)


def shown(expression: exp.Expr) -> str:
    """Returns an expression's SQL for a message, as close as it can to what the pipeline wrote."""

    def as_written(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Identifier):
            return exp.var(node.name)
        return exp.var(node.meta[SHOWN]) if SHOWN in node.meta else node

    return expression.transform(as_written).sql("duckdb", comments=False)


def snippet_of(node: exp.Expr) -> str:
    """Returns the SQL to show for a node. A LIMIT or a DISTINCT ON is planned as a window, and is shown as written."""
    return shown(node.parent if node.parent and SHOWN in node.parent.meta else node)
