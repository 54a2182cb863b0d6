"""What a report defines besides its lines: its schedules, its edits and its footing rules."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from msgspec import Struct

from lineage_app.core.batches import grouped
from tieout_engine import money
from tieout_engine.choices import Choices
from tieout_engine.report_lines import Line

MAX_LINES = 50_000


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


class Schedule(Struct, frozen=True):
    """A part of the form, with the codes of its lines in order. Lines that name no schedule are in the one coded ""."""

    code: str
    title: str
    lines: list[str]


class Form(Struct, frozen=True):
    """The parts of a definition that are not about one line. A filing keeps a copy."""

    schedules: list[Schedule] = []
    edits: list[Edit] = []


def schedules_of(lines: Iterable[Line], titles: Mapping[str, str]) -> list[Schedule]:
    """Returns the schedules that the lines stand in: first those with a title, in that order, and then the rest."""
    placed = grouped(((place.schedule, line.code) for line in lines for place in line.places), lambda each: each[0])
    codes = dict.fromkeys([*(code for code in titles if code in placed), *placed])
    return [
        Schedule(code, titles.get(code, ""), list(dict.fromkeys(line for _, line in placed[code]))) for code in codes
    ]
