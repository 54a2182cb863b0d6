from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

from django.db.models import CharField, Exists, Max, OuterRef, Q, QuerySet
from django.db.models.functions import Cast
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.core.batches import batches
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import KINDS, Blocks, kinds_that_block
from lineage_app.findings.models import Finding
from lineage_app.findings.models import State as FindingState
from lineage_app.graph.models import Dataset
from lineage_app.ingest import queries as intake
from lineage_app.proofs.reconciliations import traces
from reviews.filings.findings import findings_on, runs_since_signing
from reviews.filings.models import Adjustment, FiledLine, Filing
from reviews.filings.queries import has_been_replaced, is_replaced, same_as, visible_filings, why_replaced
from reviews.proposals.models import OPEN, Policy, State
from reviews.signoff.digests import line_digests
from reviews.signoff.models import Answer, Meaning, Question, Tick, Waiver
from tieout_engine.text import counted, shortened
from tieout_engine.verdicts import Status
from tieout_engine.versions import ENGINE

# How long an event may take to reach the graph. A busy server always has newer ones on their way.
USUAL_LAG = timedelta(seconds=2)


class Blocker(NamedTuple):
    what: str
    why: str
    address: str = ""
    # It goes by itself, once the work in the background is done.
    is_passing: bool = False


GeneralRule = Callable[[User | None], Iterable[Blocker]]
_general_rules: list[GeneralRule] = []


def blocks_every_filing(rule: GeneralRule) -> GeneralRule:
    """Registers a rule of a higher package. It takes the reader, and returns what blocks all signatures."""
    _general_rules.append(rule)
    return rule


def next_meaning(filing: Filing) -> Meaning | None:
    signed = set(filing.signatures.values_list("meaning", flat=True))
    return next((meaning for meaning in Meaning if meaning not in signed), None)


def due_on(filing: Filing, policy: Policy) -> date:
    days = timedelta(days=policy.days_to_file)
    return min(filing.period, date.max - days) + days


def assumptions_of(lines: Iterable[FiledLine]) -> dict[str, list[FiledLine]]:
    """Returns what the lines' proofs take for granted, each with the lines that rest on it."""
    found: dict[str, list[FiledLine]] = {}
    for line in lines:
        for assumption in line.proof.cell.assumptions:
            found.setdefault(assumption, []).append(line)
    return found


def blockers(filing: Filing, received_by: datetime | None = None, *, reader: User | None = None) -> list[Blocker]:
    """All that stands between the filing and its next signature. Events count if they were `received_by` then.

    Name the `reader` wherever they are shown.
    """
    if filing.progress.expired_at:
        expired = Blocker("Evidence expired", "It can no longer be tested, so it cannot be signed.")
        return [expired] if next_meaning(filing) else []
    if has_been_replaced(filing):
        replaced = Blocker("Discarded" if hasattr(filing, "discard") else "Replaced", why_replaced(filing))
        return [replaced] if next_meaning(filing) else []
    is_attested = filing.progress.signed_as == Meaning.ATTESTED
    general = [] if is_attested else [blocker for rule in _general_rules for blocker in rule(reader)]
    work = _work(filing, received_by or timezone.now() - USUAL_LAG, reader)
    return [*general, *work, *_findings(filing, reader), *_adjustments(filing), *_questions(filing), *_unticked(filing)]


def filings_blocked_by(findings: QuerySet[Finding], reader: User) -> dict[int, list[Filing]]:
    """Returns, by the finding's id, the reader's filings whose next signature it blocks."""
    unfinished = visible_filings(reader).filter(~is_replaced(), progress__expired_at=None)
    blocked: dict[int, list[Filing]] = {}
    for filing in unfinished.exclude(progress__signed_as=Meaning.ATTESTED):
        for pk in _blocking(filing, findings).values_list("pk", flat=True):
            blocked.setdefault(pk, []).append(filing)
    return blocked


def is_graph_behind(moment: datetime) -> bool:
    """Whether an event received by then has yet to be read. Until it is, it could be about any filing."""
    return intake.pending().filter(entry__received_at__lte=moment).exists()


def _work(filing: Filing, received_by: datetime, reader: User | None) -> Iterator[Blocker]:
    """Yields a blocker while work is pending that could change a proof or raise a finding."""
    # In the order in which the work is handed on, or it could be missed on its way.
    is_waiting = filing.progress.engine < ENGINE or is_graph_behind(received_by)
    work = _work_for(filing)
    if work and work.problem:
        what = "Testing has stopped" if work.stopped_at else "Testing failed, and will be tried again"
        is_hidden = reader and reader.is_limited
        why, address = ("An operator can see why.", "") if is_hidden else (work.problem, reverse("background-work"))
        yield Blocker(what, why, address, is_passing=not work.stopped_at)
    elif is_waiting or work or filing.lines.filter(proof__status=Status.PENDING).exists():
        why = "Events are being read, its lines traced, or its runs checked."
        yield Blocker("Still being tested", why, is_passing=True)


def _work_for(filing: Filing) -> Work | None:
    """Returns a piece of work that the filing waits for: one that has stopped or failed, if there is any."""
    runs = filing.filing_runs.values(as_key=Cast("run", CharField()))
    datasets = Dataset.objects.filter(key__in=filing.watches.values("subject"))
    is_about_it = {
        Blocks.FILING: Q(key=str(filing.pk)),
        Blocks.FILINGS_ON_RUN: Q(key__in=runs) | Q(key__in=list(map(str, runs_since_signing(filing)))),
        Blocks.FILINGS_ON_DATASET: Q(key__in=datasets.values(as_key=Cast("pk", CharField()))),
        Blocks.WATCHERS: Q(),  # its subjects are read below
    }
    if filing.progress.engine < ENGINE:
        is_about_it[Blocks.OUTDATED_FILINGS] = Q()
    # In one statement, since work begets work and two could each miss it.
    wanted = (Q(about, kind__in=kinds_that_block(blocks)) for blocks, about in is_about_it.items())
    queued = Work.objects.filter(reduce(or_, wanted))
    worst_first = sorted(queued, key=lambda work: (not work.stopped_at, not work.problem))
    for _, alike in groupby(worst_first, key=lambda work: (bool(work.stopped_at), work.problem)):
        if _is_any_about(filing, pieces := list(alike)):
            return pieces[0]
    return None


def _is_any_about(filing: Filing, pieces: list[Work]) -> bool:
    """Returns whether the filing waits for any of these. Work that blocks watchers is matched by its subjects."""
    arrived: set[str] = set()
    for work in pieces:
        if (kind := KINDS[work.kind]).blocks is not Blocks.WATCHERS:
            return True
        if work.detail:
            arrived.update(kind.subjects_in(work.detail))
    arrived |= traces.subjects_for(arrived)
    return any(filing.watches.filter(subject__in=some).exists() for some in batches(arrived))


def _blocking(filing: Filing, findings: QuerySet[Finding]) -> QuerySet[Finding]:
    return findings_on(filing, findings.filter(state=FindingState.OPEN, blocks_while_open=True))


def _findings(filing: Filing, reader: User | None) -> Iterator[Blocker]:
    blocking = _blocking(filing, Finding.objects.order_by("kind", "pk"))
    hidden = set(blocking.exclude(pk__in=visible(Finding, reader))) if reader and reader.is_limited else set()
    for finding in blocking:
        if finding in hidden:
            yield Blocker(finding.get_kind_display(), "The finding can tell of more than your access covers.")
            continue
        what = f"{finding.get_kind_display()}: {shortened(finding.subject, 200)}"
        yield Blocker(what, finding.message, finding.get_absolute_url())


def _adjustments(filing: Filing) -> Iterator[Blocker]:
    for each in Adjustment.objects.filter(line__filing=filing, proposal__state__in=OPEN).select_related("proposal"):
        yield Blocker(f"{each} is undecided", each.proposal.title, each.proposal.get_absolute_url())


def _questions(filing: Filing) -> Iterator[Blocker]:
    for each in questions_on(filing).filter(answers=None):
        what = f"{each.made_by} has a question on {each.line.label}"
        yield Blocker(what, shortened(each.text, 300), address_in(filing, each))


def _unticked(filing: Filing) -> Iterator[Blocker]:
    if Policy.current().requires_line_review and next_meaning(filing) == Meaning.REVIEWED:
        digests = line_digests(filing)
        if left := len(digests.keys() - ticks_on(filing, digests).keys()):
            yield Blocker(f"{counted(left, 'line')} left to review", "The policy asks that each is marked as reviewed.")


def is_review_over(filing: Filing) -> bool:
    return filing.signatures.filter(meaning=Meaning.REVIEWED).exists() or has_been_replaced(filing)


def unanswered() -> QuerySet[Question]:
    return Question.objects.filter(answers=None).select_related("line__filing", "made_by")


def questions_on(filing: Filing) -> QuerySet[Question]:
    """Returns its own questions, and those on earlier filings of its period that had no answer when it was created.

    Without those, replacing a draft would be a way around a question.
    """
    answered_before = Answer.objects.filter(question=OuterRef("pk"), entry__lt=filing.entry_id)
    carried = Q(same_as(filing, "line__filing__"), ~Exists(answered_before), line__filing__lt=filing.pk)
    return Question.objects.filter(Q(line__filing=filing) | carried).select_related("line__filing", "made_by")


def questions_on_line(line: FiledLine) -> QuerySet[Question]:
    return questions_on(line.filing).filter(line__code=line.code).prefetch_related("answers__made_by")


def address_in(filing: Filing, question: Question) -> str:
    """Returns where the filing shows the question, or where it was asked if the filing has no such line."""
    is_carried = question.line.filing_id != filing.pk
    line = filing.lines.filter(code=question.line.code).first() if is_carried else None
    return f"{line.get_absolute_url()}#review" if line else question.get_absolute_url()


def ticks_on(filing: Filing, digests: dict[str, str]) -> dict[str, Tick]:
    """By line code, the last tick on the line as it stands. Those of whoever then signed as preparer do not count."""
    preparer = filing.signatures.filter(meaning=Meaning.PREPARED).values("made_by")
    ticks = Tick.objects.filter(line__filing=filing, line__code__in=digests).exclude(made_by__in=preparer)
    ticks = ticks.select_related("line", "made_by")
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
