"""Tests every hop of a trace, and follows cells back to their source rows. Cells share each hop's work."""

from collections.abc import Callable, Mapping, Sequence

from tieout_engine.daily.days import Days
from tieout_engine.judgement import judge_all
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, HopProof
from tieout_engine.walk.alternatives import try_alternatives
from tieout_engine.walk.conclusion import conclude
from tieout_engine.walk.consolidation import consolidations_in
from tieout_engine.walk.deliveries import check_deliveries
from tieout_engine.walk.hop_step import cross_hop
from tieout_engine.walk.shared_reads import check_shared_reads
from tieout_engine.walk.sources import reach_source, with_unique_keys
from tieout_engine.walk.state import Walk
from tieout_engine.workspace import Workspace


def prove(
    trace: Trace,
    cells: Sequence[Cell],
    space: Workspace,
    progress: Callable[[int, int], None] | None = None,
    *,
    tested: Mapping[str, HopProof] | None = None,
    on_tested: Callable[[str, HopProof], None] | None = None,
) -> list[CellProof]:
    """Returns each cell's proof. The proofs share whichever of their hops are equal, so change none in place.

    `progress` is told how many of the trace's tables are done, and how many there are. `tested` has, by table, what
    `check_hop` found on the same evidence. Those hops are not tested again, and `on_tested` is given the same for
    each of the others.
    """
    walk = _follow(trace, cells, space, progress, tested or {}, on_tested)
    try_alternatives(walk, lambda other, some: [line.proof for line in _follow(other, some, space, None, {}).lines])
    return judge_all([line.proof for line in walk.lines], trace, cells)


def _follow(
    trace: Trace,
    cells: Sequence[Cell],
    space: Workspace,
    progress: Callable[[int, int], None] | None,
    tested: Mapping[str, HopProof],
    on_tested: Callable[[str, HopProof], None] | None = None,
) -> Walk:
    tested, on_tested = dict(tested), on_tested or (lambda key, found: None)
    days = Days(trace, space, tested, on_tested)
    walk = Walk(trace, cells, space, days.known)
    consolidations = consolidations_in(walk, trace)
    # Every hop comes before the tables that it read, so the sources can all come last, and share a session.
    hops = [key for key, table in reversed(trace.tables.items()) if table.hop]
    sources = [key for key, table in reversed(trace.tables.items()) if not table.hop]
    unique = with_unique_keys(walk, sources)
    for done, key in enumerate(hops + sources, start=1):
        for consolidation in consolidations:
            consolidation.check(key)
        if done == len(hops) + 1:  # all weights are at the sources
            check_deliveries(walk)
        if not trace.tables[key].hop:
            reach_source(walk, key, is_unique=key in unique)
        elif not days.cross(walk, key) and (found := cross_hop(walk, key, tested.get(key))):
            on_tested(key, found)
        if key in days.builds:
            walk.release(key)
        if progress and (len(trace.tables) - done) % (len(trace.tables) // 50 + 1) == 0:
            progress(done, len(trace.tables))
    check_shared_reads(walk)
    conclude(walk)
    return walk
