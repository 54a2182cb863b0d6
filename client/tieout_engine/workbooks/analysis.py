"""Tests a workbook and follows all of its outputs to the rows of its inputs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cache, cached_property
from pathlib import Path

from msgspec import structs

from tieout_engine.text import ONE_OF_SEVERAL, counted, quoted
from tieout_engine.units import Unit
from tieout_engine.workbooks import faults, nudge
from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Book, Value
from tieout_engine.workbooks.calculation import Calculation
from tieout_engine.workbooks.dependence import Precedents
from tieout_engine.workbooks.faults import Kind, mark
from tieout_engine.workbooks.layout import Layout
from tieout_engine.workbooks.logic import Places
from tieout_engine.workbooks.lowering import lower
from tieout_engine.workbooks.measures import Measures
from tieout_engine.workbooks.parsing import outputs_of
from tieout_engine.workbooks.pasted import Pasted
from tieout_engine.workbooks.rerun import paste_inputs
from tieout_engine.workbooks.runs import COUNTED, Analysis, Output, Run
from tieout_engine.workbooks.shapes import CellFault
from tieout_engine.workbooks.splitting import Splitter
from tieout_engine.workbooks.terms import Assumed, InRate, Typed
from tieout_engine.workbooks.tracing import Traced, trace

MAX_DECIMALS = 18
# An output with these is traced only for its typed amounts, so that all can be mended at once.
_STILL_TRACED = {Kind.ROW_EDITED, Kind.ROW_LEFT_OUT, Kind.NUMBER_AS_TEXT, Kind.SHORT_RANGE, Kind.ODD_FORMULA}
_NOT_CONFIRMED = "does not move as the rows that Tieout found say that it should, when their amounts are moved."


def analyse(book: Book, layout: Layout, run: Run) -> Analysis:
    return _Analyst(book, layout, run).analysis()


class _Analyst:
    def __init__(self, book: Book, layout: Layout, run: Run) -> None:
        self.book, self.run, self.places = book, run, Places(book, layout)
        self.cells = paste_inputs(book, layout, run)[0] if run.is_what_if else outputs_of(book, run.fields)
        precedents = Precedents(book)
        self.behind = {name: precedents.behind([cell]) for name, cell in self.cells.items()}
        self.areas = list(dict.fromkeys(area for each in self.behind.values() for area in each))
        self.pasted = {sheet: Pasted(book, data, run.inputs[data.input]) for sheet, data in layout.items()}
        self.marks = [each for sheet in self.pasted.values() for each in sheet.faults()]
        self.marks += faults.review(self.places, self.areas)
        lower(book)
        self.marks += faults.never_calculated(book, self.areas)
        self.calculation, self.measures = Calculation(book), Measures(self.places, self.pasted)
        self.calculation.load(self.areas)  # with the cells that a SUBTOTAL passes over, whose values are checked too
        self.calculation.calculate()
        self.noise = self._noise()
        self.marks += [] if run.is_what_if else faults.stale_values(self.calculation, self.areas, self.noise)
        self.splitter = Splitter(self.calculation, self.measures, knows_units=run.knows_units)
        self.marks_in = cache(lambda area: [each.fault for each in self.marks if each.area.overlaps(area)])
        self.faults: dict[CellFault, list[str]] = defaultdict(list)
        self.advice: dict[str, str] = {}

    def _noise(self) -> float:
        """Returns how far two programs can differ in adding up the same amounts, each in its own order."""
        columns = (self.book[sheet].values[n] for sheet, each in self.pasted.items() for n in each.columns)
        sizes = (sum(map(abs, filter(float.__instancecheck__, values))) for values in columns)  # type: ignore[arg-type]
        return min(1e-13 * max(sizes, default=0), 0.004) + 1e-12

    def analysis(self) -> Analysis:
        outputs, traced = dict[str, Output](), dict[str, list[Traced]]()
        for name, cell in self.cells.items():
            outputs[name], found = self._output(name, cell)
            traced |= {name: found} if found else {}
        for name in self._unconfirmed(outputs, traced):
            self.faults[mark(self.book, self.cells[name], Kind.NOT_FOLLOWED, _NOT_CONFIRMED).fault].append(name)
            outputs[name].parts = []
            del traced[name]
        listed = [structs.replace(fault, columns=tuple(dict.fromkeys(names))) for fault, names in self.faults.items()]
        return Analysis(outputs, listed, self.advice, self._write(traced), list(self._notes()))

    def _output(self, name: str, cell: Area) -> tuple[Output, list[Traced]]:
        book, behind = self.book, self.behind[name]
        found = list(dict.fromkeys(fault for area in behind for fault in self.marks_in(area)))
        [value], block = self.calculation.values_in(cell), book.block_at(*cell[:3])
        is_sound = all(each.constant for each in found)
        is_traced = type(value) is float and all(each.constant or each.kind in _STILL_TRACED for each in found)
        parts = trace(self.splitter, cell) if is_traced else []
        if block and is_sound and self._is_stale(cell, value, parts):
            found.append(mark(book, cell, *faults.stale(self.calculation, block, cell.top)).fault)
            is_sound = False
        reads = {
            (each.data.input, number)
            for area in behind
            if (each := self.pasted.get(area.sheet))
            for column, number in each.columns.items()
            if column in area.columns
        }
        output = Output(replace(self.measures.of_area(cell), home=None), sorted(reads))
        rest = [each for part in parts for each in part.terms.rest]
        stops = [each for each in rest if is_sound and isinstance(each, CellFault)]
        typed = {each.name: each for each in rest if isinstance(each, Typed)}
        self.advice |= {each.name: each.advice for each in typed.values() if each.advice}
        over = [each.constant for each in found if each.constant]
        in_rates = [each.name for each in rest if isinstance(each, InRate)]
        output.in_rates = [each for each in dict.fromkeys([*over, *in_rates]) if each not in typed]
        # A named rate is an output too, and being typed is no fault of its own.
        is_assumption = not block and any(cell in each[1:] for each in self.behind.values())
        # Whether an amount can be followed depends on the units, which only a whole trace gives.
        found += [each for each in stops if self.run.knows_units or each.kind is not Kind.NOT_FOLLOWED][
            : faults.MAX_NAMED
        ]
        found += [_fault_of(each) for each in typed.values() if each.name not in over and not is_assumption]
        found += [_fault_of(Typed(each, book.address(cell))) for each in output.in_rates if each not in over]
        for fault in found:
            self.faults[fault].append(name)
        if stops or not (parts and is_sound):
            return output, []
        values = [value, *self.calculation.evaluate([each.expression for each in parts[1:]])]
        output.parts = [part.amounts(each) for part, each in zip(parts, values, strict=True)]  # type: ignore[arg-type]
        output.assumptions = list(
            dict.fromkeys([*(each.sentence for each in rest if isinstance(each, Assumed)), *self._assumed(behind)])
        )
        output.zero = self.places.of(cell) if output.measure.unit is Unit.NOTHING else ""
        return output, parts

    def _is_stale(self, cell: Area, value: Value, parts: list[Traced]) -> bool:
        """Compares an output more closely than other cells. A ratio, or an amount in millions, has far less noise."""
        noise = min(self.noise, 1e-9 * (parts[0].terms.gross + 1)) if parts else self.noise
        return not self.run.is_what_if and faults.differs(self.book.value(*cell[:3]), value, noise, share=3e-14)

    def _assumed(self, behind: list[Area]) -> Iterator[str]:
        for sheet in sorted({each.sheet for each in behind} & self.pasted.keys()):
            if sheet in self._with_equal_rows:
                yield ONE_OF_SEVERAL

    @cached_property
    def _with_equal_rows(self) -> set[int]:
        return {sheet for sheet, each in self.pasted.items() if each.has_equal_rows}

    def _unconfirmed(self, outputs: dict[str, Output], traced: dict[str, list[Traced]]) -> list[str]:
        columns = {(sheet, n): each.data.column(n) for sheet, each in self.pasted.items() for n in each.columns}
        money = {area for area in columns.values() if self.measures.of_area(area).unit is Unit.MONEY}
        names, claims = [], []
        for name, parts in traced.items():
            for n, part in enumerate(parts):
                weights = {datum: weight for datum, weight in part.terms.data.items() if datum[1]}
                if weights or n or not parts[1:]:  # a ratio's rows are those of its sides
                    amounts = frozenset(money.union(columns[each] for each in {datum[:2] for datum in weights}))
                    claims.append(nudge.Claim(part.expression, weights, amounts, outputs[name].parts[n].gross))
                    names.append(name)
                    outputs[name].is_nudged |= bool(amounts)
        outcomes = nudge.confirmed(self.calculation, claims, self.run.seed)
        return list(dict.fromkeys(name for name, holds in zip(names, outcomes, strict=True) if not holds))

    def _write(self, traced: dict[str, list[Traced]]) -> list[tuple[int, int, int]]:
        """Writes the weights on the snapshots' rows, and returns the decimals that each input's column needs."""
        numbers, scales = {name: n for n, name in enumerate(self.cells)}, Counter[tuple[int, int]]()

        @cache
        def ending(sheet: int, column: int, weight: float) -> str:
            pasted, (text, decimals) = self.pasted[sheet], _spelled(weight)
            source = pasted.data.input, pasted.columns.get(column, COUNTED)
            scales[source] = max(scales[source], decimals)
            return f"{source[0]},{source[1]},{text}\n"

        with Path(self.run.weights_path).open("w") as file:
            for name, side, part in ((name, *each) for name, parts in traced.items() for each in enumerate(parts)):
                start, weights = f"{numbers[name]},{side}", part.terms.data.items()
                lines = [f"{start},{self.pasted[s].origins[row]},{ending(s, n, w)}" for (s, n, row), w in weights]
                file.write("".join(lines))
        return [(*source, scale) for source, scale in scales.items()]

    def _notes(self) -> Iterator[str]:
        for sheet, each in self.pasted.items():
            name, hidden = quoted(self.book.sheet_names[sheet]), len(self.book[sheet].hidden & each.origins.keys())
            yield f"The sheet {name} has {counted(len(each.origins), 'row')} of its input" + (
                f", {hidden:,} of them hidden." if hidden else "."
            )
        if not self.pasted:
            yield "No sheet is named for one of the run's inputs, so every number in the workbook counts as typed."
        if self.book.has_macros:
            yield "The workbook has macros, which were not run."


def _fault_of(typed: Typed) -> CellFault:
    reason = f"{quoted(typed.cell)} has an amount that is typed, and comes from no row. If that is meant, declare "
    reason += f"{quoted(typed.name)} as a constant. {typed.advice}"
    return CellFault(Kind.TYPED_AMOUNT, typed.cell, reason.strip(), constant=typed.name)


def _spelled(weight: float) -> tuple[str, int]:
    """Returns a weight as a decimal, and its number of decimals. 0.1 × 3 is 0.3, whatever floating point makes it."""
    short = f"{weight:.12g}"
    number = Decimal(short if abs(float(short) - weight) <= 1e-15 * abs(weight) else repr(weight))
    decimals = min(max(-int(number.as_tuple().exponent), 0), MAX_DECIMALS)
    return f"{number:.{decimals}f}", decimals
