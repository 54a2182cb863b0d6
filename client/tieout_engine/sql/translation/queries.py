"""Translates a query in place, working out the type of each name on the way. Names stay as they were written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from tieout_engine.sql.parser import Declined, Relation, find_relation, folded, name_parts, table_key
from tieout_engine.sql.stand_ins import stand_in
from tieout_engine.sql.translation import casts, values
from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.scalars import ScalarTranslator
from tieout_engine.sql.translation.values import Family, Value, ValueKind
from tieout_engine.text import quoted

_CLAUSES = {
    *("with_", "expressions", "from_", "joins", "where", "group", "having", "qualify", "windows", "distinct"),
    *("order", "limit", "offset", "this", "expression", "alias"),
}

# The clauses in which an alias comes before a column of the same name.
_ALIAS_FIRST: dict[Engine, set[str]] = {
    Engine.POSTGRESQL: set(),
    Engine.SNOWFLAKE: {"order"},
    Engine.SPARK: {"order"},
    Engine.BIGQUERY: {"group", "having", "qualify", "order"},
}


class Column(NamedTuple):
    name: str
    kind: ValueKind


Columns = list[Column]


@dataclass
class Scope:
    ctes: Mapping[str, Columns] = field(default_factory=dict)
    outer: "Scope | None" = None
    sources: dict[str, Columns] = field(default_factory=dict)
    # What * stands for.
    visible: Columns = field(default_factory=list)
    outputs: Columns = field(default_factory=list)

    def kind_of(self, column: exp.Column) -> ValueKind:
        among = self.sources.get(folded(column.table), []) if column.table else [*self.visible, *self.outputs]
        if found := _named(among, column.name):
            # DuckDB takes "Fee" and fee for one name, and reads the second of them in a file as Fee_1.
            meant = {column.name} if column.this.args.get("quoted") else {column.name.lower(), column.name.upper()}
            is_second = any(each.name[:-2] in meant and each.name[-2:] == "_1" for each in among)
            if (found.name not in meant and is_second) or self._has_twin(found):
                raise Declined(f"The SQL reads {quoted(column.name)}, and another column differs only in case.")
            if not column.table and not _named(self.visible, column.name) and self._hides_outer(column):
                raise Declined(f"In a subquery, {quoted(column.name)} is both an alias and an outer query's column.")
            return found.kind
        if self.outer:
            return self.outer.kind_of(column)
        raise Declined(f"The names in the SQL do not fit its inputs: there is no column {quoted(column.name)}.")

    def _has_twin(self, column: Column) -> bool:
        """Returns whether its table has another column whose name differs only in case."""
        beside = next((each for each in self.sources.values() if column in each), [])
        return any(each.name != column.name and folded(each.name) == folded(column.name) for each in beside)

    def _hides_outer(self, column: exp.Column) -> bool:
        """Returns whether an outer query has the column. DuckDB alone looks at a subquery's aliases first."""
        outer = self.outer
        return bool(outer and (_named(outer.visible, column.name) or outer._hides_outer(column)))


@dataclass
class QueryTranslator:
    context: Context
    inputs: Sequence[Relation]
    # The tables that the script has made so far.
    made: dict[tuple[str, ...], Columns] = field(default_factory=dict)

    def scalars(self, scope: Scope) -> ScalarTranslator:
        def subquery_kinds(node: exp.Expr) -> list[ValueKind]:
            return [column.kind for column in self.query(node, Scope(scope.ctes, scope))]

        return ScalarTranslator(self.context, scope.kind_of, subquery_kinds)

    def query(self, node: exp.Expr, around: Scope) -> Columns:
        if isinstance(node, exp.Values):
            return self._values(node, around)
        if not isinstance(node, exp.Select | exp.SetOperation | exp.Subquery):
            raise self.context.untranslated(
                "a join in parentheses" if isinstance(node, exp.Table) else node.key.upper()
            )
        for name, part in node.args.items():
            if part and name not in _CLAUSES:
                raise self.context.untranslated(name.upper().replace("_", " ").strip())
        scope = self.with_ctes(node, around)
        if isinstance(node, exp.Select):
            self._select(node, scope)
        elif isinstance(node, exp.SetOperation):
            scope.outputs = self._set_operation(node, scope)
        else:
            scope.outputs = self.query(node.this, scope)
        self._sort(node, scope)
        return scope.outputs

    def with_ctes(self, node: exp.Expr, around: Scope) -> Scope:
        ctes, clause = dict(around.ctes), node.args.get("with_")
        if clause and clause.args.get("recursive"):
            raise self.context.untranslated("WITH RECURSIVE")
        for cte in clause.expressions if clause else ():
            cte.set("materialized", None)
            ctes[folded(cte.alias)] = _renamed(self.query(cte.this, Scope(dict(ctes), around.outer)), cte)
        return Scope(ctes, around.outer)

    def add_source(self, source: exp.Expr, scope: Scope, join: exp.Join | None = None) -> None:
        if isinstance(source, exp.Table):
            columns = self.table(source, scope)
        else:
            columns = self.query(source, Scope(scope.ctes, scope.outer))
        scope.sources[folded(source.alias_or_name)] = columns = _renamed(columns, source)
        if join and join.method:
            raise self.context.untranslated(f"{join.method} JOIN")
        shared = [self._shared(key.name, scope.visible, columns) for key in (join and join.args.get("using")) or ()]
        before = scope.visible
        scope.visible = shared + [each for each in (*before, *columns) if not _named(shared, each.name)]
        if join and join.args.get("on"):
            self.scalars(scope).translate(join.args["on"])
        if join and join.kind in ("SEMI", "ANTI"):
            scope.visible = before
        if isinstance(source, exp.Table):
            for nested in source.args.get("joins") or ():
                self.add_source(nested.this, scope, nested)

    def table(self, table: exp.Table, scope: Scope) -> Columns:
        parts = {name for name, part in table.args.items() if part}
        if not isinstance(table.this, exp.Identifier) or parts - {"this", "db", "catalog", "alias", "joins"}:
            raise self.context.untranslated("a table function, a sample, a pivot or time travel")
        if not table.db and folded(table.name) in scope.ctes:
            return scope.ctes[folded(table.name)]
        if (columns := self.stored(table)) is None:
            raise Declined(
                f"The SQL reads {quoted('.'.join(name_parts(table)))}, which is not one of the run's inputs."
            )
        return columns

    def stored(self, table: exp.Table) -> Columns | None:
        if (made := self.made.get(table_key(table))) is not None:
            return made
        if (index := find_relation(name_parts(table), self.inputs)) is None:
            return None
        relation = self.inputs[index]
        if not relation.columns or not relation.types:
            raise Declined(f"The SQL cannot be translated without the column types of {quoted(relation.name)}.")
        return list(map(Column, relation.columns, map(values.stored_kind, relation.types)))

    def _shared(self, name: str, left: Columns, right: Columns) -> Column:
        a, b = _named(left, name), _named(right, name)
        if not a or not b or (a.kind.family, a.kind.scale) != (b.kind.family, b.kind.scale):
            raise self.context.untranslated(f"USING on {quoted(name)}, which is not of one type on both sides")
        return a

    def _select(self, select: exp.Select, scope: Scope) -> None:
        if source := select.args.get("from_"):
            self.add_source(source.this, scope)
        for join in select.args.get("joins") or ():
            self.add_source(join.this, scope, join)
        self._spell_out_aliases(select, scope)
        scalars = self.scalars(scope)
        for output in list(select.expressions):
            scope.outputs += self._star(output, scope) if output.is_star else [self._output(output, scalars)]
        for name in ("where", "having", "qualify"):
            if clause := select.args.get(name):
                scalars.translate(clause.this)
        if group := select.args.get("group"):
            for key in list(group.iter_expressions()):
                scalars.translate(key)
        for window in select.args.get("windows") or ():
            scalars.window(window)
        if (distinct := select.args.get("distinct")) and distinct.args.get("on"):
            scalars.translate(distinct.args["on"])

    def _spell_out_aliases(self, select: exp.Select, scope: Scope) -> None:
        """Replaces each name that the engine takes for an alias, and DuckDB may take for a column, by its value."""
        clauses = _ALIAS_FIRST[self.context.engine] - (set() if _order_matters(select) else {"order"})
        for clause, column, value in list(_shadowed_names(select, scope, clauses)):
            if clause == "group" or isinstance(column.find_ancestor(exp.Window, exp.Select), exp.Window):
                raise self.context.untranslated(f"{quoted(column.name)} as both a column and an alias")
            is_whole_key = isinstance(column.parent, exp.Ordered) and column.parent.parent is select.args.get("order")
            if not is_whole_key:
                self.context.grow(values.size(value))
                column.replace(exp.paren(value))

    def _output(self, output: exp.Expr, scalars: ScalarTranslator) -> Column:
        if isinstance(output, exp.Alias):
            written = output.this.copy()
            try:
                return Column(output.alias, scalars.translate(output.this).kind)
            except Declined as declined:
                if written.find(exp.UDTF, exp.GenerateSeries, exp.Query):  # it may make rows, or hide a table
                    raise
                output.set("this", stand_in(written, declined))  # which costs only what depends on this column
                return Column(output.alias, ValueKind(Family.NULL))
        name = _implied_name(output) if self.context.engine is Engine.POSTGRESQL else None
        value = scalars.translate(output)
        if isinstance(value.node, exp.Column):
            return Column(value.node.name, value.kind)
        if name:
            value.node.replace(exp.Alias(this=value.node.copy(), alias=name))
        return Column(name.name if name else "", value.kind)

    def _star(self, output: exp.Expr, scope: Scope) -> Columns:
        star = output.this if isinstance(output, exp.Column) else output
        if not isinstance(star, exp.Star) or any(part for name, part in star.args.items() if name != "except_"):
            raise self.context.untranslated("* with changes other than leaving columns out")
        left_out = {folded(column.name) for column in star.args.get("except_") or ()}
        columns = scope.sources.get(folded(output.table), []) if isinstance(output, exp.Column) else scope.visible
        return [column for column in columns if folded(column.name) not in left_out]

    def _sort(self, node: exp.Expr, scope: Scope) -> None:
        matters, order, limit = _order_matters(node), node.args.get("order"), node.args.get("limit")
        options = limit and limit.args.get("limit_options")
        if options and any(map(options.args.get, ("with_ties", "percent"))):
            raise self.context.untranslated("a limit WITH TIES or in PERCENT")
        for key in order.expressions if order and matters else ():
            if key.this.is_int and 0 < key.this.to_py() <= len(scope.outputs):
                casts.note_order(scope.outputs[key.this.to_py() - 1].kind, self.context)
            elif isinstance(key.this, exp.Column) and (output := _named(scope.outputs, key.this.name)):
                casts.note_order(output.kind, self.context)
        self.scalars(scope).sort(order, matters=matters)
        for name in ("limit", "offset"):
            clause = node.args.get(name)
            if clause and clause.expression and not (clause.expression.is_int or clause.expression.name == "ALL"):
                count = self.scalars(scope).translate(clause.expression)
                count.node.replace(casts.as_number(count, self.context).node)

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Columns:
        branches = [node.left, node.right]
        sides = [self.query(branch, scope) for branch in branches]
        rows = [[Value(exp.column(f"c{n}"), column.kind) for n, column in enumerate(side)] for side in sides]
        forms, kinds = self._stacked(rows)
        for branch, side, row, form in zip(branches, sides, rows, forms, strict=True):
            if any(new is not old.node for new, old in zip(form, row, strict=True)):
                names = [column.name or f"c{n}" for n, column in enumerate(side)]
                named = zip(form, names, strict=True)
                values.select_over(branch, [exp.alias_(new, name, quoted=True) for new, name in named])
        return [Column(column.name, kind) for column, kind in zip(sides[0], kinds, strict=True)]

    def _values(self, node: exp.Values, scope: Scope) -> Columns:
        scalars = self.scalars(scope)
        rows = [[scalars.translate(cell) for cell in list(row.expressions)] for row in node.expressions]
        forms, kinds = self._stacked(rows)
        for row, form in zip(node.expressions, forms, strict=True):
            row.set("expressions", form)
        return [Column("", kind) for kind in kinds]

    def _stacked(self, rows: list[list[Value]]) -> tuple[list[list[exp.Expr]], list[ValueKind]]:
        """Returns the rows with each column cast to one type, and those types."""
        if len({len(row) for row in rows}) != 1:
            raise Declined("The SQL puts together rows with different numbers of columns.")
        columns = [casts.unify(column, self.context) for column in zip(*rows, strict=True)]
        return [[forms[n] for forms, _ in columns] for n in range(len(rows))], [kind for _, kind in columns]


def _named(columns: Columns, name: str) -> Column | None:
    return next((column for column in columns if folded(column.name) == folded(name)), None)


def _renamed(columns: Columns, source: exp.Expr) -> Columns:
    """Returns a source's columns as an outer query sees them: under their aliases, with quoted literals as text."""
    names = [*source.alias_column_names, *(column.name for column in columns[len(source.alias_column_names) :])]
    kinds = [values.TEXT if each.kind.family is Family.UNTYPED else replace(each.kind, text="") for each in columns]
    return list(map(Column, names, kinds))


def _implied_name(output: exp.Expr) -> exp.Identifier | None:
    """Returns what PostgreSQL calls a column that has no alias, in the common cases."""
    while isinstance(output, exp.Cast | exp.Paren | exp.Window | exp.Filter):
        output = output.this
    if isinstance(output, exp.Column) and isinstance(output.this, exp.Identifier):
        return output.this.copy()
    return None


def _order_matters(query: exp.Expr) -> bool:
    return any(map(query.args.get, ("limit", "offset"))) or isinstance(query.args.get("distinct"), exp.Distinct)


def _shadowed_names(select: exp.Select, scope: Scope, clauses: set[str]) -> Iterator[tuple[str, exp.Column, exp.Expr]]:
    """Yields each name in those clauses that is both a column and an alias, with its clause and the alias's value."""
    aliases = {
        folded(each.alias): each.this
        for each in select.expressions
        if isinstance(each, exp.Alias)
        and _named(scope.visible, each.alias)
        and not (isinstance(each.this, exp.Column) and folded(each.this.name) == folded(each.alias))
    }
    for name in sorted(clauses):
        clause = select.args.get(name)
        for node in clause.walk(prune=lambda node: isinstance(node, exp.Query | exp.AggFunc)) if clause else ():
            if isinstance(node, exp.Column) and not node.table and folded(node.name) in aliases:
                yield name, node, aliases[folded(node.name)]
