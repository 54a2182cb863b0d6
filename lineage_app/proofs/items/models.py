"""Executions of pipelines, and their files of item records."""

from datetime import datetime
from functools import cached_property

import msgspec
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import HasPage
from lineage_app.journal.models import Entry, Evidence
from tieout_engine.formats.items import Report


class Pipeline(HasPage, models.Model):
    """One execution of a pipeline. Its report and its records can arrive in any order."""

    key = models.CharField(max_length=64, unique=True)
    pipeline_id = models.TextField()
    name = models.TextField(blank=True)
    run_key = models.CharField(max_length=64, blank=True, db_index=True)
    report_json = models.JSONField(null=True)
    is_reported_twice = models.BooleanField(default=False, help_text="And differently.")
    namespaces = models.JSONField(default=list, help_text="Of the token that began it, if that was limited.")
    received_at = models.DateTimeField(default=timezone.now)
    # Worked out from the records: [node, outcome, count], and derived files that list the items.
    counts = models.JSONField(default=list)
    record_count = models.BigIntegerField(default=0)
    item_count = models.BigIntegerField(default=0)
    unresolved_count = models.BigIntegerField(default=0)
    items_file = models.CharField(max_length=64, blank=True)
    unresolved_file = models.CharField(max_length=64, blank=True)
    doubt = models.TextField(blank=True, help_text="Why its records cannot prove a hop.")

    def __str__(self) -> str:
        return self.name or self.pipeline_id

    @cached_property
    def report(self) -> Report | None:
        return msgspec.convert(self.report_json, Report) if self.report_json else None

    @cached_property
    def expired_at(self) -> datetime | None:
        """Returns when the first of its files of records expired. The others are of no use without it."""
        times = self.files.aggregate(first=models.Min("entry__expired__named_by__received_at"))
        first: datetime | None = times["first"]
        return first

    @property
    def file_names(self) -> list[str]:
        return list(self.files.order_by("stored_as").values_list("stored_as", flat=True))


class RecordFile(Evidence):
    """A stored file of item records, as one pipeline's. One file can hold the records of several."""

    pipeline = models.ForeignKey(Pipeline, models.PROTECT, related_name="files", db_index=False)
    stored_as = models.CharField(max_length=71)
    count = models.BigIntegerField()
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "stored_as"], name="a_file_counts_once")]
