"""Owners and definitions, as events state them and as people set them."""

import msgspec
from django.conf import settings
from django.db import models

from lineage_app.core.database.fields import DigestField
from lineage_app.formats.catalog import Note, Topic
from lineage_app.graph.models import Dataset, Job, Keyed


class AboutDatasetOrJob(Keyed):
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="+")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")

    class Meta:
        abstract = True


class Statement(AboutDatasetOrJob):
    """The latest event's notes on one topic, among the events that speak of the same columns. It is derived.

    So a pipeline's next run rewrites one row, however many columns it describes.
    """

    # JSON, kept as text to be searched. Secrets in it are masked.
    content = models.TextField()
    # Of the notes as they were sent.
    digest = DigestField()
    stated_at = models.DateTimeField()
    stated_by = models.CharField(max_length=150)

    @property
    def notes(self) -> list[Note]:
        return msgspec.json.decode(self.content, type=list[Note])


class ManualNote(AboutDatasetOrJob):
    """Owners or a definition that a person has set. It holds, whatever events say, until it is taken back."""

    topic = models.CharField(max_length=10, choices=Topic.choices())
    # By name, since a column that is known only from lineage can lose its row.
    column = models.TextField(blank=True)
    text = models.TextField()
    set_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    set_at = models.DateTimeField()
