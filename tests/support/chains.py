"""Pipelines of several SQL hops, proved straight on the engine."""

from datetime import UTC, datetime, timedelta

from lineage_app.proofs.rows.engine import workspace
from tests.support import proofs, tables
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Ending, Hop, Read, Trace

STARTED = datetime(2026, 10, 2, 6, tzinfo=UTC)


class Chain:
    """The hop named `result` holds the cell."""

    def __init__(self, folder):
        self.folder, self.trace = folder, Trace()

    def source(self, name, columns, rows, **tags):
        usual = {"row_key": columns.split()[0], "amount": "amount"}
        return self.add(tables.from_rows(self.folder, name, columns, rows, tags=usual | tags))

    def add(self, table):
        self.trace.tables[table.name] = proofs.stored(table, ending=Ending.SYSTEM_OF_RECORD)
        return table

    def run(self, name, sql, *inputs, really=None, dialect="duckdb", lasting=timedelta(minutes=1), **parameters):
        """With `really`, it runs other SQL than it reports."""
        for table in (each for each in inputs if each.name not in self.trace.tables):
            self.add(table)
        output = tables.from_query(self.folder, name, really or sql, inputs)
        reads = [Read(table.name) for table in inputs]
        hop = Hop(1, name, 1, "jobs", name, "v1", "f", parameters, sql, dialect, STARTED, STARTED + lasting, 1, reads)
        self.trace.tables[name] = proofs.stored(output, hop=hop)
        return output

    def prove(self, column="value", tested=None, **where):
        with workspace() as space:
            [proof] = prove(self.trace.behind("result"), [Cell("result", column, where)], space, tested=tested)
        return proofs.outcome(proof)

    def line(self, sql, *inputs, **options):
        self.run("result", sql, *inputs, **options)
        return self.prove()
