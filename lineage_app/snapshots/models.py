from django.db import models

from lineage_app.journal.models import Entry, Evidence


class Snapshot(Evidence):
    """A snapshot whose bytes are in the store. Runs name theirs by text, since either may arrive first."""

    name = models.CharField(max_length=71, primary_key=True)
    size = models.BigIntegerField()
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.name
