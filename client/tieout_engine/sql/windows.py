"""Plans a query with windows as three blocks: the rows, the windows, and what is computed from them."""

from collections.abc import Callable

from sqlglot import exp

from tieout_engine.sql import expressions
from tieout_engine.sql.blocks import Block, Select, Windowed
from tieout_engine.sql.operators import column, inner, numbered


def plan_windows(select: Select, finish: Callable[[Select], Block]) -> Select:
    """Returns the blocks of a query with windows among its outputs. `finish` plans the subqueries of its rows."""
    members: list[exp.Expr] = []
    windows: list[exp.Window | None] = []
    passed: dict[exp.Expr, int] = {}

    def add(member: exp.Expr, window: exp.Window | None = None) -> int:
        members.append(member.copy())
        windows.append(window)
        return len(members) - 1

    def passed_on(node: exp.Expr) -> int:
        if node not in passed:
            passed[node.copy()] = add(node)
        return passed[node]

    def lifted(node: exp.Window) -> exp.Expr:
        window = node.copy()
        window.meta[expressions.SHOWN] = expressions.shown(node)
        keys = [*(window.args.get("partition_by") or []), *(each.this for each in expressions.sort_order(window))]
        for key in keys:
            key.replace(exp.column(f"c{passed_on(key)}"))
        argument = expressions.argument_of(window.this)
        if isinstance(window.this, exp.Filter):
            window.set("this", window.this.this)
        window.set("this", expressions.applied_to(window.this, exp.null()))
        return column(add(argument, window), node)

    def rewritten(node: exp.Expr, *, lifting: bool) -> exp.Expr:
        if isinstance(node, exp.Column):
            return column(passed_on(node), node)
        if expressions.is_query(node):
            node = node.copy()
            for outer in expressions.outer_columns(node):
                outer.replace(column(passed_on(outer), outer))
        return lifted(node) if lifting and isinstance(node, exp.Window) else node

    outputs = [_without_defaults(output).transform(rewritten, lifting=True) for output in select.outputs]
    qualify = select.qualify and select.qualify.transform(rewritten, lifting=False)
    rows = finish(Select(numbered(len(members)), members, select.sources, select.where))
    conditions = (None, qualify) if qualify and expressions.has_window(qualify) else (qualify, None)
    return Select(select.columns, outputs, [inner(Windowed(rows.columns, rows, windows))], *conditions)


def _without_defaults(expression: exp.Expr) -> exp.Expr:
    """Returns the expression with each default of a LAG or LEAD as a CASE, taken where there is no other row."""

    def split(node: exp.Expr) -> exp.Expr:
        if expressions.is_query(node):
            return node.copy()
        if not (isinstance(node, exp.Window) and (default := node.this.args.get("default"))):
            return node
        bare = node.copy()
        bare.this.set("default", None)
        exists = bare.copy()
        exists.set("this", expressions.applied_to(exists.this, exp.Literal.number(1)))
        return exp.case().when(exists.is_(exp.null()), default).else_(bare)

    return expression.transform(split)


def inline_named_windows(query: exp.Expr) -> None:
    for select in list(query.find_all(exp.Select)):
        definitions = select.args.get("windows") or []
        select.set("windows", None)
        named: dict[str, exp.Window] = {}
        uses = [node for clause in select.iter_expressions() for node in expressions.own_nodes(clause)]
        for window in (node for node in definitions + uses if isinstance(node, exp.Window)):
            if base := named.get(window.alias.lower()):
                window.set("alias", None)
                for part in ("partition_by", "order", "spec"):
                    window.set(part, window.args.get(part) or base.copy().args.get(part))
            if isinstance(window.this, exp.Identifier):
                named[window.name.lower()] = window
