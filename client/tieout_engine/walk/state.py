"""Holds the state of a walk: what is known of each cell, and the weights that are waiting at each table."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

from msgspec import structs

from tieout_engine import money
from tieout_engine.backends import values
from tieout_engine.hops.linked_streams import streams_in
from tieout_engine.hops.links import LinkHop
from tieout_engine.hops.testers import KnownColumns, Tester, open_hops, open_measured
from tieout_engine.tables.cells import BLANK, Cell, FoundCells, find_cells
from tieout_engine.tables.contents import Content, expect, open_content
from tieout_engine.text import quoted
from tieout_engine.trace.answers import ReachedTable
from tieout_engine.trace.weights import SIDE, Demand, Totals, Trait, Weights, add_to
from tieout_engine.traces import Read, Table, Trace
from tieout_engine.verdicts import CellProof, HopProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace

PROVEN = Verdict(Status.PROVEN)
# The most that floating point may lose between a cell and its rows.
MAX_DRIFT = Decimal("0.004")


@dataclass(eq=False)
class Cohort:
    """Holds the lines that start from the same columns of one table, and so depend on the same columns all the way."""

    tables: Collection[str]
    # By table: the columns that can affect their cells.
    used: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    lines: list["Line"] = field(default_factory=list)


@dataclass
class Line:
    """Holds what is known of one cell on its way back. Lines share the parts of their proofs, so never change one."""

    number: int
    cell: Cell
    cohort: Cohort
    proof: CellProof
    # The tables beyond which its amount could not be followed.
    stopped_at: set[str] = field(default_factory=set)
    traits: set[Trait] = field(default_factory=set)
    # A table, and a piece of its hop's SQL that is 0 whatever the rows hold.
    zero: tuple[str, str] | None = None
    # How much floating point may have lost on the way.
    slack: Decimal = money.ZERO


class Walk:
    def __init__(self, trace: Trace, cells: Sequence[Cell], space: Workspace, known: KnownColumns) -> None:
        if len(cells) > SIDE:
            raise ValueError(f"At most {SIDE:,} cells can be proved at once.")
        self.tables, self.space = trace.tables, space
        expect(self.tables.values(), space)
        self._contents: dict[str, Content | Unproven] = {}
        self._hops, self.measures = open_hops(trace, self.content, space, known)
        self._held = {each.path for each in self._contents.values() if isinstance(each, Content)}
        # By table: what the test of its hop found, once that has been crossed.
        self.found: dict[str, HopProof] = {}
        # The tables that hold the cells.
        self.roots = {cell.table for cell in cells}
        # By table: those that were made from it, each with the number of that input and the read.
        self.readers: dict[str, list[tuple[str, int, Read]]] = defaultdict(list)
        for key, table in self.tables.items():
            for index, read in enumerate(table.hop.reads if table.hop else ()):
                self.readers[read.table].append((key, index, read))
        # By link, once it has been tested: how many batches of each input were written up to the last that was read.
        self.batches_due: dict[str, Counter[int] | None] = {}
        # The links that have passed their tests, but for the rows that they may share with others.
        self.shared: dict[str, LinkHop] = {}
        self.streams = streams_in(trace)
        # By table and column: the weights waiting to be taken further back, each with the key of the table whose hop
        # passed them on, and those weights times the snapshot's values.
        self.waiting: dict[str, dict[int, list[tuple[str, Weights]]]] = defaultdict(lambda: defaultdict(list))
        self.worth: dict[str, dict[int, Totals]] = defaultdict(lambda: defaultdict(dict))
        # By link to a stream's batches, once it has been crossed: the weights that were waiting there.
        self.taken_from_links: dict[str, dict[int, list[tuple[str, Weights]]]] = {}
        # The tables at which any weights came to rest.
        self.reached: dict[str, ReachedTable] = {}
        # Sources whose weights are all in a stack with others', each with that stack.
        self.stacked: dict[str, ReachedTable] = {}
        # By cell, or by side of a ratio: why it is not a sum of rows, and minus each side's value.
        self.not_sums: dict[int, str] = {}
        self.sides: Totals = {}
        self._behind = cache(trace.behind)
        self._cohorts: dict[tuple[str, frozenset[int]], Cohort] = {}
        lines = [line for found in find_cells(cells, self.content, space) for line in self._start(found, cells)]
        self.lines = sorted(lines, key=lambda line: line.number)

    def content(self, key: str) -> Content:
        if key not in self._contents:
            self._contents[key] = self._open(key)
        if isinstance(content := self._contents[key], Unproven):
            raise content
        return content

    def release(self, key: str) -> None:
        """Deletes any copy that opening a table took, unless an open hop or a list of rows may still read it."""
        content = self._contents.get(key)
        if not isinstance(content, Content) or content.path.parent != self.space.shared or content.path in self._held:
            return
        if all(each.content.path != content.path for each in self.reached.values()):
            for opened in (self._contents, self.space.opened):
                for name in [name for name, each in opened.items() if each is content]:
                    del opened[name]
            content.path.unlink(missing_ok=True)

    def take_hop(self, key: str) -> Tester | Unproven:
        """Returns a tester that has not been used for the hop that wrote a table, or why there is none."""
        if key in self._hops:
            return self._hops.pop(key)
        return open_measured(Trace(self.tables), key, self.content, self.measures, self.space)[0]

    def cohorts_through(self, key: str) -> list[Cohort]:
        return [cohort for cohort in self._cohorts.values() if key in cohort.tables]

    def carried(self, key: str) -> dict[int, set[int]]:
        """Returns the lines whose amounts come through the table, each with the columns that it comes through."""
        columns = defaultdict(set)
        for column, totals in self.worth[key].items():
            for cell in totals:
                columns[cell % SIDE].add(column)
        return dict(columns)

    def add(self, key: str, column: int, weights: Weights, worth: Totals, reader: str = "") -> None:
        self.waiting[key][column].append((reader, weights))
        add_to(self.worth[key][column], worth)

    def demand(self, key: str) -> Demand:
        return {n: Weights.added_up([weights for _, weights in several]) for n, several in self.waiting[key].items()}

    def take(self, key: str) -> Demand:
        demand = self.demand(key)
        del self.waiting[key]
        return demand

    def _open(self, key: str) -> Content | Unproven:
        try:
            return open_content(self.tables[key], self.space)
        except Unproven as unproven:
            return unproven

    def _start(self, found: FoundCells, cells: Sequence[Cell]) -> list[Line]:
        key, lines = found.table, []
        for number, verdict in found.refused.items():
            proof = found.refusal(number)
            lines.append(self._line(number, cells[number], found.columns if verdict is BLANK else (), proof))
        if found.weights:
            column = found.columns[0]
            self.add(key, column, found.weights, found.values)
            # Such a cell is its own source row, which is listed to fewer decimals. No hop will allow for that.
            is_cut_short = self.tables[key].hop is None and values.is_float(self.content(key).types[column])
            for number, value in found.values.items():
                lines.append(line := self._line(number, cells[number], found.columns, CellProof(PROVEN, value.amount)))
                line.slack = Decimal(10) ** -values.READING_SCALE if is_cut_short else money.ZERO
        return lines

    def _line(self, number: int, cell: Cell, columns: Collection[int], proof: CellProof) -> Line:
        if (cohort := self._cohorts.get(start := (cell.table, frozenset(columns)))) is None:
            cohort = self._cohorts[start] = Cohort(self._behind(cell.table).tables)
            cohort.used[cell.table].update(columns)
        cohort.lines.append(line := Line(number, cell, cohort, proof))
        return line


def without_cells(weights: Weights, cells: Collection[int]) -> Weights:
    """Returns the weights of all but these cells and their sides."""
    return weights.where(f"NOT {values.is_among(f'cell % {SIDE}', cells)}") if cells else weights


def with_job_name(table: Table, verdict: Verdict) -> Verdict:
    """Returns the verdict with the name of the hop that wrote the table before its reason."""
    assert table.hop
    reason = verdict.reason
    is_a_name = reason.startswith("Tieout") or not reason[:1].isalpha()
    sentence = reason if is_a_name else reason[:1].lower() + reason[1:]
    return structs.replace(verdict, reason=f"In {quoted(table.hop.job)}, {sentence}")
