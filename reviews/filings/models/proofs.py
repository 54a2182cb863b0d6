"""What testing found of each filed line."""

from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from django.db import models

from lineage_app.core.database.fields import MoneyField
from lineage_app.core.database.models import BaseModel
from lineage_app.journal.models import Freezable
from reviews.filings.models.documents import Document
from reviews.filings.steps import Steps
from tieout_engine import money
from tieout_engine.bridges import Adjusted, Part, as_shown, bridge, unexplained
from tieout_engine.checks.periods import Mismatch, find_mismatches
from tieout_engine.choices import Choices
from tieout_engine.digests import digest_of
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Status, Verdict


class NoNumber(Choices):
    """The statuses of a line that has no number to prove."""

    BLANK = "blank"
    ENTERED = "entered"


STATUSES = Status.choices()
LINE_STATUSES = STATUSES + NoNumber.choices()


class Proof(BaseModel):
    """A filed line's trace, and what testing it found."""

    line: Any
    status = models.CharField(max_length=8, choices=LINE_STATUSES, default=Status.PENDING)
    reason = models.TextField(blank=True)
    computed = MoneyField(null=True)
    pinned_run_id = models.TextField(blank=True)
    # Of everything that the verdict rests on, so that the work is done again only when that changes.
    evidence_digest = models.CharField(max_length=64, blank=True)
    # Of the part of that evidence which its rows depend on. While this is the same, nothing has to be replayed.
    rows_digest = models.CharField(max_length=64, blank=True, default="")
    engine = models.PositiveSmallIntegerField(default=0, help_text="The version that tested it, or 0 if not recorded.")
    trace_document = models.ForeignKey(Document, models.PROTECT, null=True, related_name="+", db_index=False)
    # The hops' proofs for one of the lines with this trace. `cell_json` has those that differ, or all if 1.0.0 made it.
    hops_document = models.ForeignKey(Document, models.PROTECT, null=True, related_name="+", db_index=False)
    cell_json = models.TextField(blank=True)
    tested_at = models.DateTimeField(null=True)
    adjustments = models.JSONField(default=list, help_text="Those approved.")

    class Meta:
        abstract = True

    @property
    def trace(self) -> Trace:
        return self.trace_document.trace if self.trace_document else Trace()

    @cached_property
    def cell(self) -> CellProof:
        if not self.cell_json:
            return CellProof(Verdict(Status.PENDING))
        cell = msgspec.json.decode(self.cell_json, type=CellProof)
        cell.hops = self.hops_document.hops | cell.hops if self.hops_document else cell.hops
        return cell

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
        return bridge(self.line.filed_or_zero, self.line.scale.step, self.cell, self.trace, self._adjusted)

    @property
    def shown_bridge(self) -> list[Part]:
        return as_shown(self.bridge, self.computed)

    @property
    def unexplained(self) -> Decimal:
        return unexplained(self.bridge) if self.status == Status.BROKEN else money.ZERO

    @property
    def adjusted_by(self) -> Decimal:
        return money.total(each.amount for each in self._adjusted)

    @property
    def _adjusted(self) -> list[Adjusted]:
        return [msgspec.convert(each, Adjusted) for each in self.adjustments]


class LineProof(Proof, Freezable):
    """A line's own proof. Late evidence can complete it, until the filing's first signature freezes it."""

    line = models.OneToOneField("FiledLine", models.PROTECT, primary_key=True, related_name="proof")
    # See `digests`. They are stored so that a page need not work them out for every line.
    digest = models.CharField(max_length=64, blank=True, default="", help_text="What a signature binds to.")
    review_digest = models.CharField(max_length=64, blank=True, default="", help_text="What a review mark binds to.")


class LaterProof(Proof):
    """A signed line, tested again on later evidence or by a later engine. It is shown beside the signed one."""

    line = models.OneToOneField("FiledLine", models.PROTECT, primary_key=True, related_name="later_proof")
    is_due_to_engine = models.BooleanField(default=False, help_text="Its evidence is what was signed.")

    @property
    def revoked_declarations(self) -> list[int]:
        """Returns the proposal ids of signed declarations, since revoked, on versions that the line still rests on."""
        now = {step.hop.fingerprint: step.hop.declared for step in self.steps.hops}
        signed = ((step.hop, each) for step in self.line.proof.steps.hops for each in step.hop.declared)
        gone = (each for hop, each in signed if each.kind != "parent" and each not in now.get(hop.fingerprint, [each]))
        return sorted({each.proposal_id for each in gone})

    @property
    def revoked_rules(self) -> list[int]:
        """Returns the same for the corrections that added a rule to a version."""
        now = {step.hop.fingerprint: step.hop.rule for step in self.steps.hops}
        signed = (step.hop for step in self.line.proof.steps.hops)
        gone = (hop.rule for hop in signed if hop.rule and hop.rule != now.get(hop.fingerprint, hop.rule))
        return sorted({each.proposal_id for each in gone if each.proposal_id})

    @property
    def has_other_parents(self) -> bool:
        """Returns whether the group that it rests on is no longer the one that was signed."""
        return self.steps.parents != self.line.proof.steps.parents

    @property
    def is_overturned_by_engine(self) -> bool:
        is_unproven = self.status in (Status.BROKEN, Status.RECORDED)
        return self.is_due_to_engine and is_unproven and self.line.proof.status == Status.PROVEN
