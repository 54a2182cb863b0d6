"""Carries a difference in one table of a trace through every hop downstream of it."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field

from msgspec import UNSET, structs

from tieout_engine.hops.carried_rows import carry_rows
from tieout_engine.hops.single_hop import as_sql_hop, is_faulty, rounding_as_recorded, run_hop
from tieout_engine.hops.workbooks import workbook_of
from tieout_engine.text import quoted
from tieout_engine.traces import Hop, Link, Table, Trace
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace

# Gives the table as it would be, or None to leave it. With a hop, that is run; without, its snapshot is taken as it is.
# It can add tables for the hop to read to the trace that it is given. A link that is given back as it is gets only
# the rows that its batches have.
Substitute = Callable[[Table, Trace], Table | None]
CARRIES_ROWS = "{} is code. It is taken to carry each row over, as it did for the filing."
FOLLOWS_RULE = "{} is code. It is taken to follow its stated rule, as it did for the filing."


@dataclass
class WhatIf:
    trace: Trace = field(default_factory=Trace)
    # Tables that are not as recorded, and those of them that differ only because their inputs do.
    changed: set[str] = field(default_factory=set)
    rerun: set[str] = field(default_factory=set)
    # Tables that could not be worked out, and why.
    stopped: dict[str, str] = field(default_factory=dict)
    # Hops whose own SQL fails on what they would be given, and how.
    broken: list[tuple[Hop, str]] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


def carry_through(recorded: Trace, substitute: Substitute, replayed: Container[str], space: Workspace) -> WhatIf:
    """Runs a trace again with some tables substituted. Only the proven hops, in `replayed`, are run on new data."""
    what_if = WhatIf()
    for key, table in recorded.tables.items():
        reads = [read.table for read in table.hop.reads] if table.hop else []
        try:
            for read in what_if.stopped.keys() & reads:
                raise Unproven(what_if.stopped[read])
            if (other := substitute(table, what_if.trace)) is table and table.link:
                _rerun(what_if, key, recorded, replayed, space, has_older=False)
            elif other:
                _put(what_if, key, rounding_as_recorded(other, recorded, key, space), space)
            elif what_if.changed.intersection(reads):
                _rerun(what_if, key, recorded, replayed, space)
            else:
                what_if.trace.tables[key] = table
        except Unproven as unproven:
            what_if.stopped[key] = unproven.verdict.reason
    return what_if


def _put(what_if: WhatIf, key: str, table: Table, space: Workspace) -> None:
    what_if.trace.tables[key] = table
    if table.hop:
        snapshot = run_hop(what_if.trace, key, space)
        what_if.trace.tables[key] = structs.replace(table, snapshot=snapshot, is_stored=True)
    what_if.changed.add(key)


def _rerun(
    what_if: WhatIf, key: str, recorded: Trace, replayed: Container[str], space: Workspace, *, has_older: bool = True
) -> None:
    table = recorded.tables[key]
    assert table.hop
    job = quoted(table.hop.job)
    if key not in replayed:
        raise Unproven(f"{job} is not proven in the filing, so what it would do with other data is not known.")
    if table.is_streamed:
        snapshot = carry_rows(recorded, what_if.trace, key, space, has_older=has_older)
        # What is worked out has no batches, so it is linked to its inputs by key alone.
        link = table.link or Link([])
        link = structs.replace(link, order=[]) if what_if.changed & {read.table for read in table.hop.reads} else link
        hop = structs.replace(table.hop, runs=UNSET, link=link)
        what_if.trace.tables[key] = structs.replace(table, snapshot=snapshot, batches=UNSET, hop=hop)
        what_if.assumptions += [] if table.link else [CARRIES_ROWS.format(job)]
        what_if.changed.add(key)
        what_if.rerun.add(key)
        return
    what_if.assumptions += [FOLLOWS_RULE.format(job)] if table.hop.rule else []
    if not (table.hop.sql or workbook_of(table, space)):
        table = structs.replace(table, hop=as_sql_hop(recorded, key, space))
        what_if.assumptions.append(CARRIES_ROWS.format(job))
    try:
        _put(what_if, key, rounding_as_recorded(table, recorded, key, space), space)
    except Unproven as unproven:
        reason = f"{job} no longer runs. {unproven} {unproven.verdict.detail}".strip()
        if is_faulty(unproven) and table.hop:
            what_if.broken.append((table.hop, reason))
        raise Unproven(reason) from unproven
    what_if.rerun.add(key)
