"""Proposed versions of jobs, changes with their validations and recomputations, and mapping tables' contents."""

from functools import cached_property
from typing import Self

import msgspec
from django.db import models
from django.urls import reverse
from django.utils import timezone

from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.findings.models import FindingCheck, FindingOrigin
from lineage_app.formats.secrets.names import may_hold_a_secret
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Run
from lineage_app.journal.models import Entry, Evidence, Freezable
from reviews.changes.logic import Logic
from reviews.changes.validation.outcomes import Check, Impact, LineImpact, Outcome, Provenance
from reviews.filings.models import Filing
from reviews.proposals.models import Proposal, ProposalKind
from tieout_engine.traces import Trace


class Candidate(Freezable):
    """A version that a change or a baseline puts forward. Approval freezes it.

    Its job is named by key, since the job need not have run, and the graph's own versions are derived.
    """

    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="candidates")
    job_key = models.CharField(max_length=64, db_index=True)
    fingerprint = models.CharField(max_length=64)
    has_relative_dates = models.BooleanField(default=False)
    logic_json = models.JSONField()
    provenance_json = models.JSONField(default=dict)
    # Release 1.0.0 approved code that declared no version. The runs that it had received keep that approval.
    covers_unknown_logic_until = models.DateTimeField(null=True)

    @cached_property
    def logic(self) -> Logic:
        return msgspec.convert(self.logic_json, Logic)

    @cached_property
    def provenance(self) -> Provenance:
        return msgspec.convert(self.provenance_json, Provenance)

    def set_logic(self, logic: Logic) -> Self:
        """Sets the logic and the fields derived from it, without saving, and returns the candidate."""
        self.job_key, self.fingerprint = name_key(logic.job), logic.fingerprint
        self.logic, self.logic_json = logic, msgspec.json.decode(msgspec.json.encode(logic))
        self.has_relative_dates, self.provenance_json = bool(logic.relative_dates), {}
        return self

    def restatement_url(self, filing_id: int | None = None, code: str = "") -> str:
        """Returns the address of its effect on every filing, or else of the rows that it moves in one line."""
        is_alone = self.proposal.kind == ProposalKind.CHANGE
        prefix, ids = ("", [self.proposal_id]) if is_alone else ("baseline-", [self.proposal_id, self.pk])
        if filing_id is None:
            return reverse(f"{prefix}restatement", args=ids)
        return reverse(f"{prefix}restated-rows", args=[*ids, filing_id, code])

    def is_version(self, fingerprint: str, period: str | None) -> bool:
        """Returns whether a run or a gate request with this fingerprint, for this period, is this version."""
        if self.has_relative_dates:
            logic = self.logic.for_period(period)
            return fingerprint in (logic.fingerprint, logic.masked.fingerprint)
        return fingerprint in (self.fingerprint, self._masked_fingerprint)

    @cached_property
    def _masked_fingerprint(self) -> str:
        """The fingerprint without secrets. Release 1.0.0 kept some, which a version's runs now arrive without."""
        is_same = not may_hold_a_secret(str(self.logic_json)) or self.logic.masked == self.logic
        return self.fingerprint if is_same else self.logic.masked.fingerprint


class Change(HasPage, BaseModel):
    proposal = models.OneToOneField(Proposal, models.PROTECT, primary_key=True, related_name="change")
    candidate = models.OneToOneField(Candidate, models.PROTECT, related_name="change")
    ticket = models.CharField(max_length=200, blank=True)
    fallback_plan = models.TextField(blank=True)
    # It may run at once, until the proposal is due.
    is_emergency = models.BooleanField(default=False)
    is_reported_overdue = models.BooleanField(default=False)
    validation = models.ForeignKey("Validation", models.PROTECT, null=True, related_name="+")

    @property
    def checks(self) -> list[Check]:
        return self.validation.outcome.checks if self.validation else []

    @property
    def impact(self) -> Impact:
        return self.validation.outcome.impact if self.validation else Impact()


class Validation(Evidence):
    change = models.ForeignKey(Change, models.PROTECT, related_name="validations")
    # Of all that it rests on, so that it is done again when that changes.
    basis = models.CharField(max_length=64)
    # JSON as text, so that its digest can be taken again.
    outcome_json = models.TextField()
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    @cached_property
    def outcome(self) -> Outcome:
        return msgspec.json.decode(self.outcome_json, type=Outcome)


class ReferenceContent(HasPage, models.Model):
    """A snapshot of a mapping table, in the order first seen. The first is taken as it is."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="+", db_index=False)
    snapshot = models.CharField(max_length=71)
    first_read_by = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    # The last content before it that was accepted.
    replaces = models.CharField(max_length=71, blank=True)
    has_same_rows = models.BooleanField(default=False)
    basis = models.CharField(max_length=64, blank=True)
    impact_json = models.TextField(default="{}")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "snapshot"], name="a_content_is_seen_once")]

    def __str__(self) -> str:
        return f"New content in {self.dataset}"

    @property
    def origin(self) -> FindingOrigin:
        return FindingOrigin(FindingCheck.REFERENCE, self.pk)

    @cached_property
    def impact(self) -> Impact:
        return msgspec.json.decode(self.impact_json, type=Impact)


class Recomputation(BaseModel):
    """What a version gives on one filing. It is a cache: deleting one loses nothing."""

    candidate = models.ForeignKey(Candidate, models.PROTECT, related_name="+", db_index=False)
    filing = models.ForeignKey(Filing, models.PROTECT, related_name="+")
    # Of the version and of the filing's proofs, so that it is worked out again when either changes.
    basis = models.CharField(max_length=64)
    line_count = models.PositiveIntegerField()
    moved_count = models.PositiveIntegerField()
    unmeasured_count = models.PositiveIntegerField()
    notes = models.JSONField(default=list)
    # The tables that the moved rows are in.
    sources_json = models.TextField()
    made_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["candidate", "filing"], name="a_filing_is_recomputed_once")]

    @cached_property
    def sources(self) -> Trace:
        return msgspec.json.decode(self.sources_json, type=Trace)


class RecomputedLine(BaseModel):
    """One line of a recomputation. Each has a row of its own, so that years of a long form can be paged."""

    recomputation = models.ForeignKey(Recomputation, models.CASCADE, related_name="lines", db_index=False)
    code = models.CharField(max_length=100)
    position = models.PositiveIntegerField()
    # What a filter looks in: its label, code, report and entity.
    names = models.TextField()
    # It was measured, and stays as it is.
    is_unmoved = models.BooleanField()
    impact_json = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["recomputation", "code"], name="a_line_is_recomputed_once")]

    @cached_property
    def impact(self) -> LineImpact:
        return msgspec.json.decode(self.impact_json, type=LineImpact)
