"""The record of each evidence pack that was requested."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel
from lineage_app.core.web.exports import file_stem
from reviews.filings.models import Filing


class BasePack(BaseModel):
    """A signed zip that a worker builds for one reader. It is a cache: deleting one loses nothing."""

    reader = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now, db_index=True)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    refusal = models.TextField(blank=True)
    # Once it is built.
    size = models.BigIntegerField(null=True)
    manifest_sha256 = models.CharField(max_length=64, blank=True)

    class Meta:
        abstract = True

    @property
    def is_built(self) -> bool:
        return self.size is not None


class Pack(BasePack):
    """The evidence pack of a filing, or of one of its lines."""

    # Of all that goes into it, so a pack never outlives its evidence or its reader's access.
    basis = models.CharField(max_length=64, primary_key=True)
    filing = models.ForeignKey(Filing, models.PROTECT, related_name="+")
    code = models.CharField(max_length=100, blank=True, help_text="Of its line. Empty for the whole filing.")
    snapshots_left_out = models.PositiveIntegerField(default=0)
    personal_snapshots = models.JSONField(default=list)

    @property
    def file_name(self) -> str:
        return f"{file_stem(f'{self.filing.export_prefix}-{self.code}-evidence')}.zip"
