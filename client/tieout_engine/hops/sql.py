"""Tests a hop by running its SQL again, and takes weights back across it."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from tieout_engine.backends import values
from tieout_engine.checks.determinism import DeterminismCheck, Doubts
from tieout_engine.checks.nudge.check import NudgeResult, nudge
from tieout_engine.checks.nudge.claims import Claim, NudgeInput
from tieout_engine.checks.output import Comparison, Pairing
from tieout_engine.digests import digest_of
from tieout_engine.hops.replay import Replay
from tieout_engine.sql import flows
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.terms.splitter import PERCENT
from tieout_engine.sql.units import Units
from tieout_engine.tables.contents import Content
from tieout_engine.text import counted, quoted
from tieout_engine.trace.backward import follow_back
from tieout_engine.trace.forward import Evaluation, column_list
from tieout_engine.trace.weights import BackwardPass, Demand
from tieout_engine.traces import Table
from tieout_engine.units import Measure, Unit
from tieout_engine.verdicts import Check, Fault, HopProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace, on_failure

_UNTRACEABLE = "Tieout could not take the SQL apart to follow its rows."


class SqlHop:
    """Tests a hop by replaying its SQL. Making one raises Declined for SQL that is beyond tracing."""

    comparison = Comparison
    failed_to_run = "The SQL could not be run again on its snapshots."
    note_of_difference = "Run again, {column} differs in {rows}."

    def __init__(
        self, table: Table, sources: Sequence[Table], inputs: Sequence[Content], output: Content, space: Workspace
    ) -> None:
        assert table.hop
        self.replay = Replay(table, sources, inputs, output, space)
        self.inputs, self.output = self.replay.inputs, self.replay.output
        self.plan, self._seed = self.replay.plan, digest_of([each.snapshot for each in (table, *sources)])
        if table.hop.output_count != 1 and self.plan.target is None:
            raise Unproven("The run has one query and several outputs, so there is no telling which it fills.")
        # For each of the output's columns, the query's column that fills it.
        self.filled_by = self._columns_filled(self.plan.result.columns)
        self.found = HopProof(Verdict(Status.PROVEN))
        self._evaluation: Evaluation | None = None
        # The replay's result, where its rows are in the recorded order.
        self._in_order: str | None = None
        # The last repeatable pairing, with the evaluation and the columns that it was made for.
        self._repeatable: tuple[Evaluation, list[int], Pairing] | None = None

    @cached_property
    def units(self) -> Units:
        """Returns the units of the plan's columns. Until `measures` is called, any column may be an amount."""
        return Units(self.plan, [[Measure(Unit.UNTAGGED)] * len(each.names) for each in self.inputs])

    def measures(self, inputs: Sequence[Sequence[Measure]]) -> list[Measure]:
        """Returns the measures of the output's columns, given those of each input's."""
        self.units = Units(self.plan, inputs)
        given = {n: self.units.of[self.plan.result][source] for n, source in self.filled_by.items()}
        return [given.get(n, Measure(Unit.UNTAGGED)) for n in range(len(self.output.names))]

    def columns_behind(self, columns: set[int]) -> dict[int, set[int]]:
        return flows.columns_behind(self.plan, {self.filled_by[n] for n in columns if n in self.filled_by})

    def test(self, space: Workspace) -> None:
        """Runs the checks that are the same for every line, and leaves what they found in `found`."""
        replayed = self._replayed(space)
        with on_failure(_UNTRACEABLE):
            extremes = DeterminismCheck(self.replay, self.units, space)
            doubts, self._evaluation = extremes.run(), extremes.evaluation
            self.found.units_digest = self.units.digest if doubts.suspected | doubts.of_values | doubts.of_rows else ""
            self._record_doubts(doubts)
            comparison, pairing = self._compared(replayed, doubts, space)
            settings = [self.replay.setting, *doubts.other_settings]
            for setting in doubts.other_settings:
                if not pairing.is_complete:  # it may have run under any of them
                    self.replay.setting, self._evaluation = setting, None
                    comparison, pairing = self._compared(replayed := self._replayed(space), doubts, space)
            self.found.other_settings = [each for each in settings if each != self.replay.setting]
            self.found.ran_under = None if self.replay.setting == settings[0] else self.replay.setting
            self.found.if_settings_matter = doubts.if_settings_matter
            self.found.checks[Check.OUTPUT] = pairing.is_complete
            if not pairing.is_complete:
                raise self._mismatch(comparison, pairing, doubts, space)
            self._note_differences(replayed, comparison, pairing, doubts, space)
            self._in_order = None if pairing.table else replayed
            self.found.units_digest = self.units.digest if doubts.suspected else ""

    def resume(self, found: HopProof, space: Workspace) -> None:
        """Restores what `test` once found on the same evidence, in place of testing again."""
        self.found, self.replay.setting = found, found.ran_under or self.replay.setting
        self.replay.open(space, space.new_database(), [self.output.path], [space.shared])

    def evaluate(self, columns: Collection[int], space: Workspace) -> Evaluation:
        """Works the query out step by step, for these columns of the output."""
        wanted = {self.filled_by[column] for column in columns}
        if self._evaluation is None or not wanted <= self._evaluation.needed[self.plan.result]:
            self._evaluation = Evaluation(self.plan, self.inputs, flows.needed_for(self.plan, wanted), space)
        return self._evaluation

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        """Takes weights from the output back to the inputs. Rows are told apart by the `used` columns, or by all."""
        every = [n for n, name in enumerate(self.output.names) if name not in self.found.doubts]
        self._used = sorted({*(every if used is None else used), *demand} - {ROWS})
        with on_failure(_UNTRACEABLE):
            forward = self.evaluate(self._used, space)
            pairing = self._paired(forward, space, is_repeatable=used is None)
        on_result = {}
        for column, weights in demand.items():
            paired = f"SELECT cell, result_row AS _row, weight FROM ({weights.query}) JOIN {pairing.table} USING (_row)"
            on_result[ROWS if column == ROWS else self.filled_by[column]] = (
                weights.moved(paired) if pairing.table else weights
            )
        backward = follow_back(forward, on_result, self.units)
        for column in demand.keys() - {ROWS}:
            measure = self.units.of[self.plan.result][self.filled_by[column]]
            if measure.unit is Unit.RATE and round(measure.scale) > PERCENT:
                name, scale = quoted(self.output.names[column]), f"{measure.scale:,.0f}"
                assumption = f"The ratio {name} is multiplied by {scale} as its scale, and not as an amount."
                backward.assume(demand[column].cells(space), assumption)
        return backward

    def nudge(self, demand: Demand, backward: BackwardPass, claims: Sequence[Claim], space: Workspace) -> NudgeResult:
        """Runs the nudge check on the claims. Call it after `follow_back`."""
        subject = NudgeInput(
            self.replay.script,
            self.inputs,
            self.output,
            {n: self.filled_by[n] for n in self._used},
            {n: weights.query for n, weights in demand.items() if n != ROWS},
            {(index, n): weights.query for index, each in backward.inputs.items() for n, weights in each.items()},
            self._seed,
        )
        if not space.is_fresh:  # the rerun needs the memory
            self.replay.open(space, space.new_database(), [self.output.path], [space.shared])
            self._evaluation = self._in_order = None
        return nudge(subject, claims, space)

    def _columns_filled(self, columns: list[str]) -> dict[int, int]:
        return dict(enumerate(_align_columns(self.output, columns)))

    def _replayed(self, space: Workspace) -> str:
        with on_failure(self.failed_to_run + self._hint()):
            table = self.replay.run(space, [self.output.path])
            if len(space.types(table)) != len(self.filled_by):
                raise Unproven(_UNTRACEABLE)
        # A column named rowid would hide the table's own.
        return f"(SELECT *, rowid AS _row FROM {table} AS t({column_list(self.plan.result)}))"

    def _record_doubts(self, doubts: Doubts) -> None:
        """Records the doubts of the determinism check. Raises Unproven if no line could rest on the hop."""
        measures, columns = self.units.of[self.plan.result], set(self.filled_by.values())
        doubted = doubts.of_rows | doubts.of_values
        has_amounts = any(each.is_total or each.unit is Unit.MONEY for each in measures)
        is_lost = columns <= doubts.of_values.keys() or (has_amounts and columns <= doubted.keys())
        self.found.checks[Check.TIES] = True
        if verdict := doubts.of_values.get(ROWS) or (doubted[min(columns)] if is_lost else None):
            self.found.checks = {Check.TIES: False} if doubts.has_ties else {}
            raise Unproven(verdict.reason, fault=verdict.fault)
        self.found.assumptions = [*filter(None, [self.replay.translation.assumption]), *doubts.assumptions]
        if self.replay.script.sql != self.replay.translation.sql:
            self.found.assumptions.append("The functions that DuckDB does not have give one value for each row.")

    def _compared(self, replayed: str, doubts: Doubts, space: Workspace) -> tuple[Comparison, Pairing]:
        """Compares the replay with the output. A suspected column that differs is doubted, and compared no more."""
        holding = {n: source for n, source in self.filled_by.items() if source not in doubts.of_values}
        pairing = (comparison := self.comparison(space, replayed, self.output, holding)).pair()
        firm = {n: source for n, source in holding.items() if source not in doubts.suspected}
        if pairing.is_complete or not firm or firm == holding:
            return comparison, pairing
        if not (narrower := self.comparison(space, replayed, self.output, firm).pair()).is_complete:
            return comparison, pairing
        differing = [holding[n] for n in comparison.differing(narrower) if n not in firm]
        doubts.of_values |= {source: doubts.suspected[source] for source in differing}
        return self._compared(replayed, doubts, space) if differing else (comparison, pairing)

    def _note_differences(
        self, replayed: str, comparison: Comparison, pairing: Pairing, doubts: Doubts, space: Workspace
    ) -> None:
        names, found = dict(enumerate(self.output.names)), self.found
        filled = self.filled_by | {ROWS: ROWS}
        found.doubts = {names[n]: doubts.of_values[at] for n, at in filled.items() if at in doubts.of_values}
        found.doubts_of_rows = {
            names.get(n, ""): doubts.of_rows[at] for n, at in filled.items() if at in doubts.of_rows
        }
        if left_out := {n: at for n, at in filled.items() if at in doubts.of_values}:
            for n, count in self.comparison(space, replayed, self.output, left_out).differing(pairing).items():
                found.notes.append(self.note_of_difference.format(column=quoted(names[n]), rows=counted(count, "row")))
        if comparison.floats:
            found.assumptions.append(comparison.assumption)
            found.inexact = [names[n] for n in comparison.differing(pairing, is_exact=True)]
        if self.replay.time_zone is None and any(map(_loses_its_zone, comparison.types.values())):
            found.assumptions.append("The run states no time zone, and stores instants without one. They are in UTC.")

    def _paired(self, forward: Evaluation, space: Workspace, *, is_repeatable: bool) -> Pairing:
        """Pairs the rows of the step-by-step evaluation with the recorded ones."""
        columns = {n: self.filled_by[n] for n in self._used}
        if self._in_order and not is_repeatable and self._is_row_for_row(self._in_order, forward, space):
            return Pairing(None)
        if is_repeatable and self._repeatable and self._repeatable[:2] == (forward, self._used):
            return self._repeatable[2]
        comparison = self.comparison(space, forward.result, self.output, columns)
        pairing = comparison.pair(order="_origin") if is_repeatable else comparison.pair()
        if not pairing.is_complete:
            raise Unproven(f"{_UNTRACEABLE} Evaluated step by step, it gives other rows than it does whole.")
        self._repeatable = (forward, self._used, pairing) if is_repeatable else None
        return pairing

    def _is_row_for_row(self, replayed: str, forward: Evaluation, space: Workspace) -> bool:
        """Returns whether the evaluation equals the replay, row by row. A hash will do, since Tieout made both."""
        columns, types = [self.filled_by[n] for n in self._used], list(space.types(replayed).values())
        if any(forward.types(self.plan.result)[n] != types[n] for n in columns):
            return False
        summary = f"SELECT count(*), sum(hash({', '.join(['_row', *(f'c{n}' for n in columns)])})) FROM "
        return space.row(summary + replayed) == space.row(summary + forward.result)

    def _in_words(self, pairing: Pairing) -> str:
        return (
            f"Run again, the SQL does not give the recorded output: {counted(pairing.only_in_result, 'row')} of the "
            f"replay and {counted(pairing.only_recorded, 'row')} of the recorded output have no match."
        )

    def _mismatch(self, comparison: Comparison, pairing: Pairing, doubts: Doubts, space: Workspace) -> Unproven:
        reason = self._in_words(pairing)
        if 0 < len(columns := comparison.mismatched_columns()) < len(comparison.columns):
            reason += f" They differ in {', '.join(quoted(self.output.names[n]) for n in columns[:5])}."
        differences = comparison.save_differences(pairing)
        doubt = self._hint().strip() or self.replay.translation.doubt or self._doubt_about_version(space)
        doubt = doubt or self._doubt_about_numbers(comparison, space)
        if not doubt and (suspected := doubts.if_settings_matter or doubts.suspected.get(ROWS)):
            doubt = f"That may be no fault of the pipeline. {suspected.reason}"
        if doubt:
            return Unproven(f"{reason} {doubt}", differences=differences)
        return Unproven(reason, status=Status.BROKEN, fault=Fault.LOGIC, differences=differences)

    def _doubt_about_version(self, space: Workspace) -> str:
        if not (theirs := self.replay.hop.engine):
            return ""
        [ours] = space.row("SELECT 'DuckDB ' || ltrim(version(), 'v')")
        if re.findall(r"\d+", theirs)[:2] == re.findall(r"\d+", ours)[:2]:
            return ""
        return f"The run used {quoted(theirs)} and the replay {ours}, in which a function may give another answer."

    def _doubt_about_numbers(self, comparison: Comparison, space: Workspace) -> str:
        if comparison.narrowed and comparison.is_equal_apart_from(comparison.narrowed):
            return "They differ only in columns that are stored with fewer decimals than the SQL gives."
        if comparison.is_a_near_miss():
            types = (
                kind for block in self.plan.blocks for kind in self.evaluate(comparison.columns, space).types(block)
            )
            if self.plan.divides or any(map(values.is_float, types)):
                return "No number is out by over a cent, which floating point can cause. Try DuckDB's decimal_division."
        return ""

    def _hint(self) -> str:
        if any(content.is_untyped for content in self.inputs):
            return " A CSV input has no declared types and was read as text; send its schema."
        return ""


def _loses_its_zone(types: tuple[str, str]) -> bool:
    return values.is_instant(types[0]) and not values.is_instant(types[1])


def _align_columns(output: Content, columns: list[str]) -> list[int]:
    """Returns the query's column for each of the output's: by name, or else by position if no name disagrees."""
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
