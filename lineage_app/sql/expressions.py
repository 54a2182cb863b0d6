"""Questions about one expression, shared by column lineage and row tracing."""

from collections.abc import Iterator

from sqlglot import exp


def is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)


def own_nodes(expression: exp.Expr) -> Iterator[exp.Expr]:
    """The expression's nodes, with each subquery as a single node."""
    return expression.walk(bfs=False, prune=is_query)


def is_aggregate(node: exp.Expr) -> bool:
    """Whether the node sums up a group, as opposed to a window."""
    if not isinstance(node, exp.AggFunc):
        return False
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls) and node.arg_key == "this":
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def has_aggregate(expression: exp.Expr) -> bool:
    return any(map(is_aggregate, own_nodes(expression)))


def group_keys(select: exp.Select) -> list[exp.Expr]:
    """With ordinals and ALL spelled out."""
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
    """Each column and subquery, with None if its value flows into the result, or else how it steers it."""
    pending = [(expression, role)]
    while pending:
        node, role = pending.pop()
        if isinstance(node, exp.Column) or is_query(node):
            yield node, role
        else:
            pending.extend((child, role or _steering(node, child)) for child in node.iter_expressions(reverse=True))


def flowing_columns(expression: exp.Expr) -> list[exp.Column]:
    """Those whose values can reach the result. Within a subquery, any may."""
    return [column for leaf, role in leaves(expression) if role is None for column in leaf.find_all(exp.Column)]


def _steering(parent: exp.Expr, child: exp.Expr) -> str | None:
    match parent, child.arg_key:
        case (exp.If() | exp.Case(), "this") | (exp.Filter() | exp.Nullif(), "expression") | (exp.Exists(), _):
            return "condition"
        case exp.Window(), key if key != "this":
            return "window"
        case exp.Order(), "expressions":
            return "sort"
    return None
