"""Writes a workbook's logic. A place on a data sheet goes by its column's name, and by the ends of the data."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

from tieout_engine.digests import digest_of
from tieout_engine.workbooks.addresses import LAST_COLUMN, LAST_ROW, Area, letters, on_sheet
from tieout_engine.workbooks.book import Block, Book, Value
from tieout_engine.workbooks.dependence import refs_read
from tieout_engine.workbooks.layout import DataSheet, Layout
from tieout_engine.workbooks.parsing import defined_names, tree_of
from tieout_engine.workbooks.shapes import Logic
from tieout_engine.workbooks.trees import Call, Node, Ref, copied, in_lane, literal, nodes_in, refs_in, written

# A formula that fills more cells than this is written once, and not for each.
MAX_REPEATS = 100
_PERIOD = "$reporting_date"


def day_in(period: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(period)
    return None


def spellings(day: date) -> list[str]:
    """Returns the ways in which a formula or a title may give a date."""
    year, month, number = day.year, day.month, day.day
    in_figures = [f"DATE({year},{month},{number})", f"{day}", f"{day:%m/%d/%Y}", f"{month}/{number}/{year}"]
    return [*in_figures, f"{day:%B} {number}, {year}", f"{number} {day:%B} {year}", f"{day:%d/%m/%Y}"]


class Places:
    """Names cells and ranges as the logic does."""

    def __init__(self, book: Book, layout: Layout) -> None:
        self.book, self.layout = book, layout

    def of_formula(self, block: Block, lane: int) -> str:
        data = self.layout.get(block.sheet)
        if data and data.is_filled_down(self.book, block):
            return f"{self.book.sheet_names[data.sheet]}[{data.name_of(block.column)}]"
        return self.of(block.area if len(block.lanes) > MAX_REPEATS else block.cell(lane))

    def of(self, area: Area) -> str:
        area = self.book[area.sheet].host or area
        name, data = self.book.sheet_names[area.sheet], self.layout.get(area.sheet)
        if data is None:
            is_whole = (area.top, area.bottom) == (1, LAST_ROW)
            return on_sheet(name, f"{letters(area.left)}:{letters(area.right)}" if is_whole else area.a1)
        columns = ":".join(dict.fromkeys(data.name_of(n) or f"column {letters(n)}" for n in (area.left, area.right)))
        if area.left < area.right - 1:  # a lookup counts the columns
            columns = ",".join(data.name_of(n) or "" for n in range(area.left, min(area.right, area.left + 200) + 1))
        return f"{name}[{columns}]{self._rows(area, data)}"

    def of_ref(self, ref: Ref, row: int | None = None) -> str:
        """Names a reference. Given the row of a formula that is filled down, it says how the reference moves."""
        area, (top_moves, _, bottom_moves, _) = ref.at(0), ref.moves
        if row is None or not (top_moves or bottom_moves):
            return self.of(area)
        data = self.layout.get(area.sheet)
        start = data.header + 1 if data else 1
        whole = self.of(area._replace(top=start, bottom=data.last) if data else area._replace(top=1, bottom=LAST_ROW))
        ends = ((area.top, top_moves), (area.bottom, bottom_moves))
        rows = (f"@{n - row:+}".removesuffix("+0") if moves else f"{n - start + 1}" for n, moves in ends)
        return f"{whole.partition('{')[0]}{{{':'.join(dict.fromkeys(rows))}}}".replace("]{@}", "]@")

    def _rows(self, area: Area, data: DataSheet) -> str:
        is_of_data = any(data.name_of(n) for n in self.book.columns_in(area))

        def row(number: int) -> str:
            if number <= data.header:
                return f"header{number - data.header:+}".removesuffix("+0")
            return f"end+{number - data.last}" if is_of_data and number > data.last else f"{number - data.header}"

        if (area.top, area.bottom) == (1, LAST_ROW):
            return "{all}"
        if not (is_of_data and area.top <= data.header + 1 and area.bottom >= max(data.last, area.top + 1)):
            return f"{{{':'.join(dict.fromkeys([row(area.top), row(area.bottom)]))}}}"
        # Empty rows under the data make no difference, and a total does.
        under = area._replace(top=data.last + 1)
        used = [n for n, *_ in self.book.typed_in(under)]
        used += [each.top for each in self.book.blocks_in(under) if not data.is_filled_down(self.book, each)]
        if area.top > data.header and not used:
            return ""
        return f"{{{row(area.top)}:{row(max(used)) if used else 'end'}}}"


def logic_of(book: Book, layout: Layout, inputs: Sequence[Sequence[str]], period: str) -> Logic:
    places, day, entries = Places(book, layout), day_in(period), dict[str, str]()
    names, sheets = defined_names(book), range(len(book.sheet_names))
    blocks = [each for sheet in sheets for each in book.blocks_in(Area(sheet, 1, 1, LAST_ROW, LAST_COLUMN))]
    blocks += [each for sheet in sheets for each in book[sheet].arrays]
    read = {ref.over(0, each.lanes[-1]) for each in blocks for ref in refs_read(tree_of(book, each))}
    read |= {ref.area for node in names.values() for ref in refs_in(node)}
    found = [entry for block in blocks for entry in _formulas(places, block)]
    found += [entry for sheet in sheets for entry in _typed(places, sheet, read, day)]
    for _, place, text in sorted(found):
        known = entries.setdefault(place, text)
        entries[place] = text if known == text else f"{known} | {text}"  # two columns can have one header
    entries |= {f"name {name}": f"={written(node, places.of_ref)}" for name, node in names.items()}
    entries |= _hidden_rows(book, blocks)
    entries |= {"dates count from": "1904"} if book.counts_from_1904 else {}
    if day:
        dates = re.compile(rf"(?<![\d/])({'|'.join(map(re.escape, spellings(day)))})(?!\d)")
        entries = {place: dates.sub(_PERIOD, text) for place, text in entries.items()}
    return Logic(entries, {book.sheet_names[sheet]: inputs[data.input][0] for sheet, data in layout.items()})


Entry = tuple[Area, str, str]


def _formulas(places: Places, block: Block) -> Iterator[Entry]:
    tree, data = tree_of(places.book, block), places.layout.get(block.sheet)

    def text(node: Node, row: int | None = None) -> str:
        return "=" + written(node, lambda ref: places.of_ref(ref, row))

    if data and data.is_filled_down(places.book, block):
        first = data.header + 1
        yield data.column(block.column), places.of_formula(block, 0), text(copied(tree, first - block.top), first)
    elif len(block.lanes) > MAX_REPEATS:
        yield block.area, places.of_formula(block, 0), text(tree, block.top)
    else:
        yield from ((block.cell(n), places.of_formula(block, n), text(in_lane(tree, n))) for n in block.lanes)


def _typed(places: Places, sheet: int, read: set[Area], day: date | None) -> Iterator[Entry]:
    """Yields the typed values. On a data sheet, only those count that are outside the data and that a formula reads."""
    book, data = places.book, places.layout.get(sheet)
    areas = [each for each in read if each.sheet == sheet] if data else [Area(sheet, 1, 1, LAST_ROW, LAST_COLUMN)]
    cells: dict[Area, Value] = {}
    for area in areas:
        for row, column, value in typed_outside_data(book, data, area):
            # A whole column takes in its title.
            if not (data and row <= data.header and area.bottom > data.header and type(value) is str):
                cells[Area.cell(sheet, row, column)] = value
    filled = [area for area, _ in book[sheet].filled]
    for cell, value in cells.items():
        if not any(map(cell.overlaps, filled)):
            yield cell, places.of(cell), _PERIOD if day and value == book.serial(day) else literal(value).text


def typed_outside_data(book: Book, data: DataSheet | None, area: Area) -> Iterator[tuple[int, int, Value]]:
    for column in book.columns_in(area):
        part = area._replace(left=column, right=column)
        if data and column in data.pasted:
            yield from book.typed_in(part._replace(bottom=min(area.bottom, data.header)))
            part = part._replace(top=max(area.top, data.last + 1))
        yield from book.typed_in(part)


def _hidden_rows(book: Book, blocks: list[Block]) -> dict[str, str]:
    """Returns the rows that a SUBTOTAL can leave out. Hiding a row changes its result as a formula would."""
    calls = (node for each in blocks for node in nodes_in(tree_of(book, each)) if isinstance(node, Call))
    sheets = {ref.area.sheet for each in calls if each.name == "SUBTOTAL" for ref in refs_in(each)}
    entries = {}
    for sheet in sorted(sheets):
        if hidden := sorted(book[sheet].hidden):
            filtered = [row for row in hidden if any(row in each for each in book[sheet].filtered)]
            place = on_sheet(book.sheet_names[sheet], "hidden rows")
            entries[place] = f"{len(hidden):,}, from row {hidden[0]} ({digest_of(hidden, filtered)[:16]})"
    return entries
