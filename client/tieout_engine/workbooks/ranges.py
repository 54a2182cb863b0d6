"""Gives the terms of a cell or a range that a formula reads: rows of data, other formulas and typed amounts."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from tieout_engine.workbooks.addresses import LAST_ROW, Area
from tieout_engine.workbooks.book import Value, as_operand, number_in
from tieout_engine.workbooks.calculation import Calculation
from tieout_engine.workbooks.criteria import Criteria
from tieout_engine.workbooks.faults import Kind, mark, totals_among
from tieout_engine.workbooks.measures import Measures
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.pasted import AS_TEXT
from tieout_engine.workbooks.terms import Datum, Terms, Typed, add_weight
from tieout_engine.workbooks.trees import (
    Node,
    refs_in,
)


class Ranges:
    def __init__(self, calculation: Calculation, measures: Measures) -> None:
        self.calculation, self.pasted, self.places = calculation, measures.pasted, measures.places
        self.book, self.criteria, self.of_range = calculation.book, Criteria(calculation), cache(self._of_range)

    def _of_range(self, area: Area, tests: tuple[tuple[Area, type, Value], ...], counts: str) -> Terms:
        """Returns the terms of a range's sum, or of a count of its `counts`, over the cells that meet some criteria."""
        terms, height = Terms(), area.size[0]
        rows: dict[int, Sequence[int]]
        if tests:
            rows = found = defaultdict[int, list[int]](list)  # type: ignore[assignment]
            for position in self.criteria.matching((tested, criterion) for tested, _, criterion in tests):
                found[area.left + position // height].append(area.top + position % height)
        else:
            rows = dict.fromkeys(self.book.columns_in(area), range(area.top, area.bottom + 1))
        for column, some in rows.items():
            values = self.calculation.column(area.sheet, column)
            held = {row: values[row] for row in some if row < len(values) and values[row] is not None}
            amounts = {row: value for row, value in held.items() if type(value) is float}
            numbers = list(amounts)
            if counts:
                for row in {"rows": some, "values": held, "numbers": numbers}[counts]:
                    self.count(terms, Area.cell(area.sheet, row, column), 1.0)
                continue
            terms.gross += sum(map(abs, amounts.values()))
            pasted = self.pasted.get(area.sheet)
            origins = pasted.origins if pasted and column in pasted.columns and not pasted.has_dates(column) else {}
            terms.data |= {(area.sheet, column, row): 1.0 for row in numbers if row in origins}  # nearly all, quickly
            for row in [row for row in held if row not in origins or row not in amounts]:
                self.add(terms, area.sheet, row, column, 1.0, is_summed=True)
            terms.rest |= dict.fromkeys(totals_among(self.places, area.sheet, column, numbers), 0)
        return terms

    def add(self, terms: Terms, sheet: int, row: int, column: int, weight: float, *, is_summed: bool) -> None:
        """Adds a cell to some terms. A sum passes over text, which an operator would read as a number."""
        values, pasted = self.calculation.column(sheet, column), self.pasted.get(sheet)
        if (value := values[row] if row < len(values) else None) is None:
            return
        is_datum = pasted is not None and column in pasted.columns and row in pasted.origins
        if type(value) is not float and (is_summed or as_operand(value) is None):
            is_header = pasted is not None and row <= pasted.data.header
            if number_in(value) and not is_header:
                terms.rest[mark(self.book, Area.cell(sheet, row, column), Kind.NUMBER_AS_TEXT, AS_TEXT).fault] = 0
        elif pasted and is_datum and (type(value) is bool or pasted.has_dates(column)):
            predicate = "starts a column of dates, or of TRUE and FALSE, that is taken as an amount."
            terms.rest[mark(self.book, pasted.data.column(column), Kind.NOT_FOLLOWED, predicate).fault] = 0
        elif is_datum:
            terms.data[sheet, column, row] = terms.data.get((sheet, column, row), 0) + weight
        elif block := self.book.block_at(sheet, row, column):
            add_weight(terms.inner, (block, row - block.top), weight)
        elif pasted and pasted.data.holds(row, column):
            return  # a row that was added has a fault of its own, and is no constant to declare
        elif amount := as_operand(value):
            cell = Area.cell(sheet, row, column)
            add_weight(terms.rest, Typed(self.places.of(cell), self.book.address(cell)), weight * amount)

    def count(self, terms: Terms, cell: Area, weight: float) -> None:
        """Adds a cell that is counted. That is a row of the data, or else a number that comes from no row."""
        if row := self.row_of(cell):
            add_weight(terms.data, row, weight)
        else:
            whole = cell._replace(top=1, bottom=LAST_ROW)
            name = f"the cells outside the data that are counted in {self.places.of(whole)}"
            add_weight(terms.rest, Typed(name, self.book.address(cell)), weight)

    def row_of(self, cell: Area, depth: int = 5) -> Datum | None:
        """Returns the row of data that a cell is in, or that its formula is filled down along."""
        if pasted := self.pasted.get(cell.sheet):
            return (cell.sheet, 0, cell.top) if cell.top in pasted.origins else None
        block = self.book.block_at(*cell[:3])
        return self.row_in(tree_of(self.book, block), cell.top - block.top, depth - 1) if block and depth else None

    def row_in(self, node: Node, lane: int, depth: int = 5) -> Datum | None:
        cells = (ref.at(lane) for ref in refs_in(node) if ref.moves[0] and ref.area.top == ref.area.bottom)
        return next(filter(None, (self.row_of(each.part(1, 1), depth) for each in cells)), None)
