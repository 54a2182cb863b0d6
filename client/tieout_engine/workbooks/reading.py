"""Reads an XLSX file's cells, formulas, names and tables. Nothing that it links to is opened."""

import math
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, cached_property, partial
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

from tieout_engine.workbooks import plain_rows
from tieout_engine.workbooks.addresses import LAST_COLUMN, LAST_ROW, Area, column_of, read_range
from tieout_engine.workbooks.book import Block, Book, Cells, Error, ExcelTable, Value
from tieout_engine.workbooks.files import WORKBOOK_PART, damaged, oversized
from tieout_engine.workbooks.shapes import CellFaultKind
from tieout_engine.workbooks.trees import filling

# Each column counts as far as its last value.
MAX_CELLS = 20_000_000
_CHUNK = 1 << 16  # small enough for its elements to stay in the processor's cache
_YES = ("1", "true")
_ESCAPE = re.compile(r"_x((?!0000|[Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")
_ROW_THAT_MOVES = re.compile(r"""("[^"]*"|'[^']*'|\[[^\]]*\])|(?<![\w.$])(\$?[A-Za-z]{1,3})([0-9]+)(?![\w(.!\[])""")
_WHOLE_ROW = re.compile(r"(?<![\w$])\d+:|:\d")


def read_book(path: Path) -> Book:
    with _refusing_damage():
        return _Reader(path).book


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        SyntaxError,
        OSError,
    ) as error:
        raise damaged() from error


class _Reader:
    def __init__(self, path: Path) -> None:
        self.archive, self.room = zipfile.ZipFile(path), MAX_CELLS
        self.members = {name.lower(): name for name in self.archive.namelist()}
        root, self.links = self._whole(WORKBOOK_PART), self._links(WORKBOOK_PART)
        sheets = root.findall("{*}sheets/{*}sheet")
        self.parts = [self.links[{k.rpartition("}")[2]: v for k, v in each.items()}["id"]][1] for each in sheets]
        self.book = book = Book([each.attrib["name"] for each in sheets], self._sheet)
        if len({name.casefold() for name in book.sheet_names}) < len(sheets) or not sheets:
            raise damaged()
        book.has_macros = any(name.endswith("vbaproject.bin") for name in self.members)
        book.counts_from_1904 = any(each.get("date1904") in _YES for each in root.findall("{*}workbookPr"))
        book.is_uncalculated = any(each.get("fullCalcOnLoad") in _YES for each in root.findall("{*}calcPr"))
        for each in root.findall("{*}definedNames/{*}definedName"):
            name, scope = each.attrib["name"], each.get("localSheetId")
            if not name.lower().startswith("_xl"):  # print areas, filters and the like
                book.names[scope and range(len(sheets))[int(scope)], name.casefold()] = name, each.text or ""  # type: ignore[index]
        for sheet in range(len(sheets)):
            for table in self._attached(sheet, "table"):
                book.tables[table.attrib["displayName"].casefold()] = _table(table, sheet)

    def _stream(self, part: str, path: str, takes: Callable[[bytes], bool] | None = None) -> Iterator[Element]:
        """Yields each child of the element at a path, and forgets it. Then it yields what is left of the whole.

        `takes` is offered XML that follows one of those children. What it takes is not parsed.
        """
        builder = TreeBuilder()
        document, parser = builder.start("document", {}), XMLParser(target=builder)
        parent: Element | None = None
        with self.archive.open(self.members[part.lower()]) as file:
            for chunk in plain_rows.at_ends_of_rows(iter(partial(file.read, _CHUNK), b"")):
                if not len(document) and b"<!DOCTYPE" in chunk.replace(b"\0", b""):
                    raise damaged()
                # Rows that become children show that this is no comment. With the first, the parser may be catching up.
                first, rest = plain_rows.TWO_ROWS.match(chunk), chunk
                if takes and first and parent is not None:
                    adds, rest = [_adds_row(parser, parent, each) for each in first.groups()], chunk[first.end() :]
                    if all(adds):
                        yield from parent[:]
                        del parent[:]
                        rest = b"" if takes(rest) else rest
                parser.feed(rest)
                parent = document.find(path) if path and parent is None else parent
                if parent is not None:
                    yield from parent[:-1]  # the last may not be whole yet
                    del parent[:-1]
        parser.close()
        yield from document.findall(f"{path}/*") if path else ()
        yield document[0]

    def _whole(self, part: str) -> Element:
        return next(self._stream(part, ""))

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """Returns the kind and the name of each part that a part links to, within the file."""
        folder, name = posixpath.split(part)
        listing = f"{folder}/_rels/{name}.rels"
        return {
            each.attrib["Id"]: (
                each.attrib["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, each.attrib["Target"]))[1:],
            )
            for each in (self._whole(listing) if listing.lower() in self.members else ())
            if each.get("TargetMode") != "External"
        }

    def _attached(self, sheet: int, kind: str) -> list[Element]:
        return [self._whole(part) for each, part in self._links(self.parts[sheet]).values() if each == kind]

    @cached_property
    def strings(self) -> list[str | None]:
        parts = [part for kind, part in self.links.values() if kind == "sharedStrings"]
        return [_text(each) for part in parts[:1] for each in self._stream(part, "*")][:-1]

    def _sheet(self, sheet: int) -> Cells:
        with _refusing_damage():
            cells, line = Cells(), 0
            formulas = _Formulas(sheet, cells)

            def takes(xml: bytes) -> bool:
                nonlocal line
                before, line = line, self._plain_rows(xml, line, cells, formulas)
                return line > before

            for element in self._stream(self.parts[sheet], "*/{*}sheetData", takes):
                if element.tag.endswith("}row"):
                    line = self._row(element, line, cells, formulas)
            for holder in (element, *self._attached(sheet, "table")):
                for each in holder.findall("{*}autoFilter[{*}filterColumn]"):
                    area = _area(each.attrib["ref"], sheet)
                    cells.filtered.append(range(area.top, area.bottom + 1))
            for pivot in self._attached(sheet, "pivotTable"):
                places = (_area(each.attrib["ref"], sheet) for each in pivot.findall("{*}location"))
                cells.filled += [(area, CellFaultKind.PIVOT_TABLE) for area in places]
            return cells

    def _plain_rows(self, xml: bytes, before: int, cells: Cells, formulas: "_Formulas") -> int:
        """Reads many rows as `_row` would, and returns the number of the last. It reads none unless all are plain."""
        columns = plain_rows.columns_of(xml, before + 1, max(cells.values, default=0))
        if not columns or (last := before + len(columns[0].texts)) > LAST_ROW:
            return before
        found = []
        for column, (kinds, written, texts) in enumerate(columns, start=1):
            new = self._values(kinds, texts)
            while new and new[-1] is None:
                new.pop()
            if new:
                values = cells.values.setdefault(column, [None])
                self._make_room((gap := before + 1 - len(values)) + len(new))
                values += [None] * gap + new
            if any(written):
                found += [(row, column, each) for row, each in enumerate(written, start=before + 1) if each]
        found.sort()  # a shared formula comes before its copies
        for (row, column, _), each in zip(found, fromstring(f"<a>{''.join(f[2] for f in found)}</a>"), strict=True):
            formulas.add(each, row, column)
        return last

    def _values(self, kinds: list[str | None], texts: list[str | None]) -> list[Value]:
        if all(texts) and set(kinds) <= {None, "n"}:
            if not all(map(math.isfinite, numbers := list(map(float, texts)))):  # type: ignore[arg-type]
                raise damaged()
            return numbers  # type: ignore[return-value]
        strings, pairs = self.strings, zip(kinds, texts, strict=True)
        return [text and (strings[int(text)] if kind == "s" else self._value(kind, text)) for kind, text in pairs]

    def _row(self, row: Element, before: int, cells: Cells, formulas: "_Formulas") -> int:
        """Reads one row, and returns its number."""
        line, column, columns, strings = int(row.get("r") or before + 1), 0, cells.values, self.strings
        if not before < line <= LAST_ROW:
            raise damaged()
        if row.get("hidden") in _YES:
            cells.hidden.add(line)
        digits, (saved, formula) = str(line), _tags_under(row.tag)
        for cell in row[:]:  # a list is quicker to go through
            address = cell.get("r")
            column = _COLUMNS[address.removesuffix(digits)] if address else column + 1
            text, has_formula, kind = None, False, cell.get("t")
            for part in cell[:]:
                if (tag := part.tag) == saved:
                    text = part.text
                elif tag == formula:
                    has_formula = formulas.add(part, line, column)
            value: Value
            if not text:
                value = _text(cell[-1]) if kind == "inlineStr" and len(cell) else None
            else:
                value = strings[int(text)] if kind == "s" else self._value(kind, text)
            if value is not None or has_formula:
                values = columns.get(column) or columns.setdefault(column, [None])
                if (gap := line - len(values)) != 0:
                    self._make_room(gap)
                    values += [None] * gap
                values.append(value)
        self._make_room(len(row))
        return line

    def _make_room(self, cells: int) -> None:
        self.room -= cells
        if cells < 0:
            raise damaged()
        if self.room < 0:
            raise oversized(f"have {MAX_CELLS:,} cells")

    def _value(self, kind: str | None, text: str) -> Value:
        if kind is None or kind == "n":
            if not math.isfinite(number := float(text)):
                raise damaged()
            return number
        if kind == "d":
            return self.book.serial(datetime.fromisoformat(text))
        return text in _YES if kind == "b" else Error(text) if kind == "e" else _unescaped(text)


def _adds_row(parser: XMLParser, parent: Element, xml: bytes) -> bool:
    before = len(parent)
    parser.feed(xml)
    return len(parent) == before + 1 and parent[-1].tag.endswith("}row")


@cache
def _tags_under(row: str) -> tuple[str, str]:
    """Returns the tags of a cell's value and its formula, in the namespace of a row's."""
    return row.removesuffix("row") + "v", row.removesuffix("row") + "f"


class _Columns(dict[str, int]):
    def __missing__(self, name: str) -> int:
        if not (name.isascii() and name.isalpha() and len(name) <= 3 and column_of(name) <= LAST_COLUMN):
            raise KeyError(name)
        return self.setdefault(name, column_of(name))


_COLUMNS = _Columns()


class _Formulas:
    """Gathers a sheet's formulas into blocks."""

    def __init__(self, sheet: int, cells: Cells) -> None:
        self.sheet, self.cells = sheet, cells
        # Excel writes a formula that was copied once, and gives its copies its number.
        self.shared: dict[str | None, tuple[str, tuple[int, int]]] = {}
        # By column, of its last block: that number, and the text that would go on with it.
        self.numbers: dict[int, str | None] = {}
        self.texts: dict[int, Callable[[int], str] | None] = {}

    def add(self, formula: Element, row: int, column: int) -> bool:
        """Returns whether the cell has a formula of its own."""
        kind, number, text, at = formula.get("t"), formula.get("si"), formula.text, (row, column)
        if text in ("TRUE()", "FALSE()"):  # as LibreOffice saves those values
            return False
        if kind in ("array", "dataTable"):
            area = _area(formula.attrib["ref"], self.sheet)
            if kind == "dataTable" or not area.is_cell:
                self.cells.filled.append((area, CellFaultKind.NOT_FOLLOWED))
                self.cells.arrays += [Block(self.sheet, column, row, row, text, at, is_array=True)] if text else []
                return False
        if text and number:
            self.shared[number] = text, at
        blocks = self.cells.blocks.setdefault(column, [])
        last = blocks[-1] if blocks and blocks[-1].bottom == row - 1 else None
        if last and last.is_array == (kind == "array") and self._goes_on(last, text, number):
            last.bottom = row
        else:
            text, at = (text, at) if text else self.shared.get(number, ("", at))
            blocks.append(Block(self.sheet, column, row, row, text, at, kind == "array"))
            self.texts.pop(column, None)
        self.numbers[column] = number
        return True

    def _goes_on(self, block: Block, text: str | None, number: str | None) -> bool:
        if not text:
            return number == self.numbers[block.column]
        if block.column not in self.texts:
            marked = _ROW_THAT_MOVES.sub(lambda found: found[1] or f"{found[2]}\0{found[3]}\0", block.text)
            is_plain = block.written_at[1] == block.column and not _WHOLE_ROW.search(block.text)
            self.texts[block.column] = filling(marked) if is_plain else None
        fill = self.texts[block.column]
        return fill is not None and fill(block.bottom + 1 - block.written_at[0]) == text


def _area(text: str, sheet: int) -> Area:
    if not (found := read_range(text, sheet)):
        raise damaged()
    return found[0]


def _table(table: Element, sheet: int) -> ExcelTable:
    area, header, totals = _area(table.attrib["ref"], sheet), table.get("headerRowCount"), table.get("totalsRowCount")
    has_header, has_totals = header != "0", totals not in (None, "0")
    headers = [_unescaped(each.attrib["name"]) for each in table.findall("{*}tableColumns/{*}tableColumn")]
    body = area._replace(top=area.top + has_header, bottom=area.bottom - has_totals)
    return ExcelTable(body, headers, has_header, has_totals)


def _text(element: Element) -> str | None:
    """Returns a string, which may be in runs of different fonts, without its phonetic guide."""
    if len(element) == 1 and not len(element[0]):
        return _unescaped(element[0].text or "") or None
    pieces = [*element.findall("{*}t"), *element.findall("{*}r/{*}t")]
    return _unescaped("".join(each.text or "" for each in pieces)) or None


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text
