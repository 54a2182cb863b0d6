"""Confirms weights by moving every amount and calculating again. It knows nothing of how they were found.

The amounts move in a copy of each sheet. Whatever chooses rows goes on reading the originals, as do rounding and a
ratio, so no row crosses a threshold, and the amounts can move by far more than floating point could hide.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tieout_engine.workbooks.addresses import LAST_ROW, Area
from tieout_engine.workbooks.calculation import Calculation, twin
from tieout_engine.workbooks.trees import COMPARISONS, ONE, ZERO, Call, Literal, Node, Ref, call, refs_in, with_refs

_STAYING = {*COMPARISONS, "MATCH", "XMATCH", "SIGN", "AND", "OR", "NOT", "COUNT", "COUNTA", "COUNTIF", "COUNTIFS"}
# The arguments that move, of the functions whose others choose.
_MOVING = {
    **dict.fromkeys(("SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS", "INDEX"), (0,)),
    **dict.fromkeys(("VLOOKUP", "HLOOKUP"), (1,)),
    **dict.fromkeys(("IF", "CHOOSE", "SWITCH"), range(1, 256)),
    "XLOOKUP": (2, 3),
    "LOOKUP": (2,),
}
_TOLERANCE = 1e-12


class Claim(NamedTuple):
    """Says that an expression is a sum of cells, by their sheet, column and row, times their weights."""

    expression: Node
    weights: Mapping[tuple[int, int, int], float]
    # The columns to move: all that is money, and any other that has a weight.
    amounts: frozenset[Area]
    gross: float


def confirmed(calculation: Calculation, claims: Sequence[Claim], seed: str) -> list[bool]:
    """Returns for each claim whether the workbook moves as it says."""
    book, chance = calculation.book, random.Random(seed)
    columns = sorted({column for each in claims for column in each.amounts})

    def copy_if_needed(ref: Ref) -> Ref:
        """Returns a reference to the original where the copy would be the same: typed cells that never move."""
        own = ref.at(0)._replace(sheet=max(ref.area.sheet, twin(ref.area.sheet)), top=1, bottom=LAST_ROW)
        is_needed = any(map(own.overlaps, columns)) or any(book.blocks_in(own))
        return ref if is_needed else Ref(ref.area._replace(sheet=own.sheet), ref.moves)

    def in_twin(node: Node) -> Node:
        return with_refs(moved(node), copy_if_needed)

    expressions = [in_twin(each.expression) for each in claims]
    steps: dict[tuple[int, int], list[float]] = {}
    groups, outcomes, is_moved = defaultdict(list), dict[int, bool](), set[Area]()
    for n, claim in enumerate(claims):
        groups[claim.amounts].append(n)
    for amounts, numbers in groups.items():
        for column in (each for each in columns if (each in amounts) != (each in is_moved)):
            values, rows = list(book[column.sheet].values.get(column.left, [])), slice(column.top, column.bottom + 1)
            if column in amounts:
                own = [(abs(each) + 1) * (0.25 + chance.random() / 2) if type(each) is float else 0 for each in values]
                pairs = zip(values[rows], own[rows], strict=True)
                values[rows] = [each + step if type(each) is float else each for each, step in pairs]
                steps[column.sheet, column.left] = own
            calculation.set_typed(twin(column.sheet), column.left, values)
        is_moved = set(amounts)
        calculation.load([ref.area for n in numbers for ref in refs_in(expressions[n])], in_twin)
        changes = calculation.evaluate([call("-", expressions[n], claims[n].expression) for n in numbers])
        for n, change in zip(numbers, changes, strict=True):
            parts = [weight * steps[sheet, column][row] for (sheet, column, row), weight in claims[n].weights.items()]
            allowed = _TOLERANCE * (claims[n].gross + sum(map(abs, parts)) + 1)
            outcomes[n] = type(change) is float and abs(change - sum(parts)) <= allowed
    return [outcomes[n] for n in range(len(claims))]


def moved(node: Node) -> Node:
    """Returns a formula as the copy has it."""
    if isinstance(node, Ref):
        return Ref(node.area._replace(sheet=twin(node.area.sheet)), node.moves)
    if not isinstance(node, Call) or node.name in _STAYING or not refs_in(node):
        return node
    match node.name, node.args:
        case "ROUND" | "ROUNDUP" | "ROUNDDOWN" | "TRUNC" | "INT", (exact, *_):
            return call("+", node, call("-", moved(exact), exact))
        case "ABS", (inner,):
            return call("*", moved(inner), call("IF", call("<", inner, ZERO), Literal("-1"), ONE))
        case "/", (top, bottom) if refs_in(bottom):
            return call("/", call("IF", call("=", moved(bottom), bottom), moved(top), top), bottom)
        case "MIN" | "MAX", args:
            result: Node = ZERO
            for each in reversed(args):
                if isinstance(each, Ref) and min(each.area.size) > 1:
                    result = call("IF", call("=", call(node.name, each), node), call(node.name, moved(each)), result)
                elif isinstance(each, Ref) and not (each.area.is_cell and each.moves[0] == each.moves[2]):
                    position = call("MATCH", node, each, ZERO)
                    result = call("IF", call("ISNUMBER", position), call("INDEX", moved(each), position), result)
                else:
                    result = call("IF", call("=", each, node), moved(each), result)
            return result
    moving = _MOVING.get(node.name, range(len(node.args)))
    return Call(node.name, tuple(moved(each) if n in moving else each for n, each in enumerate(node.args)))
