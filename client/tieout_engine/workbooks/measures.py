"""Gives each formula its unit, by the rules that SQL's columns get theirs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tieout_engine import units
from tieout_engine.units import Measure, Unit
from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Block, Value, number_in
from tieout_engine.workbooks.functions import CHOICES, COUNTS, LABELS, LOOKUPS, ROUNDINGS, TESTS
from tieout_engine.workbooks.logic import Places, typed_outside_data
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.pasted import Pasted
from tieout_engine.workbooks.trees import COMPARISONS, NEGATION, ZERO, Call, Literal, Node, Ref, call, literal

NOTHING, SIGN = units.of_number(0), units.of_number(1)


def branches_of(choice: Call) -> tuple[Node, ...]:
    """Returns the expressions of which a choice takes one."""
    args = choice.args
    if choice.name == "SWITCH":
        return (*args[2::2], *args[-1:][: 1 - len(args) % 2])
    return args[1::2] if choice.name == "IFS" else args if choice.name in ("IFERROR", "IFNA") else args[1:]


class Measures:
    def __init__(self, places: Places, pasted: Mapping[int, Pasted]) -> None:
        self.places, self.book, self.pasted = places, places.book, pasted
        self._known: dict[Area | Block | tuple[Node, Block], Measure] = {}

    def of_area(self, area: Area) -> Measure:
        if area not in self._known:
            found = list(self._in_area(area))
            numbers = [each for each in found if each.unit is not Unit.LABEL]  # a header does not count
            self._known[area] = units.mixed(numbers or found, f"a number typed in {self.places.of(area)}")
        return self._known[area]

    def _in_area(self, area: Area) -> Iterator[Measure]:
        book, pasted = self.book, self.pasted.get(area.sheet)
        for column, number in pasted.columns.items() if pasted else ():
            if pasted and area.overlaps(pasted.data.column(column)):
                measure = pasted.source.measures[number]
                first = next(book.typed_in(pasted.data.column(column)), (0, 0, None))[2]
                # A CSV without a schema has its numbers as text.
                is_number = (
                    measure.unit is Unit.LABEL and pasted.source.kinds[number] == "other" and type(first) is float
                )
                yield replace(measure, unit=Unit.UNTAGGED if is_number else measure.unit, home=area.sheet + 1)
        for block in book.blocks_in(area):
            if block not in self._known:
                self._known[block] = NOTHING  # for a running total, which refers to itself
                self._known[block] = self.of(tree_of(book, block), block)
            yield self._known[block]
        typed = {value for *_, value in typed_outside_data(book, pasted.data if pasted else None, area)}
        yield from map(_of_value, sorted(typed, key=str))

    def of(self, node: Node, block: Block) -> Measure:
        if isinstance(node, Literal):
            return _of_value(node.value)
        if isinstance(node, Ref):
            return self.of_area(node.over(0, block.lanes[-1]))
        if not isinstance(node, Call):
            return Measure(Unit.UNTAGGED)
        if (node, block) not in self._known:
            self._known[node, block] = self._of_call(node, block)
        return self._known[node, block]

    def _of_call(self, node: Call, block: Block) -> Measure:
        name, args, piece = node.name, node.args, f"a number that {self.places.of_formula(block, 0)} mixes with money"

        def of(*nodes: Node) -> list[Measure]:
            return [self.of(each, block) for each in nodes]

        if name in COMPARISONS or name in TESTS or name in ("AND", "OR", "XOR"):
            return SIGN
        if name in COUNTS:
            return Measure(Unit.COUNT, None, True, True)
        if name in LABELS or name in ("&", "MATCH", "XMATCH") or not args:
            return Measure(Unit.LABEL)
        if name in ROUNDINGS or name in (NEGATION, "ABS", "N"):
            return self.of(args[0], block)
        if name in LOOKUPS:
            return replace(units.mixed(of(*results_of(node)), piece), home=None)
        if name in CHOICES:
            return units.mixed(of(*branches_of(node)), piece)
        match name:
            case "+" | "-":
                return NOTHING if name == "-" and args[0] == args[1] else units.mixed(of(*args), piece)
            case "MIN" | "MAX":
                return units.mixed(of(*args), piece)
            case "*":
                return units.product(*of(*args))
            case "/" | "%":
                top, bottom = of(*args, literal(100.0))[:2]
                # Whatever is divided by money, and is not itself from the rows, is an amount once money multiplies it.
                is_typed = bottom.unit is Unit.MONEY and top.unit in (Unit.SIGN, Unit.LABEL)
                return units.quotient(replace(top, unit=Unit.LITERAL) if is_typed else top, bottom, piece)
            case "SUM" | "AVERAGE" | "SUMIFS" | "AVERAGEIFS" | "SUMPRODUCT":
                added = [product_of(args)] if name == "SUMPRODUCT" else args[:1] if name.endswith("IFS") else args
                whole = units.mixed(of(*added), piece)
                is_total = name.startswith("SUM") and whole.unit is not Unit.LITERAL and whole.unit is not Unit.NOTHING
                unit = Unit.COUNT if whole.unit is Unit.SIGN else whole.unit
                return replace(whole, unit=unit, home=None, is_total=is_total, is_aggregated=True)
        return replace(units.mixed(of(*args), piece), home=None)


def product_of(factors: tuple[Node, ...]) -> Node:
    """Returns what SUMPRODUCT adds up. It takes as 0 whatever is not a number."""
    first, *others = (call("N", each) for each in factors)
    for each in others:
        first = call("*", first, each)
    return first


def results_of(lookup: Call) -> list[Node]:
    """Returns the ranges from which a lookup can take its value."""
    match lookup.name, lookup.args:
        case "VLOOKUP" | "HLOOKUP", (_, Ref() as table, which, *_):
            number = which.value if isinstance(which, Literal) else None
            side = "left" if lookup.name == "VLOOKUP" else "top"
            if type(number) is not float:
                return [Ref(table.area._replace(**{side: getattr(table.area, side) + 1}), table.moves)]
            return [Ref(table.area.part(*((0, int(number)) if side == "left" else (int(number), 0))), table.moves)]
        case "INDEX", (Ref() as table, _, Literal(value=float(number))) if number:
            return [Ref(table.area.part(0, int(number)), table.moves)]
        case "XLOOKUP", (_, _, found, *_):
            return [found, lookup.arg(3, ZERO)]
    return [
        lookup.args[0 if lookup.name == "INDEX" else min(len(lookup.args), 3 if lookup.name == "LOOKUP" else 2) - 1]
    ]


def _of_value(value: Value) -> Measure:
    number = float(value) if isinstance(value, bool) else number_in(value or 0.0)
    return Measure(Unit.LABEL) if number is None else units.of_number(number)
