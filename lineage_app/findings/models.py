from django.db import models
from django.urls import reverse
from django.utils import timezone

from lineage_app.graph.models import Run


class Kind(models.TextChoices):
    SNAPSHOT_MISSING = "snapshot_missing", "Snapshot missing"
    SNAPSHOT_LATE = "snapshot_late", "Snapshot named late"
    SNAPSHOT_MISMATCH = "snapshot_mismatch", "Snapshot damaged"
    REPLAY_MISMATCH = "replay_mismatch", "Replay mismatch"
    REPLAY_STOPPED = "replay_stopped", "Replay stopped at a limit"
    NONDETERMINISTIC = "nondeterministic", "Not deterministic"
    RECONCILIATION_BREAK = "reconciliation_break", "Reconciliation break"
    UNEXPLAINED_AMOUNT = "unexplained_amount", "Unexplained amount"
    PERIOD_MISMATCH = "period_mismatch", "Period mismatch"


class State(models.TextChoices):
    OPEN = "open"
    CLOSED = "closed"


class Finding(models.Model):
    """Something missing or contradicted. A cause that comes back is a new finding."""

    kind = models.CharField(max_length=40, choices=Kind)
    # The check that raised it and what was checked, such as "replay:12". That check alone closes it.
    origin = models.CharField(max_length=100, db_index=True)
    key = models.CharField(max_length=64)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="findings")
    subject = models.TextField()
    # Every role reads it, so it never quotes a row.
    message = models.TextField()
    # The page with the evidence.
    address = models.TextField()
    blocks_while_open = models.BooleanField(default=True)
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["state", "id"], name="findings_by_state")]
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=models.Q(state="open"), name="a_cause_is_open_once")
        ]

    def __str__(self) -> str:
        return f"Finding {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("finding", args=[self.pk])

    @property
    def blocking(self) -> bool:
        return self.state == State.OPEN and self.blocks_while_open
