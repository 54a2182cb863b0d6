from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from django.db.models import Max, Q, QuerySet

from lineage_app.common.text import counted, shortened
from lineage_app.findings.models import Finding
from lineage_app.findings.models import State as FindingState
from lineage_app.replays.reviewing import REVIEW_RUN
from lineage_app.rows.verdicts import Status
from lineage_app.work.models import Work
from reviews.changes.enforcing import CHECK_RUN
from reviews.changes.references import REVIEW_REFERENCE
from reviews.filings.findings import findings_on, runs_since_signing
from reviews.filings.models import Adjustment, Filing
from reviews.filings.queries import is_superseded
from reviews.filings.tracing import TRACE_FILING
from reviews.proposals.models import OPEN, Policy, State
from reviews.signoff.digests import line_digests
from reviews.signoff.models import Meaning, Question, Tick, Waiver


class Blocker(NamedTuple):
    what: str
    why: str
    address: str = ""
    # It goes by itself, once the work in the background is done.
    is_passing: bool = False


def next_meaning(filing: Filing) -> Meaning | None:
    signed = set(filing.signatures.values_list("meaning", flat=True))
    return next((meaning for meaning in Meaning if meaning not in signed), None)


def due_on(filing: Filing, policy: Policy) -> date:
    days = timedelta(days=policy.days_to_file)
    return min(filing.period, date.max - days) + days


def blockers(filing: Filing) -> list[Blocker]:
    """All that stands between the filing and its next signature."""
    if is_superseded(filing):
        return [Blocker("Replaced", "A later filing of this report, entity and period has taken its place.")]
    return [*_work(filing), *_findings(filing), *_adjustments(filing), *_questions(filing), *_unticked(filing)]


def _work(filing: Filing) -> Iterator[Blocker]:
    """No finding is no comfort until the checks that would raise one have run."""
    runs = runs_since_signing(filing).union(filing.filing_runs.values_list("run", flat=True))
    is_its_own = Q(kind=TRACE_FILING, key=str(filing.pk)) | Q(kind=REVIEW_REFERENCE)
    is_its_own |= Q(kind__in=[REVIEW_RUN, CHECK_RUN], key__in=list(map(str, runs)))
    # In one statement, since work begets work and two could each miss it.
    if Work.objects.filter(is_its_own).exists() or filing.lines.filter(proof__status=Status.PENDING).exists():
        yield Blocker("Still being tested", "Its lines are being traced, or its runs checked.", is_passing=True)


def _findings(filing: Filing) -> Iterator[Blocker]:
    blocking = Finding.objects.filter(state=FindingState.OPEN, blocks_while_open=True).order_by("kind", "pk")
    for finding in findings_on(filing, blocking):
        what = f"{finding.get_kind_display()}: {shortened(finding.subject, 200)}"
        yield Blocker(what, finding.message, finding.get_absolute_url())


def _adjustments(filing: Filing) -> Iterator[Blocker]:
    for each in Adjustment.objects.filter(line__filing=filing, proposal__state__in=OPEN).select_related("proposal"):
        yield Blocker(f"{each} is undecided", each.proposal.title, each.proposal.get_absolute_url())


def _questions(filing: Filing) -> Iterator[Blocker]:
    for each in unanswered().filter(line__filing=filing):
        what = f"{each.made_by} has a question on {each.line.label}"
        yield Blocker(what, shortened(each.text, 300), each.get_absolute_url())


def _unticked(filing: Filing) -> Iterator[Blocker]:
    if Policy.current().requires_line_review and next_meaning(filing) == Meaning.REVIEWED:
        digests = line_digests(filing)
        if left := len(digests.keys() - ticks_on(filing, digests).keys()):
            yield Blocker(f"{counted(left, 'line')} left to review", "The policy asks for a tick on every line.")


def unanswered() -> QuerySet[Question]:
    return Question.objects.filter(answers=None).select_related("line__filing", "made_by")


def ticks_on(filing: Filing, digests: dict[str, str]) -> dict[str, Tick]:
    """By line code, the last tick on the line as it stands."""
    ticks = Tick.objects.filter(line__filing=filing).select_related("line", "made_by")
    return {tick.line.code: tick for tick in ticks if tick.line_digest == digests.get(tick.line.code)}


def waivers_in_force(findings: QuerySet[Finding]) -> QuerySet[Waiver]:
    """A finding that was waived, changed and was waived again has two. The later one counts."""
    approved = Waiver.objects.filter(
        finding__in=findings.filter(state=FindingState.WAIVED), proposal__state=State.APPROVED
    )
    latest = approved.values("finding").annotate(last=Max("pk")).values("last")
    return Waiver.objects.filter(pk__in=latest).select_related("proposal__proposer", "finding").order_by("pk")


def waivers_on(filing: Filing) -> QuerySet[Waiver]:
    return waivers_in_force(findings_on(filing, Finding.objects.all()))
