"""Has the library calculate a workbook, or any expression in it.

The library is given cells and never the file, so it calculates just what the logic covers, and can follow no link.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import formualizer

from tieout_engine.workbooks.addresses import LAST_ROW, Area, letters
from tieout_engine.workbooks.book import Block, Book, Error, Value
from tieout_engine.workbooks.functions import BY_ELEMENT, foreign_in
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.trees import Call, Literal, Node, Ref, call, filling, in_lane, refs_in, varies, written

_SCRATCH, _KEEP = "scratch", "TIEOUTKEEP"
ERROR, NOT_AVAILABLE = Error("#VALUE!"), Error("#N/A")
# From this many lanes, one array is quicker than a formula for each.
_MANY_LANES = 50


def twin(sheet: int) -> int:
    """Returns the number of a sheet's copy, in which the nudge check moves the amounts; or of a copy's sheet."""
    return ~sheet


class Calculation:
    def __init__(self, book: Book) -> None:
        settings = formualizer.EvaluationConfig()
        settings.enable_parallel, settings.date_system = False, "1904" if book.counts_from_1904 else "1900"
        mode = formualizer.WorkbookMode.Interactive  # it then takes in formulas together, several times as fast
        config = formualizer.WorkbookConfig(mode=mode, eval_config=settings, enable_changelog=False)
        self.book, self.library = book, formualizer.Workbook(config=config)
        self.library.set_temporal_egress("serial")
        self.library.add_sheet(_SCRATCH)
        self._kept: list[Any] = []
        self.library.register_function(_KEEP, self._kept.append, min_args=1, max_args=1)
        self._seen: set[Area | tuple[int, int | Block]] = set()
        self._columns: dict[tuple[int, int], Sequence[Value]] = {}
        self._free = (1, 1)

    def load(self, areas: Iterable[Area], in_twin: Callable[[Node], Node] = lambda tree: tree) -> None:
        """Gives the library some areas and all that they need. `in_twin` gives a formula as a sheet's copy has it."""
        waiting, formulas = list(areas), []
        while waiting:
            if (area := waiting.pop()) in self._seen:
                continue
            self._seen.add(area)
            sheet, own = area.sheet, area._replace(sheet=max(area.sheet, twin(area.sheet)))
            self.library.add_sheet(_name(sheet))
            for column in self.book.columns_in(own):
                if (sheet, column) not in self._seen:
                    self.set_typed(sheet, column, self.book[own.sheet].values[column])
            for block in self.book.blocks_in(own):
                tree = tree_of(self.book, block)
                if self._is_new((sheet, block)) and not foreign_in(self.book, tree):
                    formulas.append((sheet, block, tree := tree if sheet >= 0 else in_twin(tree)))
                    waiting += [ref.over(0, block.lanes[-1]) for ref in refs_in(tree)]
        for sheet, block, tree in formulas:
            self.library.set_formulas_batch(_name(sheet), block.top, block.column, _filled(tree, block.lanes))

    def _is_new(self, item: tuple[int, int | Block]) -> bool:
        is_new = item not in self._seen
        self._seen.add(item)
        return is_new

    def set_typed(self, sheet: int, column: int, values: Sequence[Value]) -> None:
        """Sets a column's cells that have no formula. A formula that is never calculated keeps its saved value."""
        self._seen.add((sheet, column))
        self.library.add_sheet(_name(sheet))
        blocks, top = self.book[max(sheet, twin(sheet))].blocks.get(column, ()), 1
        formulas = [(each.top, each.bottom) for each in blocks if not foreign_in(self.book, tree_of(self.book, each))]
        error = formualizer.LiteralValue.error("Na", None)
        for stop, bottom in [*formulas, (len(values), 0)]:
            if rows := [[error if type(each) is Error else each] for each in values[top:stop]]:
                self.library.set_values_batch(_name(sheet), top, column, rows)
            top = bottom + 1

    def calculate(self) -> None:
        self.library.evaluate_all()

    def column(self, sheet: int, column: int) -> Sequence[Value]:
        """Returns a column's values by row, as calculated."""
        if (sheet, column) not in self._columns:
            values = self.book[sheet].values.get(column, [None])
            if blocks := self.book[sheet].blocks.get(column):
                top, bottom = blocks[0].top, blocks[-1].bottom
                values = [*values[:top], *self._read(_name(sheet), top, bottom, column), *values[bottom + 1 :]]
            self._columns[sheet, column] = values
        return self._columns[sheet, column]

    def values_in(self, area: Area) -> list[Value]:
        """Returns an area's values, column by column."""
        found = list[Value]()
        for column in area.columns:
            found += (some := self.column(area.sheet, column)[area.top : area.bottom + 1])
            found += [None] * (area.size[0] - len(some))
        return found

    def in_lanes(self, node: Node, lanes: range) -> list[Value]:
        """Returns an expression's value in each of a block's lanes."""
        if isinstance(node, Literal):
            return [node.value] * len(lanes)
        if lanes[1:] and not varies(node):
            return self.in_lanes(node, range(1)) * len(lanes)
        if isinstance(node, Ref) and node.at(0).is_cell and node.at(lanes[-1]).is_cell:
            return self.values_in(node.over(0, lanes[-1]))
        if len(lanes) >= _MANY_LANES and (array := _as_array(node, lanes)):
            self._kept.clear()
            self.evaluate([call(_KEEP, array)])
            if self._kept and isinstance(rows := self._kept.pop(), list) and len(rows) == len(lanes):
                return [_value(each) for (each,) in rows]
        return self._on_scratch(_filled(node, lanes))

    def evaluate(self, nodes: Sequence[Node]) -> list[Value]:
        return self._on_scratch([row for each in nodes for row in _filled(each, range(1))])

    def _on_scratch(self, formulas: list[list[str]]) -> list[Value]:
        if not formulas:
            return []
        top, column = self._free if self._free[0] + len(formulas) < LAST_ROW else (1, self._free[1] + 1)
        self._free = top + len(formulas), column
        self.library.set_formulas_batch(_SCRATCH, top, column, formulas)
        self.calculate()  # it does only what is new, and is quicker than finding what these cells need
        return self._read(_SCRATCH, top, top + len(formulas) - 1, column)

    def _read(self, sheet: str, top: int, bottom: int, column: int) -> list[Value]:
        rows = self.library.sheet(sheet).get_values(formualizer.RangeAddress(sheet, top, column, bottom, column))
        return [_value(each) for (each,) in rows]


def _name(sheet: int) -> str:
    return f"sheet_{sheet}" if sheet >= 0 else f"twin_{twin(sheet)}"


def _filled(node: Node, lanes: range) -> list[list[str]]:
    def write(ref: Ref) -> str:
        sheet, top, left, bottom, right = ref.area
        rows = [f"\0{row}\0" if moves else f"${row}" for row, moves in ((top, ref.moves[0]), (bottom, ref.moves[2]))]
        # Only with its columns fixed does the library index a range once for a whole column of SUMIFS.
        corners = f"${letters(left)}{rows[0]}", f"${letters(right)}{rows[1]}"
        return f"{_name(sheet)}!" + ":".join(dict.fromkeys(corners))

    fill = filling("=" + written(node, write))
    return [[fill(lane)] for lane in lanes]


def _as_array(node: Node, lanes: range) -> Node | None:
    """Returns an expression that has every lane's value at once, if it is one that the library can do so."""
    if not varies(node):
        return in_lane(node, 0)
    if isinstance(node, Ref):
        return Ref(node.over(0, lanes[-1])) if node.area.is_cell and node.moves[0] == node.moves[2] else None
    assert isinstance(node, Call)
    args = [found for each in node.args if node.name in BY_ELEMENT and (found := _as_array(each, lanes))]
    return Call(node.name, tuple(args)) if len(args) == len(node.args) else None


def _value(given: Any) -> Value:
    if isinstance(given, dict | list):
        return NOT_AVAILABLE if isinstance(given, dict) and given.get("kind") == "Na" else ERROR
    return float(given) if type(given) is int else given
