"""Reports, filings, their lines and proofs, and the runs and files that they rest on."""

from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from simple_history.models import HistoricalRecords

from lineage_app.core.database.fields import MoneyField
from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.graph.models import Run
from lineage_app.journal.models import Act, Entry, Evidence, Freezable
from reviews.filings.steps import Steps
from reviews.proposals.models import Proposal
from tieout_engine import money
from tieout_engine.bridges import Adjusted, Part, as_shown, bridge, unexplained
from tieout_engine.checks.periods import Mismatch, find_mismatches
from tieout_engine.digests import digest_of
from tieout_engine.names import Name
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Status, Verdict

MAX_LINES = 2000
# The meaning of the last signature.
ATTESTED = "attested"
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


class Rule(msgspec.Struct, frozen=True):
    """A footing rule, by line code: the total is the sum of `plus`, less that of `minus`."""

    total: str
    plus: list[str]
    minus: list[str] = []
    tolerance: Decimal = money.ZERO

    def __str__(self) -> str:
        within = f" within {money.plain(self.tolerance)}" if self.tolerance else ""
        return f"{self.total} = {' - '.join([' + '.join(self.plus), *self.minus])}{within}"


class Report(models.Model):
    slug = models.SlugField(max_length=100, unique=True)
    title = models.CharField(max_length=200)
    definition = models.JSONField()
    footing = models.JSONField(default=list)

    history = HistoricalRecords()

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("report", args=[self.slug])

    @property
    def lines(self) -> list[Line]:
        return msgspec.convert(self.definition, list[Line])

    @property
    def rules(self) -> list[Rule]:
        return msgspec.convert(self.footing, list[Rule])


class Filing(HasPage, Evidence):
    """A report's values for one entity and period, with the report as it was defined then."""

    report = models.ForeignKey(Report, models.PROTECT, related_name="filings")
    title = models.CharField(max_length=200)
    entity = models.CharField(max_length=200)
    period = models.DateField()
    rounding = MoneyField()
    named_runs = models.JSONField()
    blank_codes = models.JSONField()
    footing = models.JSONField()
    amends = models.ForeignKey("self", models.PROTECT, null=True, related_name="amendments")
    reason = models.TextField(blank=True, help_text="For the amendment.")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.title}, {self.period}, {self.entity}"

    def run_ids(self) -> set[int]:
        """Returns the runs on its traces. Once it is signed, they stay as they were then."""
        return set(self.filing_runs.values_list("run", flat=True))

    @property
    def export_prefix(self) -> str:
        """Returns the start of its exports' file names. The id tells an amendment from the filing that it amends."""
        return f"{self.entity[:40]}-{self.period}-filing-{self.pk}"

    @property
    def rules(self) -> list[Rule]:
        return msgspec.convert(self.footing, list[Rule])

    @property
    def brief_lines(self) -> "models.QuerySet[FiledLine]":
        later = ("later_proof__trace_json", "later_proof__cell_json")
        return self.lines.select_related("proof", "later_proof").defer(*BULKY_FIELDS, *later)

    @property
    def unit(self) -> Decimal:
        """Returns what the form counts in: the rounding where that is thousands or millions, or else dollars."""
        return unit_for(self.rounding)

    @property
    def unit_in_words(self) -> str:
        return UNITS.get(self.rounding) or f"rounded to the nearest {money.plain(self.rounding, places=0)}"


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
    def export_prefix(self) -> str:
        return f"{self.filing.export_prefix}-{self.code}"

    @property
    def on_form(self) -> str:
        places = 2 if self.filing.rounding < 1 else 0
        return money.accounting(money.in_units(self.filed, self.filing.unit), places=places, exact=True)

    def cell_in(self, table: str) -> Cell:
        return Cell(table, self.definition.column, self.definition.where, self.filing.period, self.filing.entity)

    @property
    def since_signing(self) -> "LaterProof | None":
        return getattr(self, "later_proof", None)


class Proof(BaseModel):
    """A filed line's own copy of its trace, and what testing it found."""

    line: Any
    status = models.CharField(max_length=8, choices=Status.choices(), default=Status.PENDING)
    reason = models.TextField(blank=True)
    computed = MoneyField(null=True)
    pinned_run_id = models.TextField(blank=True)
    # Of everything that the verdict rests on, so that the work is done again only when that changes.
    evidence_digest = models.CharField(max_length=64, blank=True)
    # Of the part of that evidence which its rows depend on. While this is the same, nothing has to be replayed.
    rows_digest = models.CharField(max_length=64, blank=True, default="")
    engine = models.PositiveSmallIntegerField(default=0, help_text="The version that tested it, or 0 if not recorded.")
    # JSON as text: jsonb would not keep the tables in order.
    trace_json = models.TextField(default="{}")
    cell_json = models.TextField(blank=True)
    tested_at = models.DateTimeField(null=True)
    adjustments = models.JSONField(default=list, help_text="Those approved.")

    class Meta:
        abstract = True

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

    @property
    def rows_version(self) -> str:
        """Returns a digest that changes when its rows are worked out again, and not when it is only judged again."""
        if not self.rows_digest:  # it was proved by 1.0.0
            return self.evidence_digest
        return digest_of(self.rows_digest, self.tested_at)

    @property
    def mismatches(self) -> list[Mismatch]:
        return find_mismatches(self.trace, self.line.cell_in(next(reversed(self.trace.tables), "")))

    @property
    def bridge(self) -> list[Part]:
        adjustments = msgspec.convert(self.adjustments, list[Adjusted])
        return bridge(self.line.filed, self.line.filing.rounding, self.cell, self.trace, adjustments)

    @property
    def shown_bridge(self) -> list[Part]:
        return as_shown(self.bridge, self.computed)

    @property
    def unexplained(self) -> Decimal:
        return unexplained(self.bridge)

    @property
    def adjusted_by(self) -> Decimal:
        return money.total(each.amount for each in msgspec.convert(self.adjustments, list[Adjusted]))


class LineProof(Proof, Freezable):
    """A line's own proof. Late evidence can complete it, until the filing's first signature freezes it."""

    line = models.OneToOneField(FiledLine, models.PROTECT, primary_key=True, related_name="proof")


class LaterProof(Proof):
    """A signed line, tested again on later evidence or by a later engine. It is shown beside the signed one."""

    line = models.OneToOneField(FiledLine, models.PROTECT, primary_key=True, related_name="later_proof")
    is_due_to_engine = models.BooleanField(default=False, help_text="Its evidence is what was signed.")

    @property
    def revoked_declarations(self) -> list[int]:
        """Returns the proposal ids of signed declarations, since revoked, on versions that the line still rests on."""
        now = {step.hop.fingerprint: step.hop.declared for step in self.steps.hops}
        signed = ((step.hop, each) for step in self.line.proof.steps.hops for each in step.hop.declared)
        return sorted({each.proposal_id for hop, each in signed if each not in now.get(hop.fingerprint, [each])})

    @property
    def is_overturned_by_engine(self) -> bool:
        is_unproven = self.status in (Status.BROKEN, Status.RECORDED)
        return self.is_due_to_engine and is_unproven and self.line.proof.status == Status.PROVEN


class Freeze(Evidence):
    """The digest of a filing at its first signature. Every signature binds to it."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="freeze")
    digest = models.CharField(max_length=64)


class Discard(Act):
    """A draft that should not have been made. It stays to be read, and counts as replaced."""

    filing = models.OneToOneField(Filing, models.PROTECT, related_name="discard")
    reason = models.TextField()


class Adjustment(Evidence):
    """An amount added to a line by hand. It counts while its proposal is approved."""

    proposal = models.OneToOneField(Proposal, models.PROTECT, primary_key=True, related_name="adjustment")
    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="adjustments")
    amount = MoneyField()

    def __str__(self) -> str:
        return str(self.proposal)


class FilingRun(BaseModel):
    """A run on one of a filing's traces."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="filing_runs", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="filing_runs")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["filing", "run"], name="a_run_is_on_a_filing_once")]


class TracedRun(Evidence):
    """A run that has ever been on a filing's traces, before or after signing. It is kept as long as the filing."""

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


class Progress(BaseModel):
    """How far the testing of a filing has got, and its sign-off."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="progress")
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=1)
    engine = models.PositiveSmallIntegerField(default=0, help_text="The latest version that it has been queued for.")
    signed_as = models.CharField(max_length=10, blank=True, help_text="The meaning of its last signature.")
    expired_at = models.DateTimeField(null=True, help_text="Of its evidence. Its figures and statuses stay.")
    expired_under = models.ForeignKey(Proposal, models.PROTECT, null=True, related_name="+")

    class Meta:
        verbose_name_plural = "progress"

    @property
    def fraction(self) -> float:
        return self.done / self.total


class Watch(BaseModel):
    """A dataset or a snapshot that a filing's traces touch, so that new evidence about it finds the filing."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="watches")
    subject = models.CharField(max_length=71)

    class Meta:
        verbose_name_plural = "watches"
        constraints = [models.UniqueConstraint(fields=["subject", "filing"], name="a_subject_is_watched_once")]
