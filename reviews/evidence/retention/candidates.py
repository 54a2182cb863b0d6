"""Selects the evidence that is past its term. A dry run and its expiry both ask, a batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple, Self

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import Length

from lineage_app.core.database.jit import without_jit
from lineage_app.graph.models import Run, SentRunId, Writer
from lineage_app.graph.quality.models import QualityResult
from lineage_app.graph.scope.models import Departure, ScopedDataset, ScopedJob, ScopedRun
from lineage_app.ingest import queries as intake
from lineage_app.ingest.models import EVENT, RUN_LOG, Intake
from lineage_app.journal.models import Payload
from lineage_app.proofs.items.models import RecordFile
from lineage_app.snapshots import store
from reviews.evidence.retention.holds import HoldCoverage, in_force_since, runs_behind, with_amendments
from reviews.evidence.retention.models import DryRun, Listed, Part, Term
from reviews.evidence.retention.nested_runs import is_or_is_within
from reviews.filings.models import Filing
from reviews.incidents.evidence_in_use import filings_in_use, runs_in_use

Ids = Collection[int]


class Cutoffs(NamedTuple):
    """The times from before which evidence is past its term."""

    in_scope: datetime
    analytics: datetime

    @classmethod
    def of(cls, dry_run: DryRun) -> Self:
        """Returns the cutoffs of the longest terms since the dry run, so a shorter policy needs a new review."""
        terms = [dry_run.policy, *Term.objects.filter(pk__gt=dry_run.term_id or 0)]
        return cls(
            in_scope=years_before(dry_run.made_at, max(term.years for term in terms)),
            analytics=dry_run.made_at - timedelta(days=max(term.analytics_days for term in terms)),
        )


def years_before(moment: datetime, years: int) -> datetime:
    """Returns the same day so many years earlier. February 29 goes to the 28th, which keeps more."""
    is_leap_day = (moment.month, moment.day) == (2, 29)
    return moment.replace(year=moment.year - years, day=28 if is_leap_day else moment.day)


def is_ever_in_scope(dataset_key: str) -> Q:
    """Returns a filter for datasets that are or were in scope. `dataset_key` is the path to a dataset's key."""
    departed = Departure.objects.filter(kind=Departure.Kind.DATASET).values("key")
    return Q(**{f"{dataset_key}__in": ScopedDataset.objects.values("pk")}) | Q(**{f"{dataset_key}__in": departed})


def runs_of_long_term() -> Q:
    """Returns a filter for runs in scope, or of a job that ever was, since a failed run may name no dataset."""
    return (
        is_or_is_within(ScopedRun.objects.all())
        | Q(job__in=Writer.objects.filter(is_ever_in_scope("dataset__key")).values("job"))
        | Q(Exists(QualityResult.objects.filter(is_ever_in_scope("dataset__key"), run=OuterRef("pk"))))
        | Q(job__in=ScopedJob.objects.values("job"))
        | Q(job__key__in=Departure.objects.filter(kind=Departure.Kind.JOB).values("key"))
        | Q(Exists(ScopedRun.objects.filter(run__parent_key=OuterRef("key"))))
    )


def events_of(runs: Ids) -> QuerySet[Intake]:
    """Returns the runs' unexpired events. Corrections are left out, since people's acts never expire."""
    return Intake.objects.filter(run__in=runs, entry__kind__in=[EVENT, RUN_LOG], entry__expired=None)


class Selector(ABC):
    """Selects what is due in one part of the evidence. Subclasses say what keeps a thing, and the rest is due."""

    part: ClassVar[Part]
    # The field of `candidates` that a thing is listed by.
    number: ClassVar[str] = "pk"

    def __init__(self, dry_run: DryRun) -> None:
        self.dry_run, self.cutoffs = dry_run, Cutoffs.of(dry_run)
        self.holds = HoldCoverage(in_force_since(dry_run.made_at))

    @abstractmethod
    def candidates(self) -> QuerySet[Any]:
        """Returns the things that have not expired, and may be old enough to."""

    @abstractmethod
    def needed(self, ids: Ids) -> set[int]:
        """Returns those that are within their term, or that something which stays rests on."""

    @abstractmethod
    def covered(self, ids: Ids) -> set[int]:
        """Returns those that a legal hold covers. It is asked only if there is a hold."""

    @abstractmethod
    def size(self, ids: Ids) -> int:
        """Returns the bytes that these take up."""

    def classify(self, ids: Ids) -> tuple[set[int], set[int]]:
        """Returns those that are due, and those that only a hold keeps."""
        with without_jit():
            old = self._among(self.candidates(), ids)
            old -= self.needed(old) if old else set()
            held = old if self.holds.cover_everything else old & self.covered(old) if self.holds and old else set()
        return old - held, held

    def _among(self, things: QuerySet[Any], ids: Ids) -> set[int]:
        return set(things.filter(**{f"{self.number}__in": ids}).values_list(self.number, flat=True))

    def _is_listed(self, part: Part) -> Exists:
        return Exists(Listed.objects.filter(dry_run=self.dry_run, part=part, number=OuterRef("pk")))

    @property
    def filings_in_term(self) -> QuerySet[Filing]:
        since = self.cutoffs.in_scope
        recent = Q(period__gte=since.date()) | Q(created_at__gte=since) | Q(signatures__made_at__gte=since)
        return with_amendments(Filing.objects.filter(recent | Q(pk__in=filings_in_use())))

    @property
    def filings_that_stay(self) -> QuerySet[Filing]:
        """The filings that are in term or not listed. One that an expiry has spared is no longer listed."""
        is_not_going = Q(~self._is_listed(Part.FILINGS), progress__expired_at=None)
        return Filing.objects.filter(is_not_going | Q(pk__in=self.filings_in_term.values("pk")))

    @property
    def is_run_in_term(self) -> Q:
        long, short = (
            Q(last_event_at__gte=since)
            | Q(Exists(Intake.objects.filter(run=OuterRef("pk"), entry__received_at__gte=since)))
            for since in self.cutoffs
        )
        return short | (runs_of_long_term() & long) | runs_behind(self.filings_that_stay) | Q(pk__in=runs_in_use())

    @property
    def runs_that_stay(self) -> QuerySet[Run]:
        return Run.objects.filter(Q(~self._is_listed(Part.RUNS), expiry=None) | self.is_run_in_term)


class FilingSelector(Selector):
    part = Part.FILINGS

    def candidates(self) -> QuerySet[Filing]:
        return Filing.objects.filter(progress__expired_at=None)

    def needed(self, ids: Ids) -> set[int]:
        return self._among(self.filings_in_term, ids)

    def covered(self, ids: Ids) -> set[int]:
        return self._among(self.holds.filings, ids)

    def size(self, ids: Ids) -> int:
        return 0  # its own record stays


class RunSelector(Selector):
    """Selects runs. A run's events go together, because the graph builds it from all of them."""

    part = Part.RUNS

    def candidates(self) -> QuerySet[Run]:
        return Run.objects.filter(expiry=None, last_event_at__lt=self.cutoffs.analytics)

    def needed(self, ids: Ids) -> set[int]:
        """Returns the runs in term, and every parent, which goes in a later expiry than the runs within it."""
        children = Run.objects.filter(expiry=None)
        other_ids = SentRunId.objects.filter(Exists(children.filter(parent_key=OuterRef("key"))), run=OuterRef("pk"))
        is_parent = Q(Exists(children.filter(parent_key=OuterRef("key")))) | Q(Exists(other_ids))
        return self._among(Run.objects.filter(self.is_run_in_term | is_parent), ids)

    def covered(self, ids: Ids) -> set[int]:
        return self._among(self.holds.runs, ids)

    def size(self, ids: Ids) -> int:
        return _stored_size(events_of(ids).values("pk"))


class QuarantineSelector(Selector):
    """Selects quarantined events. Nobody knows whose they are, so they take the long term and any hold keeps them."""

    part = Part.QUARANTINED

    def candidates(self) -> QuerySet[Intake]:
        old = Q(entry__received_at__lt=self.cutoffs.in_scope, entry__expired=None)
        return intake.quarantined_or_dismissed().filter(old, run=None, entry__kind__in=[EVENT, RUN_LOG])

    def needed(self, ids: Ids) -> set[int]:
        return set()

    def covered(self, ids: Ids) -> set[int]:
        return set(ids)

    def size(self, ids: Ids) -> int:
        return _stored_size(ids)


class ItemFileSelector(Selector):
    """Selects files of item records. One can serve several pipelines, and stays while any of their runs does."""

    part, number = Part.ITEM_FILES, "entry"

    def candidates(self) -> QuerySet[RecordFile]:
        return RecordFile.objects.filter(entry__expired=None, entry__received_at__lt=self.cutoffs.analytics)

    def needed(self, ids: Ids) -> set[int]:
        """Returns the files that stay. The term of a pipeline's files counts from the last of them."""
        long, short = (
            Q(Exists(RecordFile.objects.filter(pipeline=OuterRef("pipeline"), entry__received_at__gte=since)))
            for since in self.cutoffs
        )
        is_analytics = _is_of(Run.objects.all()) & ~_is_of(Run.objects.filter(runs_of_long_term()))
        kept = short | (~is_analytics & long) | _is_of(self.runs_that_stay)
        return self._among(RecordFile.objects.filter(kept), ids)

    def covered(self, ids: Ids) -> set[int]:
        return self._among(RecordFile.objects.filter(_is_of(self.holds.runs) | ~_is_of(Run.objects.all())), ids)

    def size(self, ids: Ids) -> int:
        return sum(
            map(store.size_of, set(RecordFile.objects.filter(entry__in=ids).values_list("stored_as", flat=True)))
        )


def _is_of(runs: QuerySet[Run]) -> Q:
    """Returns a filter for the files of item records of these runs."""
    return Q(Exists(runs.filter(key=OuterRef("pipeline__run_key"))))


def _stored_size(entries: Any) -> int:
    return Payload.objects.filter(pk__in=entries).aggregate(size=Sum(Length("compressed")))["size"] or 0
