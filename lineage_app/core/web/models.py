"""What the server stores about forms, and the key for masking secrets."""

from secrets import token_hex

import msgspec
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel
from lineage_app.core.web import stale


class Submission(BaseModel):
    """A form that is being carried out, or has been. See `idempotency`."""

    digest = models.CharField(primary_key=True, max_length=64)
    # The digest of its address while an edit is under way, so that two edits of one thing cannot overlap.
    editing = models.CharField(max_length=64, null=True, blank=True, unique=True)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    # Encrypted. None until it has finished, and where it ended in a server error.
    response = models.BinaryField(null=True)
    expires_at = models.DateTimeField(db_index=True)


class Kept(msgspec.Struct):
    """The content of a `KeptForm`."""

    action: str
    values: dict[str, list[str]]
    file_names: list[str]
    message: str
    field: str | None = None
    changes: list[stale.Change] = []
    untouched: list[str] = []


class KeptForm(BaseModel):
    """What was typed in a form that could not be carried out. See `kept_forms`."""

    digest = models.CharField(primary_key=True, max_length=64)
    user_id = models.BigIntegerField()
    content = models.BinaryField()  # encrypted
    kept_at = models.DateTimeField(default=timezone.now)


class MaskKey(BaseModel):
    """The key of the digests in masks. Fingerprints and names hold those, so it never changes."""

    secret = models.CharField(max_length=64, default=token_hex)
