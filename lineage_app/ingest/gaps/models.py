from django.db import models


class Round(models.Model):
    """One row: when to look next for what only time can show."""

    due_at = models.DateTimeField()
