"""The journal's tables, and the base classes of all tables that cannot be changed."""

import zlib

from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.fields import DigestField
from lineage_app.core.database.models import BaseModel


class Evidence(BaseModel):
    """A table on which the database refuses UPDATE and DELETE. See triggers.py."""

    class Meta:
        abstract = True


class Freezable(BaseModel):
    """A table on which the database refuses UPDATE and DELETE of a row once that is frozen."""

    is_frozen = models.BooleanField(default=False)

    class Meta:
        abstract = True


class Entry(Evidence):
    """The envelope: who sent what, and when. It outlives its payload."""

    kind = models.CharField(max_length=40)
    # The same for a resend, however its JSON is laid out.
    identity = DigestField(unique=True)
    payload_sha256 = models.CharField(max_length=64)
    # Nobody, for what is done at the server's command line.
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False)
    received_at = models.DateTimeField(default=timezone.now)
    secrets_masked = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "entries"


class Payload(Evidence):
    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True)
    compressed = models.BinaryField()

    @property
    def content(self) -> bytes:
        return zlib.decompress(self.compressed)


class Unsealed(BaseModel):
    """An entry that waits to be sealed. This queue spares the sealer a search of the journal."""

    # Without a constraint, which would be most of what this row costs its writer. No entry can be deleted.
    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True, related_name="unsealed", db_constraint=False)


class Expired(Evidence):
    """An entry whose payload is past its retention term. Only then does the database let the payload go."""

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True, related_name="expired")
    named_by = models.ForeignKey(Entry, models.PROTECT, related_name="+")


class Subject(Evidence):
    """A record that an entry is about. A record's entries are its history."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="subjects")
    record = models.CharField(max_length=100, db_index=True)

    @staticmethod
    def name_of(record: models.Model) -> str:
        return f"{record._meta.model_name}:{record.pk}"


class Act(Evidence):
    """Something that a person did, with its journal entry."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        ordering = ["id"]
