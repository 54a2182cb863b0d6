"""The runs, files and datasets that a filing rests on."""

from django.db import models

from lineage_app.core.database.models import BaseModel
from lineage_app.graph.models import Run
from lineage_app.journal.models import Evidence
from reviews.filings.models.filings import Filing


class FilingRun(BaseModel):
    """A run on one of a filing's traces."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="filing_runs", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="filing_runs")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["filing", "run"], name="a_run_is_on_a_filing_once")]


class TracedRun(Evidence):
    """A run that has ever been on a filing's traces, or has tested their data. It is kept as long as the filing."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="traced_runs", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["filing", "run"], name="a_run_is_traced_once")]


class TracedFile(Evidence):
    """A snapshot that has ever been on a filing's traces, by its name, or a file derived from one, by its digest."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="traced_files")
    name = models.CharField(max_length=71)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "filing"], name="a_file_is_traced_once")]


class Watch(BaseModel):
    """A dataset or a snapshot that a filing's traces touch, so that new evidence about it finds the filing."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="watches")
    subject = models.CharField(max_length=71)
    until = models.DateTimeField(null=True, help_text="Of a stream: a batch that begins later is on no trace.")

    class Meta:
        verbose_name_plural = "watches"
        constraints = [models.UniqueConstraint(fields=["subject", "filing"], name="a_subject_is_watched_once")]
