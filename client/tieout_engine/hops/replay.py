"""Runs a hop's recorded SQL as it stands, where it can read its inputs and nothing else."""

from collections.abc import Sequence
from pathlib import Path

from tieout_engine.backends.recorded import Tables, run_recorded
from tieout_engine.sql.dialects import to_duckdb
from tieout_engine.sql.parsing import Relation
from tieout_engine.sql.scripts import plan_sql
from tieout_engine.tables.contents import Content
from tieout_engine.traces import Table
from tieout_engine.workspace import Workspace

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
        inputs, columns = (
            [each.path for each in self.inputs],
            list(zip(self.output.names, self.output.types, strict=True)),
        )
        run_recorded(space.backend, self.translation.sql, self.hop.parameters, self.tables, inputs, columns, into=table)
        self.open(space, database, then_readable, [space.shared])
        return table

    def open(self, space: Workspace, database: Path, files: Sequence[Path] = (), folders: Sequence[Path] = ()) -> None:
        readable = [*(content.path for content in self.inputs), *files]
        space.open(database, files=readable, folders=folders, time_zone=self.hop.parameters.get(TIME_ZONE, "UTC"))

    @property
    def tables(self) -> Tables:
        plan = self.plan
        return Tables(sorted(plan.inputs_by_name.items()), sorted(plan.changed), sorted(plan.created), plan.target)
