"""Finds the linear equations in a formula, and the totals that they state."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

from lineage_app.formats.formulas.trees import Call, Item, Literal, Node, Period, items_in

# Each item's multiplier, by its code. The constant is under "".
Terms = dict[str, Fraction]


class _NotLinear(Exception):
    pass


def equations_in(node: Node) -> Iterator[tuple[str, Terms]]:
    """Yields each equation that a condition sets among this period's own items, as its total, if any, and its terms.

    `X = A + B - C` and `Abs(X - A - B + C) <= 1000` both give X, with 1 for A and B, and -1 for C and X.
    """
    match node:
        case Call("and", conditions):
            for condition in conditions:
                yield from equations_in(condition)
        case Call("<" | "<=" | "=", (Call("abs", (difference,)), Literal(Fraction() as limit))) | Call(
            ">" | ">=", (Literal(Fraction() as limit), Call("abs", (difference,)))
        ) if node.name != "=" or not limit:
            yield from _solved(difference)
        case Call("=", (left, right)):
            sides = [side for side in (left, right) if items_in(side)]
            yield from _solved(sides[0] if len(sides) == 1 else Call("+", (left, Call("-", (right,), 0)), 0))


def _solved(difference: Node) -> Iterator[tuple[str, Terms]]:
    try:
        terms = {code: times for code, times in _terms(difference).items() if code and times}
    except _NotLinear:
        return
    if len(terms) > 1:
        own = terms.get(total := _total_of(difference, terms), 0)
        yield (total, {code: -times * own for code, times in terms.items()}) if abs(own) == 1 else ("", terms)


def _total_of(difference: Node, terms: Terms) -> str:
    """Returns the item that stands alone on one side. In a row of terms, that is X in `X - A…` and in `A + B… - X`."""
    if not (isinstance(difference, Call) and difference.name in ("+", "sum")):
        return ""
    sides = [items_in(each) for each in difference.arguments if items_in(each)]
    first, last = sides[0], sides[-1]
    is_opposed = len(sides) > 1 and terms.get(first[0].code, 0) * terms.get(sides[1][0].code, 0) < 0
    if len(first) == 1 and abs(terms.get(first[0].code, 0)) == 1 and (len(sides) == 2 or is_opposed):
        return first[0].code
    return last[0].code if len(last) == 1 else ""


def _terms(node: Node) -> Terms:
    match node:
        case Item("", code, period, entity="") if code and period == Period():
            return {code: Fraction(1)}
        case Literal(Fraction() as constant):
            return {"": constant}
        case Call("existingof", (item, Literal(0))):
            return _terms(item)
        case Call("-", (operand,)):
            return {code: -times for code, times in _terms(operand).items()}
        case Call("/", (Literal(Fraction() as divisor),)) if divisor:
            return {"": 1 / divisor}
        case Call("+" | "sum", parts):
            added: Terms = defaultdict(Fraction)
            for code, times in (term for part in parts for term in _terms(part).items()):
                added[code] += times
            return added
        case Call("*", (left, right)):
            constant_terms, others = sorted([_terms(left), _terms(right)], key=any)
            if not any(constant_terms):
                return {code: times * constant_terms[""] for code, times in others.items()}
    raise _NotLinear
