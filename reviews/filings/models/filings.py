"""A filing, and what is known of it as a whole."""

from decimal import Decimal
from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.fields import MoneyField
from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.journal.models import Act, Entry, Evidence, Freezable
from reviews.entities.models import Entity
from reviews.filings import units
from reviews.filings.definitions import Form, Rule, Schedule
from reviews.filings.models.documents import Document
from reviews.filings.models.reports import Report
from reviews.proposals.models import Proposal
from tieout_engine import money
from tieout_engine.verdicts import Status

# The meaning of the last signature.
ATTESTED = "attested"
# The kind of journal entry that holds each change to a draft.
REVISED = "draft_revised"


class Filing(HasPage, Freezable):
    """A report's values for one entity and period, with its own copy of the report's definition.

    It is a working copy until its first signature freezes it. The journal has each of its states.
    """

    report = models.ForeignKey(Report, models.PROTECT, related_name="filings")
    title = models.CharField(max_length=200)
    entity = models.CharField(max_length=200)
    period = models.DateField()
    currency = models.CharField(max_length=3, default=money.DOLLAR)
    rounding = MoneyField()
    named_runs = models.JSONField()
    pinned_at = models.DateTimeField(
        help_text="When it was created or last refreshed. It rests on the runs known then."
    )
    footing = models.JSONField()
    form_document = models.ForeignKey(Document, models.PROTECT, null=True, related_name="+", db_index=False)
    revision = models.PositiveIntegerField(default=0, help_text="How often people have changed the draft.")
    amends = models.ForeignKey("self", models.PROTECT, null=True, related_name="amendments")
    reason = models.TextField(blank=True, help_text="For the amendment.")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.title}, {self.period}, {self.entity}"

    @property
    def amended_note(self) -> str:
        """Returns what follows its period wherever its figures stand beside another period's."""
        return ", as amended" if self.amends_id else ""

    @cached_property
    def entity_record(self) -> Entity:
        """Returns its entity, with today's name and regulator's id. Only the code is signed."""
        return Entity.objects.filter(code=self.entity).first() or Entity(code=self.entity)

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

    @cached_property
    def form(self) -> Form:
        """Returns its schedules and edits. A filing that 1.0.0 made has all its lines in one schedule."""
        if self.form_document:
            return self.form_document.form
        return Form([Schedule("", "", list(self.lines.values_list("code", flat=True)))])

    @cached_property
    def blank_codes(self) -> list[str]:
        return list(self.lines.filter(filed=None, text="").values_list("code", flat=True))

    @property
    def unit(self) -> Decimal:
        return units.unit_for(self.rounding)

    @property
    def unit_in_words(self) -> str:
        return units.in_words(self.rounding, self.currency)


class Freeze(Evidence):
    """The digest of a filing at its first signature. Every signature binds to it."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="freeze")
    digest = models.CharField(max_length=64)


class Discard(Act):
    """A draft that should not have been made. It stays to be read, and counts as replaced."""

    filing = models.OneToOneField(Filing, models.PROTECT, related_name="discard")
    reason = models.TextField()


class Progress(BaseModel):
    """How far the testing of a filing has got, and its sign-off."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="progress")
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=1)
    engine = models.PositiveSmallIntegerField(default=0, help_text="The latest version that it has been queued for.")
    # How many of its lines have each status, so that a list of filings need not read them.
    broken = models.PositiveIntegerField(default=0)
    pending = models.PositiveIntegerField(default=0)
    recorded = models.PositiveIntegerField(default=0)
    proven = models.PositiveIntegerField(default=0)
    signed_as = models.CharField(max_length=10, blank=True, help_text="The meaning of its last signature.")
    expired_at = models.DateTimeField(null=True, help_text="Of its evidence. Its figures and statuses stay.")
    expired_under = models.ForeignKey(Proposal, models.PROTECT, null=True, related_name="+")

    class Meta:
        verbose_name_plural = "progress"

    @property
    def fraction(self) -> float:
        return self.done / self.total

    @property
    def counts(self) -> dict[Status, int]:
        return {status: getattr(self, status) for status in Status}
