"""Tests every hop of a trace, and follows cells back to their source rows. Cells share each hop's work."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal

from tieout_engine import money
from tieout_engine.hops.opening import Tester, open_hops
from tieout_engine.judging import judge
from tieout_engine.tables.cells import Cell, read_cell
from tieout_engine.tables.contents import Content, open_content
from tieout_engine.trace.answers import Reached, write_answer
from tieout_engine.trace.weights import SIDE, Demand, Passage, Total, Totals, Weights, summed
from tieout_engine.traces import Ending, Table, Trace
from tieout_engine.verdicts import CellProof, Check, HopProof, Side, SourceProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace, on_failure

MAX_DRIFT = Decimal("0.004")

PROVEN = Verdict(Status.PROVEN)


def prove(
    trace: Trace, cells: Sequence[Cell], space: Workspace, progress: Callable[[int, int], None] | None = None
) -> list[CellProof]:
    """`progress` is told how many of the trace's tables are done, and how many there are."""
    prover = _Prover(trace, cells, space)
    for done, key in enumerate(reversed(trace.tables), start=1):
        prover.step_back(key)
        if progress:
            progress(done, len(trace.tables))
    return [judge(prover.conclude(n), trace.behind(cell.table), cell) for n, cell in enumerate(cells)]


class _Prover:
    def __init__(self, trace: Trace, cells: Sequence[Cell], space: Workspace) -> None:
        self.tables, self.space = trace.tables, space
        self.proofs = [CellProof(PROVEN) for _ in cells]
        self.behind = [trace.behind(cell.table).tables.keys() for cell in cells]
        self.contents = {key: self._open(table) for key, table in self.tables.items()}
        self.hops = open_hops(trace, self._content).hops
        self.sources: dict[str, Reached] = {}
        # By table and column: the weights waiting to be taken further back.
        self.waiting: dict[str, dict[int, list[Weights]]] = defaultdict(lambda: defaultdict(list))
        # By table and cell: the columns that can affect the cell.
        self.needed: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        # By table and cell: those weights times the values in its snapshot.
        self.worth: dict[str, Totals] = defaultdict(dict)
        # Cells with any part that could not be followed. They list no rows, rather than some.
        self.cut_short: set[int] = set()
        self.not_sums: dict[int, str] = {}
        self.sides: Totals = {}
        # By cell: how much floating point may have lost on the way.
        self.slack: dict[int, Decimal] = defaultdict(Decimal)
        for number, cell in enumerate(cells):
            self._start(number, cell)

    def _open(self, table: Table) -> Content | Unproven:
        try:
            return open_content(table, self.space)
        except Unproven as unproven:
            return unproven

    def _content(self, key: str) -> Content:
        if isinstance(content := self.contents[key], Unproven):
            raise content
        return content

    def _start(self, number: int, cell: Cell) -> None:
        proof = self.proofs[number]
        try:
            row, column, selectors, proof.computed = read_cell(cell, self._content(cell.table), self.space)
            self.needed[cell.table][number].update([column, *selectors])
            if proof.computed is None:
                proof.is_blank = True
                raise Unproven("The line's cell is blank, and a blank is not a zero.")
        except Unproven as unproven:
            proof.verdict = unproven.verdict
            self.cut_short.add(number)
        else:
            self.waiting[cell.table][column].append(Weights(f"SELECT {number} AS cell, {row} AS _row, 1 AS weight"))
            self.worth[cell.table][number] = Total(proof.computed, abs(proof.computed), 1)

    def step_back(self, key: str) -> None:
        cells = [cell for cell, tables in enumerate(self.behind) if key in tables]
        demand = {column: Weights.added_up(several) for column, several in self.waiting.pop(key, {}).items()}
        if self.tables[key].hop:
            self._cross_hop(key, demand, cells)
        else:
            self._reach_source(key, demand, cells)

    def _cross_hop(self, key: str, demand: Demand, cells: Iterable[int]) -> None:
        hop, verdict, passage = self.hops[key], PROVEN, Passage()
        try:
            if isinstance(hop, Unproven):
                raise hop
            hop.test(self.space)
            passage = self._follow_back(key, hop, demand)
        except Unproven as unproven:
            verdict = unproven.verdict
        for cell in cells:
            proof = self.proofs[cell].hops[key] = HopProof(verdict, carries_amount=cell in self.worth[key])
            if not isinstance(hop, Unproven):
                proof.checks = dict(hop.checks)
                if verdict is PROVEN:
                    self._judge(key, hop, cell, passage, proof)
            if proof.carries_amount and (verdict is not PROVEN or not all(proof.checks.values())):
                self.cut_short.add(cell)

    def _follow_back(self, key: str, hop: Tester, demand: Demand) -> Passage:
        inputs = self._inputs(key)
        with on_failure("The amounts could not be followed back exactly."):
            passage = hop.follow_back(demand, self.space)
            entering = {inputs[index]: self._worth(inputs[index], each) for index, each in passage.inputs.items()}
        leaving = self.worth[key]
        explained = summed([*entering.values(), passage.rounding, passage.constants, passage.opaque, passage.sides])
        is_inexact = passage.is_inexact or any(weights.is_inexact for weights in demand.values())
        for cell, involved in summed([leaving, explained]).items():
            slack = _slack(involved) if is_inexact else money.ZERO
            self.slack[cell] += slack
            if abs(money.difference(leaving.get(cell, Total()).amount, explained.get(cell, Total()).amount)) > slack:
                passage.fail(Check.SUM, [cell])
        self.not_sums = passage.not_sums | self.not_sums
        self.sides = summed([self.sides, passage.sides])
        for index, weights_by_column in passage.inputs.items():
            self.worth[inputs[index]] = summed([self.worth[inputs[index]], entering[inputs[index]]])
            for column, weights in weights_by_column.items():
                self.waiting[inputs[index]][column].append(weights)
        return passage

    def _inputs(self, key: str) -> list[str]:
        hop = self.tables[key].hop
        return [read.table for read in hop.reads] if hop else []

    def _worth(self, key: str, demand: Demand) -> Totals:
        """Weights times the values in the recorded snapshot itself, apart from anything that the tracer worked out."""
        content = self._content(key)
        contributions = (weights.times(content.relation, n, content.types) for n, weights in demand.items())
        return summed(each.totals(self.space) for each in contributions)

    def _judge(self, key: str, hop: Tester, cell: int, passage: Passage, proof: HopProof) -> None:
        """The hop as a whole holds. This is whether it holds for one cell."""
        proof.notes = list(dict.fromkeys(hop.notes + passage.notes.get(cell, [])))
        if cell in passage.stopped:
            proof.verdict = Verdict(Status.RECORDED, passage.stopped[cell])
            self.cut_short.add(cell)
        elif proof.carries_amount:
            proof.checks |= {check: cell not in passage.failed.get(check, ()) for check in (Check.MEMBERS, Check.SUM)}
            proof.rounding = passage.rounding.get(cell, Total()).amount
            constant = passage.constants.get(cell, Total()).amount
            self.proofs[cell].constants = money.total([self.proofs[cell].constants, constant])
            if not all(proof.checks.values()):
                reason = "The rows found going back failed a self-check, so they are not listed."
                proof.verdict = Verdict(Status.RECORDED, reason)
            elif cell in passage.constants:
                amount = money.plain(constant, separators=True)
                proof.verdict = Verdict(
                    Status.RECORDED, f"Amounts written into the SQL, {amount} in all, come from no row."
                )
            elif any(side % SIDE == cell for side in passage.constants):
                reason = "A side of the ratio has amounts written into the SQL, which come from no row."
                proof.verdict = Verdict(Status.RECORDED, reason)
            elif cell in passage.weightless_constants and cell in self.not_sums:
                reason = f"Amounts written into the SQL go into {self.not_sums[cell]}, and come from no row."
                proof.verdict = Verdict(Status.RECORDED, reason)
        try:
            for index, columns in hop.columns_behind(self.needed[key][cell]).items():
                self.needed[self._inputs(key)[index]][cell] |= columns
        except Unproven as unproven:
            proof.verdict = unproven.verdict

    def _reach_source(self, key: str, demand: Demand, cells: Iterable[int]) -> None:
        table = self.tables[key]
        is_reached = table.ending in (Ending.SYSTEM_OF_RECORD, Ending.EXPORT, Ending.UNCONFIRMED)
        if demand and is_reached:
            self.sources[key] = Reached(key, table, self._content(key), demand)
        if key not in self.sources:
            self.cut_short |= {cell % SIDE for cell in self.worth[key]}
        for cell in cells:
            self.proofs[cell].sources[key] = SourceProof(PROVEN)

    def conclude(self, cell: int) -> CellProof:
        proof = self.proofs[cell]
        if cell in self.cut_short:
            return proof
        try:
            with on_failure("The source rows could not be saved."):
                answer, totals = self._write_answer(cell)
                proof.sides = list(self._sides_of(cell))
            if cell not in self.not_sums:
                proof.drift = self._drift(cell, [Decimal(amount) for *_, amount in totals])
        except Unproven as unproven:
            proof.verdict = unproven.verdict
            return proof
        proof.answer = answer
        if why := self.not_sums.get(cell):
            proof.not_a_sum = f"It goes through {why}, so its rows are listed without amounts."
        for key, count, amount in totals:
            proof.sources[key].rows, proof.sources[key].amount = int(count), Decimal(amount)
        return proof

    def _write_answer(self, cell: int) -> tuple[str, list[list[str]]]:
        sources = [source for key, source in self.sources.items() if cell in self.worth[key]]
        return write_answer(cell, sources, self.space, is_sum=cell not in self.not_sums)

    def _drift(self, cell: int, amounts: list[Decimal]) -> Decimal:
        proof = self.proofs[cell]
        explained = money.total([*amounts, *(hop.rounding for hop in proof.hops.values()), proof.constants])
        drift = money.difference(proof.computed or money.ZERO, explained)
        if abs(drift) > min(2 * self.slack[cell], MAX_DRIFT):
            raise Unproven("The source rows do not add up to the cell, so they are not listed.")
        return drift

    def _sides_of(self, cell: int) -> Iterator[Side]:
        """A cell that adds several ratios together has no one numerator."""
        for number, name in enumerate(("numerator", "denominator"), start=1):
            if (side := self.sides.get(cell + number * SIDE)) and side.rows == 1:
                yield Side(name, side.amount.copy_negate(), self._write_answer(cell + number * SIDE)[0])


def _slack(involved: Total) -> Decimal:
    """What floating point can lose on amounts of this size, in this many rows."""
    return min(MAX_DRIFT, involved.gross * Decimal("1e-11") + (involved.rows + 10) * Decimal("1e-9"))
