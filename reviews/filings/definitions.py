"""What a report defines besides its lines: its schedules, its edits and its footing rules."""

import heapq
from collections.abc import Iterable, Mapping
from decimal import Decimal

from msgspec import Struct

from lineage_app.core.batches import grouped
from tieout_engine import money
from tieout_engine.choices import Choices
from tieout_engine.report_lines import Line, Place, number_parts

MAX_LINES = 50_000
# Of a request with a whole definition, or with a filing's values.
MAX_FORM_MB = 64


class Rule(Struct, frozen=True):
    """A footing rule, by line code: the total is the sum of `plus`, less that of `minus`."""

    total: str
    plus: list[str]
    minus: list[str] = []
    tolerance: Decimal = money.ZERO

    def __str__(self) -> str:
        within = f" within {money.plain(self.tolerance)}" if self.tolerance else ""
        return f"{self.total} = {' - '.join([' + '.join(self.plus), *self.minus])}{within}"


class EditKind(Choices):
    VALIDITY = "validity"
    QUALITY = "quality"


class Edit(Struct, frozen=True):
    """A test of the filed values. A failed validity edit has to be corrected, and a quality edit can be explained."""

    id: str
    kind: EditKind
    formula: str
    message: str = ""


class Equation(Struct, frozen=True):
    """Lines that add up to zero, each with its multiplier. One of them may be the total of the others, and has -1."""

    terms: dict[str, Decimal]
    total: str = ""


class Schedule(Struct, frozen=True):
    """A part of the form, with the codes of its lines in order. Lines that name no schedule are in the one coded ""."""

    code: str
    title: str
    lines: list[str]


class Threshold(Struct, frozen=True):
    """How far a line may move from the prior period without a comment. It is for a report, a schedule or a line."""

    percent: Decimal
    # The least movement that needs a comment, for each kind of line.
    amount: Decimal = money.ZERO
    count: Decimal = money.ZERO
    ratio: Decimal = money.ZERO
    schedule: str = ""
    line: str = ""

    @property
    def scope(self) -> tuple[str, str]:
        return self.schedule, self.line

    @property
    def applies_to(self) -> str:
        return f"line {self.line}" if self.line else f"schedule {self.schedule}" if self.schedule else "the report"

    def least(self, kind: str) -> Decimal:
        return self.count if kind == "count" else self.ratio if kind == "ratio" else self.amount

    def is_passed(self, kind: str, prior: Decimal | None, value: Decimal | None) -> bool:
        """Returns whether a movement needs a comment. A line that appears or goes blank passes any percentage."""
        size = money.difference(value or money.ZERO, prior or money.ZERO).copy_abs()
        if prior == value or size < self.least(kind):
            return False
        return prior is None or value is None or size * 100 > self.percent * abs(prior)

    def in_words(self, kind: str, symbol: str = "") -> str:
        least = money.plain(self.least(kind), places=0, separators=True)
        return f"more than {money.plain(self.percent, places=0)}%" + f" and at least {symbol}{least}" * (least != "0")


class Form(Struct, frozen=True):
    """The parts of a definition that are not about one line. A filing keeps a copy."""

    schedules: list[Schedule] = []
    edits: list[Edit] = []
    thresholds: list[Threshold] = []
    # Those that the edits state, so that nobody has to parse them all to find one.
    equations: list[Equation] = []

    @property
    def titles(self) -> dict[str, str]:
        """Returns the titles of the schedules that have one, by code."""
        return {each.code: each.title for each in self.schedules if each.title}


def schedules_of(lines: Iterable[Line], titles: Mapping[str, str]) -> list[Schedule]:
    """Returns the schedules that the lines stand in: first those with a title, in that order, and then the rest."""
    places = ((place, line.code, bool(n)) for line in lines for n, place in enumerate(line.places))
    placed = grouped(places, lambda each: each[0].schedule)
    codes = dict.fromkeys([*(code for code in titles if code in placed), *placed])
    return [Schedule(code, titles.get(code, ""), _in_order(placed[code])) for code in codes]


def _in_order(placed: list[tuple[Place, str, bool]]) -> list[str]:
    """Returns a schedule's codes: its own lines as they were defined, and those from elsewhere by their numbers."""

    def by_number(each: tuple[Place, str, bool]) -> tuple[tuple[str, ...], str]:
        return number_parts(each[0].number), each[0].form_column

    own = [each for each in placed if not each[2]]
    repeated = sorted((each for each in placed if each[2]), key=by_number)
    return list(dict.fromkeys(code for _, code, _ in heapq.merge(own, repeated, key=by_number)))
