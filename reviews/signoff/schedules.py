"""Works out where each schedule's own sign-off stands. It comes before the filing's first signature."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from django.db.models import prefetch_related_objects
from django.http import Http404
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from reviews.filings.definitions import Schedule
from reviews.filings.models import FiledLine, Filing, Report
from reviews.filings.revisions import CAN_LAPSE
from reviews.signoff.models import Assignment, Meaning, ScheduleSignoff
from tieout_engine.digests import digest_of
from tieout_engine.text import quoted

# Stands in an address for the schedule of the lines that name none.
UNNAMED = "-"


def schedule_address(filing_id: int, code: str) -> str:
    return reverse("schedule", args=[filing_id, code or UNNAMED])


def find_schedule(filing: Filing, code: str) -> Schedule:
    by_code = {each.code or UNNAMED: each for each in filing.form.schedules}
    if code not in by_code:
        raise Http404(f"Filing {filing.pk} has no schedule {quoted(code)}.")
    return by_code[code]


def schedule_digest(schedule: Schedule, review_digests: Mapping[str, str]) -> str:
    """Returns what a schedule's sign-off binds to, or "" while one of its lines is pending."""
    own = {code: review_digests[code] for code in schedule.lines}
    return digest_of(schedule.code, sorted(own.items())) if all(own.values()) else ""


@dataclass
class ScheduleReview:
    """One schedule of one filing, with the people who are to sign it off and all the sign-offs that it has had."""

    filing: Filing
    code: str
    assignment: Assignment | None
    signoffs: list[ScheduleSignoff]
    # Of its lines as they are now. It is only worked out where there are sign-offs.
    digest: str

    def get_absolute_url(self) -> str:
        return f"{schedule_address(self.filing.pk, self.code)}#schedule-sign-off"

    @property
    def in_force(self) -> dict[str, ScheduleSignoff]:
        """Returns the sign-offs that were given on the lines as they are now, by their meaning."""
        return {each.meaning: each for each in self.signoffs if each.digest == self.digest}

    @property
    def standing_signoffs(self) -> list[ScheduleSignoff]:
        return list(self.in_force.values())

    @property
    def has_lapsed(self) -> bool:
        return bool(self.signoffs and self.digest and not self.in_force)

    @property
    def is_on_the_form(self) -> bool:
        return any(each.code == self.code for each in self.filing.form.schedules)

    @property
    def next_meaning(self) -> Meaning | None:
        if self.assignment is None:
            return None
        return next((each for each in (Meaning.PREPARED, Meaning.REVIEWED) if each not in self.in_force), None)

    @property
    def next_signer(self) -> User | None:
        return self._signer(self.next_meaning) if self.next_meaning else None

    @property
    def state(self) -> str:
        if self.signoffs and not self.digest and self.is_on_the_form:
            return "pending"
        unsigned = "lapsed" if self.has_lapsed else "not signed"
        return next(reversed(self.in_force), unsigned if self.assignment else "")

    @property
    def preparer(self) -> User | None:
        return self._signer(Meaning.PREPARED)

    @property
    def reviewer(self) -> User | None:
        return self._signer(Meaning.REVIEWED)

    def _signer(self, meaning: Meaning) -> User | None:
        """Returns who gave the sign-off, or else who is to give it."""
        if signoff := self.in_force.get(meaning):
            return signoff.made_by
        if self.assignment is None:
            return None
        return self.assignment.preparer if meaning == Meaning.PREPARED else self.assignment.reviewer


def reviews_of(filings: Sequence[Filing]) -> list[ScheduleReview]:
    """Returns a review for each of the filings' schedules that has its own people, or has had a sign-off.

    A signed filing keeps its sign-offs, and is not touched by who is assigned afterwards.
    """
    reports = {filing.report_id for filing in filings}
    assigned = Assignment.objects.in_force().filter(report__among=reports).select_related("preparer", "reviewer")
    on_report = grouped(assigned, attrgetter("report_id"))
    signoffs = ScheduleSignoff.objects.filter(filing__among=[each.pk for each in filings]).select_related("made_by")
    on_filing = grouped(signoffs, attrgetter("filing_id"))
    lines = FiledLine.objects.filter(filing__among=on_filing).order_by()
    digests: dict[int, dict[str, str]] = defaultdict(dict)
    for pk, code, digest in lines.values_list("filing", "code", "proof__review_digest"):
        digests[pk][code] = digest
    filings = [each for each in filings if on_filing[each.pk] or on_report[each.report_id]]
    prefetch_related_objects(filings, "form_document")
    found = []
    for filing in filings:
        people = {} if filing.progress.signed_as else {each.schedule: each for each in on_report[filing.report_id]}
        given = grouped(on_filing[filing.pk], attrgetter("schedule"))
        schedules = {each.code: each for each in filing.form.schedules} if filing.form_document else {}
        for code in (code for code in schedules | people if code in people or code in given):
            digest = schedule_digest(schedules[code], digests[filing.pk]) if given[code] and code in schedules else ""
            found.append(ScheduleReview(filing, code, people.get(code), given[code], digest))
    return found


class People(NamedTuple):
    schedule: str
    title: str
    lines: int
    assignment: Assignment | None


def people_of(report: Report) -> list[People]:
    """Returns the report's schedules with who is assigned to each, and then any that has people and has left it."""
    assigned = {each.schedule: each for each in report.assignments.in_force().select_related("preparer", "reviewer")}
    named = [each for each in report.form.schedules if each.code]
    found = [People(each.code, each.title, len(each.lines), assigned.pop(each.code, None)) for each in named]
    return found + [People(code, "", 0, each) for code, each in assigned.items()]


def review_of(filing: Filing, schedule: Schedule) -> ScheduleReview | None:
    return next((each for each in reviews_of([filing]) if each.code == schedule.code), None)


def signoffs_in_force(filing: Filing) -> list[ScheduleSignoff]:
    return [signoff for review in reviews_of([filing]) for signoff in review.standing_signoffs]


def _signoffs_that_hold(reader: User, filing: Filing) -> dict[str, bool]:
    return {review.code: bool(review.in_force) for review in reviews_of([filing]) if review.signoffs}


CAN_LAPSE["sign-offs of schedules"] = _signoffs_that_hold
