"""Studies, which cache a worker's answers; samples; and comments on movements."""

from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from lineage_app.core.database.fields import MoneyField
from lineage_app.core.database.models import BaseModel
from lineage_app.journal.models import Act, Entry, Evidence
from reviews.examination.outcomes import Outcome, Question, Topic
from reviews.filings.models import FiledLine
from tieout_engine.traces import Trace

# The kind of journal entry that holds a comment on a movement.
COMMENTED = "movement_commented"


class Study(BaseModel):
    """A question that takes a worker to answer, and its outcome. It is a cache: deleting one loses nothing."""

    # Of the question and all the evidence that bears on it, so an outcome never outlives that evidence.
    digest = models.CharField(max_length=64, primary_key=True)
    question_json = models.TextField()
    outcome_json = models.TextField(blank=True)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    asked_at = models.DateTimeField(default=timezone.now, db_index=True)

    # Such a study alone knows of its file of rows, so it is kept until evidence next expires.
    IS_RULE_TRIAL = models.Q(question_json__startswith=f'{{"topic":"{Topic.RULE}"')

    class Meta:
        verbose_name_plural = "studies"

    @cached_property
    def question(self) -> Question:
        return msgspec.json.decode(self.question_json, type=Question)

    @cached_property
    def outcome(self) -> Outcome | None:
        return msgspec.json.decode(self.outcome_json, type=Outcome) if self.outcome_json else None


class Method(models.TextChoices):
    RANDOM = "random", "Random"
    MONETARY_UNIT = "monetary_unit", "Monetary-unit"


class Sample(Evidence):
    """Rows drawn from a line's source rows, as those stood on the day."""

    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="+")
    method = models.CharField(max_length=20, choices=Method)
    size = models.PositiveIntegerField()
    seed = models.CharField(max_length=100)
    # The name of the rows that it was drawn from, and the tables that they are in.
    answer = models.CharField(max_length=128)
    sources_json = models.TextField()
    population = models.PositiveBigIntegerField()
    # The contributions added up without their signs, for a monetary-unit sample.
    population_value = MoneyField(null=True)
    # Places among those rows, from 0, in the order drawn. A large row can be hit more than once.
    positions = models.JSONField()
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    drawn_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    drawn_at = models.DateTimeField(default=timezone.now)

    def get_absolute_url(self) -> str:
        return reverse("row-list", args=[self.line.filing_id, self.line.code, self.list_name])

    @property
    def list_name(self) -> str:
        return f"sample-{self.pk}"

    @property
    def sources(self) -> Trace:
        return msgspec.json.decode(self.sources_json, type=Trace)


class MovementComment(Act):
    """Says why a line moved between two values. It is in force while the line has those, until a later one is."""

    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="+")
    prior_period = models.DateField()
    # Null where the line was blank.
    prior_value = MoneyField(null=True)
    value = MoneyField(null=True)
    text = models.TextField()
