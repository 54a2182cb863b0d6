"""Mappings, trial balances, the balances that they give a filing, and the balances that people type."""

from decimal import Decimal
from functools import cached_property
from typing import Any, Self, TypeVar

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils import timezone

from lineage_app.core.database.fields import MoneyField
from lineage_app.core.database.models import HasPage
from lineage_app.journal.models import Entry, Evidence
from reviews.filings.ledger.documents import AccountMap, Balances
from reviews.filings.models import Document, FiledLine, Filing, Report
from reviews.proposals.models import Proposal, State
from tieout_engine import money

_Row = TypeVar("_Row", bound=models.Model)


class ProposedQuerySet(models.QuerySet[_Row]):
    def accepted(self) -> Self:
        """Leaves out the rows that needed a second person's approval, and do not have it."""
        return self.filter(Q(proposal=None) | Q(proposal__state=State.APPROVED))


class TrialBalanceQuerySet(ProposedQuerySet["TrialBalance"]):
    def expired(self) -> Self:
        return self.filter(_has_expired())

    def unexpired(self) -> Self:
        return self.filter(~_has_expired())


def _has_expired() -> Exists:
    """Returns the condition that an expiry left none of a trial balance's filings. A later one does not undo it."""
    alike = Filing.objects.filter(**{name: OuterRef(name) for name in ("report", "entity", "period")})
    then = OuterRef("progress__expired_at")
    stayed = alike.filter(Q(progress__expired_at=None) | Q(progress__expired_at__gt=then), created_at__lte=then)
    return Exists(alike.filter(~Exists(stayed), progress__expired_at__gte=OuterRef("made_at")))


class Mapping(Evidence):
    """One version of a report's mapping from accounts to lines. The latest that is approved is in force."""

    proposal = models.OneToOneField(Proposal, models.PROTECT, primary_key=True, related_name="ledger_mapping")
    report = models.ForeignKey(Report, models.PROTECT, related_name="ledger_mappings")
    document = models.ForeignKey(Document, models.PROTECT, related_name="+", db_index=False)

    def get_absolute_url(self) -> str:
        return f"{reverse('ledger-mapping', args=[self.report.slug])}?version={self.pk}"

    @cached_property
    def rules(self) -> AccountMap:
        return msgspec.json.decode(self.document.text, type=AccountMap)


class TrialBalance(HasPage, Evidence):
    """The ledger's balances for one entity and period. The accounts are a file in the store, under `accounts_file`."""

    report = models.ForeignKey(Report, models.PROTECT, related_name="trial_balances")
    entity = models.CharField(max_length=200)
    period = models.DateField()
    name = models.TextField(help_text="The file's, or the dataset's.")
    stored_as = models.CharField(max_length=71, help_text="The bytes that were read.")
    is_snapshot = models.BooleanField()
    run_id = models.TextField(blank=True, help_text="Where it was found in a pipeline's events, and nobody gave it.")
    options = models.JSONField()
    notes = models.JSONField()
    accounts_file = models.CharField(max_length=71)
    accounts = models.PositiveIntegerField()
    debits = MoneyField()
    credits = MoneyField()
    proposal = models.OneToOneField(Proposal, models.PROTECT, null=True, related_name="trial_balance")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    objects = TrialBalanceQuerySet.as_manager()

    JOURNALLED = "entity period name stored_as is_snapshot run_id options notes accounts_file accounts debits credits"

    @property
    def own_files(self) -> list[str]:
        """Returns the names of its files in the store, without a snapshot, which has its own term."""
        return [self.accounts_file] if self.is_snapshot else [self.accounts_file, self.stored_as]

    @property
    def out_of_balance(self) -> Decimal:
        return money.without_noise(money.difference(self.debits, self.credits), self.debits)

    @property
    def origin(self) -> str:
        if not self.made_by:
            return "Found in the pipeline’s events"
        approved = f", approved by {self.proposal.approved_by}" if self.proposal and self.proposal.approved_by else ""
        return f"{'Named' if self.is_snapshot else 'Uploaded'} by {self.made_by}{approved}"


class Tying(Evidence):
    """The balances that a mapping and a trial balance give a filing. The latest counts, and signing ends the series."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="tyings")
    mapping = models.ForeignKey(Mapping, models.PROTECT, related_name="+")
    trial_balance = models.ForeignKey(TrialBalance, models.PROTECT, null=True, related_name="+")
    problem = models.TextField(blank=True, help_text="Why there are no balances.")
    document = models.ForeignKey(Document, models.PROTECT, related_name="+", db_index=False)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")

    @cached_property
    def balances(self) -> Balances:
        return msgspec.json.decode(self.document.text, type=Balances)

    @property
    def facts(self) -> dict[str, object]:
        named = {name: self.serializable_value(name) for name in ("filing", "mapping", "trial_balance", "document")}
        return named | {"problem": self.problem}


class Tie(Evidence):
    """A ledger balance that a preparer types for a line. The latest accepted one counts, unless the line is mapped."""

    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="ties")
    account = models.CharField(max_length=200)
    balance = MoneyField()
    tolerance = MoneyField()
    reference = models.CharField(max_length=500, blank=True)
    counts_adjustments = models.BooleanField(default=False, help_text="False if 1.0.0 stored it.")
    proposal = models.OneToOneField(Proposal, models.PROTECT, null=True, related_name="tie")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    stated_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    stated_at = models.DateTimeField(default=timezone.now)

    objects = ProposedQuerySet.as_manager()

    # Set by `queries.with_results`.
    result: Any
