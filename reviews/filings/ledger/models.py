"""The ledger balances that are stated for filed lines."""

from decimal import Decimal

from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.fields import MoneyField
from lineage_app.journal.models import Entry, Evidence
from reviews.filings.models import FiledLine
from tieout_engine import money


class State(models.TextChoices):
    TIED = "tied", "Within tolerance"
    DIFFERS = "differs", "Outside tolerance"
    UNTESTED = "untested", "No computed value yet"


class Tie(Evidence):
    """A general-ledger balance that a preparer states for a line. The latest counts, and the others stay on view."""

    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="ties")
    account = models.CharField(max_length=200)
    balance = MoneyField()
    tolerance = MoneyField()
    reference = models.CharField(max_length=500, blank=True)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    stated_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    stated_at = models.DateTimeField(default=timezone.now)

    @property
    def difference(self) -> Decimal | None:
        """Returns the computed value less the balance. The filed one is rounded, and the bridge accounts for that."""
        computed = self.line.proof.computed
        return None if computed is None else money.difference(computed, self.balance)

    @property
    def state(self) -> State:
        if self.difference is None:
            return State.UNTESTED
        return State.TIED if self.gap <= self.tolerance else State.DIFFERS

    @property
    def gap(self) -> Decimal:
        """Returns the size of the difference, without a computed value's floating point noise."""
        return money.without_noise(self.difference or money.ZERO, self.balance).copy_abs()
