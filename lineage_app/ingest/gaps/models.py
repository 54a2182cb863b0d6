"""The schedule of the scan for gaps."""

from django.db import models


class Round(models.Model):
    """The one row that says when to scan next for silent runs and overdue jobs."""

    due_at = models.DateTimeField()
