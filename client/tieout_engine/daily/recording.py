"""Makes the records of a daily build and its staging: when its run arrives, or else when a line first comes through."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from tieout_engine.checks.keys import repeated_empty_keys
from tieout_engine.daily import records
from tieout_engine.daily.builds import earlier_state, staged_feeds
from tieout_engine.daily.records import Record, Summary, TracedColumn
from tieout_engine.daily.tracing import ColumnTracer
from tieout_engine.hops.sql import SqlHop
from tieout_engine.hops.testers import Known, is_reusable, run_checks
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tables.stacks import can_stack
from tieout_engine.traces import Trace
from tieout_engine.units import Measure, Unit
from tieout_engine.verdicts import Fault, HopProof, Status, Unproven
from tieout_engine.walk.state import Walk
from tieout_engine.workspace import Workspace, on_failure


def record_on_arrival(trace: Trace, key: str, tested: HopProof, space: Workspace) -> None:
    """Records a build that has passed its test, and its small staged feeds, for their amounts and their counts of rows.

    The trace can end soon behind it. What it lacks can only give the record other units than a filing finds, and the
    filing then makes its own.
    """
    if earlier_state(trace, key) is None:  # its writer gives the earlier state another name
        return
    others = {each: table for each, table in trace.tables.items() if each != key and table.run and table.is_stored}
    earlier = records.load(others, space)

    def known(each: str, inputs: Sequence[Sequence[Measure]]) -> Known | None:
        return records.columns_of(each, earlier[each].summary) if each in earlier else None

    # Their records give their units, so what they read is not needed.
    ends = {
        each: structs.replace(t, hop=structs.replace(t.hop, reads=[])) for each in earlier if (t := others[each]).hop
    }
    walk = Walk(Trace(trace.tables | ends).behind(key), [], space, known)

    def columns_of(table: str) -> set[int]:
        measures = walk.measures[table]
        # A line may have asked the day before for a column that no tag calls an amount.
        before = (earlier[each] for each in earlier if others[each].is_same_dataset(trace.tables[table]))
        asked = {n for record in before for n in record.summary.columns if n < len(measures)}
        return {ROWS, *asked, *(n for n, measure in enumerate(measures) if measure.unit is Unit.MONEY)}

    record_build(walk, key, columns_of(key), tested)
    for feed in (staged_feeds(trace, [key]) & walk.tables.keys()) - earlier.keys():
        with suppress(Unproven):
            if can_stack(walk.content(feed)):
                record_build(walk, feed, columns_of(feed), None)


def record_build(
    walk: Walk, key: str, columns: Collection[int], tested: HopProof | None
) -> tuple[Record | None, HopProof | None]:
    """Returns a build's record, unless it fails its test, and what that test found if `tested` could not serve."""
    hop, space, fresh = walk.take_hop(key), walk.space, None
    if not isinstance(hop, SqlHop):
        return None, None
    if not (tested and is_reusable(tested, hop)):
        tested = fresh = run_checks(hop, space)
    if tested.verdict.status == Status.PROVEN:
        with suppress(Unproven), on_failure("The day could not be recorded."):
            if fresh is None:
                hop.resume(tested, space)
            return _record(walk, key, hop, columns), fresh
    return None, fresh


def _record(walk: Walk, key: str, hop: SqlHop, columns: Collection[int]) -> Record:
    trace, table, names = Trace(walk.tables), walk.tables[key], hop.output.names
    inputs, state = [walk.measures[read.table] for read in hop.replay.hop.reads], earlier_state(trace, key)
    evidence, files, before = records.evidence_of(trace, key, inputs), [], _names_in(walk.space.shared)
    traced: dict[int, TracedColumn | None] = dict.fromkeys(columns)
    # A line may ask for a column that a later day added.
    traceable = {ROWS, *(n for n, name in enumerate(names) if name not in hop.found.doubts)}
    for n in sorted(traceable.intersection(columns)):
        try:
            with on_failure("The column could not be traced."):
                traced[n], file = ColumnTracer(walk, key, hop, state, n, evidence).trace()
                files.append(file)
        except Unproven as unproven:
            if unproven.verdict.fault == Fault.LIMIT:  # it may pass the next time, so nothing is stored
                raise
    count, example = (0, []) if state is None else repeated_empty_keys(table, hop.output, walk.space)
    summary = Summary(
        evidence,
        names,
        records.as_stored(hop.measures(inputs)),
        structs.replace(hop.found, repeated_keys=count, repeated_in_rows=example),
        {n: hop.columns_behind({n} - {ROWS}) for n in (ROWS, *range(len(names)))},
        traced,
    )
    record = records.save(table, summary, files, walk.space)
    # They hold weights on every row, and a walk may record thousands of days.
    for name in _names_in(walk.space.shared) - before - {record.file.name}:
        (walk.space.shared / name).unlink()
    return record


def _names_in(folder: Path) -> set[str]:
    return set(os.listdir(folder))  # noqa: PTH208 (it has a file for each day, and a path takes far longer to make)
