"""Reads the column lineage of a script, through the tables that it makes on the way, to the run's inputs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from tieout_engine import memory
from tieout_engine.backends.base import LimitReached
from tieout_engine.sql.lineage import Origin, SqlLineage, column_lineage
from tieout_engine.sql.parser import Declined, Relation, find_relation, folded, name_parts, parse, sqlglot_dialect

# Columns share their origins, so lineage is small until its reader makes an edge of each.
EDGE_BYTES = 600
_WRITES = (exp.Create, exp.Insert, exp.Merge, exp.Update)
_MOVE_NO_DATA = (exp.Transaction, exp.Commit, exp.Set, exp.Comment, exp.Analyze, exp.Grant, exp.Drop)


@dataclass(eq=False)
class _ScriptTable:
    relation: Relation
    output: int | None
    origins: dict[str, set[Origin]] = field(default_factory=lambda: defaultdict(set))

    def of(self, column: str) -> set[Origin]:
        return {each for name, origins in self.origins.items() if folded(name) == folded(column) for each in origins}


def script_lineage(
    sql: str, dialect: str, inputs: Sequence[Relation], outputs: Sequence[Relation], *, period: str | None = None
) -> SqlLineage:
    """Returns the column lineage of any number of statements, worked out within the memory limit."""
    try:
        with memory.limited():
            lineage = _lineage(sql, dialect, inputs, outputs, period)
        origins = (origin for columns in lineage.columns.values() for each in columns.values() for origin in each)
        memory.require(sum(EDGE_BYTES + len(origin.expression) for origin in origins))
    except Declined as declined:
        return SqlLineage(unknown=[str(declined)])
    except LimitReached as limit:
        return SqlLineage(unknown=[f"The SQL could not be read. {limit}"])
    return lineage


def _lineage(
    sql: str, dialect: str, inputs: Sequence[Relation], outputs: Sequence[Relation], period: str | None
) -> SqlLineage:
    statements = parse(sql, dialect)
    if len(statements) == 1:
        del statements  # it is parsed again
        return column_lineage(sql, dialect, inputs, outputs, period=period)
    script = _Script(dialect, inputs, outputs, period)
    for statement in statements:
        script.read(statement)
    columns = {made.output: dict(made.origins) for made in script.made if made.output is not None}
    if len(columns) < len(outputs):
        script.unknown.append("The script is not seen to write every output of the run.")
    return SqlLineage(columns, list(dict.fromkeys(script.unknown)))


@dataclass
class _Script:
    dialect: str
    inputs: Sequence[Relation]
    outputs: Sequence[Relation]
    period: str | None
    made: list[_ScriptTable] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def read(self, statement: exp.Expr) -> None:
        if isinstance(statement, exp.Drop):
            dropped = [self._find(table) for table in statement.find_all(exp.Table)]
            self.made = [each for each in self.made if each not in dropped]
        if isinstance(statement, _MOVE_NO_DATA) or statement.args.get("kind") == "INDEX":
            return
        if isinstance(statement, exp.Query) and not statement.args.get("into") and len(self.outputs) == 1:
            self._fill(_ScriptTable(self.outputs[0], 0), statement)
        elif isinstance(statement, _WRITES) and (table := statement.this.find(exp.Table)):
            earlier = None if isinstance(statement, exp.Create) else self._find(table)
            self._fill(earlier or self._new(table, statement), statement, replaces=self._find(table))
        else:
            self.unknown.append(f"Column lineage is not read from {statement.key.upper()} statements.")

    def _find(self, table: exp.Table) -> _ScriptTable | None:
        index = find_relation(name_parts(table), [each.relation for each in self.made])
        return None if index is None else self.made[index]

    def _new(self, table: exp.Table, statement: exp.Expr) -> _ScriptTable:
        written = name_parts(table)
        if not statement.find(exp.TemporaryProperty) and (output := find_relation(written, self.outputs)) is not None:
            return _ScriptTable(self.outputs[output], output)
        if not isinstance(statement, exp.Create):
            self.unknown.append("The script adds to a table that it does not make, and that is not an output.")
        columns = [each.name for each in statement.this.expressions]
        return _ScriptTable(Relation(".".join(written), columns or None), None)

    def _fill(self, target: _ScriptTable, statement: exp.Expr, replaces: _ScriptTable | None = None) -> None:
        if not isinstance(statement, exp.Create) or statement.expression:
            relations = [*self.inputs, *(each.relation for each in self.made)]
            sql = statement.sql(sqlglot_dialect(self.dialect) or "duckdb")
            found = column_lineage(sql, self.dialect, relations, [target.relation], period=self.period)
            self.unknown += found.unknown
            # What chose the rows of a table that it reads bears on every column, a count too.
            read = [made for made in map(self._find, statement.find_all(exp.Table)) if made and made is not replaces]
            steering = {each for made in read for some in made.origins.values() for each in some if each.role}
            columns = {name: set(self._back(origins)) for name, origins in found.columns.get(0, {}).items()}
            for name, origins in columns.items():
                target.origins[name] |= origins | steering
            if not target.relation.columns and not found.unknown:
                target.relation = replace(target.relation, columns=list(columns))
        self.made = [*(each for each in self.made if each is not replaces), target]

    def _back(self, origins: set[Origin]) -> Iterator[Origin]:
        for origin in origins:
            if origin.input < len(self.inputs):
                yield origin
                continue
            for earlier in self.made[origin.input - len(self.inputs)].of(origin.column):
                is_own = earlier.role or not (origin.role or origin.expression)
                yield earlier if is_own else earlier._replace(role=origin.role, expression=origin.expression)
