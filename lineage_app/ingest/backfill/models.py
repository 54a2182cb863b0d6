"""Backfills, their sources, and the marks on what they brought."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.journal.models import Entry, Evidence
from tieout_engine.formats.encodings import read_as


class Source(models.Model):
    """A folder or a Marquez server that is tried whenever a gap is open. The journal has those that were removed."""

    address = models.TextField(unique=True)
    added_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    # The newest gap that it has been tried for, how often since that one opened, and when next.
    last_gap = models.BigIntegerField(default=0)
    attempts = models.PositiveIntegerField(default=0)
    next_try_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.address


class Backfill(HasPage, BaseModel):
    class Kind(models.TextChoices):
        UPLOAD = "upload"
        PATH = "path", "File or folder"
        MARQUEZ = "marquez"

    class State(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    kind = models.CharField(max_length=7, choices=Kind)
    # A file's name, a path or an address.
    origin = models.TextField()
    stored_as = models.CharField(max_length=71, blank=True)
    # For dbt's artifacts, which name neither.
    namespace = models.TextField(blank=True)
    job_namespace = models.TextField(blank=True)
    encoding = models.CharField(max_length=40, blank=True, default="", help_text="Empty where it is detected.")
    limited_to = models.JSONField(default=list, help_text="The namespaces of the token that uploaded it.")
    state = models.CharField(max_length=7, choices=State, default=State.RUNNING)
    # Events and bad lines so far, which is where it goes on after a crash.
    read = models.BigIntegerField(default=0)
    new = models.BigIntegerField(default=0)
    bad = models.BigIntegerField(default=0)
    fraction = models.FloatField(default=0)
    problems = models.JSONField(default=list, help_text="The first of them, in sentences.")
    code_pages = models.JSONField(
        default=dict, help_text="By file, each code page that was detected, with the first word that it decided."
    )
    # Nobody, at the server's command line or for a registered source.
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    is_automatic = models.BooleanField(default=False)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    @property
    def known(self) -> int:
        return self.read - self.new - self.bad

    def notes(self, *, with_words: bool) -> list[str]:
        """Says how each file without a declared encoding was read. A word can be personal data."""
        return [
            f"{origin}: {read_as(code_page, word if with_words else '')}"
            for origin, words in self.code_pages.items()
            for code_page, word in words.items()
        ]

    @property
    def starter(self) -> str:
        return str(self.started_by or ("Tieout, for a gap" if self.is_automatic else "Command line"))


class Backfilled(Evidence):
    """Marks an entry that a backfill brought. One that had arrived already has no mark."""

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True, related_name="backfilled")
    backfill = models.ForeignKey(Backfill, models.PROTECT, related_name="+")
    origin = models.TextField()

    def __str__(self) -> str:
        return self.origin
