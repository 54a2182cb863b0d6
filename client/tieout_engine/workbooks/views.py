"""Shows a workbook's cells as they were saved: the first of each sheet, and those behind some outputs."""

from collections.abc import Iterator, Sequence

from tieout_engine.workbooks.addresses import Area, letters, on_sheet
from tieout_engine.workbooks.book import Block, Book, as_text
from tieout_engine.workbooks.dependence import Precedents
from tieout_engine.workbooks.layout import Layout, header_of
from tieout_engine.workbooks.logic import MAX_REPEATS, typed_outside_data
from tieout_engine.workbooks.parsing import outputs_of, tree_of
from tieout_engine.workbooks.shapes import CellsBehind, NamedCell, Preview, SheetPreview, ShownCell
from tieout_engine.workbooks.trees import Ref, copied, written


def preview(book: Book, rows: int, columns: int) -> Preview:
    names = [NamedCell(name, book.address(cell), _shown(book, cell)) for name, cell in outputs_of(book).items()]
    return Preview([_sheet_preview(book, sheet, rows, columns) for sheet in range(len(book.sheet_names))], names)


def _sheet_preview(book: Book, sheet: int, rows: int, columns: int) -> SheetPreview:
    height, width, header = book[sheet].height, max(book[sheet].values, default=0), header_of(book, sheet)
    grid = [
        [Area.cell(sheet, row, column) for column in range(1, min(width, columns) + 1)]
        for row in range(1, min(height, rows) + 1)
    ]
    return SheetPreview(
        book.sheet_names[sheet],
        height,
        width,
        header.top if header else 0,
        [as_text(book.value(sheet, header.top, column)) for column in header.columns] if header else [],
        [[_shown(book, cell) for cell in row] for row in grid],
        {cell.a1: _formula(book, block, cell.top) for row in grid for cell in row for block in book.blocks_in(cell)},
    )


def cells_behind(book: Book, layout: Layout, columns: Sequence[str], limit: int) -> CellsBehind:
    outputs, wanted = outputs_of(book, columns), {name.casefold() for name in columns}
    starts = [cell for name, cell in outputs.items() if name.casefold() in wanted]
    parts = (part for area in Precedents(book).behind(starts) for part in _parts(book, layout, area))
    found, shown = list(dict.fromkeys([*starts, *parts])), []
    for area in found[:limit]:
        data, block = layout.get(area.sheet), next(book.blocks_in(area), None)
        header = (data.name_of(area.left) or "") if data and area.overlaps(data.column(area.left)) else ""
        is_range = bool(header) or not area.is_cell
        formula = _formula(book, block, area.top) if block and not (data and data.holds(area.top, area.left)) else ""
        names = [name for name, cell in outputs.items() if cell == area]
        place = book.sheet_names[area.sheet], area.top, area.left, book.address(area)
        shown.append(ShownCell(*place, formula, "" if is_range else _shown(book, area), header, is_range, names))
    return CellsBehind(shown, len(found) - len(shown))


def _parts(book: Book, layout: Layout, area: Area) -> Iterator[Area]:
    """Yields the cells of an area that have anything in them. A column of data, or a long formula's, is one range."""
    data = layout.get(area.sheet)

    def within(other: Area) -> Area:
        return other._replace(top=max(area.top, other.top), bottom=min(area.bottom, other.bottom))

    for column in book.columns_in(area) if data else ():
        if data and data.name_of(column) and area.overlaps(data.column(column)):
            yield within(data.column(column))
    for block in book.blocks_in(area):
        if not (data and (data.is_filled_down(book, block) or data.holds(block.top, block.column))):
            part = within(block.area)
            yield from [part] if part.size[0] > MAX_REPEATS else (part.part(n + 1, 1) for n in range(part.size[0]))
    for row, column, _ in typed_outside_data(book, data, area):
        if not (data and row <= data.header < area.bottom):
            yield Area.cell(area.sheet, row, column)


def _shown(book: Book, cell: Area) -> str:
    return as_text(book.value(cell.sheet, cell.top, cell.left))


def _formula(book: Book, block: Block, row: int) -> str:
    def write(ref: Ref) -> str:
        (sheet, top, left, bottom, right), marks = ref.area, ["" if moves else "$" for moves in ref.moves]
        corners = f"{marks[1]}{letters(left)}{marks[0]}{top}", f"{marks[3]}{letters(right)}{marks[2]}{bottom}"
        text = ":".join(dict.fromkeys(corners))
        return text if sheet == block.sheet else on_sheet(book.sheet_names[sheet], text)

    if (row := max(row, block.top), block.column) == block.written_at:
        return "=" + block.text.replace("_xlfn.", "").replace("_xlpm.", "")
    return "=" + written(copied(tree_of(book, block), row - block.top), write)
