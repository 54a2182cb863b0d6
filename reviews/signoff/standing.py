"""Works out how much of a filing is proven, explained and reviewed, and which of its lines need attention.

It reads a few plain columns for the whole form at once, since a form has thousands of lines.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, F, Q, TextChoices

from lineage_app.accounts.models import User
from reviews.examination.comments import commented_codes_for_a_page
from reviews.filings.definitions import Schedule
from reviews.filings.edits.outcomes import State as EditState
from reviews.filings.edits.queries import codes_by_state
from reviews.filings.ledger.queries import broken_codes
from reviews.filings.models import Adjustment, Filing
from reviews.proposals.models import OPEN
from reviews.signoff.queries import independent_ticks, questions_on
from reviews.signoff.schedules import ScheduleReview, reviews_of, schedule_address, schedule_digest
from tieout_engine.verdicts import Status

# A filing without schedules shows its lines on its own pages, unless it has more than these.
MAX_SHORT_FORM = 500
_TESTED, _UNPROVEN = frozenset(Status), frozenset({Status.BROKEN, Status.RECORDED})


class Concern(TextChoices):
    """A reason why a line needs attention."""

    NOT_PROVEN = "not_proven", "Not proven"
    BLANK_WITH_VALUE = "blank_with_value", "Blank with a value"
    FAILED_EDIT = "failed_edit", "Failed edit"
    LEDGER_BREAK = "ledger_break", "Ledger break"
    UNCOMMENTED = "uncommented", "Movement without a comment"
    OPEN_QUESTION = "open_question", "Open question"
    UNDECIDED = "undecided_adjustment", "Undecided adjustment"


class LineState(NamedTuple):
    status: str
    since_signing: str | None
    review_digest: str
    is_blank: bool
    has_computed: bool


class Share(NamedTuple):
    done: int
    total: int

    def __str__(self) -> str:
        return f"{self.done:,} of {self.total:,}" if self.total else ""


class Standing:
    """A filing's lines as one reader is shown them, by their codes."""

    def __init__(self, reader: User, filing: Filing) -> None:
        self.reader, self.filing = reader, filing

    @cached_property
    def lines(self) -> dict[str, LineState]:
        conditions = Q(filed=None, text=""), Q(proof__computed__isnull=False)
        flags = (ExpressionWrapper(each, BooleanField()) for each in conditions)
        rows = self.filing.lines.values_list(
            "code", "proof__status", "later_proof__status", "proof__review_digest", *flags
        )
        return {code: LineState(*state) for code, *state in rows}

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(line.status for line in self.lines.values())

    @cached_property
    def is_short(self) -> bool:
        return len(self.lines) <= MAX_SHORT_FORM and not any(each.code for each in self.filing.form.schedules)

    @cached_property
    def concerns(self) -> dict[Concern, set[str]]:
        """Returns the lines with each concern. Lines that are still being traced have none for that."""
        unproven = {
            code: line.is_blank and line.has_computed and line.status == Status.BROKEN
            for code, line in self.lines.items()
            if line.status in _UNPROVEN or line.since_signing in _UNPROVEN
        }
        undecided = Adjustment.objects.filter(line__filing=self.filing, proposal__state__in=OPEN)
        found = {
            Concern.NOT_PROVEN: {code for code, is_left_out in unproven.items() if not is_left_out},
            Concern.BLANK_WITH_VALUE: {code for code, is_left_out in unproven.items() if is_left_out},
            Concern.FAILED_EDIT: self._edits[EditState.FAILED],
            Concern.LEDGER_BREAK: broken_codes(self.filing),
            Concern.UNCOMMENTED: {code for code, has_comment in self._movements.items() if not has_comment},
            Concern.OPEN_QUESTION: questions_on(self.filing).filter(answers=None).values_list("line__code", flat=True),
            Concern.UNDECIDED: undecided.values_list("line__code", flat=True),
        }
        return {concern: self.lines.keys() & codes for concern, codes in found.items()}

    @cached_property
    def needing_attention(self) -> set[str]:
        return set().union(*self.concerns.values())

    @cached_property
    def explained(self) -> dict[str, bool]:
        """Returns, for each line in a failed edit or past its threshold, whether all of that has its words."""
        wanting = self.concerns[Concern.FAILED_EDIT] | self.concerns[Concern.UNCOMMENTED]
        return dict.fromkeys([*self._movements, *self.explained_edits], True) | dict.fromkeys(wanting, False)

    @property
    def explained_edits(self) -> set[str]:
        return self._edits[EditState.EXPLAINED]

    @cached_property
    def _edits(self) -> dict[EditState, set[str]]:
        return codes_by_state(self.filing)

    @cached_property
    def _movements(self) -> Mapping[str, bool]:
        return commented_codes_for_a_page(self.reader, self.filing)

    @cached_property
    def reviewed(self) -> set[str]:
        ticks = independent_ticks().filter(line__filing=self.filing, line_digest=F("line__proof__review_digest"))
        return set(ticks.order_by().values_list("line__code", flat=True))

    @cached_property
    def unreviewed(self) -> set[str]:
        return {code for code, line in self.lines.items() if not line.is_blank} - self.reviewed

    @cached_property
    def schedules(self) -> list["ScheduleStanding"]:
        reviews = {each.code: each for each in reviews_of([self.filing])}
        return [ScheduleStanding(self, each, reviews.get(each.code)) for each in self.filing.form.schedules]

    @cached_property
    def whole(self) -> "ScheduleStanding":
        return ScheduleStanding(self, Schedule("", "", list(self.lines)), None)

    def concerns_of(self, code: str) -> list[Concern]:
        return [concern for concern, codes in self.concerns.items() if code in codes]


@dataclass(eq=False)
class ScheduleStanding:
    standing: Standing
    schedule: Schedule
    review: ScheduleReview | None

    def get_absolute_url(self) -> str:
        return schedule_address(self.standing.filing.pk, self.schedule.code)

    @property
    def title(self) -> str:
        if self.schedule.code:
            return self.schedule.title or f"Schedule {self.schedule.code}"
        return "Other lines" if len(self.standing.filing.form.schedules) > 1 else "All lines"

    @cached_property
    def _lines(self) -> dict[str, LineState]:
        return {code: self.standing.lines[code] for code in self.schedule.lines}

    @property
    def digest(self) -> str:
        return schedule_digest(self.schedule, {code: line.review_digest for code, line in self._lines.items()})

    @cached_property
    def pending(self) -> int:
        return sum(line.status == Status.PENDING for line in self._lines.values())

    @cached_property
    def proven(self) -> Share:
        tested = [line.status for line in self._lines.values() if line.status in _TESTED]
        return Share(tested.count(Status.PROVEN), len(tested))

    @cached_property
    def explained(self) -> Share:
        wanted = [self.standing.explained[code] for code in self._lines.keys() & self.standing.explained]
        return Share(sum(wanted), len(wanted))

    @cached_property
    def reviewed(self) -> Share:
        with_values = [code for code, line in self._lines.items() if not line.is_blank]
        return Share(len(self.standing.reviewed.intersection(with_values)), len(with_values))

    @cached_property
    def concerns(self) -> dict[Concern, list[str]]:
        concerns = self.standing.concerns.items()
        return {concern: [code for code in self._lines if code in codes] for concern, codes in concerns}

    @cached_property
    def needing_attention(self) -> int:
        return len(self._lines.keys() & self.standing.needing_attention)
