"""Finds the cells that a reference or a lookup stands for. The library gives the positions."""

from collections.abc import Callable

from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Value
from tieout_engine.workbooks.trees import ONE, TRUE, ZERO, Call, Node, Ref, call


def areas_of(node: Node, values: Callable[[Node], list[Value]]) -> Callable[[int], Area | None]:
    """Returns a function that gives the area in each lane, or None where nothing is found."""
    if isinstance(node, Ref):
        return node.at
    if not isinstance(node, Call) or not (indexed := _as_index(node)):
        return lambda _: None
    within, (rows, columns) = areas_of(indexed[0], values), map(values, indexed[1:])
    # One position counts along a range of one row, and otherwise down it.
    has_one_position = node.name in ("XLOOKUP", "LOOKUP") or (node.name == "INDEX" and len(node.args) == 2)

    def area_in(lane: int) -> Area | None:
        table, row, column = within(lane), rows[lane], columns[lane]
        if table is None or type(row) is not float or type(column) is not float:
            return None
        is_across = table.size[0] == 1 or (node.name == "XLOOKUP" and _is_one_row(node.args[1]))
        row, column = (column, row) if has_one_position and is_across else (row, column)
        return table.part(int(row), int(column)) if 0 <= row <= table.size[0] and 0 <= column <= table.size[1] else None

    return area_in


def _as_index(lookup: Call) -> tuple[Node, Node, Node] | None:
    """Returns a lookup as the arguments of INDEX: a range, a row and a column."""
    match lookup.name, lookup.args:
        case "INDEX", (table, _) | (table, _, _):
            return table, lookup.arg(1, ZERO), lookup.arg(2, ZERO)
        case "VLOOKUP" | "HLOOKUP", (wanted, Ref() as table, which, *_):
            is_down, kind = lookup.name == "VLOOKUP", call("IF", lookup.arg(3, TRUE), ONE, ZERO)
            keys = Ref(table.area.part(0, 1) if is_down else table.area.part(1, 0), table.moves)
            position = call("MATCH", wanted, keys, kind)
            return (table, position, which) if is_down else (table, which, position)
        case "XLOOKUP", (wanted, keys, results, *_):
            return results, call("XMATCH", wanted, keys, lookup.arg(4, ZERO), lookup.arg(5, ONE)), ZERO
        case "LOOKUP", (wanted, keys, results):
            return results, call("MATCH", wanted, keys, ONE), ZERO
    return None


def _is_one_row(node: Node) -> bool:
    return isinstance(node, Ref) and node.area.top == node.area.bottom and not node.area.is_cell
