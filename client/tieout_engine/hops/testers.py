"""Chooses the way to test each hop: by its SQL, its workbook, its key or its item records."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from msgspec import UNSET

from tieout_engine import memory, units
from tieout_engine.backends import values
from tieout_engine.hops.batches import BatchHop, OneBatch
from tieout_engine.hops.item_routes import HopSide
from tieout_engine.hops.items import ItemHop
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.hops.links import LinkHop
from tieout_engine.hops.matches import MatchedHop, Side
from tieout_engine.hops.rules import RuleHop
from tieout_engine.hops.sql import SqlHop
from tieout_engine.hops.whole_versions import side_of
from tieout_engine.hops.workbooks import WorkbookHop, workbook_of
from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import DERIVED, Content, open_content
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Trace
from tieout_engine.units import Measure, Unit
from tieout_engine.verdicts import Fault, HopProof, Status, Unproven
from tieout_engine.workspace import Workspace, on_failure

Tester = SqlHop | KeyedHop | ItemHop | MatchedHop | WorkbookHop
# Each holds the syntax trees of its SQL, and years of daily builds have thousands.
MAX_OPEN = 200


class OpenHops(NamedTuple):
    # By table: the way to test its hop, or why there is none; and the measure of each of its columns.
    hops: dict[str, Tester | Unproven]
    measures: dict[str, list[Measure]]

    @property
    def amounts(self) -> dict[str, set[int]]:
        return {key: {n for n, m in enumerate(each) if m.unit is Unit.MONEY} for key, each in self.measures.items()}


class Known(NamedTuple):
    """Holds the columns of a hop's output, where they are known without opening the hop or its snapshot."""

    names: list[str]
    measures: list[Measure]


# Takes a table's key, and the measures of its hop's inputs.
KnownColumns = Callable[[str, Sequence[Sequence[Measure]]], Known | None]


@memory.metered()
def open_hops(
    trace: Trace, content_of: Callable[[str], Content], space: Workspace, known: KnownColumns | None = None
) -> OpenHops:
    """Opens a trace's hops. It starts at the sources, because each hop passes its units on to the next.

    Those that are `known` are left out, and so are all after the first `MAX_OPEN`. `open_measured` opens such a one.
    """
    hops, measures = opened = OpenHops({}, {})

    @cache
    def without_rows(key: str) -> Content:
        return open_content(trace.tables[key], space, rows=range(0))

    for key, table in trace.tables.items():
        names, measures[key] = list[str](), []
        if table.hop and known and (found := known(key, [measures[each.table] for each in table.hop.reads])):
            names, measures[key] = found
        else:
            is_kept = len(hops) < MAX_OPEN
            # Opening a table in parts can take a copy of it, and there is no room for every day's.
            read = content_of if is_kept or not (table.hop and table.hop.sql) else without_rows
            with suppress(Unproven):
                names, kinds = read(key).names, read(key).types
                measures[key] = [units.of_source(key, is_number=values.is_number(kind)) for kind in kinds]
            if table.hop:
                hop, measured = open_measured(trace, key, read, measures, space)
                hops |= {key: hop} if is_kept else {}
                measures[key] = measured or measures[key]
        amounts = table.tagged(TagKey.AMOUNT)
        for n in (n for n, name in enumerate(names) if folded(name) in amounts):
            measures[key][n] = units.as_money(measures[key][n])
    return opened


def open_measured(
    trace: Trace,
    key: str,
    content_of: Callable[[str], Content],
    measures: Mapping[str, list[Measure]],
    space: Workspace,
) -> tuple[Tester | Unproven, list[Measure]]:
    """Returns a hop's tester, which knows its inputs' units, and its output's measures. Or else why it has none."""
    recorded = trace.tables[key].hop
    assert recorded
    try:
        with on_failure("The hop could not be tested."):
            hop = open_hop(trace, key, content_of, space)
            return hop, hop.measures([measures[read.table] for read in recorded.reads])
    except Unproven as unproven:
        return unproven, []


def open_hop(trace: Trace, key: str, content_of: Callable[[str], Content], space: Workspace) -> Tester:
    """Returns the tester for the hop that wrote a table. Raises Unproven or Declined where there is none."""
    table = trace.tables[key]
    assert table.hop
    sources = [trace.tables[read.table] for read in table.hop.reads]
    for conflict in table.hop.conflicts:
        raise Unproven(conflict, status=Status.BROKEN)
    if table.hop.is_manual:
        raise Unproven(f"{quoted(table.name)} was made by hand. The step is documented, and cannot be run again.")
    for read, source in zip(table.hop.reads, sources, strict=True):
        if read.is_written_later:
            raise Unproven(
                f"The only run known to have written this snapshot of {quoted(source.name)} ran after this one. "
                "Send the events of the run that it really read."
            )
        if read.is_inferred:
            raise Unproven(
                f"The run that wrote {quoted(source.name)} is inferred from the times, because the two runs "
                "did not both record its snapshot."
            )
    [output] = _contents([key], content_of, Fault.OUTPUT)
    inputs = _contents([read.table for read in table.hop.reads], content_of, Fault.INPUT)
    if table.hop.sql:
        return (RuleHop if table.hop.rule else SqlHop)(table, sources, inputs, output, space)
    if workbook_of(table, space):
        return WorkbookHop(table, sources, inputs, output, space)
    if not inputs:
        raise Unproven("The run names no inputs and no SQL, so there is nothing to test its output against.")
    if table.hop.items:
        return ItemHop(list(map(HopSide, sources, inputs)), HopSide(table, output))
    if len(inputs) > 1 and not table.link:
        raise Unproven("The job has several inputs and no SQL. State its rule, or send its item records.")
    if table.is_streamed:
        return _open_stream(trace, key, content_of, space)
    return KeyedHop(sources[0], inputs[0], table, output)


def _open_stream(trace: Trace, key: str, content_of: Callable[[str], Content], space: Workspace) -> MatchedHop:
    def side(each: str) -> Side:
        return side_of(trace, each, content_of, space)

    output = side(key)
    assert output.table.hop
    reads = output.table.hop.reads
    inputs = [side(read.table) for read in reads]
    if reads[0].first_batch is UNSET or output.table.snapshot.startswith(DERIVED):
        return LinkHop(trace, inputs, output)
    if output.table.link:
        return OneBatch(trace, inputs, output)
    others = {each: trace.tables[each] for _, each in trace.batch_readers(inputs[0].key) if each != key}
    beside = [each for each, table in others.items() if table.run and table.is_same_dataset(output.table)]
    return BatchHop(trace, inputs[0], output, list(map(side, beside)))


def run_checks(hop: Tester, space: Workspace) -> HopProof:
    """Tests a hop as a whole, and returns what that found, whether or not it held."""
    try:
        with on_failure("The hop could not be tested."):
            hop.test(space)
    except Unproven as unproven:
        found = hop.found
        return HopProof(
            unproven.verdict, dict(found.checks), units_digest=found.units_digest, is_of_rule=found.is_of_rule
        )
    return hop.found


def is_reusable(found: HopProof, hop: Tester) -> bool:
    """Returns whether an earlier test of the same evidence can stand for a new one."""
    if found.verdict.fault == Fault.LIMIT or not (found.checks or found.units_digest):  # it never got to an answer
        return False
    if isinstance(hop, WorkbookHop):  # its faults depend on the units, and its weights are not kept
        return False
    # Under other units, a tie could choose other rows.
    return not found.units_digest or (isinstance(hop, SqlHop) and found.units_digest == hop.units.digest)


def _contents(keys: list[str], content_of: Callable[[str], Content], if_damaged: Fault) -> list[Content]:
    try:
        return list(map(content_of, keys))
    except Unproven as unproven:
        if unproven.verdict.status == Status.BROKEN:
            raise Unproven(unproven.verdict.reason, status=Status.BROKEN, fault=if_damaged) from unproven
        raise
