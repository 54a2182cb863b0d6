"""Gets a hop's recorded SQL ready, and runs it where it can read its inputs and nothing else."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from sqlglot import exp

from tieout_engine.backends.recorded_sql import TIME_ZONES, Script, Setting
from tieout_engine.backends.values import is_float
from tieout_engine.sql import stand_ins
from tieout_engine.sql.dbt import inserting_by_name
from tieout_engine.sql.dialects import to_duckdb
from tieout_engine.sql.functions import Functions
from tieout_engine.sql.halves import with_halves
from tieout_engine.sql.parser import Declined, Relation, dialect_named, dialect_of, parse
from tieout_engine.sql.scripts import plan_sql
from tieout_engine.sql.windows import inline_named_windows
from tieout_engine.tables.contents import Content
from tieout_engine.tables.engines import as_read_by, as_seen_by, with_own_offsets
from tieout_engine.traces import Table
from tieout_engine.workspace import Workspace

# How long a run is taken to have lasted where only one of its ends is known.
LONGEST_RUN = timedelta(hours=24)
_catalogue: list[Functions] = []


class Replay:
    """Translates, plans and runs a hop's SQL, or raises Declined. Of the output, only the columns are used."""

    def __init__(
        self, table: Table, sources: Sequence[Table], inputs: Sequence[Content], output: Content, space: Workspace
    ) -> None:
        assert table.hop
        self.hop = hop = table.hop
        self.dialect = dialect_named(dialect_of(hop.dialect, sources, [table]))
        self.inputs = inputs = [
            as_read_by(self.dialect, source, each, space) for source, each in zip(sources, inputs, strict=True)
        ]
        self.output = output = as_seen_by(self.dialect, table, output, space)
        self.own_offsets = [with_own_offsets(self.dialect, *each) for each in zip(sources, inputs, strict=True)]
        self.time_zone = next(filter(None, map(hop.parameters.get, TIME_ZONES)), None)
        self.started = hop.started_at or (hop.ended_at and hop.ended_at - LONGEST_RUN)
        self.ended = hop.ended_at or (hop.started_at and hop.started_at + LONGEST_RUN)
        relations = [
            Relation(source.name, each.names, each.types, source.other_names)
            for source, each in zip(sources, inputs, strict=True)
        ]
        has_nan = self.dialect == "bigquery" and any(_has_nan(each, space) for each in inputs)
        written = Relation(table.name, output.names, output.types, table.other_names)
        sql = inserting_by_name(hop.sql, self.dialect, relations, written)
        self.translation = to_duckdb(sql, self.dialect, relations, hop.parameters, has_nan=has_nan)
        if hop.rule and hop.rule.halves:
            self.translation = replace(self.translation, sql=with_halves(self.translation.sql, hop.rule.halves))
        ask = partial(_ask, space)
        if not _catalogue:
            _catalogue.append(Functions.read(ask))
        self.functions = _catalogue[0]  # two threads may each have added it
        sql, statements = self._statements(partial(self.functions.exists, rows=ask))
        nodes = (node for each in statements for node in each.find_all(exp.Func))
        self.reads_clock = any(stand_ins.reads_clock(node, self.functions) for node in nodes)
        self.setting = Setting(self.time_zone or "UTC", self.ended if self.reads_clock else None)

        self.plan = plan = plan_sql(
            statements, relations, written, hop.parameters, lambda query: [row[0] for row in ask(f"DESCRIBE {query}")]
        )
        names = sorted(plan.inputs_by_name.items()), sorted(plan.changed), sorted(plan.created), plan.target
        self.script = Script(sql, hop.parameters, *names)

    def run(self, space: Workspace, then_readable: Sequence[Path]) -> str:
        """Runs the SQL, and returns the table of its result. Only then can the session read more than the inputs."""
        database, table = space.new_database(), space.new_name()
        self.open(space, database)
        inputs = [each.table for each in self.inputs]
        self.script.run(space.backend, inputs, list(zip(self.output.names, self.output.types, strict=True)), into=table)
        self.open(space, database, then_readable, [space.shared])
        return table

    def open(
        self, space: Workspace, database: Path | None, files: Sequence[Path] = (), folders: Sequence[Path] = ()
    ) -> None:
        readable = [*(content.path for content in self.inputs), *files]
        space.open(database, files=readable, folders=folders, time_zone=self.setting.time_zone)
        if self.setting.clock:
            self.setting.apply(space.backend)

    def _statements(self, exists: "partial[bool]") -> tuple[str, list[exp.Expr]]:
        """Returns the SQL to run, which is untouched unless the backend lacks a function, and the SQL to follow."""
        written = sql = self.translation.sql
        statements = parse(sql, "duckdb")
        try:
            if sum(stand_ins.replace_unknown_functions(each, written, exists) for each in statements):
                sql = ";\n".join(each.sql("duckdb", comments=False) for each in statements)
            for each in statements:
                inline_named_windows(each)
                stand_ins.replace_untestable(each, written, self.functions, has_clock=self.ended is not None)
        except RecursionError as error:
            raise Declined("The SQL is nested too deeply.") from error
        return sql, statements


def _has_nan(content: Content, space: Workspace) -> bool:
    if not (tests := [f"isnan(c{n})" for n, kind in enumerate(content.types) if is_float(kind)]):
        return False
    space.open_to_read([content.path])
    return bool(space.rows(f"SELECT 1 FROM {content.relation} WHERE {' OR '.join(tests)} LIMIT 1"))


def _ask(space: Workspace, query: str) -> list[list[str]]:
    """Runs a query that reads no table, in a session that can read no file."""
    space.open()
    return space.rows(query)
