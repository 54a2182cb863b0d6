"""Findings, the checks that raise them, and their comments."""

from datetime import date, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.fields import MoneyField
from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.graph.models import Run
from lineage_app.journal.models import Act
from tieout_engine import money
from tieout_engine.digests import digest_of

DAYS_TO_CORRECT = 14


class FindingKind(models.TextChoices):
    RUN_NEVER_ENDED = "run_never_ended", "Run never ended"
    START_MISSING = "start_missing", "Start missing"
    CONFLICTING_OUTCOME = "conflicting_outcome", "Conflicting outcome"
    NO_PRODUCER = "no_producer", "No producer"
    EVENTS_MISSING = "events_missing", "Events missing"
    RUN_OVERDUE = "run_overdue", "Run overdue"
    SNAPSHOT_MISSING = "snapshot_missing", "Snapshot missing"
    SNAPSHOT_LATE = "snapshot_late", "Snapshot named late"
    SNAPSHOT_MISMATCH = "snapshot_mismatch", "Snapshot damaged"
    REPLAY_MISMATCH = "replay_mismatch", "Replay mismatch"
    REPLAY_STOPPED = "replay_stopped", "Replay stopped at a limit"
    NONDETERMINISTIC = "nondeterministic", "Not deterministic"
    RECONCILIATION_BREAK = "reconciliation_break", "Reconciliation break"
    UNEXPLAINED_AMOUNT = "unexplained_amount", "Unexplained amount"
    PERIOD_MISMATCH = "period_mismatch", "Period mismatch"
    COUNTED_TWICE = "counted_twice", "Counted twice"
    LINE_NOT_PROVEN = "line_not_proven", "Not proven"
    FOOTING_BREAK = "footing_break", "Does not foot"
    EDIT_FAILED = "edit_failed", "Edit failed"
    UNAPPROVED_VERSION = "unapproved_version", "Unapproved version"
    UNEXPECTED_SOURCE = "unexpected_source", "Unexpected source"
    REFERENCE_CHANGED = "reference_changed", "Mapping table changed"
    AMENDMENT_REQUESTED = "amendment_requested", "Amendment requested"
    SOURCE_CORRECTED = "source_corrected", "Source corrected"
    QUALITY_FAILED = "quality_failed", "Test failed"
    WORKBOOK_FAULT = "workbook_fault", "Fault in a workbook"


class FindingCheck(models.TextChoices):
    """Names a check. The first three look at a run, `CADENCE` at a job, and the rest at what they name."""

    GAPS = "gaps"
    REPLAY = "replay"
    APPROVAL = "approval"
    FILING = "filing"
    CADENCE = "cadence"
    RECONCILIATION = "reconciliation"
    REFERENCE = "reference"
    SENDER = "sender"


class FindingOrigin(NamedTuple):
    """A check and what it looked at. Only the same check of the same thing closes a finding."""

    check: FindingCheck
    checked_id: int | None
    # Tells apart a filing's checks, and names a sender, which has no id.
    part: str = ""

    def __str__(self) -> str:
        return ":".join(str(each) for each in self if each)

    def key_of(self, kind: FindingKind, about: str) -> str:
        """Returns the `key` of the finding that it raises for a cause."""
        return digest_of(str(self), kind, about)


class State(models.TextChoices):
    OPEN = "open"
    # Its cause is still there, and a second person has accepted that.
    WAIVED = "waived"
    CLOSED = "closed"


def default_due_date() -> date:
    return timezone.localdate() + timedelta(days=DAYS_TO_CORRECT)


class Finding(HasPage, BaseModel):
    """Something missing or contradicted. A cause that comes back is a new finding."""

    kind = models.CharField(max_length=40, choices=FindingKind)
    # A `FindingOrigin` as the journal has it, such as "replay:12". Rules read the two fields that follow.
    origin = models.CharField(max_length=100, db_index=True)
    raised_by = models.CharField(max_length=20, choices=FindingCheck)
    checked_id = models.BigIntegerField(null=True)
    key = models.CharField(max_length=64)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="findings")
    # Where it is about a snapshot, whichever runs read that.
    snapshot = models.CharField(max_length=71, blank=True, db_index=True)
    subject = models.TextField()
    # Every role reads it, so it never quotes a row.
    message = models.TextField()
    # The page with the evidence.
    address = models.TextField()
    amount = MoneyField(null=True, help_text="The money at stake, where that is known.")
    currency = models.CharField(max_length=3, default=money.DOLLAR, help_text="Of the amount, if there is one.")
    declaration = models.JSONField(null=True, help_text="What could be declared, if the cause is meant.")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    stated_owner = models.TextField(blank=True, default="", help_text="Of what it is about, as the catalog has it.")
    is_assigned = models.BooleanField(default=False, help_text="A person chose its owner, so Tieout leaves that alone.")
    due_on = models.DateField(default=default_due_date)
    blocks_while_open = models.BooleanField(default=True)
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["state", "id"], name="findings_by_state"),
            models.Index(fields=["raised_by", "checked_id"], name="findings_by_check"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=~models.Q(state="closed"), name="a_cause_is_open_once")
        ]

    @property
    def blocking(self) -> bool:
        """Returns whether it would block a filing on it. No filing rests on a sender's numbering or a job's cadence."""
        is_on_evidence = bool(self.run_id or self.snapshot) or self.raised_by == FindingCheck.FILING
        return self.state == State.OPEN and self.blocks_while_open and is_on_evidence

    @property
    def amount_currency(self) -> str | None:
        return None if self.amount is None else self.currency

    @property
    def amount_text(self) -> str:
        return "" if self.amount is None else money.in_currency(self.amount, self.currency)

    @property
    def may_be_waived(self) -> bool:
        """Returns whether a second person can accept it. The regulator takes a failed edit only with an explanation."""
        return self.kind != FindingKind.EDIT_FAILED

    @property
    def is_overdue(self) -> bool:
        return self.state == State.OPEN and self.due_on < timezone.localdate()


class Comment(Act):
    finding = models.ForeignKey(Finding, models.PROTECT, related_name="comments")
    text = models.TextField()
