"""Finds the errors that workbooks are known for in formulas: short ranges, odd ones out, and what is never run."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tieout_engine.text import counted, quoted
from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Block, Book, Error, Value, number_in
from tieout_engine.workbooks.calculation import Calculation
from tieout_engine.workbooks.functions import BY_ELEMENT, FAMILIAR, foreign_in
from tieout_engine.workbooks.layout import DataSheet
from tieout_engine.workbooks.logic import MAX_REPEATS, Places
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.shapes import CellFault, CellFaultKind
from tieout_engine.workbooks.trees import Call, Node, Ref, copied, nodes_in, refs_in

Kind = CellFaultKind
# Of the cells of a column that have one fault, so many are named one by one.
MAX_NAMED = 10
_FOREIGN = {
    Kind.MACRO: "calls {}, which may be a macro. Macros are never run.",
    Kind.EXTERNAL_LINK: "links to another file, by {}. Paste those rows into a data sheet, and name them as an input.",
    Kind.PIVOT_TABLE: "reads a pivot table, by {}. Use SUMIFS on the data instead.",
    Kind.VOLATILE: "uses {}, which is volatile. Use a typed date, or INDEX, instead.",
    Kind.NOT_FOLLOWED: "uses {}, which Tieout cannot calculate.",
}
_FILLED = {
    Kind.PIVOT_TABLE: "is a pivot table, which is not calculated again. Use SUMIFS on the data instead.",
    Kind.NOT_FOLLOWED: "is filled by one formula for many cells, which Tieout cannot follow. Give each cell its own.",
}


class Mark(NamedTuple):
    """Holds a fault, and the cells whose dependents it weakens."""

    area: Area
    fault: CellFault


def mark(book: Book, area: Area, kind: Kind, predicate: str, constant: str = "") -> Mark:
    """Returns a fault whose reason starts with the address of the area's first cell."""
    cell = book.address(area.part(1, 1))
    return Mark(area, CellFault(kind, cell, f"{quoted(cell)} {predicate}", constant=constant))


def marks(book: Book, column: Area, rows: Iterable[int], kind: Kind, predicate: str) -> Iterator[Mark]:
    """Yields a fault for each of some rows of a column, which are in order. After the first few, one stands for all."""
    remaining = iter(rows)
    for row in islice(remaining, MAX_NAMED):
        yield mark(book, column._replace(top=row, bottom=row), kind, predicate)
    if rest := list(remaining):
        more = f" The same goes for {counted(len(rest) - 1, 'cell')} below it." if rest[1:] else ""
        yield mark(book, column._replace(top=rest[0], bottom=rest[-1]), kind, predicate + more)


def review(places: Places, areas: Iterable[Area]) -> Iterator[Mark]:
    """Yields what is wrong with the formulas in some areas, and with the values that are typed among them."""
    book, areas = places.book, list(areas)
    for sheet in sorted({each.sheet for each in areas}):
        yield from (mark(book, area, kind, _FILLED[kind]) for area, kind in book[sheet].filled)
        if data := places.layout.get(sheet):
            yield from (each for column in data.helpers for each in _gaps_in_helper(places, data, column))
    lone = {Area.cell(each.sheet, row, n) for each in areas for row, n in _typed_by_formulas(book, each)}
    for block in dict.fromkeys(block for each in areas for block in book.blocks_in(each)):
        yield from _short_ranges(places, block)
        lone.update(map(block.cell, block.lanes) if len(block.lanes) <= MAX_REPEATS else ())
    for cell in sorted(lone):
        data = places.layout.get(cell.sheet)
        if not (data and data.name_of(cell.left) and cell.top in data.rows) and _is_odd(book, cell):
            yield _odd(places, cell)


def never_calculated(book: Book, areas: Iterable[Area]) -> Iterator[Mark]:
    """Yields the formulas that keep the values that they saved. Lowering adds to them, so it has to come first."""
    for block in dict.fromkeys(block for each in areas for block in book.blocks_in(each)):
        if foreign := foreign_in(book, tree_of(book, block)):
            predicate = _FOREIGN[foreign.kind].format(quoted(foreign.text))
            yield from marks(book, block.area, range(block.top, block.bottom + 1), foreign.kind, predicate)


def _odd(places: Places, cell: Area) -> Mark:
    book = places.book
    if book.block_at(*cell[:3]):
        return mark(book, cell, Kind.ODD_FORMULA, "has a formula that differs from those of its neighbours.")
    predicate = "is a number typed among formulas, as if over one. If that is meant, declare it as a constant."
    return mark(book, cell, Kind.TYPED_AMOUNT, predicate, places.of(cell))


def _gaps_in_helper(places: Places, data: DataSheet, column: int) -> Iterator[Mark]:
    book, area, rows = places.book, data.column(column), set(data.rows)
    for block in book.blocks_in(area):
        rows.difference_update(range(block.top, block.bottom + 1) if data.is_filled_down(book, block) else ())
    numbers = [row for row, _, value in book.typed_in(area) if number_in(value) is not None][:MAX_NAMED]
    yield from (_odd(places, area._replace(top=row, bottom=row)) for row in numbers)
    predicate = "does not have the formula that is filled down the rest of its column."
    yield from marks(book, area, sorted(rows.difference(numbers)), Kind.ODD_FORMULA, predicate)


def _typed_by_formulas(book: Book, area: Area) -> Iterator[tuple[int, int]]:
    """Yields the typed numbers in and around an area that have a formula just above them, or to their left."""
    for block in book.blocks_in(area._replace(top=area.top - 1, left=max(area.left - 1, 1))):
        below, beside = block.cell(len(block.lanes)), block.area._replace(left=block.column + 1, right=block.column + 1)
        for each in (below, beside) if len(block.lanes) <= MAX_REPEATS else (below,):
            yield from ((row, column) for row, column, value in book.typed_in(each) if type(value) is float)


def _is_odd(book: Book, cell: Area) -> bool:
    """Returns whether the cells on both sides of one have the same formula, and it has something else.

    That is no fault in a subtotal, or where two kinds of cell take turns.
    """

    def shape(place: Area) -> Node | type:
        block = book.block_at(*place[:3])
        return copied(tree_of(book, block), -block.top, -block.column) if block else type(book.value(*place[:3]))

    def reads(reader: Area, other: Area) -> bool:
        blocks = book.blocks_in(reader)
        return any(ref.at(reader.top - b.top).overlaps(other) for b in blocks for ref in refs_in(tree_of(book, b)))

    for down, right in ((1, 0), (0, 1)):
        line = [Area.cell(cell.sheet, max(cell.top + n * down, 0), cell.left + n * right) for n in range(-2, 3)]
        if isinstance(before := shape(line[1]), type) or before != shape(line[3]):
            continue
        is_linked = any(reads(cell, each) or reads(each, cell) for each in line[1::2])
        if not is_linked and shape(cell) not in (before, shape(line[0]), shape(line[4])):
            return True
    return False


def _short_ranges(places: Places, block: Block) -> Iterator[Mark]:
    book, tree, own = places.book, tree_of(places.book, block), places.layout.get(block.sheet)
    is_helper = own is not None and own.is_filled_down(book, block)
    for ref in dict.fromkeys(refs_in(tree)):
        data, whole = places.layout.get(ref.area.sheet), ref.over(0, block.lanes[-1])
        if not data:
            yield from _short_of_a_copy(places, block, ref)
            continue
        if not any(data.name_of(n) and whole.overlaps(data.column(n)) for n in book.columns_in(whole)):
            continue
        if is_helper and data is own and (ref.moves[0] or ref.moves[2]):  # its own row, or a running total
            continue
        # Formulas that copy the data row by row, on another sheet, have to go as far as it does.
        spans = [whole if _is_copy(block, ref, data) else ref.at(lane) for lane in block.lanes]
        short = [n for n, each in enumerate(spans) if each.bottom > each.top and _misses(each, data)]
        if short:
            predicate = (
                f"reads {quoted(book.address(spans[short[0]]))}, and the data is in rows {data.header + 1:,} to "
                f"{data.last:,}. Extend the range over all of them."
            )
            yield from marks(book, block.area, (block.top + n for n in short), Kind.SHORT_RANGE, predicate)
    for node in nodes_in(tree):
        if isinstance(node, Call) and node.name in ("SUMIF", "SUMIFS", "COUNTIFS", "SUMPRODUCT", "XLOOKUP"):
            starts = {each.area[:2] for each in _side_by_side(node) if each.area.sheet in places.layout}
            if len(starts) > len({sheet for sheet, _ in starts}):
                predicate = f"gives {node.name} ranges that start on different rows, so it pairs each row with another."
                yield from marks(book, block.area, range(block.top, block.bottom + 1), Kind.SHORT_RANGE, predicate)


def _is_copy(block: Block, ref: Ref, data: DataSheet) -> bool:
    """Returns whether a formula is filled down along the data's rows, by a reference to them."""
    return ref.area.is_cell and ref.moves[0] and 2 * len(block.lanes) > max(len(data.rows), 2 * MAX_NAMED)


def _short_of_a_copy(places: Places, block: Block, ref: Ref) -> Iterator[Mark]:
    """Yields a fault for a range that takes in most of the formulas that copy the data's rows, and not all."""
    book, area = places.book, ref.at(0)
    is_running_total = len(block.lanes) > MAX_NAMED and (ref.moves[0] or ref.moves[2])
    for copy in () if area.size[0] <= MAX_NAMED or is_running_total else book.blocks_in(area):
        first, last = max(area.top - copy.top, 0), min(area.bottom, copy.bottom) - copy.top
        tree = tree_of(book, copy)
        # A sum for each row of a mapping is a form, whose sections have their own totals.
        if last - first == copy.lanes[-1] or any(isinstance(n, Call) and "SUM" in n.name for n in nodes_in(tree)):
            continue
        read = ((each, data) for each in refs_in(tree) if (data := places.layout.get(each.area.sheet)))
        copied_rows = ((each.over(first, last), data) for each, data in read if _is_copy(copy, each, data))
        if any(_misses(rows, data) and 2 * rows.size[0] > len(data.rows) for rows, data in copied_rows):
            predicate = f"reads {quoted(book.address(area))}, and the data's rows are in "
            predicate += f"{quoted(book.address(copy.area))}. Extend the range over all of them."
            yield mark(book, block.area, Kind.SHORT_RANGE, predicate)


def totals_among(places: Places, sheet: int, column: int, rows: Sequence[int]) -> Iterator[CellFault]:
    """Yields a fault for a total that a sum takes in along with the data. The rows that it adds up are in order."""
    book, data = places.book, places.layout.get(sheet)
    if not (data and data.name_of(column) and any(row in data.rows for row in rows)):
        return
    for row in (*rows[: bisect_left(rows, data.rows.start)], *rows[bisect_left(rows, data.rows.stop) :]):
        block = book.block_at(sheet, row, column)
        if block and any(
            ref.at(row - block.top).overlaps(data.column(column)) for ref in refs_in(tree_of(book, block))
        ):
            predicate = "is a total of its column, and a sum takes in both. End that sum's range where the data does."
            yield mark(book, Area.cell(sheet, row, column), Kind.SHORT_RANGE, predicate).fault


def _misses(area: Area, data: DataSheet) -> bool:
    return (
        area.top <= data.last and area.bottom > data.header and (area.top - 1 > data.header or area.bottom < data.last)
    )


def _side_by_side(function: Call) -> Iterator[Ref]:
    for each in function.args:
        if isinstance(each, Ref) and each.area.bottom > each.area.top:
            yield each
        elif isinstance(each, Call) and each.name in BY_ELEMENT:
            yield from _side_by_side(each)


def differs(saved: Value, calculated: Value, noise: float, share: float = 1e-12) -> bool:
    if type(saved) is float and type(calculated) is float:
        return abs(saved - calculated) > noise + share * abs(calculated)
    if isinstance(saved, Error) or isinstance(calculated, Error):
        return type(saved) is not type(calculated)
    return saved != calculated and bool(saved or calculated)


def stale_values(calculation: Calculation, areas: Iterable[Area], noise: float) -> Iterator[Mark]:
    """Yields the cells whose saved values their formulas do not give, unless those only repeat another such cell's.

    A cell that was never calculated has no value to be stale. It matters only as an output, which `stale` is for.
    """
    book, found = calculation.book, list[tuple[Block, Mark]]()
    unset = (None, 0.0) if book.is_uncalculated else (None,)
    for block in dict.fromkeys(block for each in areas for block in book.blocks_in(each)):
        saved, calculated = book[block.sheet].values[block.column], calculation.column(block.sheet, block.column)
        rows = range(block.top, block.bottom + 1)
        if wrong := [n for n in rows if saved[n] not in unset and differs(saved[n], calculated[n], noise)]:
            found += [(block, each) for each in marks(book, block.area, wrong, *stale(calculation, block, wrong[0]))]
    for block, each in found:
        read = [
            ref.over(each.area.top - block.top, each.area.bottom - block.top) for ref in refs_in(tree_of(book, block))
        ]
        is_repeat = each.fault.kind is Kind.STALE_VALUE and any(
            area.overlaps(other.area) for area in read for _, other in found[:1000] if other is not each
        )
        yield from () if is_repeat else [each]


def stale(calculation: Calculation, block: Block, row: int) -> tuple[Kind, str]:
    """Says why a cell's saved value may differ from the calculated one."""
    calls = (each.name for each in nodes_in(tree_of(calculation.book, block)) if isinstance(each, Call))
    if unfamiliar := next((name for name in calls if name not in FAMILIAR), None):
        return Kind.NOT_FOLLOWED, f"gives another value than was saved, perhaps because Tieout's {unfamiliar} differs."
    if isinstance(calculation.column(block.sheet, block.column)[row], Error):
        return Kind.NOT_FOLLOWED, "gives an error when Tieout calculates it. It may be in a circle of references."
    return Kind.STALE_VALUE, "has a saved value that its formula does not give. Calculate the workbook, and save it."
