"""Incidents, the filings that they reached, each one's measurements, and the decisions on those."""

from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from lineage_app.core.database.fields import MoneyField
from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.findings.models import Finding
from lineage_app.journal.models import Act, Entry, Evidence
from reviews.filings.models import Filing
from reviews.incidents.faults import Fault
from reviews.incidents.figures import Figures, Misstatement, find_line
from tieout_engine import money
from tieout_engine.digests import digest_of, sha256

# These can be megabytes.
NAMED_ROWS = ("fault_json", "unmatched_keys")


class State(models.TextChoices):
    OPEN = "open"
    CLOSED = "closed"
    WITHDRAWN = "withdrawn"


class Incident(HasPage, BaseModel):
    """Something that was wrong, and that filings may rest on."""

    # Names the dataset, run or version, and no row of it. `about` is the address of its page.
    subject = models.TextField()
    about = models.TextField()
    reason = models.TextField()
    # These two can hold personal data, so they are shown only through `named_rows`, and never journalled.
    fault_json = models.JSONField()
    unmatched_keys = models.JSONField(default=list)
    key_columns = models.JSONField(default=list, help_text="As they were when its keys were given.")
    # Goes into their digests, or someone who reads the journal could guess at an account number.
    salt = models.CharField(max_length=32)
    finding = models.ForeignKey(Finding, models.PROTECT, null=True, related_name="incidents")
    state = models.CharField(max_length=10, choices=State, default=State.OPEN, db_index=True)
    opened_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    opened_at = models.DateTimeField(default=timezone.now)
    searched_at = models.DateTimeField(null=True, help_text="When the filings that it reached were listed.")
    ended_at = models.DateTimeField(null=True)
    withdrawn_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    why_withdrawn = models.TextField(blank=True)

    @cached_property
    def fault(self) -> Fault:
        fault: Fault = msgspec.convert(self.fault_json, Fault)
        return fault

    @property
    def is_open(self) -> bool:
        return self.state == State.OPEN

    def salted_digest(self, value: object) -> str:
        return digest_of(self.salt, value)


class ReachedFiling(BaseModel):
    """A filing that rests on an incident's fault, or did as a draft."""

    incident = models.ForeignKey(Incident, models.PROTECT, related_name="reached", db_index=False)
    filing = models.ForeignKey(Filing, models.PROTECT, related_name="reached_by")
    # Of what its last measurement rests on, so that it is measured again only when that changes.
    basis = models.CharField(max_length=64, blank=True)
    measurement = models.ForeignKey("Measurement", models.PROTECT, null=True, related_name="+", help_text="The last.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "filing"], name="a_filing_is_reached_once")]

    def get_absolute_url(self) -> str:
        return reverse("incident-filing", args=[self.incident_id, self.filing_id])

    @property
    def facts(self) -> dict[str, object]:
        """What each journal entry about it says, so that the entry can be read by itself."""
        filing = self.filing
        named = {"filing": filing.pk, "title": filing.title, "entity": filing.entity, "period": filing.period}
        return {"incident": self.incident_id, "subject": self.incident.subject, "currency": filing.currency, **named}


class Measurement(Evidence):
    reached = models.ForeignKey(ReachedFiling, models.PROTECT, related_name="measurements")
    # JSON as text, so that its digest can be taken again.
    figures_json = models.TextField()
    # See `Figures.summary`.
    lines_reached = models.PositiveIntegerField()
    lines_misstated = models.PositiveIntegerField()
    largest = MoneyField(null=True, help_text="By how much the most misstated amount is too high.")
    largest_code = models.CharField(max_length=100, blank=True)
    other_kinds_changed = models.TextField(blank=True, help_text="The counts and ratios that would change as filed.")
    why_unmeasured = models.TextField(blank=True)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    @cached_property
    def figures(self) -> Figures:
        return msgspec.json.decode(self.figures_json, type=Figures)

    def line(self, code: str) -> Misstatement | None:
        return find_line(self.figures_json, code)

    @property
    def digest(self) -> str:
        return sha256(self.figures_json.encode())

    @property
    def is_affected(self) -> bool:
        """Whether a line is misstated, or may be."""
        return bool(self.lines_misstated or self.why_unmeasured)

    def in_words(self, currency: str) -> str:
        if self.largest:
            way = "overstated" if self.largest > 0 else "understated"
            return f"{self.largest_code} is {way} by {money.in_currency(self.largest.copy_abs(), currency)}"
        if self.why_unmeasured:
            return "Not measured"
        return "A count or a ratio is misstated" if self.lines_misstated else "No line is misstated"


class Materiality(models.TextChoices):
    MATERIAL = "material"
    IMMATERIAL = "immaterial"
    NOT_JUDGED = "not_judged", "Not judged"


class AmendmentDecision(Act):
    """Whether to correct a filing. It holds for the figures that were shown, and ends with them."""

    measurement = models.ForeignKey(Measurement, models.PROTECT, related_name="decisions")
    amend = models.BooleanField()
    reason = models.TextField()
    # By the policy of that day.
    materiality = models.CharField(max_length=10, choices=Materiality)
    rule = models.TextField()
