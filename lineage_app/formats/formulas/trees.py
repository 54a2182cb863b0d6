"""The parts of a parsed formula."""

import calendar
from datetime import date
from fractions import Fraction
from typing import NamedTuple

Value = Fraction | str | bool | date


class Period(NamedTuple):
    """A period as a formula names it: some months back, and then perhaps the end of a month in that year."""

    months_back: int = 0
    end_of_month: int = 0

    def end(self, current: date) -> date:
        """Returns its last day, for a filing whose period ends on `current`. A month's end stays a month's end."""
        year, month = divmod(max(current.year * 12 + current.month - 1 - self.months_back, 12), 12)
        last = calendar.monthrange(year, month := self.end_of_month or month + 1)[1]
        is_last = self.end_of_month or current.day == calendar.monthrange(current.year, current.month)[1]
        return date(year, month, last if is_last else min(current.day, last))


class Item(NamedTuple):
    """A reference to a filed value, such as `cc:RCON2170[-P1Q]` or `cc:RCON2170@bank_002`."""

    # Another report's short name, or empty for the edit's own report.
    report: str
    code: str
    period: Period
    # Where it stands in the formula's text.
    start: int
    stop: int
    # The code of the entity that filed it, or empty for the edit's own.
    entity: str = ""


class Literal(NamedTuple):
    value: Value


class Call(NamedTuple):
    """A function or an operator, named in lower case, with its arguments."""

    name: str
    arguments: tuple["Node", ...]
    depth: int


Node = Item | Literal | Call


class Formula(NamedTuple):
    text: str
    root: Node
    # In the order in which they are written.
    items: tuple[Item, ...]
    # The names of the functions and operators in it.
    calls: frozenset[str]


def calls_in(node: Node) -> frozenset[str]:
    return frozenset([node.name]).union(*map(calls_in, node.arguments)) if isinstance(node, Call) else frozenset()


def items_in(node: Node) -> list[Item]:
    if isinstance(node, Call):
        return [item for argument in node.arguments for item in items_in(argument)]
    return [node] if isinstance(node, Item) else []
