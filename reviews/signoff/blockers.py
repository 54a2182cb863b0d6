"""Works out what blocks a filing's next signature: pending work, findings, adjustments, questions and reviews."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import reduce
from itertools import chain, product
from operator import attrgetter, or_
from typing import NamedTuple, Self, cast

from django.db.models import CharField, Count, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Cast
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import KINDS, Blocks, kinds_that_block
from lineage_app.findings.models import Finding, FindingKind
from lineage_app.findings.models import State as FindingState
from lineage_app.graph.models import Dataset
from lineage_app.ingest import queries as intake
from lineage_app.proofs.items.queries import runs_of_pipelines
from lineage_app.proofs.reconciliations import traces
from reviews.examination.comments import Shown, count_uncommented
from reviews.filings.findings import findings_on_each, runs_since_signing
from reviews.filings.models import Adjustment, FiledLine, Filing, FilingRun, Progress, Watch
from reviews.filings.queries import is_replaced, why_replaced
from reviews.proposals.models import OPEN, Policy
from reviews.signoff.models import Meaning
from reviews.signoff.queries import independent_ticks, next_meaning, question_addresses, unanswered, unfinished_filings
from reviews.signoff.schedules import reviews_of
from tieout_engine.text import counted, shortened
from tieout_engine.versions import ENGINE

# How long an event may take to reach the graph. A busy server always has newer ones on their way.
USUAL_LAG = timedelta(seconds=2)


class Blocker(NamedTuple):
    what: str
    why: str
    address: str = ""
    # It goes by itself, once the work in the background is done.
    is_temporary: bool = False


GeneralRule = Callable[[User | None], Iterable[Blocker]]
FilingRule = Callable[[list[Filing]], Iterator[tuple[int, Blocker]]]
_general_rules: list[GeneralRule] = []
_filing_rules: list[FilingRule] = []
# Each returns what would block a filing had a second person not accepted it, for its signers to read.
ACCEPTED: list[Callable[[User, Filing], Iterable[Blocker]]] = []


def blocks_every_filing(rule: GeneralRule) -> GeneralRule:
    """Registers a rule of a higher package. It takes the reader, and returns what blocks all signatures."""
    _general_rules.append(rule)
    return rule


def blocks_filings(rule: FilingRule) -> FilingRule:
    """Registers a rule of a higher package. It takes some filings, and yields each blocker with its filing's id."""
    _filing_rules.append(rule)
    return rule


def blockers_of(filing: Filing, received_by: datetime | None = None, *, reader: User | None = None) -> list[Blocker]:
    """Returns all that stands between the filing and its next signature. Events count if they were `received_by` then.

    Name the `reader` wherever they are shown.
    """
    return _blockers_of_each([filing], received_by or timezone.now() - USUAL_LAG, reader)[filing.pk]


class Blockers(dict[int, list[Blocker]]):
    """The blockers of many filings, by id, as one reader is shown them. The parts of a page can share them."""

    def __init__(self, reader: User) -> None:
        self._reader = reader

    def load(self, filings: Iterable[Filing]) -> Self:
        """Adds those of the filings that it lacks. Select their `progress` and prefetch their `signatures`."""
        if new := [filing for filing in filings if filing.pk not in self]:
            self.update(_blockers_of_each(new, timezone.now() - USUAL_LAG, self._reader))
        return self


def _blockers_of_each(filings: list[Filing], received_by: datetime, reader: User | None) -> dict[int, list[Blocker]]:
    found: dict[int, list[Blocker]] = {filing.pk: [] for filing in filings}
    replaced = set(Filing.objects.filter(is_replaced(), pk__among=found).values_list("pk", flat=True))
    live = []
    for filing in filings:
        if not (filing.progress.expired_at or filing.pk in replaced):
            live.append(filing)
        elif next_meaning(filing):
            found[filing.pk].append(_why_closed(filing))
    unattested = [filing.pk for filing in live if filing.progress.signed_as != Meaning.ATTESTED]
    general = [blocker for rule in _general_rules for blocker in rule(reader)] if unattested else []
    rules = [_work(live, received_by, reader), _findings(live, reader)]
    rules += [rule(live) for rule in (*_filing_rules, _adjustments, _questions, _movements, _schedules, _unticked)]
    for pk, blocker in chain(product(unattested, general), *rules) if live else ():
        found[pk].append(blocker)
    return found


def _why_closed(filing: Filing) -> Blocker:
    if filing.progress.expired_at:
        return Blocker("Evidence expired", "It can no longer be tested, so it cannot be signed.")
    return Blocker("Discarded" if hasattr(filing, "discard") else "Replaced", why_replaced(filing))


def filings_blocked_by(findings: QuerySet[Finding], reader: User) -> dict[int, list[Filing]]:
    """Returns, by the finding's id, the reader's filings whose next signature it blocks."""
    filings = list(unfinished_filings(reader))
    blocking = _blocking(filings, findings.only("raised_by", "checked_id", "run", "snapshot"))
    blocked: dict[int, list[Filing]] = {}
    for filing in filings:
        for finding in blocking[filing.pk]:
            blocked.setdefault(finding.pk, []).append(filing)
    return blocked


def _is_graph_behind(moment: datetime) -> bool:
    """Returns whether an event received by then has yet to be read. Until it is, it could be about any filing."""
    return intake.pending().filter(entry__received_at__lte=moment).exists()


def wait_for_graph(moment: datetime) -> None:
    """Waits until the events received by then have been read, for no longer than that usually takes."""
    while _is_graph_behind(moment) and timezone.now() < moment + USUAL_LAG:
        time.sleep(0.05)


def _work(filings: list[Filing], received_by: datetime, reader: User | None) -> Iterator[tuple[int, Blocker]]:
    """Yields a blocker for each filing while work is pending that could change a proof or raise a finding."""
    ids, outdated = _ids(filings), {filing.pk for filing in filings if filing.progress.engine < ENGINE}
    # In the order in which the work is handed on, or it could be missed on its way.
    is_behind, queued = _is_graph_behind(received_by), _work_for(ids, outdated)
    untraced = Progress.objects.filter(filing__among=ids, pending__gt=0)
    waiting = outdated.union(queued, untraced.values_list("filing", flat=True))
    for pk in ids:
        if (work := queued.get(pk)) and work.problem:
            what = "Testing has stopped" if work.stopped_at else "Testing failed, and will be tried again"
            is_hidden = reader and reader.is_limited
            why, link = ("An operator can see why.", "") if is_hidden else (work.problem, reverse("background-work"))
            yield pk, Blocker(what, why, link, is_temporary=not work.stopped_at)
        elif is_behind or pk in waiting:
            why = "Events are being read, its lines traced, or its runs checked."
            yield pk, Blocker("Still being tested", why, is_temporary=True)


def _work_for(filing_ids: list[int], outdated: set[int]) -> dict[int, Work]:
    """Returns a piece of work for each filing that waits for any: one that has stopped or failed, if there is one."""
    runs, watches = FilingRun.objects.filter(filing__among=filing_ids), Watch.objects.filter(filing__among=filing_ids)
    later_runs, datasets = runs_since_signing(filing_ids), Dataset.objects.filter(key__in=watches.values("subject"))
    run_keys, later_keys = runs.values(as_key=Cast("run", CharField())), {str(run) for _, run in later_runs}
    is_about_one = {
        Blocks.FILING: Q(key__among=map(str, filing_ids)),
        Blocks.FILINGS_ON_RUN: Q(key__in=run_keys) | Q(key__among=later_keys),
        Blocks.FILINGS_ON_DATASET: Q(key__in=datasets.values(as_key=Cast("pk", CharField()))),
        Blocks.EVERY_FILING: Q(),
        # What these are about is read below.
        Blocks.FILINGS_ON_PIPELINE: Q(),
        Blocks.WATCHERS: Q(),
    }
    if outdated:
        is_about_one[Blocks.OUTDATED_FILINGS] = Q()

    def filings_waiting_for(pieces: list[Work]) -> set[int]:
        work = grouped(pieces, lambda each: KINDS[each.kind].blocks)
        own, on_runs, on_datasets = (
            {int(each.key) for each in work[blocks]}
            for blocks in (Blocks.FILING, Blocks.FILINGS_ON_RUN, Blocks.FILINGS_ON_DATASET)
        )
        on_runs |= runs_of_pipelines(each.key for each in work[Blocks.FILINGS_ON_PIPELINE])
        arrivals = (KINDS[each.kind].subjects_in(each.detail) for each in work[Blocks.WATCHERS] if each.detail)
        subjects = set(chain.from_iterable(arrivals))
        subjects |= traces.subjects_for(subjects)
        subjects.update(Dataset.objects.filter(pk__among=on_datasets).values_list("key", flat=True))
        return own.union(
            runs.filter(run__among=on_runs).values_list("filing", flat=True),
            (filing for filing, run in later_runs if run in on_runs),
            watches.filter(subject__among=subjects).values_list("filing", flat=True),
            outdated if work[Blocks.OUTDATED_FILINGS] else (),
            filing_ids if work[Blocks.EVERY_FILING] else (),
        )

    # In one statement, since work begets work and two could each miss it.
    wanted = (Q(about, kind__in=kinds_that_block(blocks)) for blocks, about in is_about_one.items())
    alike = grouped(Work.objects.filter(reduce(or_, wanted)), lambda work: (bool(work.stopped_at), work.problem))
    # The worst comes last, and so is kept.
    return {pk: pieces[0] for _, pieces in sorted(alike.items()) for pk in filings_waiting_for(pieces)}


def _ids(filings: list[Filing]) -> list[int]:
    return [filing.pk for filing in filings]


def _blocking(filings: list[Filing], findings: QuerySet[Finding]) -> defaultdict[int, list[Finding]]:
    return findings_on_each(_ids(filings), findings.filter(state=FindingState.OPEN, blocks_while_open=True))


def _findings(filings: list[Filing], reader: User | None) -> Iterator[tuple[int, Blocker]]:
    # As plain rows, since every line of a form can have a finding.
    fields = "pk", "kind", "subject", "message", "raised_by", "checked_id", "run_id", "snapshot"
    rows = Finding.objects.order_by("kind", "pk").values_list(*fields, named=True)
    blocking = _blocking(filings, cast("QuerySet[Finding]", rows))
    shown = {finding.pk for findings in blocking.values() for finding in findings}
    if reader and reader.is_limited:
        shown = set(visible(Finding, reader).filter(pk__among=shown).values_list("pk", flat=True))
    labels, pages = dict(FindingKind.choices), reverse("findings")
    for pk, findings in blocking.items():
        for finding in findings:
            if finding.pk in shown:
                what = f"{labels[finding.kind]}: {shortened(finding.subject, 200)}"
                yield pk, Blocker(what, finding.message, f"{pages}/{finding.pk}")
            else:
                yield pk, Blocker(labels[finding.kind], "The finding can tell of more than your access covers.")


def _adjustments(filings: list[Filing]) -> Iterator[tuple[int, Blocker]]:
    undecided = Adjustment.objects.filter(line__filing__among=_ids(filings), proposal__state__in=OPEN)
    for each in {row.proposal_id: row for row in undecided.select_related("proposal", "line")}.values():
        blocker = Blocker(f"{each} is undecided", each.proposal.title, each.proposal.get_absolute_url())
        yield each.line.filing_id, blocker


def _questions(filings: list[Filing]) -> Iterator[tuple[int, Blocker]]:
    """Yields each filing's unanswered questions, with those that it carries over. See `questions_on`."""
    same = attrgetter("report_id", "entity", "period")
    # As a subquery, or the database would look for questions from every line of every period.
    reports = {filing.report_id for filing in filings}
    on_reports = unanswered().filter(
        Exists(FiledLine.objects.filter(pk=OuterRef("line"), filing__report__among=reports))
    )
    alike = grouped(on_reports, lambda question: same(question.line.filing))
    asked = [
        (filing.pk, each) for filing in filings for each in alike[same(filing)] if each.line.filing_id <= filing.pk
    ]
    for (pk, each), address in zip(asked, question_addresses(asked), strict=True):
        yield pk, Blocker(f"{each.made_by} has a question on {each.line.label}", shortened(each.text, 300), address)


def _movements(filings: list[Filing]) -> Iterator[tuple[int, Blocker]]:
    for pk, left in count_uncommented([each for each in filings if next_meaning(each)]).items():
        if left.blocking:
            why = "The report asks for one on each line that moved past its threshold."
            address = reverse("filing-movements", args=[pk], query={"show": Shown.UNCOMMENTED})
            yield pk, Blocker(f"{counted(left.blocking, 'movement')} without a comment", why, address)


def _schedules(filings: list[Filing]) -> Iterator[tuple[int, Blocker]]:
    for review in reviews_of([filing for filing in filings if not filing.progress.signed_as]):
        if review.next_meaning:
            lapsed = "A line has changed since it was signed off. " if review.has_lapsed else ""
            why, address = f"{lapsed}It waits for {review.next_signer}.", review.get_absolute_url()
            if not review.is_on_the_form:
                why, address = "It has no lines in this draft. Refresh the draft, or take its reviewer away.", ""
            what = f"Schedule {review.code} is not signed off as {review.next_meaning}"
            yield review.filing.pk, Blocker(what, why, address)


def _unticked(filings: list[Filing]) -> Iterator[tuple[int, Blocker]]:
    if not Policy.current().requires_line_review:
        return
    in_review = [filing.pk for filing in filings if next_meaning(filing) == Meaning.REVIEWED]
    ticks = independent_ticks().filter(line=OuterRef("pk"), line_digest=OuterRef("proof__review_digest"))
    lines = FiledLine.objects.filter(~Exists(ticks), filing__among=in_review).with_values()
    for pk, left in lines.order_by().values_list("filing").annotate(Count("pk")):
        yield pk, Blocker(f"{counted(left, 'line')} left to review", "The policy asks that each is marked as reviewed.")
