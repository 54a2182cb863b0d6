"""Plans recorded SQL: one query, or statements that fill and change tables, the output among them."""

import re
from collections.abc import Mapping, Sequence

from sqlglot import exp

from tieout_engine.sql import operators, writes
from tieout_engine.sql.blocks import Block, Constants, Name, Plan, Scan, Select, parts
from tieout_engine.sql.coverage import check_coverage, untraced
from tieout_engine.sql.generated_rows import Describe, replace_generated
from tieout_engine.sql.parser import (
    RESERVED,
    Declined,
    InvalidSql,
    Relation,
    find_relation,
    folded,
    name_parts,
    resolve,
    table_key,
)
from tieout_engine.sql.planner import Planner
from tieout_engine.text import MASK, TAGGED_MASK, quoted

# Three stars alone are how honest SQL hides a value. The last two forms are what release 1.0.0 left in a query.
_MASKED = re.compile(rf"{re.escape(TAGGED_MASK)}[0-9a-f]{{16}}|://[^\s/]*:\*\*\*@|[;?&][\w.-]+=\*\*\*")
MAX_BLOCKS = 50_000
_INSERT_PARTS = {"this", "expression", "with_", "by_name"}


def plan_sql(
    statements: Sequence[exp.Expr],
    inputs: Sequence[Relation],
    output: Relation,
    parameters: Mapping[str, str],
    describe: Describe,
) -> Plan:
    """Plans DuckDB's SQL, and uses its statements up. `describe` gives the columns of a query that reads no table."""
    script = _Script(inputs, output, describe)
    try:
        statements = [_with_values(each, parameters) for each in statements]
        statements = [each for each in statements if not isinstance(each, exp.Transaction | exp.Commit)]
        for statement in statements:
            script.add(statement, is_last=statement is statements[-1])
        script.plan.blocks = list(_in_order(script.result(), {}))
    except RecursionError as error:
        raise Declined("The SQL is nested too deeply.") from error
    if len(script.plan.blocks) > MAX_BLOCKS:
        raise Declined(f"The SQL has more than {MAX_BLOCKS:,} steps.")
    return script.plan


class _Script:
    """Tracks each table as it stands after the statements so far."""

    def __init__(self, inputs: Sequence[Relation], output: Relation, describe: Describe) -> None:
        self.input_count, self.output, self.describe = len(inputs), output, describe
        self.relations = list(inputs)
        self.tables: list[Block] = [Scan(list(map(folded, each.columns or ())), n) for n, each in enumerate(inputs)]
        self.plan = Plan([], {})
        self.spellings: dict[int, set[Name]] = {}
        self.views: set[int] = set()
        self.written: dict[Name, int] = {}
        # DuckDB keeps a temporary table beside an ordinary one of its name, which it hides until it is dropped.
        self.temporary: set[Name] = set()
        self.ordinary: set[Name] = set()
        self.last_query: Block | None = None

    def add(self, statement: exp.Expr, *, is_last: bool) -> None:
        match statement:
            case exp.Query() if is_last:
                self.last_query = self._query(statement)
            case exp.Query():
                raise Declined("The SQL has a query whose result goes nowhere, so it is not a single statement.")
            case exp.Create():
                self._create(statement)
            case exp.Insert():
                self._insert(statement)
            case exp.Delete() | exp.Update() | exp.Merge() | exp.TruncateTable():
                index = self._changing(writes.target_of(statement))
                changed = self._query(writes.as_query(statement, self.tables[index].columns))
                self.tables[index] = self._stored(changed, index, self.tables[index].columns)
            case exp.Drop() if statement.kind in ("TABLE", "VIEW"):
                for name in map(table_key, statement.find_all(exp.Table)):
                    self._drop(name)
            case _:
                raise untraced(statement.name.upper() if isinstance(statement, exp.Command) else statement.key.upper())

    def result(self) -> Block:
        known = {(_plain(name), name, index) for index, names in self.spellings.items() for name in names}
        if any(
            (plain == _plain(written) or index == own) and (name, index) != (written, own)
            for written, own in self.written.items()
            for plain, name, index in known
        ):
            raise Declined("The SQL writes a table that it spells in two ways.")
        if self.last_query:
            return self.last_query
        targets = [name for name in self.written if find_relation(name, [self.output]) is not None]
        if len(targets) != 1:
            raise Declined(f"The SQL does not write exactly one table that is the output {quoted(self.output.name)}.")
        self.plan.target = targets[0]
        return self.tables[self.written[targets[0]]]

    def _query(self, query: exp.Expr) -> Block:
        if isinstance(query, exp.Values):
            return Planner([]).query(query, {})
        replace_generated(query, self.describe, self._add_generated)
        check_coverage(query)
        resolved = resolve(query, self.relations, "duckdb")
        if unknown := resolved.unknown_tables:
            raise InvalidSql(f"The table {unknown[0]} in the SQL is not exactly one of the run's inputs.")
        for name, index in resolved.inputs_by_name.items():
            self._note(name, index)
        return Planner(list(self.tables)).query(resolved.query, {})

    def _add_generated(self, rows: Constants) -> str:
        name = f"generated rows {len(self.tables)}"
        self.tables.append(rows)
        self.relations.append(Relation(name, rows.columns))
        return name

    def _note(self, name: Name, index: int) -> None:
        self.spellings.setdefault(index, set()).add(name)
        if index < self.input_count:
            self.plan.inputs_by_name[name] = index

    def _define(self, name: Name, block: Block, types: Sequence[str] | None) -> int:
        index = self.written.get(name, self.plan.inputs_by_name.get(name))
        if index is None:
            index = len(self.tables)
            self.tables.append(block)
            self.relations.append(self.output)
        self.tables[index], self.relations[index] = block, Relation(".".join(name), block.columns, types)
        self.written[name] = index
        self.spellings.setdefault(index, set()).add(name)
        return index

    def _create(self, statement: exp.Create) -> None:
        if statement.kind not in ("TABLE", "VIEW") or statement.args.get("exists"):
            raise untraced(f"CREATE {statement.kind}{' IF NOT EXISTS' * bool(statement.args.get('exists'))}")
        name, listed = table_key(statement.this.find(exp.Table)), statement.this.expressions
        names, types = [folded(column.name) for column in listed], None
        if statement.expression:
            block = self._query(statement.expression)
            block = operators.project(block, operators.with_names(block, names)) if names else block
        elif all(
            isinstance(column, exp.ColumnDef) and not column.find(exp.DefaultColumnConstraint) for column in listed
        ):
            types = [column.kind.sql("duckdb") for column in listed]
            block = _empty(names, types)
        else:
            raise untraced("CREATE TABLE with defaults or constraints on several columns")
        is_temporary = bool(statement.find(exp.TemporaryProperty))
        if self.views and (name in self.written or name in self.plan.inputs_by_name):
            raise untraced("a change to a table after CREATE VIEW")
        if name in self.temporary and not is_temporary:
            raise untraced("a temporary table and another of the same name")
        (self.temporary if is_temporary else self.ordinary).add(name)
        if name in self.plan.inputs_by_name:
            self.plan.changed.add(name)
        elif name not in self.written:
            self.plan.created.add(name)
        index = self._define(name, block, types)
        if statement.kind == "VIEW":
            self.views.add(index)

    def _drop(self, name: Name) -> None:
        """Forgets a dropped table. Raises Declined if that would uncover another of the same name."""
        if _plain(name) != name and _plain(name) in self.temporary:
            raise Declined("The SQL writes a table that it spells in two ways.")
        if name in self.temporary and name in {*self.ordinary, *self.plan.changed}:
            raise untraced("a temporary table and another of the same name")
        self.temporary.discard(name)
        self.ordinary.discard(name)

    def _changing(self, table: exp.Table) -> int:
        """Returns the index of a table to change. One not yet created starts as an input, or as the empty output."""
        if self.views:
            raise untraced("a change to a table after CREATE VIEW")
        name = table_key(table)
        if name in self.written:
            return self.written[name]
        self.plan.changed.add(name)
        if (index := find_relation(name_parts(table), self.relations[: self.input_count])) is not None:
            self._note(name, index)
            self.written[name] = index
            return index
        if find_relation(name_parts(table), [self.output]) is None or not (self.output.columns and self.output.types):
            raise Declined(f"The SQL changes {quoted('.'.join(name))}, which is not the run's output or an input.")
        return self._define(name, _empty(list(map(folded, self.output.columns)), self.output.types), self.output.types)

    def _insert(self, statement: exp.Insert) -> None:
        if extra := {part for part, value in statement.args.items() if value} - _INSERT_PARTS:
            clause = "ON CONFLICT" if extra & {"conflict", "alternative"} else min(extra).upper()
            raise untraced(f"INSERT with {clause}")
        index = self._changing(statement.this.find(exp.Table))
        rows = self._query(writes.with_ctes_of(statement, statement.expression))
        names = [folded(column.name) for column in statement.this.expressions] or self.tables[index].columns
        stored = self._stored(rows, index, rows.columns if statement.args.get("by_name") else names)
        self.tables[index] = operators.union_all([self.tables[index], stored])

    def _stored(self, rows: Block, index: int, names: list[str]) -> Block:
        """Returns rows as a table holds them: in its column order, and cast to its types, which may round them."""
        columns, types = self.tables[index].columns, self.relations[index].types
        if len(names) != len(rows.columns) or not set(names) <= set(columns):
            raise Declined("The SQL fills other columns than its table has.")
        outputs: list[exp.Expr] = [
            operators.column(names.index(name)) if name in names else exp.null() for name in columns
        ]
        if types:
            outputs = [exp.cast(each, kind, dialect="duckdb") for each, kind in zip(outputs, types, strict=True)]
        return Select(columns, list(outputs), [operators.inner(rows)])


def _plain(name: Name) -> Name:
    """Returns a table's name without the schemas that DuckDB looks in anyway."""
    return (*(part for part in name[:-1] if part not in ("main", "temp") and not part.startswith(RESERVED)), name[-1])


def _empty(names: list[str], types: Sequence[str]) -> Block:
    return Select(names, [exp.cast(exp.null(), kind, dialect="duckdb") for kind in types], [], exp.false())


def _with_values(statement: exp.Expr, parameters: Mapping[str, str]) -> exp.Expr:
    if any(_MASKED.search(each.name) for each in statement.find_all(exp.Literal, exp.Identifier)):
        raise Declined("A text in the SQL looked like a secret, and was masked.")
    for placeholder in list(statement.find_all(exp.Placeholder)):
        if placeholder.name not in parameters:
            raise InvalidSql(f"The SQL takes a parameter {quoted(placeholder.name)}, and the run did not record it.")
        if MASK in parameters[placeholder.name]:
            raise Declined(f"The parameter {quoted(placeholder.name)} looked like a secret, and was masked.")
        placeholder.replace(exp.Literal.string(parameters[placeholder.name]))
    return statement


def _in_order(block: Block, seen: dict[Block, None]) -> dict[Block, None]:
    if block not in seen:
        for part in parts(block):
            _in_order(part, seen)
        seen[block] = None
    return seen
