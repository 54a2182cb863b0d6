"""The record of each verification."""

from django.db import models
from django.utils import timezone

from lineage_app.journal.models import Evidence


class Result(models.TextChoices):
    PASSED = "passed"
    FAILED = "failed"
    # A check could not be made, which is no pass.
    UNFINISHED = "unfinished"


class Occasion(models.TextChoices):
    SCHEDULE = "schedule"
    REQUEST = "request"
    COMMAND = "command", "Command line"


class Verification(Evidence):
    """One run of the checks. It is not journalled, since a journal that was cut short is best left as found."""

    result = models.CharField(max_length=10, choices=Result)
    problem = models.TextField(blank=True, help_text="The first thing that is wrong.")
    checks = models.JSONField(help_text="Those that held, each as {what, count}.")
    stopped_at = models.TextField(blank=True, help_text="The check that did not. None after it was made.")
    occasion = models.CharField(max_length=10, choices=Occasion)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(default=timezone.now, db_index=True)

    @property
    def has_passed(self) -> bool:
        return self.result == Result.PASSED
