"""Proposals, their decisions and attachments, and the policy that says how many have to approve."""

from datetime import date
from decimal import Decimal
from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from simple_history.models import HistoricalRecords

from lineage_app.core.database.fields import MoneyField
from lineage_app.journal.models import Act, Evidence
from tieout_engine import money


class Policy(models.Model):
    """The bank's thresholds and deadlines. There is one row, or none while the defaults hold."""

    threshold = MoneyField(null=True)
    currency = models.CharField(max_length=3, default=money.DOLLAR, help_text="Of the threshold.")
    days_to_decide = models.PositiveSmallIntegerField(default=5)
    days_to_ratify = models.PositiveSmallIntegerField(default=3)
    days_to_file = models.PositiveSmallIntegerField(default=30)
    requires_line_review = models.BooleanField(default=False)
    # A misstatement is material from this amount, in `currency`, or from this percentage of one of `material_codes`.
    material_amount = MoneyField(null=True)
    material_percent = MoneyField(null=True)
    material_line = models.CharField(max_length=100, blank=True, default="")

    history = HistoricalRecords()

    class Meta:
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return "Policy"

    def get_absolute_url(self) -> str:
        return reverse("policy")

    @classmethod
    def current(cls) -> Self:
        return cls.objects.first() or cls(pk=1)

    @property
    def material_codes(self) -> list[str]:
        """The codes in `material_line`. A filing is judged by the first that its form has."""
        return [code for each in self.material_line.split(",") if (code := each.strip())]

    def approvers_for(self, proposal: "Proposal") -> int:
        effect = None if proposal.content.get("is_unmeasured") else proposal.effect
        return self.approvers_for_effect(effect, proposal.effect_currency)

    def approvers_for_effect(self, effect: Decimal | None, currency: str | None) -> int:
        """Returns how many have to approve it. An unknown effect, or one in another currency, may be of any size."""
        if self.threshold is None:
            return 1
        is_comparable = effect == 0 or currency == self.currency
        return 1 if effect is not None and is_comparable and effect <= self.threshold else 2


class ProposalKind(models.TextChoices):
    CHANGE = "change"
    BASELINE = "baseline"
    ADJUSTMENT = "adjustment"
    WAIVER = "waiver"
    REDEFINITION = "redefinition"
    SCOPE_REMOVAL = "scope_removal", "Removal from scope"
    CORRECTION = "mend"
    EXPIRY = "expiry"
    DECLARATION = "declaration"
    POLICY = "policy", "Change of policy"
    LEDGER_MAPPING = "ledger_mapping", "Ledger mapping"
    TRIAL_BALANCE = "trial_balance", "Change of trial balance"
    TYPED_BALANCE = "typed_balance", "Typed balance"
    REASSIGNMENT = "reassignment"
    PARENT = "parent", "Change of parent"


class State(models.TextChoices):
    VALIDATING = "validating"
    VALIDATED = "validated", "Awaiting a decision"
    FAILED = "failed", "Failed validation"
    RETURNED = "returned"
    APPROVED = "approved"
    # Carried out at once, being outside regulatory scope.
    DONE = "done"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    REVOKED = "revoked"
    # What it was proposed against has changed.
    LAPSED = "lapsed"


OPEN = (State.VALIDATING, State.VALIDATED, State.FAILED, State.RETURNED)


class Proposal(models.Model):
    kind = models.CharField(max_length=20, choices=ProposalKind)
    # Names what it is for, so that one thing has one open proposal.
    key = models.CharField(max_length=64, db_index=True)
    title = models.TextField()
    reason = models.TextField()
    # The page of what it is about, and what it would do there, in sentences.
    about = models.TextField()
    details = models.JSONField(default=list)
    # All else that a decision binds to. Its form is up to the kind.
    content = models.JSONField(default=dict)
    effect = MoneyField(null=True, help_text="Without a sign, in `effect_currency`. None where it is not known.")
    proposer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    author = models.CharField(max_length=254, blank=True, help_text="The person behind a pipeline's proposal.")
    state = models.CharField(max_length=10, choices=State, db_index=True)
    revision = models.PositiveIntegerField(default=1)
    digest = models.CharField(max_length=64)
    approvers_needed = models.PositiveSmallIntegerField(default=1)
    proposed_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField()
    approved_by = models.TextField(blank=True)
    approved_at = models.DateTimeField(null=True)
    effective_from = models.DateField(null=True)
    effective_until = models.DateField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=models.Q(state__in=OPEN), name="one_open_proposal")
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse(
            self.kind if self.kind in (ProposalKind.CHANGE, ProposalKind.BASELINE) else "proposal", args=[self.pk]
        )

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def effect_currency(self) -> str | None:
        """Returns the currency of the effect, unless that is unknown or zero."""
        return self.content.get("currency", money.DOLLAR) if self.effect else None

    @property
    def effect_text(self) -> str:
        if self.effect is None:
            return ""
        return (
            money.in_currency(self.effect, currency)
            if (currency := self.effect_currency)
            else money.accounting(self.effect)
        )

    def set_effect(self, effect: Decimal | None, currency: str) -> None:
        """Sets the effect. Its currency goes in `content`, so that a decision binds to it. Dollars are the default."""
        self.effect = effect
        if effect is not None and currency != self.content.get("currency", money.DOLLAR):
            self.content = self.content | {"currency": currency}

    @property
    def is_overdue(self) -> bool:
        return self.is_open and self.due_at < timezone.now()

    @property
    def approvals(self) -> "models.QuerySet[Decision]":
        """Returns the approvals of it as it now reads. An edit, or another result of validation, voids the others."""
        return self.decisions.filter(choice=Choice.APPROVE, digest=self.digest).select_related("made_by")

    @property
    def last_return(self) -> "Decision | None":
        """Returns the decision that last sent it back, whose comment says what to edit."""
        return next((each for each in reversed(self.decisions.all()) if each.choice == Choice.RETURN), None)

    def is_effective(self, first: date, last: date) -> bool:
        return (self.effective_from or first) <= first and last <= (self.effective_until or last)


class Choice(models.TextChoices):
    APPROVE = "approve", "Approved"
    REJECT = "reject", "Rejected"
    RETURN = "return", "Returned"
    WITHDRAW = "withdraw", "Withdrawn"
    REVOKE = "revoke", "Revoked"


class Decision(Act):
    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="decisions")
    choice = models.CharField(max_length=8, choices=Choice)
    comment = models.TextField()
    digest = models.CharField(max_length=64)
    effective_from = models.DateField(null=True)
    effective_until = models.DateField(null=True)

    class Meta(Act.Meta):
        constraints = [
            models.UniqueConstraint(fields=["proposal", "digest", "made_by", "choice"], name="a_person_decides_once")
        ]

    def __str__(self) -> str:
        return f"{self.get_choice_display()} by {self.made_by}"

    @property
    def is_void(self) -> bool:
        return self.choice == Choice.APPROVE and self.digest != self.proposal.digest


class Attachment(Evidence):
    """A file that supports a proposal. Its bytes are in the store, under `stored_as`."""

    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="attachments")
    name = models.CharField(max_length=255)
    stored_as = models.CharField(max_length=71)
    size = models.BigIntegerField()
    added_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["id"]

    def get_absolute_url(self) -> str:
        return reverse("attachment", args=[self.proposal_id, self.pk])
