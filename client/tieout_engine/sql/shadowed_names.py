"""Resolves the names in HAVING, QUALIFY and the expressions of ORDER BY that are both a column and an alias.

sqlglot takes the alias. DuckDB takes the column, unless the query is grouped and that column is not.
"""

from sqlglot import exp
from sqlglot.optimizer.resolver import Resolver
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import Schema

from tieout_engine.sql.expressions import group_keys, has_aggregate, is_aggregate, own_nodes, shown

_NAME = "shadowed name"


def hide_shadowed(query: exp.Expr) -> bool:
    """Hides names that are also aliases from sqlglot until `place_shadowed`. Returns whether there may be any."""
    found = False
    for clause in list(query.find_all(exp.Having, exp.Qualify, exp.Order)):
        outputs = clause.parent.expressions if isinstance(clause.parent, exp.Select) else []
        aliases = {each.alias for each in outputs if isinstance(each, exp.Alias)}
        aliases |= {each.alias for output in outputs if output.is_star for each in output.find_all(exp.Alias)}
        for node in list(own_nodes(clause)):
            is_sort_key = isinstance(node.parent, exp.Ordered) and node.parent.parent is clause  # the alias comes first
            if isinstance(node, exp.Column) and not node.table and node.name in aliases and not is_sort_key:
                hidden, found = exp.var(node.name), True
                hidden.meta[_NAME] = True
                node.replace(hidden)
    return found


def place_shadowed(query: exp.Expr, schema: Schema) -> None:
    """Replaces each name that `hide_shadowed` hid with the column or the alias that DuckDB would take."""
    for scope in traverse_scope(query):
        if not isinstance(select := scope.expression, exp.Select):
            continue
        resolver, keys = Resolver(scope, schema), group_keys(select)
        keys = [each for key in keys for each in (key.find_all(exp.Column) if _lists_keys(key) else [key])]
        is_grouped = bool(select.args.get("group") or any(map(has_aggregate, select.selects)))
        outputs = {each.alias: each.unalias() for each in select.selects}
        clauses = filter(None, map(select.args.get, ("having", "qualify", "order")))
        for node in [node for clause in clauses for node in own_nodes(clause) if _is_hidden(node)]:
            tables = [name for name in scope.selected_sources if node.name in resolver.get_source_columns(name)]
            first, *others = (exp.column(node.name, table, quoted=True) for table in tables or [""])
            column = exp.Coalesce(this=first, expressions=others) if others else first  # as USING joins them
            # Compared as text, and then copied, since sqlglot does not quote the tables that it adds.
            key = next((each.copy() for each in keys if tables and shown(each) == shown(column)), None)
            is_column = tables and (not is_grouped or key or _is_aggregated(node, select))
            meant = (key or column) if is_column or node.name not in outputs else outputs[node.name].copy()
            node.replace(exp.Paren(this=meant) if isinstance(meant, exp.Binary | exp.Unary | exp.Predicate) else meant)


def _is_hidden(node: exp.Expr) -> bool:
    return isinstance(node, exp.Var) and _NAME in node.meta


def _lists_keys(node: exp.Expr) -> bool:
    return isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets)


def _is_aggregated(node: exp.Expr, select: exp.Select) -> bool:
    while node.parent is not None and node is not select:
        if is_aggregate(node) or (isinstance(node, exp.Filter) and is_aggregate(node.this)):
            return True
        node = node.parent
    return False
