"""The file that a filing was made from."""

from django.db import models

from lineage_app.core.database.models import HasPage
from lineage_app.journal.models import Entry, Evidence
from reviews.filings.models import Filing


class FiledFile(HasPage, Evidence):
    """The file that a filing's values were read from. Its bytes are in the store, under `stored_as`."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="filed_file")
    name = models.CharField(max_length=255)
    stored_as = models.CharField(max_length=71)
    size = models.PositiveIntegerField()
    format = models.CharField(max_length=4)
    unit = models.CharField(max_length=9)
    filer = models.TextField(default="", help_text="As the file names it.")
    options = models.JSONField(help_text="What the preparer chose, so that the file can be read the same way again.")
    bad_lines = models.JSONField(help_text="Those that the preparer agreed to leave out.")
    notes = models.JSONField()
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
