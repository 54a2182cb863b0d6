"""Signatures, schedules' sign-offs, waivers, and the ticks, questions and answers of a review."""

from typing import Self

from django.conf import settings
from django.db import models

from lineage_app.findings.models import Finding
from lineage_app.journal.models import Act, Evidence
from reviews.filings import models as filings
from reviews.filings.models import FiledLine, Filing, Report
from reviews.proposals.models import Proposal


class Meaning(models.TextChoices):
    """What a signature stands for, in the order of signing."""

    PREPARED = "prepared"
    REVIEWED = "reviewed"
    ATTESTED = filings.ATTESTED


STATEMENTS = {
    Meaning.PREPARED: "I prepared this filing, and its values are the ones that were filed.",
    Meaning.REVIEWED: "I reviewed its lines, its adjustments and its waivers.",
    Meaning.ATTESTED: "I attest that it is true and correct to the best of my knowledge.",
}

SCHEDULE_STATEMENTS = {
    Meaning.PREPARED: "I prepared this schedule, and its values are the ones to be filed.",
    Meaning.REVIEWED: "I reviewed this schedule’s lines.",
}

SIGNERS = {Meaning.PREPARED: "a preparer", Meaning.REVIEWED: "a risk officer", Meaning.ATTESTED: "another risk officer"}


class Signature(Act):
    filing = models.ForeignKey(Filing, models.PROTECT, related_name="signatures")
    meaning = models.CharField(max_length=8, choices=Meaning)
    # The signer's name and the words that they signed, as they were then.
    name = models.TextField()
    statement = models.TextField()
    digest = models.CharField(max_length=64)
    waivers: "models.ManyToManyField[Waiver, SignedWaiver]" = models.ManyToManyField(
        "Waiver", through="SignedWaiver", related_name="signatures"
    )

    class Meta(Act.Meta):
        constraints = [
            models.UniqueConstraint(fields=["filing", "meaning"], name="a_meaning_is_signed_once"),
            models.UniqueConstraint(fields=["filing", "made_by"], name="a_person_signs_once"),
        ]

    def __str__(self) -> str:
        return f"{self.get_meaning_display()} by {self.name}"


class AssignmentQuerySet(models.QuerySet["Assignment"]):
    def in_force(self) -> Self:
        """Keeps the latest of each schedule, unless that one took its people away."""
        same = Assignment.objects.filter(report=models.OuterRef("report"), schedule=models.OuterRef("schedule"))
        return self.filter(~models.Exists(same.filter(pk__gt=models.OuterRef("pk"))), reviewer__isnull=False)


class Assignment(Act):
    """Who prepares and who reviews one of a report's schedules, in every period from now on. It can be nobody."""

    report = models.ForeignKey(Report, models.PROTECT, related_name="assignments")
    schedule = models.TextField()
    preparer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    objects = AssignmentQuerySet.as_manager()


class ScheduleSignoff(Act):
    """A schedule's sign-off as prepared or as reviewed. It lapses if one of the schedule's lines changes."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="schedule_signoffs")
    schedule = models.TextField()
    meaning = models.CharField(max_length=8, choices=Meaning)
    name = models.TextField()
    statement = models.TextField()
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"{self.get_meaning_display()} by {self.name}"


class Waiver(Evidence):
    """Accepts a finding as it reads, once its proposal is approved."""

    proposal = models.OneToOneField(Proposal, models.PROTECT, primary_key=True, related_name="waiver")
    finding = models.ForeignKey(Finding, models.PROTECT, related_name="waivers")


class SignedWaiver(Evidence):
    """A waiver that a signature was given under."""

    signature = models.ForeignKey(Signature, models.PROTECT, related_name="+")
    waiver = models.ForeignKey(Waiver, models.PROTECT, related_name="+")


class Tick(Act):
    """A reviewer's mark that they have been through a line. It lapses if the line changes."""

    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="ticks")
    line_digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"Reviewed by {self.made_by}"


class Question(Act):
    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="questions")
    text = models.TextField()

    def get_absolute_url(self) -> str:
        return f"{self.line.get_absolute_url()}#review"


class Answer(Act):
    question = models.ForeignKey(Question, models.PROTECT, related_name="answers")
    text = models.TextField()
