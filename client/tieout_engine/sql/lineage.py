"""Reads column lineage from SQL. What cannot be worked out is listed as unknown, never guessed."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from tieout_engine.sql import expressions, writes
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.sql.parser import (
    Declined,
    Relation,
    dialect_named,
    find_relation,
    folded,
    input_index,
    name_parts,
    parse,
    resolve,
    sqlglot_dialect,
)
from tieout_engine.text import quoted, shortened

MAX_EXPRESSION_LENGTH = 2000


class Origin(NamedTuple):
    """Names an input's column. `role` is None where its value flows, or else how it steers: filter, join, group…"""

    input: int
    column: str
    role: str | None
    expression: str


@dataclass
class SqlLineage:
    # By the output's index, then its column.
    columns: dict[int, dict[str, set[Origin]]] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)


def column_lineage(
    sql: str, dialect: str, inputs: Sequence[Relation], outputs: Sequence[Relation], *, period: str | None = None
) -> SqlLineage:
    """Returns the column lineage of one statement. A literal equal to `period` shows as the parameter."""
    lineage = SqlLineage()
    try:
        statements = parse(sql, dialect)
        if len(statements) != 1:
            raise Declined("The SQL is a script of several statements.")
        query, output, names = _unwrapped(statements[0], outputs)
        listed = len(inputs)
        if isinstance(statements[0], exp.Merge | exp.Update):  # it reads its own table, which few emitters list
            table = name_parts(writes.target_of(statements[0]))
            if find_relation(table, inputs) is None:
                inputs = [*inputs, Relation(".".join(table), outputs[output].columns or names)]
        resolved = resolve(query, inputs, dialect)
        lineage.unknown += [f"The table {name} is not one of the run's inputs." for name in resolved.unknown_tables]
        spellings = {folded(name.name): name.name for name in query.find_all(exp.Identifier)}
        reader = _Reader(inputs, spellings, sqlglot_dialect(dialect), period, lineage.unknown)
        _refuse_hidden_columns(resolved.query, dialect)
        shape = reader.query(resolved.query, {}, {})
        named = reader.named(shape, names, outputs[output]).items()
        lineage.columns[output] = {name: {each for each in found if each.input < listed} for name, found in named}
    except Declined as declined:
        lineage.unknown.append(str(declined))
    except RecursionError:
        lineage.unknown.append("The SQL is nested too deeply.")
    lineage.unknown = list(dict.fromkeys(lineage.unknown))
    return lineage


def _refuse_hidden_columns(query: exp.Expr, dialect: str) -> None:
    """Declines constructs that read columns without naming each, since the lineage would falsely look complete."""
    for node in query.walk():
        if isinstance(node, exp.Columns | exp.PositionalColumn):
            raise Declined("Column lineage is not read from columns that are chosen by a pattern or a number.")
        if expressions.is_chained_call(node) and dialect_named(dialect) == "duckdb":
            raise Declined("Column lineage is not read from a function that is called after a dot.")
        if isinstance(node, exp.Values) and node.find(exp.Column, exp.Query):
            raise Declined("Column lineage is not read from VALUES that are not constants.")


def _unwrapped(statement: exp.Expr, outputs: Sequence[Relation]) -> tuple[exp.Expr, int, Sequence[str] | None]:
    """Returns a statement's query, the output that it fills, and its columns' names where they go by position."""
    if isinstance(statement, exp.Query):
        if len(outputs) != 1:
            raise Declined("The SQL is one query, and the run does not have exactly one output.")
        return statement, 0, None
    is_filled = isinstance(statement, exp.Create | exp.Insert) and isinstance(statement.expression, exp.Query)
    if not (is_filled or isinstance(statement, exp.Merge | exp.Update)):
        raise Declined(f"Column lineage is not read from {statement.key.upper()} statements.")
    table = statement.this.find(exp.Table)
    output = 0 if len(outputs) == 1 else find_relation(name_parts(table), outputs)
    if output is None:
        raise Declined("The table that the SQL writes is not one of the run's outputs.")
    if isinstance(statement, exp.Merge | exp.Update):
        query, names = writes.values_written(statement, outputs[output].columns or ())
        if not names:
            raise Declined("The SQL fills columns that it does not name, and the output has no schema.")
        return query, output, names
    query = writes.with_ctes_of(statement, statement.expression.unnest().copy())
    if isinstance(statement.this, exp.Schema) and statement.this.expressions:
        return query, output, [column.name for column in statement.this.expressions]
    if isinstance(statement, exp.Insert) and not statement.args.get("by_name"):
        if not outputs[output].columns:
            raise Declined("The INSERT fills columns by position, and the output has no schema.")
        return query, output, outputs[output].columns
    return query, output, None


@dataclass
class _Shape:
    """Holds the origins of a query's columns, and of what decides which rows it has."""

    columns: list[tuple[str, set[Origin]]] = field(default_factory=list)
    steering: set[Origin] = field(default_factory=set)
    # Inputs without a schema whose columns, whatever they are, come through a star.
    open_inputs: list[int | None] = field(default_factory=list)


Shapes = Mapping[str, _Shape]


@dataclass
class _Reader:
    inputs: Sequence[Relation]
    spellings: dict[str, str]
    dialect: str
    period: str | None
    unknown: list[str]

    def named(self, shape: _Shape, names: Sequence[str] | None, output: Relation) -> dict[str, set[Origin]]:
        declared = {folded(name): name for name in output.columns or ()}
        columns = shape.columns
        if names is not None:
            if shape.open_inputs or len(names) != len(columns):
                raise Declined("The SQL fills columns by position, and they cannot be counted off.")
            columns = [(folded(name), origins) for name, (_, origins) in zip(names, columns, strict=True)]
        elif shape.open_inputs and declared:
            columns = [(name, self._look_up(shape, name)) for name in declared]
        elif shape.open_inputs:
            self.unknown.append("SELECT * cannot be expanded without a schema.")
        found = {}
        counts = Counter(name for name, _ in columns)
        for name, origins in columns:
            if counts[name] > 1:
                self.unknown.append(f"Several output columns are named {quoted(self.spellings.get(name, name))}.")
            elif name.startswith("_col_") and name not in declared:
                self.unknown.append("An output column has no name in the SQL.")
            else:
                found[declared.get(name) or self.spellings.get(name, name)] = origins | shape.steering
        return found

    def query(self, node: exp.Expr, ctes: Shapes, outer: Shapes) -> _Shape:
        ctes = dict(ctes)
        for cte in node.ctes if isinstance(node, exp.Query) else ():
            if node.args["with_"].args.get("recursive"):
                raise Declined("Column lineage is not read from recursive queries.")
            ctes[cte.alias] = _renamed(self.query(cte.this, ctes, outer), cte.alias_column_names)
        match node:
            case exp.Subquery() if isinstance(node.this, exp.Query):
                return self.query(node.this, ctes, outer)
            case exp.SetOperation():
                return self._set_operation(node, ctes, outer)
            case exp.Select():
                return self._select(node, ctes, outer)
        raise Declined(f"Column lineage is not read from {node.key.upper()}.")

    def _set_operation(self, node: exp.SetOperation, ctes: Shapes, outer: Shapes) -> _Shape:
        left, right = self.query(node.left, ctes, outer), self.query(node.right, ctes, outer)
        if left.open_inputs or right.open_inputs:
            raise Declined("SELECT * in a set operation cannot be expanded without a schema.")
        steering = left.steering | right.steering
        if not isinstance(node, exp.Union):
            compared = (origin for _, origins in left.columns + right.columns for origin in origins)
            return _Shape(left.columns, steering | _as("filter", node.key.upper(), compared))
        if node.args.get("by_name"):
            lefts, rights = dict(left.columns), dict(right.columns)
            return _Shape([(n, lefts.get(n, set()) | rights.get(n, set())) for n in lefts | rights], steering)
        if len(left.columns) != len(right.columns):
            raise Declined("The branches of a UNION have different numbers of columns.")
        pairs = zip(left.columns, right.columns, strict=True)
        return _Shape([(name, origins | others) for (name, origins), (_, others) in pairs], steering)

    def _select(self, select: exp.Select, ctes: Shapes, outer: Shapes) -> _Shape:
        joins = select.args.get("joins") or []
        tables = [clause.this for clause in [select.args.get("from_"), *joins] if clause]
        own = {table.alias_or_name: self._source(table, ctes, outer) for table in tables}
        visible = ChainMap(own, dict(outer))
        shape = _Shape(steering={origin for source in own.values() for origin in source.steering})
        for output in select.selects:
            if output.is_star:
                starred = [own[output.table]] if isinstance(output, exp.Column) else own.values()
                if any(isinstance(star, exp.Star) and any(star.args.values()) for star in output.walk()):
                    raise Declined("SELECT * with exceptions cannot be expanded without a schema.")
                shape.columns += [column for source in starred for column in source.columns]
                shape.open_inputs += [index for source in starred for index in source.open_inputs]
            else:
                shape.columns.append((output.alias_or_name, self._origins(output.unalias(), None, ctes, visible)))

        clauses = [("join", join.args.get("on")) for join in joins]
        clauses += [("filter", select.args[key].this) for key in ("where", "having", "qualify") if select.args.get(key)]
        clauses += [("group", key) for key in expressions.group_keys(select)]
        if group := select.args.get("group"):
            clauses += [("group", each) for each in group.iter_expressions() if each.arg_key != "expressions"]
        if select.args.get("limit") and select.args.get("order"):
            outputs = {output.alias_or_name: output.unalias() for output in select.selects}
            keys = (ordered.this for ordered in select.args["order"].expressions)
            clauses += [("sort", key if key.args.get("table") else outputs.get(key.name, key)) for key in keys]
        for role, clause in clauses:
            if clause is not None:
                shape.steering |= self._origins(clause, role, ctes, visible)
        if any(join.args.get("using") or join.method for join in joins):
            self.unknown.append("The columns of a join could not be worked out without a schema.")
        return shape

    def _source(self, table: exp.Expr, ctes: Shapes, outer: Shapes) -> _Shape:
        if table.args.get("pivots"):
            raise Declined("Column lineage is not read from PIVOT.")
        if isinstance(table, exp.Subquery):
            shape = self.query(table, ctes, outer)
        elif isinstance(table, exp.Values):
            shape = _Shape([(name, set()) for name in table.alias_column_names])
        elif isinstance(table, exp.Table) and (index := input_index(table)) is not None:
            names = self.inputs[index].columns or ()
            columns = [(folded(name), {Origin(index, name, None, "")}) for name in names]
            shape = _Shape(columns, open_inputs=[] if names else [index])
        elif isinstance(table, exp.Table) and not table.db and table.name in ctes:
            shape = ctes[table.name]
        else:
            shape = _Shape(open_inputs=[None])
        return _renamed(shape, table.alias_column_names)

    def _origins(self, expression: exp.Expr, role: str | None, ctes: Shapes, visible: Shapes) -> set[Origin]:
        text = "" if role is None and isinstance(expression, exp.Column) else self._text(expression)
        origins: set[Origin] = set()
        for leaf, steering in expressions.leaves(expression, role):
            if isinstance(leaf, exp.Column):
                # Without a schema a name stays unqualified, and is certain only where there is one table.
                only = next(iter(visible.values())) if len(visible) == 1 and not leaf.table else _Shape()
                found = self._look_up(visible.get(leaf.table, only), leaf.name)
            else:
                inner = self.query(leaf, ctes, visible)
                found = inner.steering.union(*(each for _, each in inner.columns))
            if steering:
                origins |= _as(steering, text, found)
            else:
                origins |= {each if each.role or not text else each._replace(expression=text) for each in found}
        return origins

    def _look_up(self, shape: _Shape, name: str) -> set[Origin]:
        matches = [origins for column, origins in shape.columns if column == name]
        if len(matches) == 1:
            return matches[0]
        if not matches and len(shape.open_inputs) == 1 and shape.open_inputs[0] is not None:
            return {Origin(shape.open_inputs[0], self.spellings.get(name, name), None, "")}
        if name != "*":
            self.unknown.append(f"Where the column {quoted(self.spellings.get(name, name))} comes from is unknown.")
        return set()

    def _text(self, expression: exp.Expr) -> str:
        shown = expression.copy()
        for table in shown.find_all(exp.Table):
            if (index := input_index(table)) is not None:
                table.set("this", exp.to_identifier(self.inputs[index].name))
        for literal in list(shown.find_all(exp.Literal)):
            if literal.is_string and literal.name == self.period:
                literal.replace(exp.Placeholder(this=PERIOD))
        for identifier in shown.find_all(exp.Identifier):
            identifier.set("quoted", False)
        return shortened(shown.sql(self.dialect, comments=False, copy=False), MAX_EXPRESSION_LENGTH)


def _as(role: str, text: str, origins: Iterable[Origin]) -> set[Origin]:
    return {origin._replace(role=role, expression=text) for origin in origins}


def _renamed(shape: _Shape, names: Sequence[str]) -> _Shape:
    if not names:
        return shape
    if shape.open_inputs:
        return _Shape(steering=shape.steering, open_inputs=[None])
    renamed = [(name, origins) for name, (_, origins) in zip(names, shape.columns, strict=False)]
    return _Shape(renamed + shape.columns[len(names) :], shape.steering)
