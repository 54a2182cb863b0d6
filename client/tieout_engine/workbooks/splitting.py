"""Takes a formula apart into terms, by a rule for each operator and function.

A formula that is filled down is taken apart once, for all of its lanes together. Whatever value is needed on the way,
such as a condition's or a lookup's position, comes from the library.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from tieout_engine.text import ONE_OF_SEVERAL
from tieout_engine.units import Unit, is_ratio, is_scale
from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Block, Error, Value, as_operand
from tieout_engine.workbooks.calculation import NOT_AVAILABLE, Calculation
from tieout_engine.workbooks.faults import Kind, mark
from tieout_engine.workbooks.functions import LOOKUPS, ROUNDINGS
from tieout_engine.workbooks.lookups import areas_of
from tieout_engine.workbooks.lowering import first_element, size_of
from tieout_engine.workbooks.measures import Measures, product_of
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.ranges import Ranges
from tieout_engine.workbooks.terms import ROUNDING, Assumed, InRate, Ratio, Terms, Typed, add_weight
from tieout_engine.workbooks.trees import (
    FALSE,
    NEGATION,
    ZERO,
    Call,
    Literal,
    Node,
    Ref,
    call,
    in_lane,
    literal,
    written,
)

# A weight for each of some lanes.
Lanes = dict[int, float]
# A percentage for each day of a year. A ratio that is multiplied by more shares out an amount.
LARGEST_SCALE = 36_600.01
_TAG_IT = "If one of its columns is money, tag that `amount`."


class Splitter:
    def __init__(self, calculation: Calculation, measures: Measures, *, knows_units: bool) -> None:
        self.calculation, self.measures, self.knows_units = calculation, measures, knows_units
        self.book, self.places, self.ranges = calculation.book, measures.places, Ranges(calculation, measures)
        self.of_block = cache(self._of_block)

    def _of_block(self, block: Block) -> list[Terms]:
        values = self.calculation.values_in(block.area)
        terms = [Terms(gross=abs(each) if type(each) is float else 0) for each in values]
        lanes = {lane: 1.0 for lane, value in enumerate(values) if as_operand(value) is not None}
        _Formula(self, block, terms.__getitem__).follow(tree_of(self.book, block), lanes)
        return terms

    def of_expression(self, node: Node, cell: Area) -> Terms:
        """Returns the terms of an expression with fixed references, as if it were the formula of a cell."""
        terms, block = Terms(), Block(cell.sheet, cell.left, cell.top, cell.top)
        _Formula(self, block, lambda _: terms).follow(node, {0: 1.0})
        return terms


class _Formula:
    """Follows one block's formula. For an array within a formula, the lanes are its rows, and all go to that cell."""

    def __init__(
        self,
        splitter: Splitter,
        block: Block,
        terms: Callable[[int], Terms],
        host: "tuple[_Formula, int] | None" = None,
    ) -> None:
        self.splitter, self.block, self.terms, self.host = splitter, block, terms, host
        self.ranges, self.values = splitter.ranges, cache(self._values)

    def _values(self, node: Node) -> list[Value]:
        if isinstance(node, Call) and node.name == "N":
            return [each if type(each) in (float, bool) else 0.0 for each in self.values(node.args[0])]
        if isinstance(node, Call) and node.name == "*" and self.host:  # its factors may be under N
            pairs = zip(*(map(as_operand, self.values(each)) for each in node.args), strict=True)
            return [None if left is None or right is None else left * right for left, right in pairs]
        return self.splitter.calculation.in_lanes(node, self.block.lanes)

    def numbers(self, node: Node, lanes: Iterable[int]) -> Iterator[tuple[int, float]]:
        values = self.values(node)
        return ((lane, as_operand(values[lane]) or 0.0) for lane in lanes)

    def unit(self, node: Node) -> Unit:
        return self.splitter.measures.of(node, self.block).unit

    def follow(self, node: Node, lanes: Lanes, *, is_summed: bool = False) -> None:
        if not lanes:
            return
        if not isinstance(node, Call | Ref):
            self._constant(node, lanes)
        elif isinstance(node, Ref) or node.name in LOOKUPS:
            self._cells(node, lanes, is_summed)
        elif self.unit(node) is Unit.SIGN and self._counts_rows(node, lanes):
            return
        elif node.name in ROUNDINGS:
            self._rounded(node, lanes)
        elif rule := _RULES.get(node.name):
            rule(self, node, lanes)
        elif self.unit(node) in (Unit.NOTHING, Unit.SIGN, Unit.LITERAL):
            self._constant(node, lanes)
        else:
            self._stop(lanes, f"takes an amount through {node.name}, which Tieout cannot follow.")

    def _place(self, lane: int) -> tuple[Block, int]:
        return self.host[0]._place(self.host[1]) if self.host else (self.block, lane)

    def _stop(self, lanes: Iterable[int], predicate: str) -> None:
        for lane in lanes:
            block, own = self._place(lane)
            self.terms(lane).rest[mark(self.splitter.book, block.cell(own), Kind.NOT_FOLLOWED, predicate).fault] = 0

    def _constant(self, node: Node, lanes: Lanes, advice: str = "") -> None:
        places, known = self.splitter.places, dict[object, Typed]()
        for lane, amount in self.numbers(node, lanes):
            if amount:
                block, own = self._place(lane)
                if (place := places.of_formula(block, own)) not in known:
                    text = written(
                        node, lambda ref: places.of_ref(ref, self.block.top if self.block.lanes[1:] else None)
                    )
                    known[place] = Typed(f"{text[:500]} in {place}", places.book.address(block.cell(own)), advice)
                add_weight(self.terms(lane).rest, known[place], lanes[lane] * amount)

    def _cells(self, node: Ref | Call, lanes: Lanes, is_summed: bool) -> None:
        if isinstance(node, Ref) and node.area.is_cell and node.moves[0] and node.moves[2]:  # most lanes, quickly
            sheet, top, column = node.area[:3]
            for lane, weight in lanes.items():
                self.ranges.add(self.terms(lane), sheet, top + lane, column, weight, is_summed=is_summed)
            return
        areas, missing = areas_of(node, self.values), {}
        for lane, weight in lanes.items():
            if (area := areas(lane)) is None:
                missing[lane] = weight
            elif area.is_cell:
                self.ranges.add(self.terms(lane), *area[:3], weight, is_summed=is_summed)
            elif is_summed:
                add_weight(self.terms(lane).inner, self.ranges.of_range(area, (), ""), weight)
            else:
                self._stop([lane], "uses a range where Tieout expects one cell.")
        if isinstance(node, Call) and node.name == "XLOOKUP" and node.args[3:]:
            self.follow(node.args[3], missing)
        elif isinstance(node, Call):
            self._stop(missing, f"has a {node.name} that Tieout cannot follow.")

    def _counts_rows(self, node: Node, lanes: Lanes) -> bool:
        """Takes a condition that is added up, as 1 or 0 for each row of the data, as a count of those rows."""
        met = {lane: value for lane, value in self.numbers(node, lanes) if value}
        rows = {lane: row for lane in met if (row := self.ranges.row_in(node, lane))}
        if len(rows) < len(met):
            return False
        for lane, row in rows.items():
            add_weight(self.terms(lane).data, row, lanes[lane] * met[lane])
        return True

    def _added(self, node: Call, lanes: Lanes) -> None:
        whole = self.unit(node)
        for n, addend in enumerate(node.args):
            signed = _times(lanes, -1) if n and node.name == "-" else lanes
            if whole is Unit.MONEY and Unit.SIGN <= self.unit(addend) <= Unit.COUNT and isinstance(addend, Call):
                self._constant(addend, signed)
            elif whole in (Unit.RATE, Unit.LITERAL) and addend in _WHOLES and self.unit(node.args[1 - n]) is Unit.RATE:
                self._ratio(addend, signed)  # as in a rate of growth
            else:
                self.follow(addend, signed)

    def _product(self, node: Call, lanes: Lanes) -> None:
        left, right = (self.splitter.measures.of(each, self.block) for each in node.args)
        if min(left.unit, right.unit) >= Unit.SQUARED:
            predicate = "multiplies two amounts. Work out the share first, as in a*(b/c), or untag a column of rates."
            self._stop(lanes, predicate)
            return
        if left.unit is right.unit is Unit.UNTAGGED and (left.home is None or left.home != right.home):
            self._stop(lanes, f"multiplies two numbers, either of which could be the money. {_TAG_IT}")
            return
        carrier, factor = node.args if left.unit >= right.unit else node.args[::-1]
        if self.unit(carrier) is Unit.LITERAL and self.unit(factor) is Unit.RATE:
            carrier, factor = factor, carrier
        factors = {lane: each for lane, each in self.numbers(factor, lanes) if each}
        self._scaled(node, carrier, factor, lanes, factors)

    def _quotient(self, node: Call, lanes: Lanes) -> None:
        top, bottom = (*node.args, literal(100.0))[:2]
        divisor = self.splitter.measures.of(bottom, self.block)
        is_typed = divisor.unit in (Unit.SIGN, Unit.LITERAL)
        if is_ratio(divisor) or not (is_typed or self.unit(top) >= Unit.LITERAL):
            whole = self.splitter.measures.of(node, self.block)
            is_amount = whole.unit is Unit.RATE and (whole.has_odd_scale or whole.scale > LARGEST_SCALE)
            (self._constant if is_amount else self._ratio)(node, lanes)
            return
        self._scaled(node, top, bottom, lanes, {lane: 1 / each for lane, each in self.numbers(bottom, lanes) if each})

    def _scaled(self, node: Call, carrier: Node, factor: Node, lanes: Lanes, factors: Lanes) -> None:
        """Follows the side that carries the amount. A typed number that is too large to scale that is the amount."""
        unit, typed = self.unit(carrier), dict[int, float]()
        is_money = unit in (Unit.LITERAL, Unit.SQUARED, Unit.MONEY)
        if self.unit(factor) is Unit.LITERAL and not is_money and (self.splitter.knows_units or unit < Unit.LITERAL):
            sizes = ((lane, abs(each)) for lane, each in factors.items() if abs(each) > 1)
            typed = {lane: lanes[lane] for lane, size in sizes if not (unit is Unit.RATE and is_scale(size))}
            self._constant(node, typed, _TAG_IT if unit is Unit.UNTAGGED else "")
        if mixed_in := self.splitter.measures.of(factor, self.block).typed:
            for lane in lanes:
                self.terms(lane).rest[InRate(mixed_in)] = 0
        self.follow(carrier, {lane: lanes[lane] * each for lane, each in factors.items() if lane not in typed})

    def _ratio(self, node: Node, lanes: Lanes) -> None:
        for lane, value in self.numbers(node, lanes):
            block, own = self._place(lane)
            sides = tuple(in_lane(each, lane) for each in node.args) if isinstance(node, Call) else ()
            ratio = Ratio(sides, block.cell(own), self.unit(node) >= Unit.UNTAGGED)
            add_weight(self.terms(lane).rest, ratio, lanes[lane] * value)

    def _rounded(self, node: Call, lanes: Lanes) -> None:
        exact, lost = dict(self.numbers(node.args[0], lanes)), dict[int, float]()
        for lane, rounded in self.numbers(node, lanes):
            # Rounding up can make an amount out of next to nothing.
            if abs(rounded) > 2 * abs(exact[lane]) * (1 + 1e-9):
                lost[lane] = lanes[lane]
            else:
                add_weight(self.terms(lane).rest, ROUNDING, lanes[lane] * (rounded - exact[lane]))
        self._constant(call("-", node, node.args[0]), lost)
        self.follow(node.args[0], lanes)

    def _absolute(self, node: Call, lanes: Lanes) -> None:
        self.follow(
            node.args[0], {n: lanes[n] * (-1 if each < 0 else 1) for n, each in self.numbers(node.args[0], lanes)}
        )

    def _either(self, lanes: Lanes, is_first: Callable[[int], object], first: Node, second: Node) -> None:
        taken = {lane: weight for lane, weight in lanes.items() if is_first(lane)}
        self.follow(first, taken)
        self.follow(second, {lane: weight for lane, weight in lanes.items() if lane not in taken})

    def _choice(self, node: Call, lanes: Lanes) -> None:
        match node.name, node.args:
            case "IF", (condition, *_):
                self._either(lanes, self.values(condition).__getitem__, node.arg(1, ZERO), node.arg(2, FALSE))
            case "IFERROR" | "IFNA", (tried, instead):
                values = self.values(tried)
                self._either(lanes, lambda n: not _is_caught(values[n], node.name), tried, instead)
            case "IFS", (condition, value, *rest):
                self._choice(call("IF", condition, value, call("IFS", *rest) if rest else ZERO), lanes)
            case "SWITCH", (subject, case, value, *rest):
                other = call("SWITCH", subject, *rest) if rest[1:] else [*rest, ZERO][0]
                self._choice(call("IF", call("=", subject, case), value, other), lanes)
            case "CHOOSE", (which, *options):
                chosen = dict(self.numbers(which, lanes))
                for n, option in enumerate(options, start=1):
                    self.follow(option, {lane: weight for lane, weight in lanes.items() if int(chosen[lane]) == n})

    def _sum(self, node: Call, lanes: Lanes) -> None:
        for each in [product_of(node.args)] if node.name == "SUMPRODUCT" else node.args:
            factors = node.args if node.name == "SUMPRODUCT" else (each,)
            if isinstance(each, Ref) or all(size_of(factor) == (1, 1) for factor in factors):
                self.follow(each, lanes, is_summed=True)
                continue
            for lane, weight in lanes.items():
                fixed = [in_lane(factor, lane) for factor in factors]
                rows, columns = map(max, zip(*map(size_of, fixed), strict=True))
                for column in range(columns):
                    array = Block(self.block.sheet, self.block.column, 1, rows)
                    elements = _Formula(self.splitter, array, lambda _, n=lane: self.terms(n), (self, lane))  # type: ignore[misc]
                    tree = product_of(tuple(first_element(factor, column) for factor in fixed))
                    elements.follow(tree, dict.fromkeys(array.lanes, weight))

    def _numeric(self, node: Call, lanes: Lanes) -> None:
        [inner] = node.args
        if not isinstance(inner, Ref):
            values = self.values(inner)
            lanes = {lane: weight for lane, weight in lanes.items() if type(values[lane]) in (float, bool)}
        self.follow(inner, lanes, is_summed=True)

    def _conditional(self, node: Call, lanes: Lanes) -> None:
        """Follows SUMIFS, or a count."""
        counts = {"SUMIFS": "", "COUNT": "numbers", "COUNTA": "values"}.get(node.name, "rows")
        tests = node.args[not counts :] if "IF" in node.name else ()
        tested = [
            (areas_of(area, self.values), self.values(test)) for area, test in zip(tests[::2], tests[1::2], strict=True)
        ]
        for added in node.args[:1] if tests else node.args:
            areas = areas_of(added, self.values)
            for lane, weight in lanes.items():
                found = tuple((area(lane), type(criteria[lane]), criteria[lane]) for area, criteria in tested)
                if (area := areas(lane)) and all(each and each.size == area.size for each, *_ in found):
                    add_weight(self.terms(lane).inner, self.ranges.of_range(area, found, counts), weight)  # type: ignore[arg-type]
                else:
                    self._stop([lane], f"gives {node.name} something other than ranges of one size.")

    def _average(self, node: Call, lanes: Lanes) -> None:
        args = node.args
        count = (
            call("COUNTIFS", *args[1:], args[0], literal("<>")) if node.name == "AVERAGEIFS" else call("COUNT", *args)
        )
        shares = {lane: lanes[lane] / each for lane, each in self.numbers(count, lanes) if each}
        self.follow(Call(node.name.replace("AVERAGE", "SUM"), args), shares)

    def _extreme(self, node: Call, lanes: Lanes) -> None:
        """Follows the first argument, or the first cell of a range, that has the least or the greatest value."""
        results, left = self.values(node), dict(lanes)
        for each in node.args:
            if not isinstance(each, Ref):
                if size_of(each) != (1, 1):
                    self._stop(left, f"takes the {node.name} of an array, which Tieout cannot follow.")
                    return
                chosen = {
                    lane: left.pop(lane) for lane, value in self.numbers(each, list(left)) if value == results[lane]
                }
                self.follow(each, chosen)
                continue
            for lane in list(left):
                values = self.splitter.calculation.values_in(area := each.at(lane))
                if equal := [n for n, value in enumerate(values) if value == results[lane] and type(value) is float]:
                    column, row = divmod(equal[0], area.size[0])
                    cell = area.part(row + 1, column + 1)
                    self.ranges.add(self.terms(lane), *cell[:3], left.pop(lane), is_summed=True)
                    self.terms(lane).rest.update({Assumed(ONE_OF_SEVERAL): 0} if equal[1:] else {})


_WHOLES = (Literal("1"), Literal("100"))
_RULES: dict[str, Callable[[_Formula, Call, Lanes], None]] = {
    **dict.fromkeys(("+", "-"), _Formula._added),
    **dict.fromkeys(("/", "%"), _Formula._quotient),
    **dict.fromkeys(("IF", "IFS", "IFERROR", "IFNA", "SWITCH", "CHOOSE"), _Formula._choice),
    **dict.fromkeys(("SUM", "SUMPRODUCT"), _Formula._sum),
    **dict.fromkeys(("SUMIFS", "COUNTIF", "COUNTIFS", "COUNT", "COUNTA", "ROWS"), _Formula._conditional),
    **dict.fromkeys(("AVERAGE", "AVERAGEIFS"), _Formula._average),
    **dict.fromkeys(("MIN", "MAX"), _Formula._extreme),
    "*": _Formula._product,
    "ABS": _Formula._absolute,
    "N": _Formula._numeric,
    "VALUE": lambda formula, node, lanes: formula.follow(node.args[0], lanes),
    NEGATION: lambda formula, node, lanes: formula.follow(node.args[0], _times(lanes, -1)),
}


def _is_caught(value: Value, function: str) -> bool:
    return isinstance(value, Error) and (function == "IFERROR" or value == NOT_AVAILABLE)


def _times(lanes: Lanes, factor: float) -> Lanes:
    return {lane: weight * factor for lane, weight in lanes.items()}
