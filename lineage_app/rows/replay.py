"""Runs a hop's recorded SQL as it stands, where it can read its inputs and nothing else."""

from collections.abc import Sequence
from pathlib import Path

from lineage_app.graph.traces import Hop
from lineage_app.rows import values
from lineage_app.rows.contents import Content
from lineage_app.rows.workspace import Workspace, parquet
from lineage_app.sql.dialects import to_duckdb
from lineage_app.sql.parsing import Relation
from lineage_app.sql.planner import plan_query

TIME_ZONE = "time_zone"


class Replay:
    def __init__(self, hop: Hop, names: Sequence[str], inputs: Sequence[Content], output_name: str) -> None:
        """Raises Declined for SQL that is beyond tracing."""
        self.hop, self.inputs = hop, inputs
        relations = [Relation(name, each.names, each.types) for name, each in zip(names, inputs, strict=True)]
        self.translation = to_duckdb(hop.sql, hop.dialect, relations, hop.parameters)
        self.plan = plan_query(self.translation.sql, relations, hop.parameters)

    def run(self, space: Workspace, then_readable: Sequence[Path]) -> str:
        """Returns the table of its result. Only afterwards does the session get to see anything but the inputs."""
        database, zone = space.new_database(), self.hop.parameters.get(TIME_ZONE, "UTC")
        files = [content.path for content in self.inputs]
        space.open(database, files=files, time_zone=zone)
        for written, index in self.plan.inputs_by_name.items():
            parts = [values.name(part) for part in written]
            if len(parts) == 3:
                space.rows(f"ATTACH IF NOT EXISTS ':memory:' AS {parts[0]}")
            if len(parts) > 1:
                space.rows(f"CREATE SCHEMA IF NOT EXISTS {'.'.join(parts[:-1])}")
            space.rows(f"CREATE VIEW {'.'.join(parts)} AS SELECT * FROM {parquet(self.inputs[index].path)}")
        table = space.new_name()
        space.keep_result(table, self.translation.sql, self.hop.parameters)
        space.open(database, files=[*files, *then_readable], folders=[space.shared], time_zone=zone)
        return table
