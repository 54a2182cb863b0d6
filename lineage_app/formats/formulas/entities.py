"""Fits a formula to one entity: it settles what the formula asks about that entity, and spreads sums over its group."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from lineage_app.formats.formulas.evaluation import Evaluator
from lineage_app.formats.formulas.functions import ENTITY, IS_PARENT, OVER_SUBSIDIARIES
from lineage_app.formats.formulas.trees import Call, Formula, Item, Literal, Node, Value, items_in
from lineage_app.formats.formulas.values import NotRun


class Filer(NamedTuple):
    """The entity whose filing a formula tests, with its own subsidiaries at the end of the period."""

    entity: str
    subsidiaries: Sequence[str]
    period_end: date

    def fit(self, formula: Formula) -> Formula:
        """Returns the formula with only the items that it reads for this entity, each as often as it is read.

        With the subsidiaries a and b, `If(Context.IsParent, cc:X = SumOfSubsidiaries(cc:X), TRUE)` becomes
        `cc:X = SumOfSubsidiaries(cc:X@a, cc:X@b)`. With none, it becomes `TRUE`.
        """
        if formula.calls.isdisjoint([ENTITY, IS_PARENT, OVER_SUBSIDIARIES]):
            return formula
        root = self._fitted(formula.root, "")
        return formula._replace(root=root, items=tuple(items_in(root)))

    def _fitted(self, node: Node, subsidiary: str) -> Node:
        if not isinstance(node, Call):
            return node._replace(entity=node.entity or subsidiary) if isinstance(node, Item) else node
        if node.name in (ENTITY, IS_PARENT):
            return Literal(self.entity if node.name == ENTITY else bool(self.subsidiaries))
        if node.name == OVER_SUBSIDIARIES:
            return node._replace(arguments=tuple(self._fitted(node.arguments[0], each) for each in self.subsidiaries))
        arguments = tuple(self._fitted(each, subsidiary) for each in node.arguments)
        if node.name == "if" and arguments[0] != node.arguments[0]:
            with suppress(NotRun):
                applies = Evaluator(_not_known_yet, self.period_end).holds(arguments[0])
                return (*arguments, Literal(False))[1 if applies else 2]
        return node._replace(arguments=arguments)


def asks_about_group(formula: Formula) -> bool:
    return not formula.calls.isdisjoint([IS_PARENT, OVER_SUBSIDIARIES])


def _not_known_yet(item: Item) -> Value:
    raise NotRun
