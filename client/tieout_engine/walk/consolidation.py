"""Tests that a parent's line counts none of a subsidiary's data twice, as it would by adding a subgroup and its member.

It applies only where a read rests on the group. A second person can declare a read that is meant to overlap.
"""

from collections import defaultdict
from collections.abc import Iterable

from tieout_engine.checks.periods import period_of, subsidiary_reads
from tieout_engine.sql.fingerprint import ENTITY
from tieout_engine.text import quoted
from tieout_engine.trace.weights import SIDE, Weights
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Fault, Status, Unproven, Verdict
from tieout_engine.walk.state import PROVEN, Walk
from tieout_engine.workspace import on_failure

# The nearest reads of subsidiaries, each as a reader and an input, through which a table is reached. None is the way
# that passes through no subsidiary.
_Ways = frozenset[tuple[str, str] | None]
_DIRECT: _Ways = frozenset([None])
_ADVICE = "Take each subsidiary once. If the overlap is meant, declare the entity of each input that is a subsidiary's."


def consolidations_in(walk: Walk, trace: Trace) -> list["Consolidation"]:
    """Returns one for each table that holds lines, so that no verdict depends on which other lines are being proved."""
    lines: dict[str, set[int]] = defaultdict(set)
    for line in walk.lines if subsidiary_reads(trace) else ():
        lines[line.cell.table].add(line.number)
    return [Consolidation(walk, trace.behind(root), numbers) for root, numbers in lines.items()]


class Consolidation:
    """Tests the `lines` whose cells are in the last table of the trace."""

    def __init__(self, walk: Walk, trace: Trace, lines: set[int]) -> None:
        self._walk, self._lines, self._reads = walk, lines, subsidiary_reads(trace)
        self._tables = trace.tables
        self._inputs = {key for _, key in self._reads}
        self._ways: dict[str, _Ways] = {}
        for key, table in reversed(trace.tables.items()):
            for read in table.hop.reads if table.hop else ():
                self._ways[read.table] = self._ways.get(read.table, frozenset()) | self._ways_through(key, read.table)
        # By a subsidiary's dataset and period: the ways to each state that the walk has met, and the lines it is in.
        self._states: dict[object, list[tuple[_Ways, set[int]]]] = defaultdict(list)

    def check(self, key: str) -> None:
        """Tests a table. Call it once all of its readers have passed their weights on, and before those are taken."""
        if self._ways.get(key, _DIRECT) == _DIRECT:
            return
        name = quoted(self._walk.tables[key].name)
        try:
            with on_failure(f"The rows of {name} could not be tested for being counted twice."):
                cells = {cell for some in self._walk.waiting[key].values() for cell in self._doubled(key, some)}
        except Unproven as unproven:
            self._refuse(self._walk.carried(key), unproven.verdict)
        else:
            self._refuse(cells, _counted_twice(f"Rows of {name} reach the line more than once"))
        self._refuse(self._in_another_state(key), _counted_twice(f"The line takes {name} from two runs"))

    def _ways_through(self, reader: str, key: str) -> _Ways:
        return frozenset([(reader, key)]) if (reader, key) in self._reads else self._ways.get(reader, _DIRECT)

    def _doubled(self, key: str, passed_on: list[tuple[str, Weights]]) -> set[int]:
        """Returns the cells in which a row counts for more than it does on any one way, or for exactly two.

        An elimination takes a row out again, and an allocation's shares add up to 1, so neither is among them.
        """
        by_way = defaultdict(list)
        for reader, weights in passed_on:
            if reader in self._tables:
                by_way[self._ways_through(reader, key)].append(weights)
        if len(by_way) < (1 if key in self._inputs else 2):
            return set()  # what one subsidiary does with its rows is as it would be in its own filing
        each_way = " UNION ALL ".join(
            f"SELECT cell, _row, CAST(weight AS DOUBLE) AS weight FROM ({Weights.added_up(some).query})"
            for some in by_way.values()
        )
        doubled = "total > most * (1 + 1e-9) AND abs(total - 1) > 1e-9" + " OR total = 2" * (key in self._inputs)
        rows = f"SELECT cell, abs(sum(weight)) AS total, max(abs(weight)) AS most FROM ({each_way}) GROUP BY cell, _row"
        self._walk.space.open_to_read([])
        return Weights(rows).where(doubled).cells(self._walk.space)

    def _in_another_state(self, key: str) -> set[int]:
        """Returns the lines that also take this subsidiary's table from another run for the period, by another way."""
        table, ways, lines = self._walk.tables[key], self._ways[key], set(self._walk.carried(key))
        if not (table.hop and ENTITY in table.hop.parameters):
            return set()
        states = self._states[table.dataset_key, table.hop.parameters[ENTITY], period_of(table.hop.parameters)]
        in_others = set[int]().union(*(some for other, some in states if other != ways))
        states.append((ways, lines))
        return lines & in_others

    def _refuse(self, cells: Iterable[int], verdict: Verdict) -> None:
        for proof in (self._walk.lines[cell % SIDE].proof for cell in cells if cell % SIDE in self._lines):
            proof.verdict = verdict if proof.verdict is PROVEN else proof.verdict


def _counted_twice(what: str) -> Verdict:
    reason = f"{what}, so a subsidiary's amount may be counted twice. {_ADVICE}"
    return Verdict(Status.RECORDED, reason, fault=Fault.COUNTED_TWICE)
