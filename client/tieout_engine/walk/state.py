"""Holds the state of a walk: what is known of each cell, and the weights that are waiting at each table."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from msgspec import structs

from tieout_engine import money
from tieout_engine.backends import values
from tieout_engine.hops.testers import open_hops
from tieout_engine.tables.cells import BLANK, NO_ROW, Cell, FoundCells, find_cells
from tieout_engine.tables.contents import DERIVED, Content, open_content
from tieout_engine.text import quoted
from tieout_engine.trace.answers import ReachedTable
from tieout_engine.trace.weights import SIDE, Demand, Totals, Trait, Weights, summed
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import CellProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace

PROVEN = Verdict(Status.PROVEN)
# The most that floating point may lose between a cell and its rows.
MAX_DRIFT = Decimal("0.004")


@dataclass
class Line:
    """Holds what is known of one cell on its way back."""

    number: int
    cell: Cell
    tables: Collection[str]
    proof: CellProof = field(default_factory=lambda: CellProof(PROVEN))
    # By table: the columns that can affect the cell.
    used: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    # The tables beyond which its amount could not be followed.
    stopped_at: set[str] = field(default_factory=set)
    traits: set[Trait] = field(default_factory=set)
    # A table, and a piece of its hop's SQL that is 0 whatever the rows hold.
    zero: tuple[str, str] | None = None
    # How much floating point may have lost on the way.
    slack: Decimal = money.ZERO


class Walk:
    def __init__(self, trace: Trace, cells: Sequence[Cell], space: Workspace) -> None:
        self.tables, self.space = trace.tables, space
        space.expected = {space.store.path_of(each.snapshot) for each in self.tables.values() if _is_a_snapshot(each)}
        self._contents = {key: self._open(key) for key in self.tables}
        self.hops, self.measures = open_hops(trace, self.content, space)
        # By table and column: the weights waiting to be taken further back, and those times the snapshot's values.
        self._waiting: dict[str, dict[int, list[Weights]]] = defaultdict(lambda: defaultdict(list))
        self.worth: dict[str, dict[int, Totals]] = defaultdict(lambda: defaultdict(dict))
        # The tables at which any weights came to rest.
        self.reached: dict[str, ReachedTable] = {}
        # By cell, or by side of a ratio: why it is not a sum of rows, and minus each side's value.
        self.not_sums: dict[int, str] = {}
        self.sides: Totals = {}
        self.lines = [Line(n, cell, trace.behind(cell.table).tables.keys()) for n, cell in enumerate(cells)]
        for found in find_cells(cells, self.content, space):
            self._start(found)

    def content(self, key: str) -> Content:
        if isinstance(content := self._contents[key], Unproven):
            raise content
        return content

    def lines_through(self, key: str) -> list[Line]:
        return [line for line in self.lines if key in line.tables]

    def carried(self, key: str, line: Line) -> set[int]:
        """Returns the table's columns that the line's amount comes through."""
        cells = {line.number + side * SIDE for side in range(3)}
        return {column for column, totals in self.worth[key].items() if not cells.isdisjoint(totals)}

    def add(self, key: str, column: int, weights: Weights, worth: Totals) -> None:
        self._waiting[key][column].append(weights)
        self.worth[key][column] = summed([self.worth[key][column], worth])

    def take(self, key: str) -> Demand:
        return {column: Weights.added_up(several) for column, several in self._waiting.pop(key, {}).items()}

    def _open(self, key: str) -> Content | Unproven:
        try:
            return open_content(self.tables[key], self.space)
        except Unproven as unproven:
            return unproven

    def _start(self, found: FoundCells) -> None:
        key = found.table
        for number, verdict in found.refused.items():
            line = self.lines[number]
            line.proof.verdict, line.proof.is_blank = verdict, verdict in (BLANK, NO_ROW)
            line.used[key].update(found.columns if verdict is BLANK else ())
        if found.weights is None:
            return
        column = found.columns[0]
        # Such a cell is its own source row, which is listed to fewer decimals. No hop will allow for that.
        is_cut_short = self.tables[key].hop is None and values.is_float(self.content(key).types[column])
        for number, value in found.values.items():
            line = self.lines[number]
            line.used[key].update(found.columns)
            line.proof.computed = value.amount
            line.slack = Decimal(10) ** -values.READING_SCALE if is_cut_short else money.ZERO
        self.add(key, column, found.weights, found.values)


def _is_a_snapshot(table: Table) -> bool:
    return table.is_stored and not table.snapshot.startswith(DERIVED)


def without_cells(weights: Weights, cells: Collection[int]) -> Weights:
    """Returns the weights of all but these cells and their sides."""
    return weights.where(f"cell % {SIDE} NOT IN ({', '.join(map(str, cells))})") if cells else weights


def with_job_name(table: Table, verdict: Verdict) -> Verdict:
    """Returns the verdict with the name of the hop that wrote the table before its reason."""
    assert table.hop
    reason = verdict.reason
    is_a_name = reason.startswith("Tieout") or not reason[:1].isalpha()
    sentence = reason if is_a_name else reason[:1].lower() + reason[1:]
    return structs.replace(verdict, reason=f"In {quoted(table.hop.job)}, {sentence}")
