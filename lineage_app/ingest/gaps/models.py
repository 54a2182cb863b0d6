from django.db import models


class Round(models.Model):
    """One row: when to look next for what only time can show."""

    due_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.due_at)
