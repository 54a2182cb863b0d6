"""Has the library parse a formula, and puts ranges in place of its names and its references to tables."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import formualizer

from tieout_engine.workbooks.addresses import Area, on_sheet, read_range, split_sheet
from tieout_engine.workbooks.book import Block, Book, ExcelTable
from tieout_engine.workbooks.shapes import CellFaultKind
from tieout_engine.workbooks.trees import (
    FALSE,
    FILLED_DOWN,
    NEGATION,
    OMITTED,
    ONE,
    PRECEDENCE,
    TRUE,
    ZERO,
    Array,
    Call,
    Foreign,
    Literal,
    Node,
    Ref,
    copied,
    in_lane,
    literal,
)

_ERRORS = {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A"}
_PREFIXES = re.compile(r"^(_XL(FN|WS|PM|UDF)\.)+")
_OTHER_FILE = re.compile(r"('[^']*\[[^\]]+\][^']*'|\[[^\]]+\][^\[!]*)!")
_STRUCTURED = re.compile(r"([^\[]*)\[(.*)\]", re.DOTALL)
_ITEM = re.compile(r"\[((?:'.|[^\]'])*)\]", re.DOTALL)
# XlsxWriter saves a table's [@amount] so, which Excel reads and the library does not.
_BARE_COLUMN = re.compile(r"(\[\[#This Row\],)([^\[\]]+)\]")
MAX_NAMES_WITHIN_NAMES = 20


def tree_of(book: Book, block: Block) -> Node:
    """Returns the formula of a block's first cell."""
    if block.tree is None:
        row, column = block.written_at
        tree = _Parser(book, Area.cell(block.sheet, row, column)).parse(block.text)
        block.tree = copied(tree, block.top - row, block.column - column)
    return block.tree


def defined_names(book: Book) -> dict[str, Node]:
    """Returns what each name stands for. One that belongs to a sheet has that in front, if another is called so too."""
    found, spellings = {}, [key for _, key in book.names]
    for (sheet, key), (name, _) in sorted(book.names.items(), key=lambda each: (each[0][1], each[0][0] or 0)):
        is_shared = sheet is not None and spellings.count(key) > 1
        title = on_sheet(book.sheet_names[sheet or 0], name) if is_shared else name
        found[title] = _Parser(book, Area.cell(sheet or 0, 1, 1)).name(sheet, key)
    return found


def outputs_of(book: Book, fields: Iterable[str] = ()) -> dict[str, Area]:
    """Returns the cell of each of the output's columns: the names of one cell, and any field that is an address."""
    named = {name: node.area for name, node in defined_names(book).items() if isinstance(node, Ref)}
    for name in fields:
        sheet, rest = split_sheet(name)
        if (number := book.sheet_named(sheet)) is not None and (found := read_range(rest, number)):
            named[name] = found[0]
    return {name: area for name, area in named.items() if area.is_cell}


class _Parser:
    def __init__(self, book: Book, cell: Area, depth: int = 0) -> None:
        self.book, self.cell, self.depth = book, cell, depth

    def parse(self, text: str) -> Node:
        text = _BARE_COLUMN.sub(r"\1[\2]]", text)
        try:
            return self._node(formualizer.parse(f"={text.removeprefix('=')}").to_dict(), {})
        except (formualizer.ParserError, formualizer.TokenizerError, RecursionError):
            is_link = _OTHER_FILE.search(text)
            return Foreign(CellFaultKind.EXTERNAL_LINK if is_link else CellFaultKind.NOT_FOLLOWED, text)

    def name(self, sheet: int | None, key: str) -> Node:
        name, text = self.book.names[sheet, key]
        if self.depth > MAX_NAMES_WITHIN_NAMES:
            raise RecursionError(name)
        node = _Parser(self.book, self.cell, self.depth + 1).parse(text)
        if isinstance(node, Foreign) and self.depth:  # a name that uses itself twice would otherwise never end
            raise RecursionError(name)
        return in_lane(node, 0)

    def _node(self, parsed: Mapping[str, Any], bound: Mapping[str, Node]) -> Node:
        match parsed["node_type"]:
            case "Omitted":
                return OMITTED
            case "Literal":
                value = parsed["value"]
                return Literal(value) if value in _ERRORS else literal(float(value) if type(value) is int else value)
            case "Reference":
                return bound.get(_plain(parsed["reference"])) or self._reference(parsed["reference"])
            case "UnaryOp" if parsed["operator"] in ("+", "@"):
                return self._node(parsed["operand"], bound)
            case "UnaryOp" if parsed["operator"] in ("-", "%"):
                name = NEGATION if parsed["operator"] == "-" else "%"
                return Call(name, (self._node(parsed["operand"], bound),))
            case "BinaryOp" if parsed["operator"] in PRECEDENCE:
                return Call(parsed["operator"], (self._node(parsed["left"], bound), self._node(parsed["right"], bound)))
            case "Array":
                rows = tuple(tuple(_signed(self._node(each, bound)) for each in row) for row in parsed["rows"])
                return Array(rows)
            case "Function":
                return self._function(_plain(parsed["name"]), parsed["args"], dict(bound))
        raise formualizer.ParserError(parsed["node_type"])

    def _function(self, name: str, parsed: list[Any], bound: dict[str, Node]) -> Node:
        if name == "LET" and len(parsed) % 2:
            for variable, value in zip(parsed[:-1:2], parsed[1::2], strict=True):
                bound[_plain(variable.get("reference", ""))] = self._node(value, bound)
            return self._node(parsed[-1], bound)
        args: list[Node] = []
        for each in parsed:
            args += (self._across_sheets(each.get("reference", "")) if name == "SUM" else []) or [
                self._node(each, bound)
            ]
        # Each of these has two spellings, and LibreOffice saves the other.
        if name in ("TRUE", "FALSE") or (name == "SINGLE" and args):
            return args[0] if args else Literal(name)
        if name in ("VLOOKUP", "HLOOKUP") and len(args) == 4:
            args[3] = FALSE if args[3] in (ZERO, OMITTED) else TRUE if args[3] == ONE else args[3]
        return Call(name, tuple(args))

    def _across_sheets(self, text: str) -> list[Node]:
        """Returns the ranges that one such as Jan:Mar!B2 stands for."""
        sheets, rest = split_sheet(text)
        first, last = (self.book.sheet_named(each) for each in sheets.partition(":")[::2])
        ranges = [] if first is None or last is None else [read_range(rest, n) for n in range(first, last + 1)]
        return [Ref(*each) for each in ranges if each]

    def _reference(self, text: str) -> Node:
        if _OTHER_FILE.match(text):
            return Foreign(CellFaultKind.EXTERNAL_LINK, text)
        named, rest = split_sheet(text)
        if (sheet := self.book.sheet_named(named) if named else self.cell.sheet) is not None:
            if found := read_range(rest, sheet):
                return Ref(*found)
            for scope in (scope for scope in (sheet, None) if (scope, rest.casefold()) in self.book.names):
                return self.name(scope, rest.casefold())
            name, items = parts.groups() if (parts := _STRUCTURED.fullmatch(rest)) else (rest, "")
            near = self.cell._replace(top=self.cell.top - 1)  # a table's totals are just under its body
            own = next((each for each in self.book.tables.values() if each.body.overlaps(near)), None)
            if (table := self.book.tables.get(name.casefold()) if name else own) and (ref := self._in(table, items)):
                return ref
        return Foreign(CellFaultKind.NOT_FOLLOWED, text)

    def _in(self, table: ExcelTable, items: str) -> Ref | None:
        """Returns the part of a table that a structured reference names, given what is inside its brackets."""
        listed = _ITEM.findall(items) if items.lstrip("@ ").startswith("[") else [items.removeprefix("@")]
        parts = {each.strip().lower() for each in listed if each.startswith("#")}
        names = [re.sub("'(.)", r"\1", each).casefold() for each in listed if each and each[0] != "#" and each != "@"]
        body, headers = table.body, [each.casefold() for each in table.headers]
        if not set(names) <= set(headers):
            return None
        columns = [body.left + headers.index(each) for each in names] or [body.left, body.right]
        area = body._replace(left=min(columns), right=max(columns))
        if items.startswith("@") or "@" in listed or "#this row" in parts:
            return Ref(area._replace(top=self.cell.top, bottom=self.cell.top), FILLED_DOWN)
        header, totals = body.top - table.has_header, body.bottom + table.has_totals
        spans = {
            "#all": (header, totals),
            "#headers": (header,),
            "#totals": (totals,),
            "#data": (body.top, body.bottom),
        }
        rows = [row for each in parts or ["#data"] for row in spans.get(each, ())]
        return Ref(area._replace(top=min(rows), bottom=max(rows))) if rows else None


def _plain(name: str) -> str:
    return _PREFIXES.sub("", name.upper())


def _signed(node: Node) -> Literal:
    if isinstance(node, Call) and node.name == NEGATION:
        return Literal(f"-{_signed(node.args[0]).text}")
    if not isinstance(node, Literal):
        raise formualizer.ParserError("An array holds a formula.")
    return node
