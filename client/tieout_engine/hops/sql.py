"""Tests a hop by running its SQL again, and takes weights back across it."""

from collections.abc import Mapping, Sequence

from tieout_engine.backends import values
from tieout_engine.checks.output import FLOAT_TOLERANCE, Comparison, Pairing, count_differences
from tieout_engine.hops.replay import Replay
from tieout_engine.sql.blocks import can_tie
from tieout_engine.sql.flows import Flows, columns_behind
from tieout_engine.tables.contents import Content
from tieout_engine.text import counted, quoted
from tieout_engine.trace.backward import follow_back
from tieout_engine.trace.forward import Evaluation, Ties, column_list
from tieout_engine.trace.weights import ROWS, Demand, Passage
from tieout_engine.traces import Table
from tieout_engine.verdicts import Check, Fault, Status, Unproven
from tieout_engine.workspace import Workspace, on_failure

_UNTRACEABLE = "Tieout could not take the SQL apart to follow its rows."


class SqlHop:
    def __init__(self, table: Table, sources: Sequence[Table], inputs: Sequence[Content], output: Content) -> None:
        """Raises Declined for SQL that is beyond tracing."""
        assert table.hop
        self.inputs, self.output = inputs, output
        self.replay = Replay(table, sources, inputs, output)
        self.plan = self.replay.plan
        if table.hop.output_count != 1 and self.plan.target is None:
            raise Unproven("The run has one query and several outputs, so there is no telling which it fills.")
        self.checks: dict[Check, bool] = {}
        self.notes = list(self.replay.translation.notes)
        # For each of the output's columns, the query's column that fills it.
        self.filled_by = _lined_up(output, self.plan.result.columns)

    def carry_amounts(self, tagged: Mapping[int, set[int]]) -> set[int]:
        self.flows = Flows.of(self.plan, tagged)
        return {n for n, source in enumerate(self.filled_by) if source in self.flows.amounts[self.plan.result]}

    def columns_behind(self, columns: set[int]) -> dict[int, set[int]]:
        return columns_behind(self.plan, {self.filled_by[column] for column in columns})

    def test(self, space: Workspace) -> None:
        with on_failure("The SQL could not be run again on its snapshots." + self._hint()):
            replayed = self._numbered(self.replay.run(space, [self.output.path]), space)
        with on_failure(_UNTRACEABLE):
            self.forward = Evaluation(self.plan, self.inputs, space)
            self._check_ties(space)
            self.pairing = self._check_output(Comparison(space, replayed, self.output, self.filled_by))
            if self.pairing.table or not self._is_row_for_row(replayed, space):
                self.pairing = Comparison(space, self.forward.result, self.output, self.filled_by).pair()
            if not self.pairing.is_complete:
                raise Unproven(f"{_UNTRACEABLE} Evaluated step by step, it gives other rows than it does whole.")

    def follow_back(self, demand: Demand, space: Workspace) -> Passage:
        on_result = {}
        for column, weights in demand.items():
            paired = (
                f"SELECT cell, result_row AS _row, weight FROM ({weights.query}) JOIN {self.pairing.table} USING (_row)"
            )
            on_result[ROWS if column == ROWS else self.filled_by[column]] = (
                weights.moved(paired) if self.pairing.table else weights
            )
        return follow_back(self.forward, on_result, self.flows)

    def _numbered(self, table: str, space: Workspace) -> str:
        names = list(space.types(table))
        if len(names) != len(self.filled_by):
            raise Unproven(_UNTRACEABLE)
        # A column named rowid would hide the table's own.
        return f"(SELECT *, rowid AS _row FROM {table} AS t({column_list(self.plan.result)}))"

    def _is_row_for_row(self, replayed: str, space: Workspace) -> bool:
        """A hash will do here, as it would not for the recorded output: both sides are Tieout's own work."""
        if self.forward.types(self.plan.result) != list(space.types(replayed).values())[:-1]:
            return False
        summary = f"SELECT count(*), sum(hash(_row, {column_list(self.plan.result)})) FROM "
        return space.row(summary + replayed) == space.row(summary + self.forward.result)

    def _check_ties(self, space: Workspace) -> None:
        self.checks[Check.TIES] = not self._is_chosen_by_a_tie(space)
        if not self.checks[Check.TIES]:
            reason = "A tie in a ranking, a window or a limit chose the rows. Add a unique column to its ORDER BY."
            raise Unproven(reason, fault=Fault.NONDETERMINISM)

    def _is_chosen_by_a_tie(self, space: Workspace) -> bool:
        columns = f"{column_list(self.plan.result)}, _origin"
        tying = list(filter(can_tie, self.plan.blocks))
        for ties in (Ties.DESCENDING, Ties.ALIKE) if tying else ():
            other = Evaluation(self.plan, self.inputs, space, ties, reusing=self.forward)
            if any(count_differences(space, *(f"SELECT {columns} FROM {e.result}" for e in (self.forward, other)))):
                return True
        return any(map(self.forward.counts_among_ties, tying))

    def _check_output(self, comparison: Comparison) -> Pairing:
        pairing = comparison.pair()
        self.checks[Check.OUTPUT] = pairing.is_complete
        if not pairing.is_complete:
            raise self._mismatch(comparison, pairing)
        if comparison.floats:
            self.notes.append(f"Columns in floating point were matched {FLOAT_TOLERANCE}.")
        return pairing

    def _mismatch(self, comparison: Comparison, pairing: Pairing) -> Unproven:
        reason = (
            f"Run again, the SQL does not give the recorded output: {counted(pairing.only_in_result, 'row')} of the "
            f"replay and {counted(pairing.only_recorded, 'row')} of the recorded output have no match."
        )
        differences = comparison.save_differences(pairing)
        if doubt := self._hint().strip() or self.replay.translation.doubt or self._doubt_about_numbers(comparison):
            return Unproven(f"{reason} {doubt}", differences=differences)
        return Unproven(reason, status=Status.BROKEN, fault=Fault.LOGIC, differences=differences)

    def _doubt_about_numbers(self, comparison: Comparison) -> str:
        if comparison.narrowed and comparison.is_equal_apart_from(comparison.narrowed):
            return "They differ only in columns that are stored with fewer decimals than the SQL gives."
        has_floats = any(values.is_float(kind) for block in self.plan.blocks for kind in self.forward.types(block))
        if (has_floats or self.plan.divides) and comparison.is_a_near_miss():
            return "No number is out by over a cent, which floating point can cause. Try DuckDB's decimal_division."
        return ""

    def _hint(self) -> str:
        if any(content.is_untyped for content in self.inputs):
            return " A CSV input has no declared types and was read as text; send its schema."
        return ""


def _lined_up(output: Content, columns: list[str]) -> list[int]:
    """By name, or else by position, as an INSERT would, so long as no shared name says otherwise."""
    positions = [output.position(name) for name in columns]
    if len(columns) == len(output.names):
        if set(positions) == set(range(len(columns))):
            return [positions.index(column) for column in range(len(columns))]
        if all(position in (None, n) or columns.count(columns[n]) > 1 for n, position in enumerate(positions)):
            return list(range(len(columns)))
    odd = [name for n, name in enumerate(output.names) if n not in positions]
    odd += [name for name, position in zip(columns, positions, strict=True) if position is None]
    listed = f": {', '.join(map(quoted, odd[:5]))}" if odd else ""
    raise Unproven(f"The SQL and the recorded output do not have the same columns{listed}.")
