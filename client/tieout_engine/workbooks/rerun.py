"""Works out what a workbook's logic gives on other rows, by pasting them in and filling its formulas down."""

from collections.abc import Iterator
from functools import partial

from tieout_engine.workbooks.addresses import LAST_ROW, Area
from tieout_engine.workbooks.book import Block, Book, Value, as_output
from tieout_engine.workbooks.calculation import NOT_AVAILABLE, Calculation
from tieout_engine.workbooks.dependence import Precedents
from tieout_engine.workbooks.faults import never_calculated
from tieout_engine.workbooks.functions import foreign_in
from tieout_engine.workbooks.layout import DataSheet, Layout
from tieout_engine.workbooks.logic import MAX_REPEATS, day_in, spellings
from tieout_engine.workbooks.lowering import lower
from tieout_engine.workbooks.parsing import outputs_of, tree_of
from tieout_engine.workbooks.pasted import Pasted
from tieout_engine.workbooks.runs import Run
from tieout_engine.workbooks.shapes import Outputs
from tieout_engine.workbooks.trees import Call, Literal, Node, Ref, call, copied, literal, refs_in, with_refs


def outputs_on(book: Book, layout: Layout, run: Run) -> Outputs:
    """Returns each output's value. It is #N/A for one that rests on something that cannot be run again."""
    cells, lost = paste_inputs(book, layout, run)
    lower(book)
    precedents = Precedents(book)
    lost |= {name for name, cell in cells.items() if any(never_calculated(book, precedents.behind([cell])))}
    (calculation := Calculation(book)).load(cells.values())
    calculation.calculate()
    return {
        name: as_output(NOT_AVAILABLE if name in lost else calculation.values_in(cell)[0])
        for name, cell in cells.items()
    }


def paste_inputs(book: Book, layout: Layout, run: Run) -> tuple[dict[str, Area], set[str]]:
    """Puts a run's rows and period in a workbook. Returns where its outputs now are, and those that cannot be run."""
    cells, precedents = outputs_of(book, run.fields), Precedents(book)
    sheets = [Pasted(book, data, run.inputs[data.input]) for data in layout.values()]
    blocks = [each for n in range(len(book.sheet_names)) for column in book[n].blocks.values() for each in column]
    unknown = [each.area for each in blocks if foreign_in(book, tree_of(book, each))]
    unknown += [area for n in range(len(book.sheet_names)) for area, _ in book[n].filled]
    unknown += [area for each in sheets for area in _tied_to_old_rows(book, each, blocks)]
    lost = {
        name for name, cell in cells.items() if any(a.overlaps(b) for a in precedents.behind([cell]) for b in unknown)
    }
    _change_period(book, layout, blocks, *run.periods)
    growth = {each.data.sheet: max(len(each.recorded), 1) - len(each.data.rows) for each in sheets}

    def stretched(ref: Ref, *, is_helper: bool = False) -> Ref:
        area, data = ref.area, layout.get(ref.area.sheet)
        if not data or not any(map(data.name_of, book.columns_in(area))) or area.bottom == LAST_ROW:
            return ref
        top, bottom = (growth[area.sheet] * (not (is_helper and moves)) for moves in ref.moves[::2])
        ends_with_data = area.bottom > data.last or (area.bottom == data.last and area.top < area.bottom)
        bottom = min(area.bottom + bottom * ends_with_data, LAST_ROW)
        return Ref(area._replace(top=area.top + top * (area.top > data.last), bottom=bottom), ref.moves)

    for block in blocks:
        is_helper = (
            (data := layout.get(block.sheet)) is not None and block.column in data.helpers and block.top in data.rows
        )
        block.tree = with_refs(tree_of(book, block), partial(stretched, is_helper=is_helper))
    cells = {name: stretched(Ref(cell)).area for name, cell in cells.items()}
    for each in sheets:
        _paste(book, each, growth[each.data.sheet])
        each.data.last += growth[each.data.sheet]
    return cells, lost


def _tied_to_old_rows(book: Book, pasted: Pasted, blocks: list[Block]) -> Iterator[Area]:
    """Yields what was made for the rows that the sheet had, and may mean something else beside others."""
    data = pasted.data
    yield from (data.column(column) for column in data.pasted.keys() - pasted.columns.keys())
    has_moved, has_grown = len(pasted.origins) < len(data.rows), len(pasted.recorded) > len(pasted.origins)
    if not (has_moved or has_grown):
        return
    yield from (data.column(column) for column in data.helpers if not _is_regular(book, data, column))
    for block in blocks:
        is_helper = block.sheet == data.sheet and data.is_filled_down(book, block)
        for ref in (each for each in refs_in(tree_of(book, block)) if each.area.sheet == data.sheet):
            area = ref.at(0)
            picks_a_row = area.top == area.bottom and area.top in data.rows and data.name_of(area.left)
            is_placed = picks_a_row and not (is_helper and ref.moves[0])
            is_copy = len(block.lanes) > min(MAX_REPEATS, len(data.rows) / 2)
            if (is_placed and (has_moved or is_copy)) or (book[data.sheet].hidden and "SUBTOTAL" in block.text.upper()):
                yield block.area


def _is_regular(book: Book, data: DataSheet, column: int) -> bool:
    blocks = list(book.blocks_in(data.column(column)))
    filled = sum(min(each.bottom, data.last) - max(each.top, data.header + 1) + 1 for each in blocks)
    return filled == len(data.rows) and all(data.is_filled_down(book, each) for each in blocks)


def _paste(book: Book, pasted: Pasted, growth: int) -> None:
    """Puts the new rows in the sheet. Those that it had keep their order, and whatever is under the data moves."""
    data, cells = pasted.data, book[pasted.data.sheet]
    order = [*(pasted.origins[row] for row in sorted(pasted.origins)), *pasted.left_out]
    first, last, size = data.header + 1, data.last + growth, len(data.rows) + growth
    for column in [*data.pasted, *data.helpers]:
        if column in data.helpers and not growth and len(pasted.origins) == len(data.rows):
            continue
        new: list[Value] = [None] * size
        if column in pasted.columns:
            n = list(pasted.columns).index(column)
            new[: len(order)] = [pasted.recorded[number][n] for number in order]
        old, blocks = cells.values.get(column, [None]), cells.blocks.get(column, [])
        cells.values[column] = [*old[:first], *[None] * (first - len(old)), *new, *old[data.last + 1 :]]
        within = [each for each in blocks if each.top <= data.last and each.bottom >= first]
        under = [each for each in blocks if each.top > data.last]
        for each in under:
            each.top, each.bottom = each.top + growth, each.bottom + growth
        filled = []
        if column in data.helpers and within:
            tree = copied(tree_of(book, within[0]), first - within[0].top)
            filled = [Block(data.sheet, column, first, last, within[0].text, is_array=within[0].is_array, tree=tree)]
        cells.blocks[column] = [*(each for each in blocks if each.bottom < first), *filled, *under]


def _change_period(book: Book, layout: Layout, blocks: list[Block], saved_for: str, period: str) -> None:
    old, new = day_in(saved_for), day_in(period)
    if not (old and new) or old == new:
        return
    dates = [call("DATE", *(literal(float(n)) for n in (day.year, day.month, day.day))) for day in (old, new)]

    def changed(value: Value) -> Value:
        if type(value) is str:
            return next(
                (value.replace(a, b) for a, b in zip(spellings(old), spellings(new), strict=True) if a in value), value
            )
        return book.serial(new) if value == book.serial(old) else value

    def rewritten(node: Node) -> Node:
        if isinstance(node, Call):
            return dates[1] if node == dates[0] else Call(node.name, tuple(map(rewritten, node.args)))
        return literal(changed(node.value)) if isinstance(node, Literal) and node.text[:1] == '"' else node

    for block in blocks:
        block.tree = rewritten(tree_of(book, block))
    for sheet in range(len(book.sheet_names)):
        for column, values in book[sheet].values.items():
            data = layout.get(sheet)
            stop = data.header + 1 if data and data.name_of(column) else len(values)
            values[:stop] = map(changed, values[:stop])
