"""The retention policy, legal holds, dry runs and expiries."""

from typing import NamedTuple, Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.journal.models import Act
from reviews.filings.models import Filing
from reviews.proposals.models import Proposal
from tieout_engine.text import quoted

MIN_YEARS, MAX_YEARS = 5, 100
# At most the shortest term in scope.
MIN_DAYS, MAX_DAYS = 30, MIN_YEARS * 365


class Term(Act):
    """The retention policy from one moment on. The latest is in force, or the defaults while there is none."""

    years = models.PositiveSmallIntegerField(default=7, help_text="For what is or was in regulatory scope.")
    analytics_days = models.PositiveSmallIntegerField(default=400, help_text="For everything else.")

    class Meta(Act.Meta):
        constraints = [
            models.CheckConstraint(condition=models.Q(years__range=(MIN_YEARS, MAX_YEARS)), name="five_years_at_least"),
            models.CheckConstraint(
                condition=models.Q(analytics_days__range=(MIN_DAYS, MAX_DAYS)), name="analytics_is_kept_for_less"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.years} years in regulatory scope, and {self.analytics_days:,} days for analytics"

    @classmethod
    def current(cls) -> Self:
        return cls.objects.select_related("made_by").last() or cls()


class Cover(models.TextChoices):
    EVERYTHING = "everything"
    FILING = "filing", "A filing"
    PERIODS = "periods", "An entity’s periods"
    NAMESPACE = "namespace", "A namespace, or one of its jobs"


class Hold(Act):
    """A legal hold. Nothing that it covers expires."""

    covers = models.CharField(max_length=10, choices=Cover)
    filing = models.ForeignKey(Filing, models.PROTECT, null=True, related_name="+")
    entity = models.CharField(max_length=200, blank=True)
    first_period = models.DateField(null=True)
    last_period = models.DateField(null=True)
    namespace = models.TextField(blank=True)
    job = models.TextField(blank=True)
    reason = models.TextField()

    @property
    def in_words(self) -> str:
        if self.filing:
            return str(self.filing)
        if self.covers == Cover.PERIODS:
            first, last = self.first_period or "its first period", self.last_period or "its last"
            return f"{quoted(self.entity)}, from {first} to {last}"
        if self.job:
            return f"The job {quoted(self.job)} in {quoted(self.namespace)}"
        return f"The namespace {quoted(self.namespace)}" if self.namespace else "Everything"


class Release(Act):
    hold = models.OneToOneField(Hold, models.PROTECT, related_name="release")
    reason = models.TextField()


class Part(models.TextChoices):
    """The kinds of evidence, in the order of expiry. Each goes only once those that rest on it have gone."""

    FILINGS = "filings"
    RUNS = "runs"
    QUARANTINED = "quarantined", "Quarantined events"
    ITEM_FILES = "item_files", "Files of item records"
    SNAPSHOTS = "snapshots"


class PartTotals(NamedTuple):
    part: Part
    due: int = 0
    due_bytes: int = 0
    held: int = 0
    held_bytes: int = 0


class DryRun(HasPage, BaseModel):
    """A list of what was past its term at one moment. An expiry removes nothing that its dry run does not list."""

    term = models.ForeignKey(Term, models.PROTECT, null=True, related_name="+")
    # Nobody, at the server's command line.
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)
    # Of its list. Empty until that is whole.
    digest = models.CharField(max_length=64, blank=True)
    tallies_json = models.JSONField(default=list)
    due_filings = models.JSONField(default=list)
    held_filings = models.JSONField(default=list)

    @property
    def policy(self) -> Term:
        return self.term or Term()

    @property
    def totals(self) -> list[PartTotals]:
        return [PartTotals(Part(part), *counts) for part, *counts in self.tallies_json]

    @property
    def has_any_due(self) -> bool:
        return any(total.due for total in self.totals)

    @property
    def has_later_hold(self) -> bool:
        """Whether a hold that its figures do not show can still keep what it lists."""
        is_finished = hasattr(self, "expiry") and self.expiry.finished_at
        return self.has_any_due and not is_finished and Hold.objects.filter(made_at__gt=self.made_at).exists()


class Listed(BaseModel):
    """One thing on a dry run's list. An expiry deletes the row as it gets to it, which is how it resumes."""

    dry_run = models.ForeignKey(DryRun, models.CASCADE, related_name="listed", db_index=False)
    part = models.CharField(max_length=11, choices=Part)
    # A filing's or a run's id, or else that of the journal entry by which it arrived.
    number = models.BigIntegerField()
    # Such rows last only until the list is whole.
    is_held = models.BooleanField()

    class Meta:
        verbose_name_plural = "listed"
        constraints = [models.UniqueConstraint(fields=["dry_run", "part", "number"], name="listed_once")]


class Expiry(BaseModel):
    """A proposal to remove what a dry run lists, and how far that has got."""

    proposal = models.OneToOneField(Proposal, models.PROTECT, primary_key=True, related_name="expiry")
    dry_run = models.OneToOneField(DryRun, models.PROTECT, related_name="expiry")
    # Counts, by part.
    removed = models.JSONField(default=dict)
    spared = models.PositiveBigIntegerField(default=0, help_text="Listed, but held or needed when its turn came.")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "expiries"

    def get_absolute_url(self) -> str:
        return self.dry_run.get_absolute_url()

    @property
    def counts(self) -> list[tuple[Part, int]]:
        return [(part, self.removed[part]) for part in Part if self.removed.get(part)]

    @property
    def is_under_way(self) -> bool:
        return bool(self.proposal.approved_at) and not self.finished_at

    @property
    def state(self) -> str:
        if self.proposal.approved_at:
            return "Done" if self.finished_at else "Running"
        return self.proposal.get_state_display()
