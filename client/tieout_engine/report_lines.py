"""Defines a report's line: what it holds, where it stands on the form, and which cell it comes from."""

import re
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from tieout_engine import money
from tieout_engine.choices import Choices
from tieout_engine.names import Name

# Where a ratio's line states no decimals, they are those filed, and at least these: 0 must not stand for 0.4.
LEAST_DECIMALS, DECIMALS_FROM_PIPELINE = 2, 6


class LineKind(Choices):
    AMOUNT = "amount"
    COUNT = "count"
    RATIO = "ratio"
    TEXT = "text"


@lru_cache(maxsize=4096)
def number_parts(number: str) -> tuple[str, ...]:
    """Returns the parts of a line's number, which sort as the form does: 9 before 13a, which equals 13.A."""
    return tuple(part.zfill(9) if part.isdigit() else part for part in re.findall(r"\d+|[^\W\d]+", number.casefold()))


def label_of(number: str, title: str, schedule: str) -> str:
    """Returns a line's number and caption. In a schedule, " > " follows each heading, and is written as a colon."""
    return f"{number} {re.sub(':? > ', ': ', title) if schedule else title}".strip()


class Place(Struct, frozen=True):
    """Holds where a line stands on the form."""

    schedule: str = ""
    number: str = ""
    form_column: str = ""
    column_title: str = ""


class Line(Struct, frozen=True):
    """Holds one item of a report. Unless it is text, it names a column of a dataset, and selects the row."""

    code: str
    title: str
    dataset: Name | None = None
    column: str = ""
    where: dict[str, str | None] = {}
    number: str = ""
    kind: LineKind = LineKind.AMOUNT
    # The line is the sum of all the rows that `where` selects.
    total: bool = False
    schedule: str = ""
    form_column: str = ""
    column_title: str = ""
    # An item can stand in more than one schedule.
    also_at: list[Place] = []
    # A ratio's precision, and what is written after a ratio or a count, such as "%".
    decimals: int | None = None
    unit: str = ""

    @property
    def places(self) -> list[Place]:
        return [Place(self.schedule, self.number, self.form_column, self.column_title), *self.also_at]

    def place_in(self, schedule: str) -> Place:
        """Returns where it stands in a schedule, or else its own place."""
        places = self.places
        return next((place for place in places if place.schedule == schedule), places[0])

    @property
    def binding(self) -> tuple[object, ...]:
        """Returns all that decides which number the line takes from a run's output."""
        return self.dataset, self.column, self.where, self.total

    def scale(self, rounding: Decimal, currency: str, filed: Decimal | None) -> money.Scale:
        """Returns how the line's numbers are rounded and written, in a filing whose amounts have this rounding."""
        if self.kind == LineKind.AMOUNT:
            return money.Scale(rounding, prefix=money.symbol_of(currency), places=2)
        suffix = self.unit if self.unit in ("", "%") else f" {self.unit}"
        return money.Scale(Decimal(1).scaleb(-self._decimals(filed)), suffix=suffix)

    def _decimals(self, filed: Decimal | None) -> int:
        if self.kind != LineKind.RATIO:
            return 0
        if self.decimals is not None:
            return self.decimals
        return DECIMALS_FROM_PIPELINE if filed is None else max(-int(filed.as_tuple().exponent), LEAST_DECIMALS)
