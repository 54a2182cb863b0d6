"""Tests a hop whose logic is a workbook, and takes weights back across it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from tieout_engine import money, units
from tieout_engine.backends import values
from tieout_engine.checks.keys import key_columns
from tieout_engine.digests import digest_of
from tieout_engine.errors import Refused, TooLarge
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.tables.contents import DERIVED, Content
from tieout_engine.tables.workbooks import addresses_in, as_row
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.trace.weights import SIDE, BackwardPass, Demand, Total, Totals, Trait, Weights, add_to
from tieout_engine.traces import Table, Workbook
from tieout_engine.units import Measure, Unit
from tieout_engine.verdicts import Check, Fault, HopProof, Status, Unproven, Verdict
from tieout_engine.workbooks.addresses import LAST_ROW
from tieout_engine.workbooks.files import is_workbook
from tieout_engine.workbooks.questions import ask
from tieout_engine.workbooks.runs import COUNTED, Amounts, Analysis, InputRows, Output, Run
from tieout_engine.workbooks.shapes import CellFault, CellFaultKind, Outputs
from tieout_engine.workspace import Workspace

T = TypeVar("T")

_OF_ROWS = {CellFaultKind.ROW_EDITED, CellFaultKind.ROW_LEFT_OUT, CellFaultKind.NUMBER_AS_TEXT}
# These show that the output is not what the logic makes of the inputs.
_BREAKING = {*_OF_ROWS, CellFaultKind.STALE_VALUE}
_AT_ONCE = 50
_WEIGHTS = "{output: 'INT', side: 'INT', _row: 'BIGINT', input: 'INT', col: 'INT', factor: 'VARCHAR'}"
# The output's column, the side of it, a cell that takes that side's rows, and that cell's weight.
Route = tuple[int, int, int, Decimal]


def workbook_of(table: Table, space: Workspace) -> Workbook | None:
    """Returns the workbook that is the logic of a table's hop, if one is."""
    if not (hop := table.run) or hop.sql:
        return None
    is_stored = table.is_stored and table.snapshot and not table.snapshot.startswith(DERIVED)
    is_own = is_stored and (path := space.store.path_of(table.snapshot)).is_file() and is_workbook(path)
    return hop.workbook or (Workbook(table.snapshot, hop.parameters.get(PERIOD, "")) if is_own else None)


class WorkbookRun:
    """Runs a workbook's logic on a hop's inputs, in the confined process."""

    def __init__(self, table: Table, sources: Sequence[Table], inputs: Sequence[Content], space: Workspace) -> None:
        workbook = workbook_of(table, space)
        assert table.hop
        assert workbook
        self.table, self.hop, self.workbook = table, table.hop, workbook
        self.sources, self.inputs, self.space = sources, inputs, space

    def outputs(self) -> Path:
        """Returns a file of the outputs that its logic gives on these inputs, whatever rows it was saved with."""
        if not self.space.store.is_intact(self.workbook.snapshot):
            raise Unproven(f"The workbook of {quoted(self.hop.job)} is not stored, or no longer has its hash.")
        with _refusals():
            return as_row(self.ask("rerun", Outputs, None), self.space)

    def ask(self, question: str, answer: type[T], measures: Sequence[Sequence[Measure]] | None, **more: Any) -> T:
        space, pairs = self.space, list(zip(self.sources, self.inputs, strict=True))
        given = measures or [_by_tags(*each) for each in pairs]
        inputs = [_described(*pair, list(each), space) for pair, each in zip(pairs, given, strict=True)]
        more["periods"] = self.workbook.period, self.hop.parameters.get(PERIOD, "")
        more["is_what_if"] = self.table.snapshot.startswith(DERIVED)
        fields = addresses_in(self.table.fields)
        run = msgspec.to_builtins(Run(inputs, fields, knows_units=measures is not None, **more))
        names, path = (
            [[each.name, *each.other_names] for each in self.sources],
            space.store.path_of(self.workbook.snapshot),
        )

        def export() -> None:
            space.open_afresh(each.path for each in self.inputs)
            for content, described in zip(self.inputs, inputs, strict=True):
                _export(content, described, space)

        try:
            return ask(
                question, answer, path, space.limits, export, run=run, inputs=names, parameters=self.hop.parameters
            )
        finally:
            for each in inputs:
                Path(each.path).unlink(missing_ok=True)


class WorkbookHop:
    def __init__(
        self, table: Table, sources: Sequence[Table], inputs: Sequence[Content], output: Content, space: Workspace
    ) -> None:
        self.run, self.output = WorkbookRun(table, sources, inputs, space), output
        self.found = HopProof(Verdict(Status.PROVEN))
        self._seed, self._weights = digest_of([each.snapshot for each in (table, *sources)]), space.new_file(".csv")
        self._analysis: Analysis | None = None

    def measures(self, inputs: Sequence[Sequence[Measure]]) -> list[Measure]:
        self._analyse(inputs)
        return [self._output(n).measure for n in range(len(self.output.names))]

    def _analyse(self, measures: Sequence[Sequence[Measure]] | None) -> Analysis:
        with _refusals():
            self._analysis = self.run.ask(
                "analysis", Analysis, measures, seed=self._seed, weights_path=str(self._weights)
            )
        return self._analysis

    def _output(self, column: int) -> Output:
        assert self._analysis
        return self._analysis.outputs[self.output.names[column]]

    def columns_behind(self, columns: set[int]) -> dict[int, set[int]]:
        behind = defaultdict(set)
        for index, column in (read for n in columns - {ROWS} for read in self._output(n).reads):
            behind[index].add(column)
        return behind

    def test(self, space: Workspace) -> None:
        analysis, found = self._analysis or self._analyse(None), self.found
        found.faults, found.notes = analysis.faults, analysis.notes
        found.checks = checks_despite(found.faults)
        for fault in sorted(
            (each for each in found.faults if not each.constant), key=lambda f: f.kind not in _BREAKING
        ):
            verdict = Verdict(Status.BROKEN if fault.kind in _BREAKING else Status.RECORDED, fault.reason)
            for name in fault.columns:
                found.doubts.setdefault(name, verdict)
        space.open_afresh([self.output.path, *(each.path for each in self.run.inputs)])

    def resume(self, found: HopProof, space: Workspace) -> None:
        self.test(space)

    def as_used(self, found: HopProof, columns: Collection[int]) -> HopProof:
        """Returns the hop's proof with only what bears on some of its columns."""
        names = {self.output.names[n] for n in columns if n != ROWS}
        faults = [
            msgspec.structs.replace(f, columns=own)
            for f in found.faults
            if (own := tuple(sorted(names.intersection(f.columns))))
        ]
        doubts = {name: found.doubts[name] for name in sorted(names & found.doubts.keys())}
        return msgspec.structs.replace(
            found, faults=faults, doubts=doubts, checks=found.checks and checks_despite(faults)
        )

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        backward, routes = BackwardPass(is_inexact=True), list[Route]()
        if not demand:
            return backward
        assert self._analysis
        backward.advice = self._analysis.advice
        listed = [f"SELECT {n}, cell, CAST(weight AS VARCHAR) FROM ({each.query})" for n, each in demand.items()]
        queries = (" UNION ALL ".join(listed[start : start + _AT_ONCE]) for start in range(0, len(listed), _AT_ONCE))
        for column, cell, weight in sorted(row for query in queries for row in space.rows(query)):
            if column == ROWS or not self._output(column).parts:
                backward.stop([cell], "The line takes from the workbook something that is not a number.")
            else:
                routes += self._account_for(column, cell, Decimal(weight), backward)
        self._pass_on(routes, max(each.scale for each in demand.values()), backward, space)
        return backward

    def _account_for(self, column: int, cell: int, weight: Decimal, backward: BackwardPass) -> Iterator[Route]:
        """Records all that an output has apart from its rows, and yields where the weights on those go."""
        output = self._output(column)
        whole, *sides = output.parts
        yield column, 0, cell, weight
        _note(whole, cell, weight, backward)
        for side, amounts in enumerate(sides, start=1):
            yield column, side, cell, money.ZERO
            if weight and cell < SIDE:
                yield column, side, cell + side * SIDE, Decimal(1)
                add_to(backward.sides, _total(cell + side * SIDE, -amounts.value, Decimal(1)))
            _note(
                amounts, *((cell + side * SIDE, Decimal(1)) if weight and cell < SIDE else (cell, money.ZERO)), backward
            )
        if weight and (sides or whole.ratios):
            backward.not_sums[cell] = "a ratio"
            backward.meet(
                Trait.HAS_MONEY if output.measure.unit is Unit.MONEY else Trait.HAS_NO_UNIT, [cell] * (cell < SIDE)
            )
        for name in output.in_rates:
            add_to(backward.in_rates[name], {cell: Total(rows=1)})
        for assumption in output.assumptions:
            backward.assume([cell], assumption)
        backward.nudged.update([cell % SIDE] * output.is_nudged)
        if output.zero:
            backward.zeros[cell] = output.zero
        elif weight:
            backward.meet(Trait.COULD_BE_NONZERO, [cell])

    @property
    def _weights_found(self) -> str:
        return f"read_csv({values.literal(self._weights)}, columns = {_WEIGHTS}, header = false, auto_detect = false)"

    def left_out(self) -> Iterator[tuple[int, str]]:
        """Yields each input that has weights, with a relation of its rows that have none in any output."""
        assert self._analysis
        if self.found.doubts:
            raise Unproven("Some of the workbook's outputs were not followed, so any row may be in one of those.")
        for index in sorted({each for each, *_ in self._analysis.scales}):
            weighted = f"(FROM {self._weights_found} WHERE input = {index})"
            rows = f"{self.run.inputs[index].relation} ANTI JOIN {weighted} USING (_row)"
            yield index, f"(SELECT _row, 'No output of the workbook takes it in' AS condition FROM {rows})"

    def _pass_on(self, routes: list[Route], scale: int, backward: BackwardPass, space: Workspace) -> None:
        assert self._analysis
        if not (routes and self._analysis.scales):
            return
        columns = {"output": "INT", "side": "INT", "cell": "INT", "weight": f"DECIMAL(38, {scale})"}
        wanted = values.relation_of(columns, [(*route[:3], f"{route[3]:f}") for route in routes])
        joined = space.table(f"FROM {wanted} JOIN {self._weights_found} USING (output, side)")
        for index, column, decimals in self._analysis.scales:
            factor = (f"CAST(factor AS DECIMAL(38, {decimals}))", f"DECIMAL(38,{decimals})")
            rows = f"{joined} WHERE input = {index} AND col = {column}"
            weights = Weights("", scale, is_unique=False).multiplied("_row", rows, [factor])
            on_input = backward.inputs.setdefault(index, {})
            on_input[ROWS if column == COUNTED else column] = Weights.added_up([weights]).in_file(space)


def checks_despite(faults: Sequence[CellFault]) -> dict[Check, bool]:
    kinds = {each.kind for each in faults}
    is_calculated = kinds <= {
        *_BREAKING,
        CellFaultKind.TYPED_AMOUNT,
        CellFaultKind.SHORT_RANGE,
        CellFaultKind.ODD_FORMULA,
    }
    saved = {Check.SAVED: CellFaultKind.STALE_VALUE not in kinds} if is_calculated else {}
    return {Check.PASTED: kinds.isdisjoint(_OF_ROWS)} | saved


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise Unproven(refusal.message, fault=Fault.LIMIT if isinstance(refusal, TooLarge) else None) from refusal


def _note(amounts: Amounts, cell: int, weight: Decimal, backward: BackwardPass) -> None:
    [rounding] = _total(cell, amounts.rounding, weight).values()
    add_to(backward.rounding, {cell: rounding._replace(gross=abs(weight) * Decimal(f"{amounts.gross:.3g}"))})
    if amounts.ratios:
        add_to(backward.opaque, _total(cell, amounts.ratios, weight))
    for name, (amount, cells) in amounts.constants.items():
        add_to(backward.constants[name], _total(cell, amount, weight, cells) if amount and weight else {})
        add_to(backward.weightless[name], {} if amount and weight else {cell: Total(rows=cells)})


def _total(cell: int, amount: float, weight: Decimal, rows: int = 1) -> Totals:
    exact = Decimal(f"{amount + 0:.15g}") * weight
    return {cell: Total(exact, abs(exact), rows)}


def _by_tags(source: Table, content: Content) -> list[Measure]:
    amounts = content.positions(source.tagged(TagKey.AMOUNT))
    measures = (units.of_source(source.name, is_number=values.is_number(kind)) for kind in content.types)
    return [units.as_money(each) if n in amounts else each for n, each in enumerate(measures)]


def _described(source: Table, content: Content, measures: list[Measure], space: Workspace) -> InputRows:
    kinds = list(map(_kind, content.types))
    return InputRows(str(space.new_file(".json")), content.names, kinds, key_columns(source, content), measures)


def _export(content: Content, described: InputRows, space: Workspace) -> None:
    """Writes a snapshot's rows with their values as Excel would hold them."""
    columns = []
    for n, kind in enumerate(described.kinds):
        text = f"CAST(c{n} AS VARCHAR)"
        number = f"epoch_us(CAST(c{n} AS TIMESTAMP)) / 86400e6 + 25569" if kind == "date" else f"CAST({text} AS DOUBLE)"
        other = f"c{n}" if content.types[n] == "BOOLEAN" else f"nullif({text}, '')"
        columns.append(f"{other if kind == 'other' else f'CASE WHEN isfinite({number}) THEN {number} END'} AS c{n}")
    # Rows past the last that a sheet can have show as left out all the same.
    rows = f"SELECT {', '.join(columns)} FROM {content.relation} ORDER BY _row LIMIT {LAST_ROW}"
    space.rows(f"COPY ({rows}) TO {values.literal(described.path)} (FORMAT json)")


def _kind(name: str) -> Literal["whole", "decimal", "date", "other"]:
    if values.is_number(name):
        return "whole" if values.exact_scale(name) == 0 else "decimal"
    return "date" if name == "DATE" or name.startswith("TIMESTAMP") else "other"
