"""The schedule of the scan for gaps."""

from django.db import models

from lineage_app.core.database.models import BaseModel


class Round(BaseModel):
    """The one row that says when to scan next for silent runs and overdue jobs."""

    due_at = models.DateTimeField()
