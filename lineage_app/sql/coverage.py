"""The constructs whose rows can be traced. Anything else is declined by name."""

from sqlglot import exp

from lineage_app.sql.expressions import is_aggregate
from lineage_app.sql.parsing import Changeable, Declined

MAX_DEPTH = 250
_SORTED = {"with_", "order", "limit", "offset"}
# For these nodes, the only parts that are understood.
_PARTS: dict[type[exp.Expr], set[str]] = {
    exp.Select: {"expressions", "from_", "joins", "where", "group", "having", "qualify", "distinct", *_SORTED},
    exp.Union: {"this", "expression", "distinct", *_SORTED},
    exp.Subquery: {"this", "alias", *_SORTED},
    exp.Table: {"this", "db", "catalog", "alias"},
    exp.Join: {"this", "on", "using", "side", "kind"},
    exp.Group: {"expressions", "all"},
    exp.With: {"expressions"},
    exp.Distinct: {"expressions"},
    exp.Limit: {"expression"},
    exp.Window: {"this", "partition_by", "order", "over"},
}
_PART_NAMES = {
    "by_name": "UNION BY NAME",
    "joins": "a join in parentheses",
    "on": "DISTINCT ON",
    "pivots": "PIVOT",
    "recursive": "WITH RECURSIVE",
    "spec": "a window frame",
    "windows": "a named window",
}
_CONSTRUCTS: tuple[type[exp.Expr], ...] = (
    *(exp.Except, exp.Intersect, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Values, exp.Lateral, exp.Unnest),
    *(exp.Explode, exp.Pivot, exp.Columns, exp.Collate, exp.Fetch, exp.PositionalColumn, exp.WithinGroup, exp.Lambda),
)
# These give the same answer whatever order the rows come in, and pass over NULL.
AGGREGATES = (
    *(exp.Sum, exp.Count, exp.CountIf, exp.Min, exp.Max, exp.Avg, exp.Median, exp.LogicalAnd, exp.LogicalOr),
    *(exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop),
)
_RANKINGS = (exp.RowNumber, exp.Rank, exp.DenseRank)
_CHANGEABLE = {
    *("age", "currval", "gen_random_uuid", "get_current_time", "get_current_timestamp", "getenv", "getvariable"),
    *("localtime", "localtimestamp", "nextval", "now", "rand", "random", "session_user", "setseed", "setval", "stats"),
    *("today", "transaction_timestamp", "txid_current", "uuid", "uuidv4", "uuidv7"),
}


def check_coverage(query: exp.Expr) -> None:
    for node in query.walk():
        if isinstance(node, exp.Column) and node.depth > MAX_DEPTH:
            raise Declined(f"The SQL is nested more than {MAX_DEPTH} levels deep.")
        if construct := _not_understood(node):
            raise untraced(construct)
        if isinstance(node, exp.Func) and (
            (name := function_name(node)).lower() in _CHANGEABLE or name.startswith("CURRENT_")
        ):
            raise Changeable(
                f"The SQL uses {name}, which gives another answer each time. Pass the value as a parameter."
            )


def untraced(construct: str) -> Declined:
    return Declined(f"The SQL uses {construct}, which Tieout does not trace.")


def function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.upper()
    return node.sql_name() if isinstance(node, exp.Func) else node.key.upper()


def _not_understood(node: exp.Expr) -> str | None:
    if isinstance(node, _CONSTRUCTS):
        return function_name(node)
    if isinstance(node, exp.Join) and (node.method or node.kind not in ("", "INNER", "OUTER", "CROSS")):
        return f"{node.method or node.kind} JOIN"
    if isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier):
        return f"the table function {function_name(node.this)}"
    if isinstance(node, exp.Window) and not isinstance(node.this, _RANKINGS):
        return f"the window function {function_name(node.this.find(exp.Func) or node.this)}"
    if is_aggregate(node) and not isinstance(node, AGGREGATES):
        return f"the aggregate {function_name(node)}"
    understood = _PARTS.get(type(node))
    for part, value in node.args.items():
        if understood is not None and value and part not in understood:
            return _PART_NAMES.get(part, part.upper().replace("_", " "))
    return None
