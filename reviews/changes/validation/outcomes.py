"""What validating a change found. Plain data, so that it can be kept and a decision can bind to it."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from django.db import models
from msgspec import Struct, field

from reviews.changes.logic import Logic
from reviews.examination.outcomes import RowFile
from tieout_engine import money
from tieout_engine.report_lines import LineKind
from tieout_engine.traces import Trace

# Release 1.0.0 measured nothing else.
_DOLLARS = money.Scale(money.CENT, prefix="$", places=2)


class Flow(NamedTuple):
    """A column edge. One that filters, joins or groups has no target, since it bears on them all."""

    dataset: str
    column: str
    how: str
    target: str


class Provenance(Struct):
    """The inputs, sources, tags and column edges of a version. Datasets are named by their `label`."""

    inputs: list[str] = []
    sources: list[str] = []
    tags: dict[str, list[str]] = {}
    flows: list[Flow] = []
    unknown: list[str] = []
    # For each dataset that has any, the other names that events have given it.
    symlinks: dict[str, list[str]] = {}

    @property
    def columns(self) -> set[str]:
        return {f"{flow.column} of {flow.dataset}" for flow in self.flows}


class Result(models.TextChoices):
    PASSED = "passed"
    ATTENTION = "attention", "Read this"
    NOT_RUN = "not_run", "Not run"
    FAILED = "failed"


class Check(Struct):
    name: str
    result: Result
    notes: list[str]


class LineImpact(Struct, omit_defaults=True, dict=True):
    """A line's computed value under two logics, on the same snapshots."""

    filing: int
    report: str
    entity: str
    period: date
    code: str
    label: str
    before: Decimal | None = None
    after: Decimal | None = None
    # Why there are no values, or no rows.
    remark: str = ""
    # The source rows that moved, by kind.
    rows: dict[str, RowFile] = {}
    kind: LineKind = LineKind.AMOUNT
    scale: money.Scale = _DOLLARS
    currency: str = money.DOLLAR

    @property
    def difference(self) -> Decimal | None:
        return None if self.before is None or self.after is None else money.difference(self.after, self.before)

    @cached_property
    def movement(self) -> Decimal | None:
        """The difference, without what comes only of adding doubles in another order."""
        return self.difference and money.without_noise(self.difference, self.before)

    @property
    def size(self) -> Decimal:
        return (self.movement or money.ZERO).copy_abs()

    @property
    def in_words(self) -> dict[str, str]:
        """Its `before`, `after`, `movement` and `size` in the line's own unit, unless it was not measured."""
        numbers = {name: getattr(self, name) for name in ("before", "after", "movement", "size")}
        return {} if self.difference is None else {name: self.scale.text(each) for name, each in numbers.items()}

    @property
    def currency_of_amount(self) -> str:
        return self.currency if self.kind == LineKind.AMOUNT else ""

    @property
    def row_count(self) -> int:
        return sum(subtotal.rows for file in self.rows.values() for subtotal in file.subtotals.values())


def most_in_each_currency(lines: Iterable[LineImpact]) -> list[LineImpact]:
    """Returns the line that moves most in each currency. Of lines that move as much, it is the first."""
    most: dict[str, LineImpact] = {}
    for line in sorted(lines, key=lambda line: -line.size):
        most.setdefault(line.currency, line)
    return [most[currency] for currency in sorted(most)]


class Impact(Struct):
    lines: list[LineImpact] = []
    # The tables that the rows are in.
    sources: Trace = field(default_factory=Trace)
    assumptions: list[str] = []
    failures: list[str] = []

    @property
    def measured(self) -> list[LineImpact]:
        return [line for line in self.lines if line.difference is not None]

    @property
    def unmeasured(self) -> list[LineImpact]:
        return [line for line in self.lines if line.difference is None]

    @property
    def moved(self) -> list[LineImpact]:
        return [line for line in self.lines if line.movement]

    @property
    def most_moved(self) -> list[LineImpact]:
        """The amount that moves most in each currency, or any one if none moves. Empty unless all were measured."""
        amounts = [line for line in self.lines if line.kind == LineKind.AMOUNT]
        if any(line.difference is None for line in amounts):
            return []
        return most_in_each_currency(line for line in amounts if line.size) or amounts[:1]

    @property
    def largest_in_words(self) -> str:
        return " and ".join(line.in_words["size"] for line in self.most_moved)

    @property
    def currency(self) -> str:
        """The currency of `largest`."""
        return next((line.currency for line in self.most_moved), money.DOLLAR)

    @property
    def largest(self) -> Decimal | None:
        """The largest movement of one amount. A sum would count totals twice.

        It is not known where a count or a ratio moves, or may, or where two currencies do. No one threshold can judge
        that.
        """
        if any(line.kind != LineKind.AMOUNT and line.movement != 0 for line in self.lines):
            return None
        return most[0].size if len(most := self.most_moved) == 1 else None


class Outcome(Struct):
    checks: list[Check]
    impact: Impact
    # The version that it is compared with, and whether that is approved.
    base: Logic | None
    is_base_approved: bool
    flows_added: list[Flow]
    flows_removed: list[Flow]
    is_replayed: bool

    @property
    def has_failed(self) -> bool:
        return any(check.result == Result.FAILED for check in self.checks)
