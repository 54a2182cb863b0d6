"""Checks a trace's folded hops and links against their runs' events, so that no batch is left out or added unseen."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from msgspec import UNSET, structs

from tieout_client.packs import require
from tieout_client.packs.journal import Entry
from tieout_client.packs.runs import ReportedRun, run_of
from tieout_engine.formats.part_lists import MAX_DEPTH, Part, PartList, read_list
from tieout_engine.names import Field
from tieout_engine.store import Store
from tieout_engine.tags import TagKey
from tieout_engine.traces import LINK_GRACE, Hop, Table, Trace

# Gives what a run's entries say, by its id, unless the pack leaves them out.
Reports = Callable[[str], ReportedRun | None]


class OneRun(NamedTuple):
    """A run of a hop, with the tables that it alone wrote and read."""

    hop: Hop
    output: Table
    inputs: list[Table]
    reported: ReportedRun | None


def runs_of(trace: Trace, key: str, reports: Reports) -> Iterator[OneRun]:
    """Yields each run of the hop that wrote a table. A batch has the snapshot that its own events name."""
    output = trace.tables[key]
    assert output.run
    hop, inputs = output.run, [trace.tables[read.table] for read in output.run.reads]
    if not hop.runs:
        yield OneRun(hop, output, inputs, reports(hop.run_id))
        return
    for run in hop.runs:
        own, reported = structs.replace(hop, run_id=run.run_id, runs=UNSET), reports(run.run_id)
        if reported is None:
            yield OneRun(own, output, inputs, None)
            continue
        if run.run_id != hop.run_id:
            own.started_at, own.ended_at = reported.started_at, reported.ended_at
        read = [batch_of(each, reported, is_output=False) for each in inputs]
        yield OneRun(own, batch_of(output, reported, is_output=True), read, reported)


def batch_of(table: Table, reported: ReportedRun, *, is_output: bool) -> Table:
    """Returns a table that stands for many batches as the one that a run wrote or read."""
    if not table.batches:
        return table
    named = reported.snapshots_by_name(is_output=is_output)
    names = [name for name in (table.name, *table.other_names) if name in named]
    if not names:
        return structs.replace(table, snapshot="")
    return structs.replace(table, name=names[0], snapshot=min(named[names[0]]))


def check_shape(trace: Trace) -> None:
    """Requires each run to be in a stream once, and each batch that was read to have one reader, which is in it too."""
    linked_by: dict[str, set[str]] = {}
    for key, table in trace.tables.items():
        hop, broken = table.hop, f"The batches of {table.name} do not hold together."
        inputs = [trace.tables[read.table] for read in hop.reads] if hop else []
        if hop and table.link:
            require(inputs and all(map(table.is_same_dataset, inputs)), broken)
            require(not (hop.sql or hop.items or hop.carried or hop.parameters or hop.runs or hop.fingerprint), broken)
            require(table.link.order or (len(inputs) == 1 and hop.reads[0].first_batch is not UNSET), broken)
        if hop and table.link and table.link.order:
            require(all(each.run for each in inputs) and all(read.first_batch is UNSET for read in hop.reads), broken)
            ids = Counter(run.run_id for each in inputs if each.run for run in each.run.every_run)
            require(len(ids) == ids.total() == len(table.link.order), f"It has a batch of {table.name} twice.")
            for read in hop.reads:
                linked_by.setdefault(read.table, set()).add(key)
        if hop and hop.runs:
            require(hop.runs[-1].run_id == hop.run_id and table.batches == len(hop.runs) and not hop.sql, broken)
    for key, table in trace.tables.items():
        if (readers := trace.batch_readers(key) if table.batches else ()) or (table.batches and not table.run):
            taken = [n for first, each in readers for n in range(first, first + (trace.tables[each].batches or 1))]
            require(taken == list(range(table.batches or 0)), f"A batch of {table.name} was read by no run, or by two.")
            links = (linked_by.get(_written_from(trace, each), set()) for _, each in readers)
            require(set.intersection(*links), f"The runs that read {table.name} do not write one stream.")


def _written_from(trace: Trace, key: str) -> str:
    """Returns the table that a run wrote, given that table or the one batch that the run read."""
    if trace.tables[key].run:
        return key
    readers = (each for each, table in trace.tables.items() if table.run and key in (r.table for r in table.run.reads))
    return next(readers, "")


def has_its_batches(trace: Trace, key: str, reports: Reports, store: Store) -> bool:
    """Returns whether a table's list has the snapshots that its runs name, in their order, and nothing else."""
    table = trace.tables[key]
    named = _named_by(table.run, table, reports, is_output=True) if table.run else []
    for reader in () if table.run else (trace.tables[each] for _, each in trace.batch_readers(key)):
        named += _named_by(reader.run, table, reports, is_output=False) if reader.run else [reader.snapshot]
    root = read_list(store.path_of(table.snapshot))
    # A stated type could change what is read, and a column that is left out would not be compared.
    if not root or root.columns not in ((), tuple(Field(name, "") for name, _ in table.fields)):
        return False
    entries = islice(_entries(root, store), len(named) + 1)  # a few lists that repeat each other can have no end
    return [part._replace(encoding="") for part in entries] == list(map(Part, named))


def _named_by(hop: Hop, table: Table, reports: Reports, *, is_output: bool) -> list[str]:
    every = (reports(run.run_id) for run in hop.every_run)
    return [batch_of(table, reported, is_output=is_output).snapshot if reported else "" for reported in every]


def _entries(listed: PartList, store: Store, depth: int = 1) -> Iterator[Part]:
    for part in listed.parts:
        node = read_list(store.path_of(part.name)) if part.is_node and depth < MAX_DEPTH else None
        yield from _entries(node, store, depth + 1) if node and node.parts and not node.columns else [part]


def objections_to_link(trace: Trace, key: str, reports: Reports, others: list[ReportedRun]) -> Iterator[str]:
    """Yields what the journal has against a link's batches. `others` are the pack's runs, on its traces or not."""
    table = trace.tables[key]
    assert table.hop
    assert table.link
    written = [trace.tables[read.table] for read in table.hop.reads]
    queues = [iter(each.run.every_run if each.run else ()) for each in written]
    ids = [next(queues[index]).run_id for index in table.link.order]
    batches, readers = list(filter(None, map(reports, ids))), list(filter(None, map(reports, _readers(trace, key))))
    for each in batches:
        if not each.has_succeeded:
            yield f"The run {each.run_id} is among the batches of {table.name}, and did not succeed."
    ends = [each.ended_at for each in batches if each.ended_at]
    if ends != sorted(ends):
        yield f"The events have the batches of {table.name} in another order than the trace."
    if not (read_at := [each.ended_at for each in readers if each.ended_at]):
        return
    until = max(read_at) + LINK_GRACE
    for each in batches:
        if each.began_at > until:
            yield f"The run {each.run_id} is among the batches of {table.name}, and began after that was read."
    if any(each.tag(TagKey.APPEND_ONLY) for each in (table, *written)):
        # A run that reads the table that it adds to is linked only to what was written before it began.
        began, linked = min(each.began_at for each in readers), set(ids)
        for each in others:
            if each.run_id not in linked and _is_due(each, [table, *written], began, ends) and each.began_at <= until:
                yield f"The run {each.run_id} wrote a batch of {table.name}, which the trace leaves out."


def _is_due(run: ReportedRun, tables: list[Table], read_at: datetime, ends: list[datetime]) -> bool:
    """Returns whether a run wrote the dataset before it was read, or before a batch that is linked."""
    is_before = run.ended_at is not None and run.ended_at < max([read_at, *ends[-1:]])
    return is_before and run.has_succeeded and any((each.namespace, each.name) in run.outputs for each in tables)


def _readers(trace: Trace, key: str) -> Iterator[str]:
    """Yields the id of the last run of each hop that read a table, or one batch of it."""
    for each, table in trace.tables.items():
        if table.hop and any(read.table == key for read in table.hop.reads):
            yield from [table.run.run_id] if table.run else _readers(trace, each)


def runs_in(entries: list[Entry]) -> list[ReportedRun]:
    """Returns all the runs that some events and run logs are about."""
    by_run: dict[str, list[Entry]] = {}
    for entry in entries:
        by_run.setdefault(run_of(entry), []).append(entry)
    return [ReportedRun(run_id, some) for run_id, some in by_run.items() if run_id]
