"""Works out a formula's value."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from lineage_app.formats.formulas.functions import FUNCTIONS, PERIOD_END
from lineage_app.formats.formulas.trees import Item, Literal, Node, Value
from lineage_app.formats.formulas.values import Missing, NotRun, truth


class Evaluator(NamedTuple):
    """Evaluates formulas for one filing. `value_of` gives an item's value, and raises Missing if there is none."""

    value_of: Callable[[Item], Value]
    period_end: date

    def holds(self, node: Node) -> bool:
        """Returns whether a condition is true. Raises NotRun if that depends on something that has no value."""
        return truth(self.value(node))

    def value(self, node: Node) -> Value:
        if isinstance(node, Item):
            return self.value_of(node)
        if isinstance(node, Literal):
            return node.value
        name, arguments, _ = node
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
