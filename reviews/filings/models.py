from decimal import Decimal
from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from simple_history.models import HistoricalRecords

from lineage_app.common import money
from lineage_app.formats.events import Name
from lineage_app.graph.traces import Trace
from lineage_app.journal.models import Entry, Evidence
from lineage_app.rows.verdicts import CellProof, Status, Verdict
from reviews.filings.bridges import Part, bridge
from reviews.filings.fields import MoneyField
from reviews.filings.steps import Steps

MAX_LINES = 2000
BULKY_FIELDS = ("proof__trace_json", "proof__cell_json")
UNITS = {
    Decimal("0.01"): "to the cent",
    Decimal(1): "in whole dollars",
    Decimal(1000): "in thousands of dollars",
    Decimal(1000000): "in millions of dollars",
}


class Line(msgspec.Struct, frozen=True):
    """A report's cell: a column of a dataset, and the values that select its row."""

    code: str
    title: str
    dataset: Name
    column: str
    where: dict[str, str | None] = {}
    number: str = ""


class Report(models.Model):
    slug = models.SlugField(max_length=100, unique=True)
    title = models.CharField(max_length=200)
    definition = models.JSONField()

    history = HistoricalRecords()

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("report", args=[self.slug])

    @property
    def lines(self) -> list[Line]:
        return msgspec.convert(self.definition, list[Line])


class Filing(Evidence):
    """A report's values for one entity and period, with the report as it was defined then."""

    report = models.ForeignKey(Report, models.PROTECT, related_name="filings")
    title = models.CharField(max_length=200)
    entity = models.CharField(max_length=200)
    period = models.DateField()
    rounding = MoneyField()
    named_runs = models.JSONField()
    blank_codes = models.JSONField()
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.title}, {self.period}"

    def get_absolute_url(self) -> str:
        return reverse("filing", args=[self.pk])

    @property
    def brief_lines(self) -> "models.QuerySet[FiledLine]":
        return self.lines.select_related("proof").defer(*BULKY_FIELDS)

    @property
    def unit(self) -> Decimal:
        """What the form counts in: the rounding where that is thousands or the like, or else dollars."""
        return unit_for(self.rounding)

    @property
    def unit_in_words(self) -> str:
        return UNITS.get(self.rounding) or f"rounded to the nearest {money.plain(self.rounding, places=0)}"

    def as_on_form(self, amount: Decimal) -> str:
        return money.accounting(money.in_units(amount, self.unit), places=2 if self.rounding < 1 else 0)


def unit_for(rounding: Decimal) -> Decimal:
    return rounding if rounding > 1 and rounding in UNITS else Decimal(1)


class FiledLine(Evidence):
    filing = models.ForeignKey(Filing, models.PROTECT, related_name="lines", db_index=False)
    code = models.CharField(max_length=100)
    pinned_definition = models.JSONField()
    filed = MoneyField()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["filing", "code"], name="a_line_is_filed_once")]

    def __str__(self) -> str:
        return self.code

    def get_absolute_url(self) -> str:
        return reverse("line", args=[self.filing_id, self.code])

    @cached_property
    def definition(self) -> Line:
        return msgspec.convert(self.pinned_definition, Line)

    @property
    def label(self) -> str:
        return f"{self.definition.number} {self.definition.title}".strip()

    @property
    def on_form(self) -> str:
        return self.filing.as_on_form(self.filed)


class LineProof(models.Model):
    """A filed line's own copy of its trace, and what testing it found. Late evidence can complete it."""

    line = models.OneToOneField(FiledLine, models.PROTECT, primary_key=True, related_name="proof")
    status = models.CharField(max_length=8, choices=Status, default=Status.PENDING)
    reason = models.TextField(blank=True)
    computed = MoneyField(null=True)
    pinned_run_id = models.TextField(blank=True)
    # Of everything that the verdict rests on, so that the work is done again only when that changes.
    evidence_digest = models.CharField(max_length=64, blank=True)
    # JSON as text: jsonb would not keep the tables in order.
    trace_json = models.TextField(default="{}")
    cell_json = models.TextField(blank=True)
    tested_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.status

    @cached_property
    def trace(self) -> Trace:
        return msgspec.json.decode(self.trace_json, type=Trace)

    @cached_property
    def cell(self) -> CellProof:
        if not self.cell_json:
            return CellProof(Verdict(Status.PENDING))
        return msgspec.json.decode(self.cell_json, type=CellProof)

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.trace, self.cell)

    @cached_property
    def bridge(self) -> list[Part]:
        return bridge(self.line.filed, self.line.filing.rounding, self.cell, self.trace)


class Progress(models.Model):
    """How far the testing of a filing has got."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="progress")
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=1)

    class Meta:
        verbose_name_plural = "progress"

    def __str__(self) -> str:
        return f"{self.done} of {self.total}"

    @property
    def fraction(self) -> float:
        return self.done / self.total


class Watch(models.Model):
    """A dataset or a snapshot that a filing's traces touch, so that new evidence about it finds the filing."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="watches")
    subject = models.CharField(max_length=71)

    class Meta:
        verbose_name_plural = "watches"
        constraints = [models.UniqueConstraint(fields=["subject", "filing"], name="a_subject_is_watched_once")]

    def __str__(self) -> str:
        return self.subject
