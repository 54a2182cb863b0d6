"""Returns the kept recomputations of a version, and queues those that are missing or out of date."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Max, QuerySet
from django.http import Http404

from lineage_app.accounts.models import User
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.models import Work
from reviews.changes.models import Candidate, Recomputation, RecomputedLine
from reviews.changes.validation.outcomes import Impact
from reviews.changes.validation.substitutions import datasets_of
from reviews.filings.models import Filing, LineProof
from reviews.filings.queries import standing_filings_on, visible_filings
from tieout_engine.digests import digest_of
from tieout_engine.versions import ENGINE

RECOMPUTE = "changes.recompute"


class Restated(NamedTuple):
    """A filing with its result, or else with the work that will give it."""

    filing: Filing
    result: Recomputation | None
    work: Work | None

    @property
    def has_stopped(self) -> bool:
        return bool(self.work and self.work.stopped_at)

    @property
    def state(self) -> str:
        if self.result is None:
            return "stopped" if self.has_stopped else "pending"
        if self.result.unmeasured_count == self.result.line_count:
            return "not measured"
        return "partly measured" if self.result.unmeasured_count else "measured"

    @property
    def notes(self) -> list[str]:
        if self.work and self.has_stopped:
            return [f"The work on it has stopped. {self.work.problem} Try it again under Records, Background work."]
        return self.result.notes if self.result else []


@dataclass
class Restatement:
    """A version's effect on every unreplaced filing that rests on its job, as far as that is worked out."""

    filings: list[Restated]

    @cached_property
    def results(self) -> list[Recomputation]:
        return [each.result for each in self.filings if each.result]

    @property
    def done(self) -> int:
        return len(self.results)

    @property
    def total(self) -> int:
        return len(self.filings)

    @property
    def stopped(self) -> list[Restated]:
        return [each for each in self.filings if each.has_stopped]

    @property
    def is_underway(self) -> bool:
        return self.done + len(self.stopped) < self.total

    @property
    def lines(self) -> QuerySet[RecomputedLine]:
        return RecomputedLine.objects.filter(recomputation__among=[each.pk for each in self.results])


def restatement_of(reader: User, candidate: Candidate) -> Restatement:
    """Returns what is known, and queues the rest. That decides and discloses nothing, so it is not journalled."""
    standing = standing_filings_on(datasets_of(candidate.logic))
    filings = list(standing.filter(pk__in=visible_filings(reader).values("pk")))
    bases, kept = bases_of(candidate, filings), Recomputation.objects.filter(candidate=candidate).defer("sources_json")
    results = {each.filing_id: each for each in kept if each.basis == bases.get(each.filing_id)}
    keys = {each.pk: f"{candidate.pk}:{each.pk}" for each in filings if each.pk not in results}
    queued = {each.key: each for each in Work.objects.filter(kind=RECOMPUTE, key__among=list(keys.values()))}
    # Asking again for work that is under way would have it done twice.
    if missing := set(keys.values()) - queued.keys():
        with transaction.atomic():
            request_work(RECOMPUTE, missing)
    found = (Restated(each, results.get(each.pk), queued.get(keys.get(each.pk, ""))) for each in filings)
    # A filing can watch a dataset that none of its lines rests on.
    return Restatement([each for each in found if each.result is None or each.result.line_count])


def recomputed_line(candidate: Candidate, filing: Filing, code: str) -> Impact:
    """Returns the current impact on one line, with the tables of its rows. Raises Http404 if there is none."""
    current = Recomputation.objects.filter(
        candidate=candidate, filing=filing, basis=bases_of(candidate, [filing])[filing.pk]
    )
    line = RecomputedLine.objects.filter(recomputation__in=current, code=code).select_related("recomputation").first()
    if line is None:
        raise Http404(
            f"{candidate.proposal} has no current result for this line. Open its restatement to have that worked out."
        )
    return Impact([line.impact], line.recomputation.sources)


def forget_unmeasured(candidate: Candidate) -> None:
    """Has the filings with lines that were not measured tried again, as after a missing snapshot has arrived."""
    Recomputation.objects.filter(candidate=candidate, unmeasured_count__gt=0).delete()


def bases_of(candidate: Candidate, filings: Sequence[Filing]) -> dict[int, str]:
    """Returns a digest of all that each filing's result rests on. A signed one's proofs are fixed, and are not read."""
    drafts = LineProof.objects.filter(line__filing__among=[each.pk for each in filings if not each.is_frozen])
    summaries = drafts.values_list("line__filing").annotate(Count("tested_at"), Max("tested_at"))
    proofs, version = {filing: summary for filing, *summary in summaries}, digest_of(candidate.logic_json)
    return {
        each.pk: digest_of(ENGINE, version, each.revision, each.progress.expired_at, proofs.get(each.pk))
        for each in filings
    }
