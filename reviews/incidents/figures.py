"""What a fault does to one filing. Plain data, so that it can be kept and a decision can bind to it."""

from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import Raw, Struct, json

from lineage_app.formats.tables.files import some_of
from reviews.changes.validation.outcomes import LineImpact
from tieout_engine import money
from tieout_engine.report_lines import LineKind
from tieout_engine.text import counted


class Misstatement(NamedTuple):
    """A line that the fault reached. Its impact goes from the value that was computed to the right one."""

    impact: LineImpact
    filed: Decimal | None

    @property
    def amount(self) -> Decimal | None:
        """Returns by how much the line is too high, or None if that was not measured."""
        return self.impact.movement and self.impact.movement.copy_negate()

    @property
    def changes_as_filed(self) -> bool:
        """Whether the error shows at the line's precision. It may, if the line was not filed as it was computed."""
        values = (self.impact.before or money.ZERO, self.impact.after or money.ZERO)
        return bool(self.amount) and any(
            money.to_nearest(each, self.impact.scale.step) != self.filed for each in values
        )

    def text(self, number: Decimal | None) -> str:
        return "" if number is None else self.impact.scale.text(number)


class Figures(Struct):
    lines: list[Misstatement] = []
    # Why the filing as a whole was not measured, or why its figures cannot be relied on.
    problem: str = ""
    assumptions: list[str] = []

    @property
    def summary(self) -> dict[str, Any]:
        """The fields of a `Measurement` that spare a list of filings from reading their lines."""
        amounts = (line for line in self.lines if line.amount and line.impact.kind == LineKind.AMOUNT)
        largest = max(amounts, key=lambda line: line.impact.size, default=None)
        others = [
            line.impact.code for line in self.lines if line.impact.kind != LineKind.AMOUNT and line.changes_as_filed
        ]
        return {
            "lines_reached": len(self.lines),
            "lines_misstated": sum(bool(line.amount) for line in self.lines),
            "largest": largest and largest.amount,
            "largest_code": largest.impact.code if largest else "",
            "other_kinds_changed": some_of(others) if others else "",
            "why_unmeasured": self.problem or self._unmeasured_lines(),
        }

    def _unmeasured_lines(self) -> str:
        if not (remarks := [line.impact.remark for line in self.lines if line.amount is None]):
            return ""
        first, *others = dict.fromkeys(remarks)
        more = " There are other reasons too." if others else ""
        return f"{counted(len(remarks), 'line')} could not be measured. {first}{more}"


class _EncodedLines(Struct):
    lines: list[Raw] = []


def find_line(figures_json: str, code: str) -> Misstatement | None:
    """Returns one line of encoded `Figures`, and decodes only those that mention its code."""
    mention, lines = json.encode(code), json.decode(figures_json, type=_EncodedLines).lines
    found = (json.decode(each, type=Misstatement) for each in lines if mention in bytes(each))
    return next((each for each in found if each.impact.code == code), None)
