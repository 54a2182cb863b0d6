"""The state of each event on its way into the graph."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from lineage_app.core.database.models import BaseModel
from lineage_app.graph.models import Job, Run
from lineage_app.journal.models import Entry, Evidence

EVENT = "event"
RUN_LOG = "run_log"
CORRECTION = "mend"
# Stands for something that was too large to keep.
REFUSAL = "refusal"


class Intake(models.Model):
    """How far an event, a run log or a correction has got on its way from the journal to the graph."""

    class State(models.TextChoices):
        PENDING = "pending"
        DONE = "done", "In the graph"
        QUARANTINED = "quarantined"
        DISMISSED = "dismissed"

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True, related_name="intake")
    state = models.CharField(max_length=11, choices=State, db_default=State.PENDING)
    # Why it is not in the graph, or else which parts of it are not.
    reason = models.TextField(blank=True, db_default="")
    dismissal = models.ForeignKey(Entry, models.PROTECT, null=True, related_name="+", db_index=False)
    event_type = models.CharField(max_length=8, blank=True, db_default="")
    event_time = models.DateTimeField(null=True, db_index=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="intakes")
    # Where its sender numbers its events.
    sender = models.CharField(max_length=200, blank=True, db_default="")
    number = models.BigIntegerField(null=True)
    is_repeat = models.BooleanField(db_default=False, help_text="Its run has others that differ only in their time.")

    SET_ASIDE = (State.QUARANTINED, State.DISMISSED)

    class Meta:
        indexes = [
            models.Index(
                fields=["sender", "number"], name="intakes_of_a_sender", condition=models.Q(number__isnull=False)
            ),
            models.Index(fields=["state", "entry"], name="intakes_not_done", condition=~models.Q(state="done")),
        ]

    def __str__(self) -> str:
        return f"Event {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("event", args=[self.pk])


class Tally(BaseModel):
    """How many rows of a model have ids up to `up_to`. See tasks/row_counts.py."""

    model = models.CharField(max_length=50, primary_key=True)
    count = models.BigIntegerField(default=0)
    up_to = models.BigIntegerField(default=0)
    # The highest id at `noted_at`.
    next_up_to = models.BigIntegerField(default=0)
    noted_at = models.DateTimeField(default=timezone.now)


class Confined(Evidence):
    """Marks an entry that a limited token sent, so that the graph, and a rebuild, hold it to the same namespaces."""

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True, related_name="confined")
    namespaces = models.JSONField()
