"""Runs a hop's recorded SQL as it stands, where it can read its inputs and nothing else."""

from collections.abc import Sequence
from pathlib import Path

from lineage_app.graph.traces import Table
from lineage_app.rows import values
from lineage_app.rows.contents import Content
from lineage_app.rows.workspace import Workspace, parquet
from lineage_app.sql.blocks import Name
from lineage_app.sql.dialects import to_duckdb
from lineage_app.sql.parsing import Relation
from lineage_app.sql.scripts import plan_sql

TIME_ZONE = "time_zone"


class Replay:
    def __init__(self, table: Table, sources: Sequence[Table], inputs: Sequence[Content], output: Content) -> None:
        """Raises Declined for SQL that is beyond tracing. Of the output, only its columns are used."""
        assert table.hop
        self.hop, self.inputs, self.output = table.hop, inputs, output
        relations = [
            Relation(source.name, each.names, each.types, source.other_names)
            for source, each in zip(sources, inputs, strict=True)
        ]
        self.translation = to_duckdb(self.hop.sql, self.hop.dialect, relations, self.hop.parameters)
        written = Relation(table.name, output.names, output.types, table.other_names)
        self.plan = plan_sql(self.translation.sql, relations, written, self.hop.parameters)

    def run(self, space: Workspace, then_readable: Sequence[Path]) -> str:
        """Returns the table of its result. Only afterwards does the session get to see anything but the inputs."""
        database, table = space.new_database(), space.new_name()
        self.open(space, database)
        self._set_up_tables(space)
        target = _quoted(self.plan.target) if self.plan.target else None
        space.keep_result(table, self.translation.sql, self.hop.parameters, written_to=target)
        self.open(space, database, then_readable, [space.shared])
        return table

    def open(self, space: Workspace, database: Path, files: Sequence[Path] = (), folders: Sequence[Path] = ()) -> None:
        readable = [*(content.path for content in self.inputs), *files]
        space.open(database, files=readable, folders=folders, time_zone=self.hop.parameters.get(TIME_ZONE, "UTC"))

    def _set_up_tables(self, space: Workspace) -> None:
        plan = self.plan
        for name in {*plan.inputs_by_name, *plan.changed, *plan.created}:
            if len(name) == 3:
                space.rows(f"ATTACH IF NOT EXISTS ':memory:' AS {values.name(name[0])}")
            if len(name) > 1:
                space.rows(f"CREATE SCHEMA IF NOT EXISTS {_quoted(name[:-1])}")
        for name, index in plan.inputs_by_name.items():
            kind = "TABLE" if name in plan.changed else "VIEW"
            space.rows(f"CREATE {kind} {_quoted(name)} AS SELECT * FROM {parquet(self.inputs[index].path)}")
        for name in plan.changed - plan.inputs_by_name.keys():
            columns = zip(map(values.name, self.output.names), self.output.types, strict=True)
            space.rows(f"CREATE TABLE {_quoted(name)} ({', '.join(map(' '.join, columns))})")


def _quoted(name: Name) -> str:
    return ".".join(map(values.name, name))
