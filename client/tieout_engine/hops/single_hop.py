"""Tests, runs or compares one hop on its own, apart from any cell."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import structs

from tieout_engine.backends import values
from tieout_engine.backends.base import QueryFailed
from tieout_engine.checks.output import count_differences
from tieout_engine.hops.items import ItemHop
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.hops.replay import Replay
from tieout_engine.hops.rules import rounding
from tieout_engine.hops.testers import open_hop, run_checks
from tieout_engine.hops.workbooks import WorkbookRun, workbook_of
from tieout_engine.sql.parser import InvalidSql
from tieout_engine.tables.cells import Cell, find_cells
from tieout_engine.tables.contents import DERIVED, Content, expect, open_content
from tieout_engine.traces import Hop, Table, Trace
from tieout_engine.verdicts import CellProof, HopProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace, on_failure


def check_hop(trace: Trace, key: str, space: Workspace) -> HopProof:
    """Tests whether the hop that wrote a table gives that table. The trace needs only the table and its inputs."""
    try:
        with on_failure("The hop could not be tested."):
            expect(_tables_of_hop(trace, key), space)
            hop = open_hop(trace, key, lambda each: open_content(trace.tables[each], space), space)
    except Unproven as unproven:
        return HopProof(unproven.verdict)
    return run_checks(hop, space)


def run_hop(trace: Trace, key: str, space: Workspace) -> str:
    """Runs a hop's SQL or workbook on its inputs in the trace, whatever it recorded. Raises Unproven.

    Returns a name for the result that can stand as a table's `snapshot`, in a trace of what would have been.
    """
    table: Table = trace.tables[key]
    assert table.hop
    sources = [trace.tables[read.table] for read in table.hop.reads]
    with on_failure("The SQL could not be run on these inputs."):
        expect(_tables_of_hop(trace, key), space)
        inputs = [open_content(source, space) for source in sources]
        if workbook_of(table, space):
            return DERIVED + space.keep(WorkbookRun(table, sources, inputs, space).outputs())
        output = open_content(table, space, verify=False) if table.is_stored else Content(Path(), [], [], False)
        replay = Replay(table, sources, inputs, output, space)
        draft = space.file(f"SELECT * FROM {replay.run(space, [])}")
        return DERIVED + space.keep(draft)


def rounding_as_recorded(table: Table, recorded: Trace, key: str, space: Workspace) -> Table:
    """Returns a table that is to be worked out by a stated rule, set to round as the code behind `key` was found to."""
    before = recorded.tables[key].hop
    if not (table.hop and table.hop.rule and before and before.rule and "round" in before.sql.lower()):
        return table
    return rounding(table, check_hop(recorded, key, space).halves)


def _tables_of_hop(trace: Trace, key: str) -> list[Table]:
    table = trace.tables[key]
    return [table, *(trace.tables[read.table] for read in (table.hop.reads if table.hop else ()))]


def is_faulty(unproven: Unproven) -> bool:
    """Returns whether SQL failed because it is wrong, and not because it is beyond Tieout or past a limit."""
    return isinstance(unproven.__cause__, InvalidSql | QueryFailed) and unproven.verdict.fault is None


def as_sql_hop(trace: Trace, key: str, space: Workspace) -> Hop:
    """Returns a hop whose SQL does what code that only copies rows does. A column made in code is left empty."""
    with on_failure("The job could not be tested."):
        hop = open_hop(trace, key, lambda each: open_content(trace.tables[each], space), space)
        hop.test(space)
    if not isinstance(keyed := hop.keyed if isinstance(hop, ItemHop) else hop, KeyedHop):
        raise Unproven("A job on the way chooses or combines rows in code, so Tieout cannot run it on other data.")
    sources = {column: values.name(keyed.before.names[source]) for column, source in keyed.carried.items()}
    columns = (
        f"CAST({sources.get(column, 'NULL')} AS {kind}) AS {values.name(name)}"
        for column, (name, kind) in enumerate(zip(keyed.after.names, keyed.after.types, strict=True))
    )
    sql = f"SELECT {', '.join(columns)} FROM {values.name(trace.tables[keyed.hop.reads[0].table].name)} AS carried"
    return structs.replace(keyed.hop, sql=sql, dialect="", carried=[], items=None, output_count=1)


def read_cells(trace: Trace, cells: Sequence[Cell], space: Workspace) -> list[CellProof]:
    """Returns the cells' values alone, with nothing tested or followed."""
    proofs = {}
    for found in find_cells(cells, cache(lambda key: open_content(trace.tables[key], space)), space):
        for number, value in found.values.items():
            proofs[number] = CellProof(Verdict(Status.RECORDED), value.amount)
        proofs |= {number: found.refusal(number) for number in found.refused}
    return [proofs[number] for number in range(len(cells))]


def have_same_rows(first: Table, second: Table, space: Workspace) -> bool:
    """Returns whether two snapshots have the same rows, in any order. Raises Unproven if either cannot be read."""
    with on_failure("The snapshots could not be compared."):
        one, other = (open_content(table, space) for table in (first, second))
        if (one.names, one.types) != (other.names, other.types):
            return False
        space.open(files=[one.path, other.path])
        return not any(count_differences(space, *(f"SELECT * EXCLUDE (_row) FROM {c.relation}" for c in (one, other))))
