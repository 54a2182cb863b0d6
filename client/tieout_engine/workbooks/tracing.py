"""Follows an output back to the data in one pass over its formulas' terms, as reverse-mode differentiation does."""

import math
from collections import Counter
from dataclasses import dataclass, field

from tieout_engine.units import Unit, is_scale
from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Block
from tieout_engine.workbooks.faults import Kind, mark
from tieout_engine.workbooks.runs import Amounts
from tieout_engine.workbooks.shapes import CellFault
from tieout_engine.workbooks.splitting import LARGEST_SCALE, Splitter
from tieout_engine.workbooks.terms import ROUNDING, Ratio, Terms, Typed
from tieout_engine.workbooks.trees import Node, Ref, call

MAX_RATIOS = 50


@dataclass
class Traced:
    """Holds an output, or a side of a ratio, with every formula on the way multiplied out."""

    expression: Node
    terms: Terms = field(default_factory=Terms)
    # In how many cells each of its other terms was met.
    counts: Counter[object] = field(default_factory=Counter)

    def amounts(self, value: float) -> Amounts:
        rest, gross = self.terms.rest, self.terms.gross + abs(value)
        decimals = max(13 - int(math.log10(max(gross, 1e-3))), 4)  # any more are floating point's noise
        typed = dict[str, tuple[float, int]]()
        for each in (each for each in rest if isinstance(each, Typed)):
            amount, count = typed.get(each.name, (0, 0))
            typed[each.name] = round(amount + rest[each], decimals), count + self.counts[each]
        ratios = sum(amount for each, amount in rest.items() if isinstance(each, Ratio))
        return Amounts(value, gross, round(rest.get(ROUNDING, 0), decimals), ratios, typed)


def trace(splitter: Splitter, cell: Area) -> list[Traced]:
    """Returns an output, followed by its numerator and its denominator if it has a ratio in it."""
    whole = _traced(splitter, Ref(cell), [splitter.of_expression(Ref(cell), cell)])
    ratios = [each for each in whole.terms.rest if isinstance(each, Ratio) and each.sides]
    has_rate = any(isinstance(each, Ratio) and not each.is_money for each in whole.terms.rest)
    if has_rate and (whole.terms.data or splitter.measures.of_area(cell).unit is Unit.MONEY):
        return _stopped(splitter, whole, cell, "adds a ratio to amounts, so a part of it is in no row.")
    if not ratios:
        return [whole]
    if len(ratios) > MAX_RATIOS:
        return _stopped(splitter, whole, cell, f"adds up more than {MAX_RATIOS} ratios, which Tieout cannot follow.")
    values = splitter.calculation.evaluate([call("/", *each.sides) for each in ratios])
    scales = (abs(whole.terms.rest[each] / value) for each, value in zip(ratios, values, strict=True) if value)  # type: ignore[operator]
    if any(each > LARGEST_SCALE for each in scales):
        return _stopped(splitter, whole, cell, "multiplies a ratio by so much that it may be a typed amount.")
    parts = [whole]
    for side in (0, 1):
        roots = [splitter.of_expression(each.sides[side], each.cell) for each in ratios]
        parts.append(_traced(splitter, call("SUM", *(each.sides[side] for each in ratios)), roots))
        if any(isinstance(each, Ratio) for each in parts[-1].terms.rest):
            return _stopped(splitter, whole, cell, "is a ratio of ratios, which Tieout cannot follow.")
    if _is_typed_divisor(parts[1].terms, parts[2].terms):
        return _stopped(splitter, whole, cell, "divides rows by a fraction of themselves, which leaves a typed amount.")
    return parts


def _is_typed_divisor(top: Terms, bottom: Terms) -> bool:
    """Returns whether a ratio is as `a/(a/5000)` is: the same whatever the rows hold, and no ratio's scale."""
    if not top.data or top.data.keys() != bottom.data.keys() or max(map(abs, bottom.data.values())) >= 1:
        return False
    first, *others = (weight / bottom.data[datum] for datum, weight in top.data.items())
    return not is_scale(abs(first)) and all(math.isclose(first, each) for each in others)


def _stopped(splitter: Splitter, whole: Traced, cell: Area, predicate: str) -> list[Traced]:
    fault: CellFault = mark(splitter.book, cell, Kind.NOT_FOLLOWED, predicate).fault
    whole.terms.rest[fault] = 0
    return [whole]


def _traced(splitter: Splitter, expression: Node, roots: list[Terms]) -> Traced:
    """Passes each formula's weight on once all of its readers have given theirs."""

    def terms_of(inner: tuple[Block, int] | Terms) -> Terms:
        return inner if isinstance(inner, Terms) else splitter.of_block(inner[0])[inner[1]]

    readers, weights, waiting = dict[Terms, int](), dict[Terms, float](), list(roots)
    while waiting:
        for each in map(terms_of, waiting.pop().inner):
            if each not in readers:
                waiting.append(each)
            readers[each] = readers.get(each, 0) + 1
    traced, ready = Traced(expression), [(each, 1.0) for each in roots]
    whole, data = traced.terms, traced.terms.data
    while ready:
        terms, weight = ready.pop()
        whole.gross += abs(weight) * terms.gross
        for datum, own in terms.data.items():
            data[datum] = data.get(datum, 0) + weight * own
        for other, amount in terms.rest.items():
            whole.rest[other] = whole.rest.get(other, 0) + weight * amount
            traced.counts[other] += 1
        for inner, own in terms.inner.items():
            each = terms_of(inner)
            weights[each] = weights.get(each, 0) + weight * own
            readers[each] -= 1
            if not readers[each]:
                ready.append((each, weights.pop(each)))
    # A row that was added and taken away again has no part in it.
    smallest = 1e-14 * max(map(abs, data.values()), default=0)
    whole.data = {datum: weight for datum, weight in data.items() if abs(weight) > smallest}
    return traced
