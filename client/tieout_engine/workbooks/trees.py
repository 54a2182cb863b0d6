"""Defines the syntax tree of a formula, in which every name has become what it stands for, and writes one as text."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from tieout_engine.workbooks.addresses import Area, Moves
from tieout_engine.workbooks.shapes import CellFaultKind

FIXED: Moves = (False, False, False, False)
FILLED_DOWN: Moves = (True, False, True, False)
COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
NEGATION = "-x"
PRECEDENCE = dict.fromkeys(COMPARISONS, 1) | {"&": 2, "+": 3, "-": 3, "*": 4, "/": 4, "^": 5, "%": 6, NEGATION: 7}


class Literal(Struct, frozen=True):
    # As a formula has it: 5, "corp", TRUE or #N/A. It is empty for an argument that is left out.
    text: str

    @property
    def value(self) -> float | str | bool | None:
        if self.text[:1] in ('"', "#"):
            return self.text[1:-1].replace('""', '"') if self.text[0] == '"' else self.text
        return self.text == "TRUE" if self.text in ("TRUE", "FALSE") else float(self.text) if self.text else None


class Ref(Struct, frozen=True):
    area: Area
    moves: Moves = FIXED

    def at(self, rows: int, columns: int = 0) -> Area:
        """Returns what it refers to once its formula is copied so far down and to the right."""
        (sheet, top, left, bottom, right), moves = self.area, self.moves
        top, bottom = top + rows * moves[0], bottom + rows * moves[2]
        left, right = left + columns * moves[1], right + columns * moves[3]
        return Area(sheet, min(top, bottom), min(left, right), max(top, bottom), max(left, right))

    def over(self, first: int, last: int) -> Area:
        """Returns all that it refers to in some lanes."""
        one, other = self.at(first), self.at(last)
        return one._replace(top=min(one.top, other.top), bottom=max(one.bottom, other.bottom))


class Call(Struct, frozen=True, cache_hash=True):
    """Holds a function or an operator, with its arguments."""

    name: str
    args: "tuple[Node, ...]"

    def arg(self, n: int, default: "Node") -> "Node":
        return self.args[n] if n < len(self.args) and self.args[n] != OMITTED else default


class Array(Struct, frozen=True):
    rows: tuple[tuple[Literal, ...], ...]


class Foreign(Struct, frozen=True):
    """Stands for a piece of a formula that is never calculated."""

    kind: CellFaultKind
    text: str


Node = Literal | Ref | Call | Array | Foreign
OMITTED, ZERO, ONE, TRUE, FALSE = map(Literal, ("", "0", "1", "TRUE", "FALSE"))


def call(name: str, *args: Node) -> Call:
    return Call(name, args)


def literal(value: float | str | bool | None) -> Literal:
    if isinstance(value, str):
        return Literal('"' + value.replace('"', '""') + '"')
    return Literal(f"{value:.15g}") if type(value) is float else {None: OMITTED, True: TRUE, False: FALSE}[value]  # type: ignore[index]


def nodes_in(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (each := stack.pop())
        stack += reversed(each.args) if isinstance(each, Call) else ()


def refs_in(node: Node) -> list[Ref]:
    return [each for each in nodes_in(node) if isinstance(each, Ref)]


def varies(node: Node) -> bool:
    """Returns whether it refers to other cells in each lane."""
    return any(each.moves[0] or each.moves[2] for each in refs_in(node))


def with_refs(node: Node, change: Callable[[Ref], Node]) -> Node:
    if isinstance(node, Call):
        return Call(node.name, tuple(with_refs(each, change) for each in node.args))
    return change(node) if isinstance(node, Ref) else node


def copied(node: Node, rows: int, columns: int = 0) -> Node:
    """Returns a formula as it is once copied so far down and to the right."""

    def moved(ref: Ref) -> Ref:
        sheet, *sides = ref.area
        steps = zip(sides, (rows, columns, rows, columns), ref.moves, strict=True)
        return Ref(Area(sheet, *(side + step * moves for side, step, moves in steps)), ref.moves)

    return with_refs(node, moved) if rows or columns else node


def in_lane(node: Node, lane: int) -> Node:
    return with_refs(node, lambda ref: Ref(ref.at(lane)))


def written(node: Node, write_ref: Callable[[Ref], str], within: int = 0) -> str:
    """Returns a tree as a formula, without its "=". `within` is the precedence of the operator that it is under."""
    if isinstance(node, Ref):
        return write_ref(node)
    if isinstance(node, Array):
        return "{" + ";".join(",".join(each.text for each in row) for row in node.rows) + "}"
    if not isinstance(node, Call):
        return node.text
    if not (rank := PRECEDENCE.get(node.name)):
        return f"{node.name}({','.join([written(each, write_ref) for each in node.args])})"
    first, *others = [written(each, write_ref, rank + n) for n, each in enumerate(node.args)]
    text = f"-{first}" if node.name == NEGATION else f"{first}{node.name}{''.join(others)}"
    return f"({text})" if rank < within else text


def filling(text: str) -> Callable[[int], str]:
    """Returns a function that gives a formula's text in each lane. The rows that move are between NUL characters."""
    pieces = text.split("\0")
    template, rows = "%d".join(each.replace("%", "%%") for each in pieces[::2]), list(map(int, pieces[1::2]))
    return lambda lane: template % tuple([row + lane for row in rows])
