"""Translates a script, statement by statement, keeping track of the tables that it makes."""

from collections import defaultdict
from collections.abc import Sequence

from sqlglot import exp

from tieout_engine.sql.parser import Relation, folded, table_key
from tieout_engine.sql.translation import casts, floats, values
from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.queries import Column, Columns, QueryTranslator, Scope
from tieout_engine.sql.translation.values import Family, ValueKind


def translate_script(statements: list[exp.Expr], inputs: Sequence[Relation], context: Context) -> list[exp.Expr]:
    script = _Script(QueryTranslator(context, inputs), context)
    _note_case(statements, context)
    for statement in statements:
        script.translate(statement)
    return statements


class _Script:
    def __init__(self, queries: QueryTranslator, context: Context) -> None:
        self.queries, self.context = queries, context

    def translate(self, statement: exp.Expr) -> None:
        match statement:
            case exp.Query():
                self.queries.query(statement, Scope())
            case exp.Create() if statement.kind in ("TABLE", "VIEW"):
                self._create(statement)
            case exp.Insert() if not statement.args.get("conflict") and statement.expression:
                self._insert(statement)
            case exp.Merge() | exp.Update() | exp.Delete():
                self._change(statement)
            case exp.Drop() | exp.TruncateTable() | exp.Transaction() | exp.Commit():
                pass
            case _:
                name = statement.name if isinstance(statement, exp.Command) else statement.key
                raise self.context.untranslated(f"this form of {name.upper()}")

    def _create(self, create: exp.Create) -> None:
        table, listed = _target(create)
        # The other properties say how the rows are stored, and not what they are.
        is_temporary = create.find(exp.TemporaryProperty)
        has_no_data = any(each.args.get("no") for each in create.find_all(exp.WithDataProperty))
        if has_no_data or create.find(exp.LikeProperty) or not (create.expression or listed):
            raise self.context.untranslated("a table made in the shape of another")
        create.set("properties", exp.Properties(expressions=[exp.TemporaryProperty()]) if is_temporary else None)
        if not create.expression:
            columns = [self._definition(each) for each in listed if isinstance(each, exp.ColumnDef)]
        elif any(isinstance(each, exp.ColumnDef) and each.kind for each in listed):
            raise self.context.untranslated("CREATE … AS with column types")
        else:
            columns = self.queries.query(create.expression, Scope())
            columns[: len(listed)] = [Column(new.name, old.kind) for new, old in zip(listed, columns, strict=False)]
        self.queries.made[table_key(table)] = columns

    def _definition(self, column: exp.ColumnDef) -> Column:
        harmless = (exp.NotNullColumnConstraint, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint)
        if not column.kind or not all(isinstance(each.kind, harmless) for each in column.constraints):
            raise self.context.untranslated("a column with a default or a constraint")
        kind = casts.named_kind(column.kind, self.context)
        column.set("kind", exp.DataType.build(casts.type_name(kind), dialect="duckdb"))
        return Column(column.name, kind)

    def _insert(self, insert: exp.Insert) -> None:
        table, listed = _target(insert)
        given = self.queries.query(insert.expression, self.queries.with_ctes(insert, Scope()))
        self._note_storing(self.queries.stored(table) or [], listed, [column.kind for column in given])

    def _change(self, statement: exp.Expr) -> None:
        scope = self.queries.with_ctes(statement, Scope())
        using, from_ = statement.args.get("using"), statement.args.get("from_")
        # The sources come first, because MERGE's INSERT sees no others.
        for source in [from_.this] if from_ else using if isinstance(using, list) else [using] if using else []:
            self.queries.add_source(source, scope)
        self.queries.add_source(statement.this, scope)
        target, scalars = self.queries.table(statement.this, scope), self.queries.scalars(scope)
        whens = statement.args["whens"].expressions if isinstance(statement, exp.Merge) else []
        where = statement.args.get("where")
        for condition in (statement.args.get("on"), where and where.this, *(w.args.get("condition") for w in whens)):
            if condition:
                scalars.translate(condition)
        for action in (statement, *(when.args["then"] for when in whens)):
            if isinstance(action, exp.Update):
                for assignment in action.expressions:
                    if not isinstance(assignment, exp.EQ) or not isinstance(assignment.this, exp.Column):
                        raise self.context.untranslated("SET other than of one column at a time")
                    self._note_storing(target, [assignment.this], [scalars.translate(assignment.expression).kind])
            elif isinstance(action, exp.Insert) and action.expression:
                kinds = [scalars.translate(each).kind for each in list(action.expression.expressions)]
                self._note_storing(target, action.this.expressions if action.this else [], kinds)

    def _note_storing(self, target: Columns, listed: Sequence[exp.Expr], given: list[ValueKind]) -> None:
        by_name = {folded(column.name): column.kind for column in target}
        kinds = [by_name.get(folded(each.name)) for each in listed] or [column.kind for column in target]
        for kind, value in zip(kinds, given, strict=False):
            if kind is None:
                continue
            casts.note_time_zone([kind, value], self.context)
            if value.family is Family.FLOAT and kind.family in values.EXACT:
                self.context.doubt(floats.ROUNDED)
            elif kind.family is Family.DECIMAL and (value.scale > kind.scale or value.family is Family.UNTYPED):
                is_made = any(target is columns for columns in self.queries.made.values())
                if self.context.engine is Engine.POSTGRESQL and (kind.scale_varies or is_made):
                    self.context.doubt("a value is rounded to fit a column that may have been a bare numeric")


def _target(statement: exp.Expr) -> tuple[exp.Table, list[exp.Expr]]:
    """Returns the table that a statement writes, and the columns that it lists."""
    target = statement.this
    return (target.this, target.expressions) if isinstance(target, exp.Schema) else (target, [])


def _note_case(statements: list[exp.Expr], context: Context) -> None:
    spellings = defaultdict(set)
    for name in (name for statement in statements for name in statement.find_all(exp.Identifier)):
        spellings[folded(name.name)].add(name.name if name.quoted else folded(name.name))
    if context.engine is Engine.POSTGRESQL and any(len(each) > 1 for each in spellings.values()):
        context.doubt("two names differ only in case, and DuckDB takes them for one")
