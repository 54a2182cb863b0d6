"""Finds the data on a sheet that holds an input. It needs only the workbook, so a version and its proof agree on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from tieout_engine.errors import BadInput
from tieout_engine.text import quoted
from tieout_engine.workbooks.addresses import LAST_COLUMN, LAST_ROW, Area, letters
from tieout_engine.workbooks.book import Block, Book, as_text
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.shapes import SHEET_PARAMETER
from tieout_engine.workbooks.trees import Node, copied

MAX_TITLE_ROWS = 50


@dataclass
class DataSheet:
    sheet: int
    # Which of the run's inputs it holds.
    input: int
    header: int
    last: int
    # The headers of the columns that were pasted.
    pasted: dict[int, str]
    # The columns that are filled down: the header of each, and the formula that most of it has, as it is in row 0.
    helpers: dict[int, tuple[str, Node]]

    @property
    def rows(self) -> range:
        return range(self.header + 1, self.last + 1)

    def name_of(self, column: int) -> str | None:
        return self.helpers[column][0] if column in self.helpers else self.pasted.get(column)

    def column(self, column: int) -> Area:
        return Area(self.sheet, self.header + 1, column, self.last, column)

    def holds(self, row: int, column: int) -> bool:
        return self.header < row <= self.last and column in self.pasted

    def is_filled_down(self, book: Book, block: Block) -> bool:
        """Returns whether a block has the usual formula of a helper column."""
        helper = self.helpers.get(block.column)
        return helper is not None and block.bottom > self.header and shape_of(book, block) == helper[1]


Layout = dict[int, DataSheet]


def shape_of(book: Book, block: Block) -> Node:
    """Returns a block's formula as it would be in row 0, which is the same for all its copies in a column."""
    return copied(tree_of(book, block), -block.top)


def layout_of(book: Book, inputs: Sequence[Sequence[str]], parameters: Mapping[str, str]) -> Layout:
    """Returns the sheets that hold inputs, given all the names of each input."""
    layout = {}
    for sheet, title in enumerate(book.sheet_names):
        wanted = parameters.get(SHEET_PARAMETER + title, title).casefold()
        exact = [n for n, names in enumerate(inputs) if wanted in map(str.casefold, names)]
        found = exact or [n for n, names in enumerate(inputs) if any(_ends_with(each, wanted) for each in names)]
        if found[1:]:
            raise BadInput(
                f"The sheet {quoted(title)} could hold more than one of the run's inputs. "
                f"Name one in the parameter {quoted(SHEET_PARAMETER + title)}."
            )
        if found and (header := header_of(book, sheet)):
            layout[sheet] = _data_sheet(book, header, found[0])
    return layout


def _ends_with(name: str, ending: str) -> bool:
    name = name.casefold()
    return bool(ending) and name.endswith(ending) and not name[: -len(ending)][-1:].isalnum()


def header_of(book: Book, sheet: int) -> Area | None:
    """Returns a sheet's row of headers: that of its largest table, or else the first with the most text."""
    if tables := [each.body for each in book.tables.values() if each.body.sheet == sheet and each.has_header]:
        body = max(tables, key=lambda each: each.size)
        return body._replace(top=body.top - 1, bottom=body.top - 1)
    stretches = {row: _stretch(book, sheet, row) for row in range(1, MAX_TITLE_ROWS + 1)}
    filled = [row for row, (texts, _) in stretches.items() if texts]
    rows = [row for row in filled if stretches.get(row + 1, (0, None))[1]] or filled
    if not rows:
        return None
    first = max(rows, key=lambda row: stretches[row][0])
    # Where a title is as wide as the data, the header is the last of a few rows of text over something else.
    below = (row for row in range(first + 1, first + 4) if stretches.get(row, (0,))[0] != stretches[first][0])
    after = next(below, first + 1)
    is_over_data = (area := stretches.get(after, (0, None))[1]) and area[2::2] == stretches[first][1][2::2]  # type: ignore[index]
    has_numbers = area and any(type(book.value(sheet, after, n)) is float for n in area.columns)
    return stretches[after - 1 if is_over_data and has_numbers else first][1]


def _stretch(book: Book, sheet: int, row: int) -> tuple[int, Area | None]:
    """Returns the unbroken stretch of a row's cells that has the most typed text, and how many of them have it."""
    whole = Area(sheet, row, 1, row, LAST_COLUMN)
    texts = {column for _, column, value in book.typed_in(whole) if type(value) is str}
    used = [n for n in book.columns_in(whole) if book.value(sheet, row, n) is not None]
    stretches = ([n for _, n in each] for _, each in groupby(enumerate(used), lambda pair: pair[1] - pair[0]))
    counted = ((len(texts.intersection(each)), whole._replace(left=each[0], right=each[-1])) for each in stretches)
    return max(counted, key=lambda each: each[0], default=(0, None))


def _data_sheet(book: Book, header: Area, index: int) -> DataSheet:
    sheet, below = header.sheet, Area(header.sheet, header.top + 1, 1, LAST_ROW, LAST_COLUMN)
    formulas = Counter[int]()
    for block in book.blocks_in(below):
        formulas[block.column] += len(block.lanes)

    def title(column: int) -> str:
        return as_text(book.value(sheet, header.top, column)).strip() or letters(column)

    def is_pasted(column: int) -> bool:
        return not formulas[column] or formulas[column] <= sum(1 for _ in book.typed_in(below.part(0, column)))

    data = DataSheet(sheet, index, header.top, header.top, {n: title(n) for n in header.columns if is_pasted(n)}, {})
    tables = (each.body for each in book.tables.values() if each.body.overlaps(header._replace(bottom=header.top + 1)))
    data.last = next((each.bottom for each in tables), 0) or _last_row(book, data, header)
    for column in sorted(formulas.keys() - data.pasted.keys()):
        shapes = Counter[Node]()
        for block in book.blocks_in(data.column(column)):
            shapes[shape_of(book, block)] += min(block.bottom, data.last) - max(block.top, header.top + 1) + 1
        for shape, count in shapes.most_common(1):
            if column in header.columns or 2 * count > max(len(data.rows), 2):
                # The logic tells columns apart by name.
                is_taken = title(column) in map(data.name_of, [*data.pasted, *data.helpers])
                data.helpers[column] = title(column) + f" ({letters(column)})" * is_taken, shape
    return data


def _last_row(book: Book, data: DataSheet, header: Area) -> int:
    """Returns the last row of the data. Totals have formulas, and notes fill few columns and come after a gap."""

    def typed(row: int) -> int:
        has_formula = any(book.block_at(data.sheet, row, column) for column in data.pasted)
        return 0 if has_formula else sum(book.value(data.sheet, row, column) is not None for column in data.pasted)

    height = max((len(book[data.sheet].values.get(column, ())) for column in data.pasted), default=0)
    last = next((row for row in range(height, data.header, -1) if 2 * typed(row) > len(data.pasted)), data.header)
    while typed(row := last + 1):
        if last > data.header and any(each.top == row for each in book.blocks_in(header._replace(top=row, bottom=row))):
            break
        last = row
    return last
