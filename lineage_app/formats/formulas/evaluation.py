"""Works out a formula's value."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from fractions import Fraction
from typing import NamedTuple

from lineage_app.formats.formulas.functions import FUNCTIONS, OVER_SUBSIDIARIES, PERIOD_END
from lineage_app.formats.formulas.trees import Call, Item, Literal, Node, Value, items_in
from lineage_app.formats.formulas.values import Missing, NotRun, number, truth


class Evaluator(NamedTuple):
    """Evaluates formulas for one filing. `value_of` gives an item's value, and raises Missing if there is none."""

    value_of: Callable[[Item], Value]
    period_end: date
    # Gives the unit to which an item was rounded, or zero if it is exact.
    rounding_of: Callable[[Item], Fraction] = lambda item: Fraction()

    def holds(self, node: Node) -> bool:
        """Returns whether a condition is true. Raises NotRun if that depends on something that has no value."""
        return truth(self.value(node))

    def value(self, node: Node) -> Value:
        if isinstance(node, Item):
            return self.value_of(node)
        if isinstance(node, Literal):
            return node.value
        name, arguments, _ = node
        if name in ("=", "<>") and any(item.entity for item in items_in(node)):
            return self._agree(*arguments) == (name == "=")
        if name == OVER_SUBSIDIARIES:
            if not arguments:
                raise NotRun(f"The entity has no subsidiaries on {self.period_end}.")
            name = "sum"
        if name in FUNCTIONS:
            return FUNCTIONS[name].apply([self.value(each) for each in arguments])
        if name == PERIOD_END:
            return self.period_end
        if name == "if":
            return self.value((*arguments, Literal(False))[1 if self.holds(arguments[0]) else 2])
        if name in ("and", "or"):
            return self._settled_by(name == "or", arguments)
        if name == "existingof":
            for each in arguments[:-1]:
                with suppress(Missing):
                    return self.value(each)
            return self.value(arguments[-1])
        try:
            return self.value(arguments[0]) != "" or name == "exists"
        except Missing:
            return False

    def _agree(self, left: Node, right: Node) -> bool:
        """Evaluates an equation between entities. Its sides may differ by as much as their rounding explains."""
        sides = [self.value(left), self.value(right)]
        if all(isinstance(each, Fraction) for each in sides):
            difference = abs(number(sides[0]) - number(sides[1]))
            return not difference or difference < self._rounding_in(left) + self._rounding_in(right)
        return truth(FUNCTIONS["="].apply(sides))

    def _rounding_in(self, node: Node) -> Fraction:
        """Returns how far rounding can have moved a sum or a multiple of items. Anything else counts as exact."""
        match node:
            case Item():
                return self.rounding_of(node) / 2
            case Call(name, parts) if name in ("+", "-", "sum", "abs", OVER_SUBSIDIARIES):
                return sum(map(self._rounding_in, parts), Fraction())
            case Call("existingof", (*optional, last)):
                for each in optional:
                    with suppress(Missing):
                        self.value(each)
                        return self._rounding_in(each)
                return self._rounding_in(last)
            case Call("*", factors) if len(varying := [each for each in factors if items_in(each)]) == 1:
                fixed = [self.value(each) for each in factors if each is not varying[0]]
                return abs(number(FUNCTIONS["*"].apply([self._rounding_in(varying[0]), *fixed])))
        return Fraction()

    def _settled_by(self, decisive: bool, conditions: Sequence[Node]) -> bool:
        """Evaluates And or Or. One decisive condition is enough, wherever it stands, so the others are not needed."""
        unknown = None
        for condition in conditions:
            try:
                if self.holds(condition) == decisive:
                    return decisive
            except NotRun as reason:
                unknown = unknown or reason
        if unknown:
            raise unknown
        return not decisive
