"""Reconciliations, their outcomes, and the snapshots that dataset events name."""

from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.ingest.models import Intake
from lineage_app.journal.models import Entry, Evidence
from tieout_engine.text import counted


class State(models.TextChoices):
    PENDING = "pending"
    MATCHED = "matched"
    DIFFERS = "differs"


class Comparison(msgspec.Struct):
    """What comparing two snapshots found. Counts are of keys, and a repeated or empty one is only `duplicated`."""

    left_rows: int | None = None
    right_rows: int | None = None
    only_left: int | None = None
    only_right: int | None = None
    changed: int | None = None
    duplicated: int | None = None
    # The columns compared, and those of them that make the key: each as named on the left and on the right.
    compared: list[tuple[str, str]] = []
    key: list[tuple[str, str]] = []
    columns_only_left: list[str] = []
    columns_only_right: list[str] = []
    left_hash: str | None = None
    right_hash: str | None = None
    # A derived file: difference, key, column, left, right.
    differences: str | None = None
    # Why the two could not be compared. Its detail may quote the data.
    problem: str = ""
    detail: str = ""

    @property
    def differing_keys(self) -> int:
        return sum(filter(None, (self.only_left, self.only_right, self.changed, self.duplicated)))

    @property
    def is_match(self) -> bool:
        return not (self.problem or self.differing_keys or self.columns_only_left or self.columns_only_right)

    @property
    def summary(self) -> str:
        if self.problem:
            return self.problem
        if self.is_match:
            return f"Both sides have the same {counted(self.left_rows or 0, 'row')}."
        if self.differing_keys:
            return (
                f"The sides differ in {counted(self.differing_keys, 'key')}: {self.only_left:,} only on the left, "
                f"{self.only_right:,} only on the right, {self.changed:,} changed and {self.duplicated:,} duplicated."
            )
        odd = counted(len(self.columns_only_left + self.columns_only_right), "column")
        return f"The rows agree, apart from {odd} on one side only. Map or ignore each, and reconcile again."


class Reconciliation(HasPage, Evidence):
    """A request to compare two snapshots."""

    left = models.CharField(max_length=71, db_index=True)
    right = models.CharField(max_length=71, db_index=True)
    # By their names on the left.
    key = models.JSONField()
    # From a name on the left to the one on the right, where the two are not the same.
    columns = models.JSONField()
    ignore = models.JSONField()
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    started_at = models.DateTimeField(default=timezone.now)

    @property
    def state(self) -> State:
        return State(self.outcome.state) if hasattr(self, "outcome") else State.PENDING

    @cached_property
    def comparison(self) -> Comparison:
        if self.state == State.PENDING:
            return Comparison(problem="The two are being compared.")
        return msgspec.convert(self.outcome.found, Comparison)

    @property
    def has_failed(self) -> bool:
        """Returns whether the two could not be compared, which says nothing of whether they differ."""
        return self.state != State.PENDING and bool(self.comparison.problem)

    @property
    def state_label(self) -> str:
        return "Not compared" if self.has_failed else self.state.label

    def other_than(self, snapshot: str) -> str:
        return self.right if snapshot == self.left else self.left


class Outcome(Evidence):
    reconciliation = models.OneToOneField(Reconciliation, models.PROTECT, primary_key=True, related_name="outcome")
    state = models.CharField(max_length=8, choices=State)
    found = models.JSONField()
    ended_at = models.DateTimeField(default=timezone.now)


class Announcement(BaseModel):
    """The snapshot that a dataset event gave its dataset. The graph keeps only those that runs name."""

    intake = models.OneToOneField(Intake, models.CASCADE, primary_key=True, related_name="announcement")
    dataset_key = models.CharField(max_length=64, db_index=True)
    snapshot = models.CharField(max_length=71, blank=True, db_index=True)
