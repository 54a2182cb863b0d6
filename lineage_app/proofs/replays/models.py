"""Replays, the requests for them, and when each run's next one is due."""

from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.graph.models import Dataset, Run
from lineage_app.journal.models import Entry, Evidence
from tieout_engine.verdicts import HopProof, Status


class Occasion(models.TextChoices):
    EVIDENCE = "evidence", "New evidence"
    SCHEDULE = "schedule", "Schedule"
    REQUEST = "request", "Request"


class Standing(BaseModel):
    """The replay schedule of one in-scope run."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="standing")
    # A replay from before then no longer counts.
    wanted_since = models.DateTimeField(null=True)
    wanted_for = models.CharField(max_length=10, choices=Occasion, default=Occasion.SCHEDULE)
    # What the schedule counts from. None where there is nothing to replay.
    replayed_at = models.DateTimeField(null=True, db_index=True)


class Replay(HasPage, Evidence):
    """One test of one output of a run."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="replays")
    # Without a constraint, because a dataset named after a bare snapshot goes once its real name is known.
    dataset = models.ForeignKey(Dataset, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    output = models.TextField()
    occasion = models.CharField(max_length=10, choices=Occasion)
    evidence_digest = models.CharField(max_length=64)
    status = models.CharField(max_length=8, choices=Status.choices())
    found = models.JSONField()
    # The replay before it held, and this one does not.
    overturns = models.BooleanField(default=False)
    replayed_at = models.DateTimeField()

    @cached_property
    def proof(self) -> HopProof:
        return msgspec.convert(self.found, HopProof, str_keys=True)


class Request(Evidence):
    """A person's request to replay a whole filing."""

    # A plain number, because filings are an app higher up.
    filing_id = models.BigIntegerField(db_index=True)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)
