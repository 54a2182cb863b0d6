"""Works out a workbook's column lineage: the pasted columns that each output depends on, and whose values reach it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Book
from tieout_engine.workbooks.dependence import Precedents, sized_as
from tieout_engine.workbooks.layout import Layout
from tieout_engine.workbooks.parsing import outputs_of, tree_of
from tieout_engine.workbooks.shapes import ColumnFlow
from tieout_engine.workbooks.trees import COMPARISONS, Call, Foreign, Literal, Node, Ref, nodes_in

# The arguments whose values a function can return. The others only choose among them.
_RETURNED = {
    **dict.fromkeys([*COMPARISONS, "COUNT", "COUNTA", "COUNTIF", "COUNTIFS", "MATCH", "XMATCH", "ROWS"], slice(0)),
    **dict.fromkeys(["SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS", "SUMIF", "AVERAGEIF", "INDEX"], slice(1)),
    **dict.fromkeys(["VLOOKUP", "HLOOKUP"], slice(1, 2)),
    **dict.fromkeys(["IF", "CHOOSE", "LOOKUP"], slice(1, None)),
    "XLOOKUP": slice(2, 4),
}
# A sheet, and a column of it.
_Column = tuple[int, int]


def flows_of(book: Book, layout: Layout, inputs: Sequence[Sequence[str]], fields: Sequence[str]) -> list[ColumnFlow]:
    outputs = outputs_of(book, fields)
    every, direct = (_reach(each, layout, outputs) for each in (Precedents(book), Precedents(book, _refs_returned)))
    return [
        ColumnFlow(inputs[layout[sheet].input][0], layout[sheet].pasted[column], name, (sheet, column) in direct[cell])
        for name, cell in outputs.items()
        for sheet, column in sorted(every[cell] | direct[cell])
    ]


def _reach(precedents: Precedents, layout: Layout, outputs: Mapping[str, Area]) -> defaultdict[Area, set[_Column]]:
    """Returns the pasted columns behind each area. It goes forward from them, since outputs share their precedents."""
    columns = {(sheet, n): data.column(n) for sheet, data in layout.items() for n in data.pasted}
    users, found = defaultdict[Area, list[Area]](list), defaultdict[Area, set[_Column]](set)
    for area in precedents.behind(outputs.values()):
        for each in precedents.of(area):
            users[each].append(area)
        is_opaque = _may_read_anything(precedents.book, area)
        found[area] = {column for column, cells in columns.items() if is_opaque or cells.overlaps(area)}
    changed = [area for area, some in found.items() if some]
    while changed:
        for user in users[area := changed.pop()]:
            if not found[area] <= found[user]:
                found[user] |= found[area]
                changed.append(user)
    return found


def _may_read_anything(book: Book, area: Area) -> bool:
    nodes = (node for block in book.blocks_in(area) for node in nodes_in(tree_of(book, block)))
    return any(area.overlaps(filled) for filled, _ in book[area.sheet].filled) or any(
        isinstance(node, Foreign) or (isinstance(node, Call) and node.name in ("INDIRECT", "OFFSET")) for node in nodes
    )


def _refs_returned(node: Node) -> Iterator[Ref]:
    match node:
        case Ref():
            yield node
        case Call("SUMIF" | "AVERAGEIF", (Ref() as tested, _, Ref() as added)):
            yield Ref(sized_as(added.area, tested.area), (*added.moves[:2], *added.moves[:2]))
        case Call("SUMIF" | "AVERAGEIF", (_, _, added)):
            yield from _refs_returned(added)
        case Call("VLOOKUP", (_, Ref() as table, Literal(value=float(number)), *_)) if number >= 1:
            yield Ref(table.area.part(0, int(number)), table.moves)
        case Call(name, args):
            for each in args[_RETURNED.get(name, slice(None))]:
                yield from _refs_returned(each)
