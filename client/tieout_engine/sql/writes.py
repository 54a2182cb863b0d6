"""Rewrites DELETE, UPDATE and MERGE as the queries that give their table afterwards."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from tieout_engine.sql.coverage import untraced
from tieout_engine.sql.parser import folded

_PRESENT = "merge row is present"


class _Action(NamedTuple):
    applies: exp.Expr
    # None deletes the row.
    values: dict[str, exp.Expr] | None
    is_insert: bool = False


def target_of(statement: exp.Expr) -> exp.Table:
    tables = statement.expressions if isinstance(statement, exp.TruncateTable) else [statement.this]
    if len(tables) != 1 or not isinstance(tables[0], exp.Table):
        raise untraced(f"this form of {statement.key.upper()}")
    return tables[0]


def as_query(statement: exp.Expr, columns: list[str]) -> exp.Expr:
    """Returns the query that gives a table's rows after a DELETE, UPDATE, MERGE or TRUNCATE."""
    table = target_of(statement)
    condition = statement.args["where"].this if statement.args.get("where") else exp.true()
    if isinstance(statement, exp.Merge):
        query = _merge(statement, table, columns)
    elif isinstance(statement, exp.Update):
        query = _update(statement, table, columns, condition)
    else:
        if using := statement.args.get("using"):
            condition = exp.Exists(this=_from_all(exp.select("1"), using).where(condition))
        query = exp.select("*").from_(table.copy()).where(exp.paren(condition).is_(exp.true()).not_())
    return with_ctes_of(statement, query)


def values_written(statement: exp.Merge | exp.Update, columns: Sequence[str]) -> tuple[exp.Expr, list[str]]:
    """Returns a query of the values that the statement can leave in each column, and those columns' names.

    It is for column lineage, and does not give the table's rows. `columns` may be unknown, and so empty.
    """
    table, known = target_of(statement), list(map(folded, columns))
    if isinstance(statement, exp.Update):
        source, where = statement.args.get("from_"), statement.args.get("where")
        rows = _from_all(exp.Select(), [table, *([source.this] if source else [])])
        actions = [(where and where.this, _assigned(statement.expressions, known, ""))]
    else:
        source = statement.args["using"]
        rows = exp.Select().from_(table.copy()).join(source.copy(), on=_join_condition(statement, table))
        whens = statement.args["whens"].expressions
        actions = [(each.args.get("condition"), _values_of(each.args["then"], source, known) or {}) for each in whens]
    names = known or list(dict.fromkeys(name for _, values in actions for name in values))
    branches = [exp.select(*(_of(table, name) for name in names)).from_(table.copy())]
    for condition, values in actions:
        branches.append(rows.select(*(values.get(name, exp.null()).copy() for name in names)).where(condition or None))
    return with_ctes_of(statement, exp.union(*branches, distinct=False)), names


def with_ctes_of(statement: exp.Expr, query: exp.Expr) -> exp.Expr:
    if not (ctes := statement.args.get("with_")):
        return query
    outer = exp.select("*").from_(exp.alias_(exp.Subquery(this=query.copy()), "written", table=True))
    outer.set("with_", ctes.copy())
    return outer


def _from_all(select: exp.Select, tables: list[exp.Expr]) -> exp.Select:
    """Gives a query a FROM clause of all the tables. sqlglot hangs the later tables of a USING on the first."""
    first, *others = (table.copy() for table in tables)
    joins = [*(first.args.pop("joins", None) or []), *(exp.Join(this=table) for table in others)]
    select.from_(first, copy=False).set("joins", joins)
    return select


def _update(statement: exp.Update, table: exp.Table, columns: list[str], condition: exp.Expr) -> exp.Select:
    values = _assigned(statement.expressions, columns, "")
    if not (source := statement.args.get("from_")):
        return _applying([_Action(condition, values)], table, columns).from_(table.copy())
    query = _applying([_Action(_is_present(source.this), values)], table, columns).from_(table.copy())
    return query.join(_marked(source.this), on=condition, join_type="left")


def _merge(statement: exp.Merge, table: exp.Table, columns: list[str]) -> exp.Select:
    source, on = statement.args["using"], _join_condition(statement, table)
    in_target, in_source, actions = _is_present(table), _is_present(source), []
    for when in statement.args["whens"].expressions:
        then, is_insert = when.args["then"], isinstance(when.args["then"], exp.Insert)
        if when.args.get("matched"):
            applies = in_target.and_(in_source)
        else:
            applies = (in_source if when.args.get("source") else in_target).not_()
        applies = applies.and_(when.args["condition"]) if when.args.get("condition") else applies
        actions.append(_Action(applies, _values_of(then, source, columns), is_insert))
    query = _applying(actions, table, columns).from_(_marked(table)).join(_marked(source), on=on, join_type="full")
    kept = exp.Case()
    for action in actions:
        kept.when(action.applies.copy(), exp.Boolean(this=action.values is not None), copy=False)
    return query.where(kept.else_(in_target))


def _join_condition(merge: exp.Merge, table: exp.Table) -> exp.Expr:
    keys = merge.args.get("using_cond") or ()
    return merge.args.get("on") or exp.and_(*(_of(table, k.name).eq(_of(merge.args["using"], k.name)) for k in keys))


def _values_of(then: exp.Expr, source: exp.Expr, columns: list[str]) -> dict[str, exp.Expr] | None:
    if isinstance(then, exp.Var) and then.name.upper() == "DELETE":
        return None
    if isinstance(then, exp.Update):
        return _assigned(then.expressions, columns, source.alias_or_name)
    if isinstance(then, exp.Insert) and isinstance(then.this, exp.Star):
        return {name: _of(source, name) for name in columns}
    if not (isinstance(then, exp.Insert) and isinstance(then.expression, exp.Tuple)):
        raise untraced("this action in a MERGE")
    names = [folded(name.name) for name in then.this.expressions] if then.this else columns
    values = then.expression.copy()
    for column in values.find_all(exp.Column):
        if not column.table and not column.find_ancestor(exp.Query):  # only the source has a row here
            column.set("table", exp.to_identifier(source.alias_or_name, quoted=True))
    return dict(zip(names, values.expressions, strict=False))


def _assigned(assignments: list[exp.Expr], columns: list[str], source: str) -> dict[str, exp.Expr]:
    if source and [type(each) for each in assignments] == [exp.Star]:
        return {name: exp.column(name, source, quoted=True) for name in columns}
    sets_columns = all(isinstance(each, exp.EQ) and isinstance(each.this, exp.Column) for each in assignments)
    if not (assignments and sets_columns):
        raise untraced("this form of SET")
    return {folded(each.this.name): each.expression for each in assignments}


def _applying(actions: list[_Action], table: exp.Table, columns: list[str]) -> exp.Select:
    outputs = []
    for name in columns:
        value, before = exp.Case(), _of(table, name)
        for action in actions:
            after = (action.values or {}).get(name, exp.null() if action.is_insert else before)
            value.when(action.applies.copy(), after.copy(), copy=False)
        outputs.append(exp.alias_(value.else_(before), f"new {name}", quoted=True))
    return exp.select(*outputs)


def _of(table: exp.Expr, name: str) -> exp.Column:
    return exp.column(name, table.alias_or_name, quoted=True)


def _marked(table: exp.Expr) -> exp.Expr:
    """Returns a table with an extra column, which tells a row of NULLs from no row after an outer join."""
    marked = exp.select("*", exp.alias_(exp.true(), _PRESENT, quoted=True)).from_(table.copy())
    return marked.subquery(exp.to_identifier(table.alias_or_name, quoted=True))


def _is_present(table: exp.Expr) -> exp.Condition:
    return exp.Paren(this=_of(table, _PRESENT).is_(exp.null()).not_())
