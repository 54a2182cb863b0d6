"""Finds rows that SQL makes from nothing, such as a calendar. They are evaluated whole, since none has a source."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from tieout_engine.backends.base import QueryFailed
from tieout_engine.sql.blocks import Constants
from tieout_engine.sql.parser import folded
from tieout_engine.sql.stand_ins import reason_in

Describe = Callable[[str], list[str]]
_GENERATORS = (exp.GenerateSeries, exp.Unnest, exp.Explode)


def replace_generated(query: exp.Expr, describe: Describe, add_table: Callable[[Constants], str]) -> None:
    """Puts a table in the place of each series, unnested list and recursive CTE that reads no input."""
    for node, whole in list(_candidates(query)):
        if node.root() is not query or not _reads_nothing(whole):
            continue
        try:
            names = describe(whole.sql("duckdb", comments=False))
        except QueryFailed:  # it refers to the query around it
            continue
        table = exp.table_(add_table(Constants(list(map(folded, names)), whole)), quoted=True)
        if isinstance(node, exp.CTE):
            node.set("this", exp.select("*").from_(table))
        elif isinstance(node, exp.Select):
            node.args.clear()
            node.select("*", copy=False).from_(table, copy=False)
        else:
            node.replace(exp.alias_(table, node.alias or names[0], table=True, quoted=True, copy=False))
    for ctes in query.find_all(exp.With):
        if not any(map(_reads_itself, ctes.expressions)):
            ctes.set("recursive", None)


def _candidates(query: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """Yields each node, outermost first, with a query that gives its rows."""
    for node in query.walk():
        if isinstance(node, exp.CTE) and node.parent and node.parent.args.get("recursive") and _reads_itself(node):
            whole = exp.select("*").from_(exp.table_(node.alias, quoted=True))
            whole.set("with_", exp.With(expressions=[node.copy()], recursive=True))
            yield node, whole
        elif isinstance(node, exp.Select) and not node.args.get("from_") and node.find(*_GENERATORS):
            yield node, node.copy()
        elif isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this" and _is_generator(node):
            yield node, exp.select("*").from_(node.copy())


def _is_generator(node: exp.Expr) -> bool:
    return isinstance(node.this if isinstance(node, exp.Table) else node, _GENERATORS)


def _reads_itself(cte: exp.CTE) -> bool:
    return any(not table.db and folded(table.name) == folded(cte.alias) for table in cte.this.find_all(exp.Table))


def _reads_nothing(query: exp.Expr) -> bool:
    """Returns whether a query reads only generators and its own CTEs. Another table function could read a file."""
    own = {folded(cte.alias) for cte in query.find_all(exp.CTE)}
    return not any(map(reason_in, query.walk())) and all(
        _is_generator(table) or (isinstance(table.this, exp.Identifier) and not table.db and folded(table.name) in own)
        for table in query.find_all(exp.Table)
    )
