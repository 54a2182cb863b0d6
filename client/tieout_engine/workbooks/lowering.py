"""Rewrites what the library would get wrong into plain cells, which the tracer can then follow like any others.

The library applies only operators and IF to each cell of an array, and knows nothing of hidden rows. So
`SUMPRODUCT(ABS(C2:C9))` becomes the sum of a column of `ABS(C2)`, on a sheet that is added for it.
"""

from itertools import pairwise

from tieout_engine.workbooks.addresses import LAST_COLUMN, LAST_ROW, Area
from tieout_engine.workbooks.book import Block, Book, Cells, Value
from tieout_engine.workbooks.dependence import sized_as
from tieout_engine.workbooks.functions import BY_ELEMENT, foreign_in, takes_one_value
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.shapes import CellFaultKind
from tieout_engine.workbooks.trees import (
    FILLED_DOWN,
    FIXED,
    ZERO,
    Array,
    Call,
    Foreign,
    Literal,
    Node,
    Ref,
    in_lane,
    varies,
)

MAX_ADDED_CELLS, MAX_ADDED_SHEETS = 5_000_000, 5_000
_SUBTOTALS = {"1": "AVERAGE", "2": "COUNT", "3": "COUNTA", "4": "MAX", "5": "MIN", "9": "SUM"}


class _DiffersByLane(Exception):
    """Each of the block's cells has to be rewritten on its own."""


class _CannotBeRewritten(Exception):
    """Names the piece that keeps the block from being calculated."""


def lower(book: Book) -> None:
    sheets = [book[n] for n in range(len(book.sheet_names))]
    lowering = _Lowering(book, sheets)
    for cells in sheets:
        for column, blocks in cells.blocks.items():
            cells.blocks[column] = [each for block in blocks for each in lowering.of(block)]


def size_of(node: Node) -> tuple[int, int]:
    """Returns how many rows and columns of values a lowered expression has."""
    if isinstance(node, Call) and node.name in BY_ELEMENT:
        return largest(*map(size_of, node.args))
    return node.at(0).size if isinstance(node, Ref) else (1, 1)


def largest(*sizes: tuple[int, int]) -> tuple[int, int]:
    return max((rows for rows, _ in sizes), default=1), max((columns for _, columns in sizes), default=1)


def first_element(node: Node, column: int) -> Node:
    """Returns the formula that, filled down, gives one column of an array. Its references have to be fixed."""
    if isinstance(node, Call) and node.name in BY_ELEMENT:
        return Call(node.name, tuple(first_element(each, column) for each in node.args))
    if not isinstance(node, Ref):
        return node
    rows, columns = node.area.size
    return Ref(node.area.part(1, column + 1 if columns > 1 else 1), FILLED_DOWN if rows > 1 else FIXED)


class _Lowering:
    def __init__(self, book: Book, sheets: list[Cells]) -> None:
        self.book, self.room = book, MAX_ADDED_CELLS
        # The same for every sheet, so that whole columns on two sheets still have one size.
        self.height = max(2, *(each.height for each in sheets))
        self.width = max(2, *(max(each.values, default=0) for each in sheets))
        self.added: dict[Node, Ref] = {}

    def of(self, block: Block) -> list[Block]:
        tree, self.block = tree_of(self.book, block), block
        if foreign_in(self.book, tree):
            return [block]
        try:
            block.tree = self._node(tree, block.is_array)
        except _CannotBeRewritten as piece:
            block.tree = Foreign(CellFaultKind.NOT_FOLLOWED, str(piece))
        except _DiffersByLane:
            rows = ((block.top + lane, in_lane(tree, lane)) for lane in block.lanes)
            cells = (Block(block.sheet, block.column, n, n, block.text, (0, 0), block.is_array, own) for n, own in rows)
            return [each for cell in cells for each in self.of(cell)]
        if size_of(block.tree) != (1, 1):  # an array's formula in one cell gives the first element
            block.tree = first_element(in_lane(block.tree, 0), 0)
        return [block]

    def _node(self, node: Node, in_array: bool) -> Node:
        if isinstance(node, Ref):
            return self._clipped(node) if in_array else self._beside(node)
        if isinstance(node, Array):
            listed = enumerate(zip(*node.rows, strict=True), start=1)
            values: dict[int, list[Value]] = {n: [None, *(each.value for each in column)] for n, column in listed}
            return self._add(node, Cells(values))
        if not isinstance(node, Call):
            return node
        single = [node.name in BY_ELEMENT or takes_one_value(node.name, n) for n in range(len(node.args))]
        args = [self._node(each, in_array or not is_one) for each, is_one in zip(node.args, single, strict=True)]
        match node.name, args:
            case "SUBTOTAL", [Literal(code), *ranges] if code.removeprefix("10") in _SUBTOTALS:
                shown = [part for each in ranges for part in self._subtotalled(each, is_hidden_too=len(code) > 1)]
                return Call(_SUBTOTALS[code[-1]], tuple(shown or [ZERO]))
            case "SUMIF" | "AVERAGEIF", [Ref() as tested, criterion, *added] if isinstance([*added, tested][0], Ref):
                first = added[0] if added and isinstance(added[0], Ref) else tested
                resized = Ref(sized_as(first.area, tested.area), first.moves)
                return self._node(Call(f"{node.name}S", (resized, tested, criterion)), in_array)
        rows, columns = largest(*(size_of(each) for each, is_one in zip(args, single, strict=True) if is_one))
        lowered = Call(node.name, tuple(args))
        return lowered if node.name in BY_ELEMENT or rows * columns == 1 else self._lifted(lowered, rows, columns)

    def _clipped(self, ref: Ref) -> Ref:
        area = ref.area
        bottom = max(self.height, area.top) if area.bottom == LAST_ROW else area.bottom
        right = max(self.width, area.left) if area.right == LAST_COLUMN else area.right
        return Ref(area._replace(bottom=bottom, right=right), ref.moves)

    def _beside(self, ref: Ref) -> Node:
        """Returns the cell that Excel takes where it wants one and is given a range: that in the formula's own row."""
        block, area = self.block, ref.at(0)
        if area.is_cell:
            return ref
        if area.left == area.right and area.top <= block.top and block.bottom <= ref.at(block.lanes[-1]).bottom:
            return Ref(area._replace(top=block.top, bottom=block.top), FILLED_DOWN)
        if area.top == area.bottom and block.column in area.columns:
            return Ref(area._replace(left=block.column, right=block.column), ref.moves)
        return Literal("#VALUE!")

    def _for_one_lane(self, node: Node) -> Node:
        if varies(node) and self.block.lanes[1:]:
            raise _DiffersByLane
        return in_lane(node, 0)

    def _lifted(self, function: Call, rows: int, columns: int) -> Node:
        fixed = self._for_one_lane(function)
        assert isinstance(fixed, Call)
        if fixed in self.added:
            return self.added[fixed]
        self.room -= rows * columns
        if self.room < 0 or len(self.added) > MAX_ADDED_SHEETS:
            raise _CannotBeRewritten(f"{function.name} over so many cells")
        cells, sheet = Cells(), len(self.book.sheet_names)
        for column in range(columns):
            args = (
                first_element(each, column) if takes_one_value(fixed.name, n) else each
                for n, each in enumerate(fixed.args)
            )
            cells.blocks[column + 1] = [Block(sheet, column + 1, 1, rows, tree=Call(fixed.name, tuple(args)))]
            cells.values[column + 1] = [None] * (rows + 1)
        return self._add(fixed, cells)

    def _add(self, node: Node, cells: Cells) -> Ref:
        if node not in self.added:
            cells.host = self.block.cell(0)
            self.added[node] = Ref(Area(self.book.add(cells), 1, 1, cells.height, len(cells.values)))
        return self.added[node]

    def _subtotalled(self, node: Node, *, is_hidden_too: bool) -> list[Node]:
        """Returns the parts of a range that SUBTOTAL takes in. It leaves out filtered rows and other subtotals."""
        if not isinstance(node, Ref):
            raise _CannotBeRewritten("SUBTOTAL of something other than a range")
        area, cells = node.over(0, self.block.lanes[-1]), self.book[node.area.sheet]
        hidden = {row for row in cells.hidden if is_hidden_too or any(row in each for each in cells.filtered)}
        nested = [each for each in self.book.blocks_in(area) if "SUBTOTAL(" in each.text.upper()]
        if not (hidden or nested):
            return [node]
        self._for_one_lane(node)
        parts: list[Node] = []
        for column in self.book.columns_in(area):
            left_out = hidden.union(*(range(each.top, each.bottom + 1) for each in nested if each.column == column))
            edges = [area.top - 1, *sorted(row for row in left_out if area.top <= row <= area.bottom), area.bottom + 1]
            spans = ((before + 1, after - 1) for before, after in pairwise(edges) if after > before + 1)
            parts += [Ref(Area(area.sheet, top, column, bottom, column)) for top, bottom in spans]
        return parts
