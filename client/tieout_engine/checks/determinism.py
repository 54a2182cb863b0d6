"""Finds the columns that depend on what the events do not say: a tie, the time zone, the clock or the collation.

The plan is evaluated at the extremes of each. A column holds if its values, and the rows that they are made of, are the
same every time.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from tieout_engine.backends import values
from tieout_engine.backends.recorded_sql import Setting
from tieout_engine.checks.ties import find_ties
from tieout_engine.hops.replay import Replay
from tieout_engine.sql import flows, stand_ins
from tieout_engine.sql.blocks import ROWS, Block, Scan, Select, Union, tying_windows
from tieout_engine.sql.expressions import as_sql, shown, snippet_of
from tieout_engine.sql.parser import Nondeterministic
from tieout_engine.sql.units import Units
from tieout_engine.text import quoted
from tieout_engine.trace.forward import Evaluation, TieOrder
from tieout_engine.trace.marks import ORDERINGS, MarkedEvaluation, mark
from tieout_engine.verdicts import Fault, Status, Verdict
from tieout_engine.workspace import Workspace

A_TIE = "A tie in"
# −12 and +14 are only two hours apart on a clock's face, so two more lie between them and UTC.
WEST, EAST = ("Etc/GMT+12", "Etc/GMT+6"), ("Etc/GMT-14", "Etc/GMT-6")
_ZONED = re.compile(r"TIMESTAMPTZ|TIMETZ|TIME ?ZONE|TO_TIMESTAMP|%z", re.IGNORECASE)


@dataclass(frozen=True)
class _Cause:
    # With a place for the piece of SQL.
    reason: str
    # What a column that holds at the extremes still takes for granted.
    assumption: str = ""
    fault: Fault | None = None

    def verdict(self, piece: str) -> Verdict:
        return Verdict(Status.RECORDED, self.reason.format(quoted(piece)), fault=self.fault)


_TIE = _Cause(A_TIE + " {} chose the rows. Add a unique column to its ORDER BY.", fault=Fault.NONDETERMINISM)
_CLOCK = _Cause(
    "The SQL reads the clock in {}, and gives another answer at the run's start than at its end. "
    "Pass the time as a parameter.",
    "The clock that the SQL read was between the run's start and its end.",
    Fault.NONDETERMINISM,
)
_ZONE = _Cause(
    "The answer of {} follows the time zone, which the run does not state. Give the run a `time_zone` parameter.",
    "The run states no time zone. The line has the same rows in five zones from −12 to +14, "
    "and is taken to have them in every other.",
)
_OFFSET = _Cause(
    "The answer of {} may follow the offset of each TIMESTAMP_TZ, which a replay does not keep. "
    "Store the column as TIMESTAMP_LTZ or TIMESTAMP_NTZ.",
    "A replay does not keep the offset of a TIMESTAMP_TZ. The line has the same rows at four offsets from −12 to +14, "
    "and is taken to have them at every other.",
)
_COLLATION = _Cause(
    "The answer of {} follows the order of upper and lower case, which the run does not state. "
    "If text is ordered by its bytes, give the run the parameter `collation` with the value `binary`.",
    "The run states no collation. "
    "The SQL gives the same rows in binary and in case-blind order, and is taken to do so in any other.",
)


@dataclass
class Doubts:
    """Lists the result's columns that are not deterministic, and why. Doubts of which rows exist are under `ROWS`."""

    # Its values cannot be tested, or are not always the same.
    of_values: dict[int, Verdict] = field(default_factory=dict)
    # Its values are the same, and are not always made of the same rows.
    of_rows: dict[int, Verdict] = field(default_factory=dict)
    # It held at the extremes, and could still differ from the recorded output through no fault of the pipeline.
    suspected: dict[int, Verdict] = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)
    # The time zones and clocks under which it has other rows, and the verdict for a line that they would change.
    other_settings: list[Setting] = field(default_factory=list)
    if_settings_matter: Verdict | None = None
    has_ties: bool = False


class DeterminismCheck:
    def __init__(self, replay: Replay, units: Units, space: Workspace) -> None:
        self.replay, self.plan, self.units, self.space = replay, replay.plan, units, space
        self.doubts = Doubts()
        self.evaluation: Evaluation | None = None
        self._hidden_if_cut: dict[int, str] = {}
        self._outputs_seen: list[list[Any]] = []

    @property
    def holding(self) -> list[int]:
        return [n for n in range(len(self.plan.result.columns)) if n not in self.doubts.of_values]

    def run(self) -> Doubts:
        """Evaluates the plan under each variation, and returns the doubts. It uses the replay's session."""
        self._doubt_stand_ins()
        base = None
        for cause, pieces, how in self._variants():
            if ROWS in self.doubts.of_values or not (pieces.keys() - self.doubts.of_values.keys()):
                continue
            base = base or self._evaluate()
            other = self._evaluate(**how)
            self._compare(base, other, cause, pieces, how.get("setting"))
            if how.get("ties") and self._hidden_if_cut and _is_cut(base, other):
                self._doubt_values(_TIE, self._hidden_if_cut)
            other.drop()
            self.doubts.suspected |= {n: cause.verdict(piece) for n, piece in pieces.items()}
            if cause.assumption and cause.assumption not in self.doubts.assumptions:
                self.doubts.assumptions.append(cause.assumption)
        if base:
            base.drop()
        return self.doubts

    def _doubt_stand_ins(self) -> None:
        for n, why in self._reaching(stand_ins.reason_in).items():
            fault = Fault.NONDETERMINISM if isinstance(why, Nondeterministic) else None
            self.doubts.of_values[n] = Verdict(Status.RECORDED, str(why), fault=fault)

    def _doubt_values(self, cause: _Cause, pieces: dict[int, str]) -> None:
        self.doubts.of_values = {n: cause.verdict(piece) for n, piece in pieces.items()} | self.doubts.of_values

    def _reaching(self, find: Callable[[exp.Expr], Any]) -> dict[int, Any]:
        """Returns the result's columns that depend on a node in which `find` finds something, each with that."""

        def in_column(block: Block, column: int) -> Any:
            nodes = (node for each in flows.expressions_of(block, column) for node in each.walk())
            return next(filter(None, map(find, nodes)), None)

        return flows.propagate(self.plan, in_column)[self.plan.result]

    def _variants(self) -> Iterator[tuple[_Cause, dict[int, str], dict[str, Any]]]:
        """Yields each cause, the piece of SQL by which it could reach each column, and how to vary it."""
        replay = self.replay
        if ROWS in self.doubts.of_values:
            return
        if any(map(tying_windows, self.plan.blocks)) and (ties := find_ties(self._plain_evaluation())).reached:
            self.doubts.has_ties, self._hidden_if_cut = True, ties.hidden_if_cut
            self._doubt_values(_TIE, ties.hidden)
            orders = [TieOrder(is_descending=True), *(TieOrder(rotation=n + 1) for n in range(ties.rotations))]
            yield from ((_TIE, ties.reached, {"ties": order}) for order in orders)
        clocked = self._reaching(self._clock_in) if replay.reads_clock else {}
        settings = [(_CLOCK, clocked, Setting(replay.setting.time_zone, replay.started))] if clocked else []
        if replay.time_zone is None and (zoned := self._zoned() | clocked):
            early, late = (replay.started, replay.ended) if clocked else (None, None)
            settings += [(_ZONE, zoned, Setting(zone, early)) for zone in WEST]
            settings += [(_ZONE, zoned, Setting(zone, late)) for zone in EAST]
        elif any(replay.own_offsets) and (zoned := self._zoned(among=replay.own_offsets)):
            settings += [(_OFFSET, zoned, Setting(zone, replay.setting.clock)) for zone in (*WEST, *EAST)]
        yield from ((cause, pieces, {"setting": setting}) for cause, pieces, setting in settings)
        is_binary = replay.hop.parameters.get("collation", "").lower() in ("binary", "c", "posix")
        if replay.dialect != "duckdb" and not is_binary and (ordered := self._ordering_text()):
            yield _COLLATION, ordered, {"is_case_blind": True}

    def _clock_in(self, node: exp.Expr) -> str | None:
        return shown(node.parent or node) if stand_ins.reads_clock(node, self.replay.functions) else None

    def _plain_evaluation(self) -> Evaluation:
        needed = flows.needed_for(self.plan, self.holding)
        self.evaluation = self.evaluation or Evaluation(self.plan, self.replay.inputs, needed, self.space)
        return self.evaluation

    def _zoned(self, among: list[list[int]] | None = None) -> dict[int, str]:
        """Returns the result's columns that are worked out from an instant, or from one `among` these input columns.

        One that is only copied is the same in every zone.
        """
        inputs = self.replay.inputs
        if not (
            _ZONED.search(self.replay.script.sql) or any(_ZONED.search(kind) for each in inputs for kind in each.types)
        ):
            return {}

        def is_instant(block: Block, n: int) -> bool:
            if among:
                return isinstance(block, Scan) and n in among[block.input]
            if isinstance(block, Scan):
                return n != ROWS and bool(_ZONED.search(inputs[block.input].types[n]))
            return any(_ZONED.search(as_sql(each)) for each in flows.expressions_of(block, n))

        instants = flows.propagate(self.plan, is_instant)

        def piece(block: Block, n: int) -> str | None:
            reads_one = any(column != ROWS and column in instants[part] for part, column in flows.read_by(block, n))
            if isinstance(block, Union) and n != ROWS and len({n in instants[each] for each in block.branches}) > 1:
                return f"{block.columns[n]} in a UNION"  # which turns the other branches' values into instants
            worked_out = [each for each in flows.expressions_of(block, n) if not isinstance(each, exp.Column)]
            is_zoned = worked_out and (is_instant(block, n) or (reads_one and isinstance(block, Select)))
            return " AND ".join(map(shown, worked_out)) if is_zoned else None

        return flows.propagate(self.plan, piece)[self.plan.result]

    def _ordering_text(self) -> dict[int, str]:
        def piece(block: Block, n: int) -> str | None:
            found = next((node for each in flows.expressions_of(block, n) for node in each.find_all(*ORDERINGS)), None)
            if found is None or (n != ROWS and n not in self._plain_evaluation().needed[block]):
                return None
            types = self._plain_evaluation().types
            has_text = any(
                column != ROWS and types(part)[column] == "VARCHAR" for part, column in flows.read_by(block, n)
            )
            return snippet_of(found.find_ancestor(exp.Window) or found) if has_text else None

        return {} if ROWS in self.doubts.of_values else flows.propagate(self.plan, piece)[self.plan.result]

    def _evaluate(self, setting: Setting | None = None, **how: Any) -> MarkedEvaluation:
        needed, backend = flows.needed_for(self.plan, self.holding), self.space.backend
        if setting:
            setting.apply(backend)
        evaluation = MarkedEvaluation(self.plan, self.replay.inputs, needed, self.units, self.space, **how)
        if setting:
            self.replay.setting.apply(backend)
        return evaluation

    def _compare(
        self, base: Evaluation, other: Evaluation, cause: _Cause, pieces: dict[int, str], setting: Setting | None
    ) -> None:
        """Doubts the columns that differ between two evaluations. The rest must agree together, not just singly."""

        def verdict(n: int) -> Verdict:
            return cause.verdict(pieces.get(n) or pieces.get(ROWS) or next(iter(pieces.values())))

        holding = self.holding
        agreeing, of_rows = holding, self._differing_marks(base, other, holding)
        if of_rows is None:
            changed = self._changed_in_place(base, other, holding)
            agreeing = [n for n in holding if n not in changed]
            of_rows = self._differing_marks(base, other, agreeing)
            if of_rows is None and setting:  # whether the rows that come and go reach a line shows further on
                self._note_other_rows(other, agreeing, setting, verdict(ROWS))
                self._doubt_values(cause, {n: pieces.get(n) or next(iter(pieces.values())) for n in changed})
                return
            if of_rows is None:
                agreeing, of_rows = [], self._differing_marks(base, other, [])
            if of_rows is None:
                self.doubts.of_values[ROWS] = verdict(ROWS)
                return
            for n in sorted(set(holding) - set(agreeing), key=changed.__contains__):
                found = self._differing_marks(base, other, [*agreeing, n])
                if found is not None and (n not in changed or found <= {*of_rows, n}):
                    agreeing, of_rows = [*agreeing, n], found
        self.doubts.of_values |= {n: verdict(n) for n in holding if n not in agreeing}
        self.doubts.of_rows = {n: verdict(n) for n in of_rows} | self.doubts.of_rows

    def _note_other_rows(self, other: Evaluation, columns: list[int], setting: Setting, verdict: Verdict) -> None:
        """Records a setting that gives other rows, unless an earlier one gave the very same rows."""
        row = ", ".join(["_origin", *(self._denoised(other, n) for n in columns)])
        if (output := self.space.row(f"SELECT sum(hash({row})) FROM {other.result}")) not in self._outputs_seen:
            self._outputs_seen.append(output)
            self.doubts.other_settings.append(setting)
        self.doubts.if_settings_matter = self.doubts.if_settings_matter or verdict

    def _differing_marks(self, base: Evaluation, other: Evaluation, columns: list[int]) -> set[int] | None:
        """Returns None if these columns have other values, or else those of them that are made of other rows."""
        row = f"hash({', '.join(['0', *(self._denoised(base, n) for n in columns)])})"
        sums = ", ".join(f"sum(hash({row}, {mark(n)}))" for n in (ROWS, *columns))
        ours, theirs = (self.space.row(f"SELECT count(*), sum({row}), {sums} FROM {e.result}") for e in (base, other))
        if ours[:2] != theirs[:2]:
            return None
        return {n for n, a, b in zip((ROWS, *columns), ours[2:], theirs[2:], strict=True) if a != b}

    def _changed_in_place(self, base: Evaluation, other: Evaluation, columns: list[int]) -> set[int]:
        """Returns the columns that differ between rows that were made from the same input rows."""
        differs = (
            f"bool_or({self._denoised(base, n, 'a.')} IS DISTINCT FROM {self._denoised(base, n, 'b.')})"
            for n in columns
        )
        found = self.space.row(
            f"SELECT {', '.join(differs)} FROM {base.result} a JOIN {other.result} b USING (_origin)"
        )
        return {n for n, is_changed in zip(columns, found, strict=True) if is_changed}

    def _denoised(self, evaluation: Evaluation, n: int, table: str = "") -> str:
        """Returns SQL for a column without the last digits, which a floating-point sum changes from run to run."""
        is_noisy = (
            values.is_float(evaluation.types(self.plan.result)[n]) and self.units.of[self.plan.result][n].is_aggregated
        )
        return f"TRY_CAST(round({table}c{n} + 0.0000137, 4) AS FLOAT)" if is_noisy else f"{table}c{n}"


def _is_cut(base: Evaluation, other: Evaluation) -> bool:
    """Returns whether another order of tied rows changed which rows any block has, or takes its values from."""

    def summary(evaluation: Evaluation, block: Block) -> list[Any]:
        marks = ", ".join(["_origin", *map(mark, other.needed[block])])
        return evaluation.space.row(f"SELECT sum(hash({marks})) FROM {evaluation.relations[block]}")

    return any(summary(base, each) != summary(other, each) for each in base.plan.blocks if isinstance(each, Select))
