"""Snapshots and their expiry, the logic of workbooks, and the pointers that were fetched or missed."""

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel
from lineage_app.journal.models import Entry, Evidence
from tieout_engine.digests import digest_of
from tieout_engine.workbooks.shapes import ColumnFlow, Logic


class Snapshots(models.QuerySet["Snapshot"]):
    def stored(self) -> "Snapshots":
        """Returns those whose rows can be read: they have not expired, and wait for no part."""
        return self.filter(~awaits_parts(), expired=None)


def awaits_parts() -> models.Exists:
    return models.Exists(Part.objects.filter(list=models.OuterRef("name"), is_awaited=True))


class Snapshot(Evidence):
    """A snapshot whose bytes are in the store. Runs name theirs by text, since either may arrive first."""

    name = models.CharField(max_length=71, primary_key=True)
    size = models.BigIntegerField()
    encoding = models.CharField(
        max_length=40, default="", help_text="A CSV's. Empty for Parquet, and for what 1.0.0 stored."
    )
    is_workbook = models.BooleanField(default=False, db_default=False)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")

    objects = Snapshots.as_manager()


class WorkbookReading(Evidence):
    """Says what logic a workbook has, given a run's inputs and parameters. It stays when the file expires."""

    key = models.CharField(max_length=64, primary_key=True)
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    period = models.TextField(blank=True)
    digest = models.CharField(max_length=64, db_index=True)
    flows_json = models.JSONField(default=list)
    problem = models.TextField(blank=True, help_text="Why it could not be read. The digest is then of the file.")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")

    @property
    def flows(self) -> list[ColumnFlow]:
        return msgspec.convert(self.flows_json, list[ColumnFlow])

    @property
    def flows_digest(self) -> str:
        return digest_of(self.flows_json)


class WorkbookLogic(BaseModel):
    """The formulas and typed values that some workbooks share. It is in no journal entry, so that it can expire."""

    digest = models.CharField(max_length=64, primary_key=True)
    # JSON as text, which keeps the order of the cells.
    logic_json = models.TextField()

    @property
    def logic(self) -> Logic:
        return msgspec.json.decode(self.logic_json, type=Logic)


class Part(BaseModel):
    """A file that a list of parts names. The file is a snapshot too, once it arrives, and many lists can share it."""

    list = models.ForeignKey(Snapshot, models.PROTECT, related_name="parts")
    name = models.CharField(max_length=71, db_index=True)
    # Until the file is stored, with any parts of its own.
    is_awaited = models.BooleanField()


class ExpiredSnapshot(BaseModel):
    """Marks a snapshot whose bytes were removed under retention. The row goes if they are uploaded again."""

    snapshot = models.OneToOneField(Snapshot, models.PROTECT, primary_key=True, related_name="expired")
    named_by = models.ForeignKey(Entry, models.PROTECT, related_name="+")


class Offer(BaseModel):
    """Records when a pipeline last sent, or asked after, a known snapshot. Its retention term starts again then."""

    snapshot = models.OneToOneField(Snapshot, models.PROTECT, primary_key=True, related_name="offer")
    made_at = models.DateTimeField(default=timezone.now)


class ExpiredFile(BaseModel):
    """A file that goes with expired evidence. The row is written first, so that a crash cannot strand the file."""

    # A snapshot's or an item record file's name, or a derived file's digest.
    name = models.CharField(max_length=71, primary_key=True)
    expired_at = models.DateTimeField(default=timezone.now)
    is_removed = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["name"], name="files_to_remove", condition=models.Q(is_removed=False))]


class Root(models.Model):
    """A folder or an S3 prefix under which pointers are followed. The journal has those that were removed."""

    address = models.TextField(unique=True)
    added_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    added_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.address


class Attempt(BaseModel):
    """An attempt to fetch a pointer that one run names as an input or as an output."""

    key = models.CharField(max_length=64, primary_key=True)
    run_id = models.TextField()
    is_output = models.BooleanField()
    pointer = models.TextField()
    made_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        abstract = True


class Capture(Attempt, Evidence):
    """A fetched pointer and its snapshot. It is fetched once, so a rebuild gives the run the same snapshot."""

    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")


class Miss(Attempt):
    """A pointer that was not fetched, and why. Only a person retries it, as the bytes may have changed."""

    run_key = models.CharField(max_length=64)
    reason = models.TextField()


class KnownPart(BaseModel):
    """What a file of a lake table held when it was copied, so that the table's next version need not copy it again."""

    key = models.CharField(max_length=64, primary_key=True, help_text="A digest of its address and its identity.")
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+", db_index=False)
