"""Lists the SQL constructs whose rows can be traced, and declines any other by name."""

from sqlglot import exp

from tieout_engine.sql import expressions
from tieout_engine.sql.expressions import POINTERS, RANKINGS, function_of, is_chained_call
from tieout_engine.sql.parser import Declined, Nondeterministic

MAX_DEPTH = 250
_SORTED = {"with_", "order", "limit", "offset"}
# For these nodes, the only parts that are understood.
_PARTS: dict[type[exp.Expr], set[str]] = {
    exp.Select: {"expressions", "from_", "joins", "where", "group", "having", "qualify", "distinct", *_SORTED},
    exp.Union: {"this", "expression", "distinct", "by_name", *_SORTED},
    exp.Except: {"this", "expression", "distinct", *_SORTED},
    exp.Intersect: {"this", "expression", "distinct", *_SORTED},
    exp.Subquery: {"this", "alias", *_SORTED},
    exp.Values: {"expressions", "alias"},
    exp.Table: {"this", "db", "catalog", "alias"},
    exp.Join: {"this", "on", "using", "side", "kind"},
    exp.Group: {"expressions", "all", "rollup", "cube", "grouping_sets"},
    exp.With: {"expressions"},
    exp.Limit: {"expression"},
    exp.Window: {"this", "partition_by", "order", "spec", "over"},
}
_PART_NAMES = {"joins": "a join in parentheses", "pivots": "PIVOT", "recursive": "WITH RECURSIVE"}
_CONSTRUCTS = (exp.Lateral, exp.Unnest, exp.Explode, exp.Pivot, exp.Columns, exp.PositionalColumn)
# Their result follows the order in which the rows happen to come.
_ORDER_DEPENDENT = (exp.First, exp.Last, exp.AnyValue, exp.GroupConcat, exp.ArrayAgg)
# These give the same answer whatever order the rows come in, and pass over NULL.
AGGREGATES = (
    *(exp.Sum, exp.Count, exp.CountIf, exp.Min, exp.Max, exp.Avg, exp.Median, exp.LogicalAnd, exp.LogicalOr),
    *(exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop, exp.Grouping),
)


def check_coverage(query: exp.Expr) -> None:
    """Raises Declined if a query uses a construct whose rows cannot be traced."""
    for node in query.walk():
        if isinstance(node, exp.Column) and node.depth > MAX_DEPTH:
            raise Declined(f"The SQL is nested more than {MAX_DEPTH} levels deep.")
        if construct := _not_understood(node):
            raise untraced(construct)


def untraced_value(node: exp.Expr, *, is_aggregate: bool) -> Declined | None:
    """Returns why a value cannot be followed, for a node that has no say in which rows there are.

    `is_aggregate` is the catalogue's word, since sqlglot does not know them all.
    """
    if isinstance(node, _ORDER_DEPENDENT) and expressions.is_aggregate(node) and not node.find(exp.Order):
        name = function_name(node)
        return Nondeterministic(f"The SQL uses the aggregate {name}, which follows the order of the rows.")
    construct = _untraced_value(node, is_aggregate or expressions.is_aggregate(node))
    return untraced(construct) if construct else None


def untraced(construct: str) -> Declined:
    """Returns the error for a construct that Tieout does not trace."""
    return Declined(f"The SQL uses {construct}, which Tieout does not trace. Written without it, it can be proven.")


def nondeterministic(name: str) -> Nondeterministic:
    return Nondeterministic(
        f"The SQL uses {name}, which gives another answer each time. Pass the value as a parameter."
    )


def function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.upper()
    return node.sql_name() if isinstance(node, exp.Func) else node.key.upper()


def _untraced_value(node: exp.Expr, is_aggregate: bool) -> str | None:
    if isinstance(node, exp.Collate | exp.WithinGroup | exp.Lambda):
        return function_name(node)
    if is_chained_call(node):
        return f"{function_name(node.expression)} after a dot"
    if isinstance(node, exp.Window) and not _is_understood(node):
        return f"the window function {function_name(function_of(node))} in this form"
    if isinstance(node, exp.Count) and isinstance(node.this, exp.Column) and node.this.is_star:
        return "COUNT of a table's star"
    if isinstance(node, AGGREGATES) and not isinstance(node, exp.Grouping) and _has_several_arguments(node):
        return f"{function_name(node)} with more than one argument"
    if is_aggregate and not isinstance(node, (*AGGREGATES, *RANKINGS, *POINTERS)):
        return f"the aggregate {function_name(node)}"
    return None


def _not_understood(node: exp.Expr) -> str | None:
    if isinstance(node, _CONSTRUCTS):
        return function_name(node)
    if isinstance(node, exp.Join) and (node.method or node.kind not in ("", "INNER", "OUTER", "CROSS")):
        return f"{node.method or node.kind} JOIN"
    if isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier):
        return f"the table function {function_name(node.this)}"
    if isinstance(node, exp.Intersect) and isinstance(node.this, exp.Union | exp.Except):
        return "INTERSECT after UNION or EXCEPT without parentheses"  # DuckDB and sqlglot group these differently
    understood = _PARTS.get(type(node))
    for part, value in node.args.items():
        if understood is not None and value and part not in understood:
            return _PART_NAMES.get(part, part.upper().replace("_", " "))
    return None


def _has_several_arguments(function: exp.Expr) -> bool:
    argument = function.this
    return (
        bool(function.expressions)
        or isinstance(argument, exp.Order)
        or (isinstance(argument, exp.Distinct) and len(argument.expressions) != 1)
    )


def _is_understood(window: exp.Window) -> bool:
    function, frame = function_of(window), window.args.get("spec")
    bounds_vary = any(each and each.find(exp.Column) for each in (frame, function.args.get("offset")))
    if isinstance(function.this, exp.Distinct) or bounds_vary:
        return False
    if function.find(exp.Order) and not function.find(exp.Query):
        return False  # an order of its own, within the call
    if function.args.get("default") and window.this is not function:
        return False  # a default is taken apart only without IGNORE NULLS
    if isinstance(function, exp.FirstValue | exp.LastValue):
        # Breaking ties must not move the end of the frame that the value is taken from.
        edge = "start" if isinstance(function, exp.FirstValue) else "end"
        if frame:
            return bool(frame.text("kind").upper() == "ROWS" or frame.args.get(edge) == "UNBOUNDED")
        return edge == "start" and window.this is function
    return isinstance(function, (*RANKINGS, *POINTERS, *AGGREGATES))
