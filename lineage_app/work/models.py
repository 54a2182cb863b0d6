from django.db import models
from django.utils import timezone


class Work(models.Model):
    """Something that a worker has yet to do. The row goes when it is done."""

    kind = models.CharField(max_length=50)
    key = models.CharField(max_length=64)
    detail = models.JSONField(null=True)
    # New at every request, so that a request made while the work is under way is not lost with the row.
    request_id = models.UUIDField()
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    failures = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="work_is_queued_once")]

    def __str__(self) -> str:
        return f"{self.kind}:{self.key}"


class Lease(models.Model):
    """A lock across processes that a crash cannot leave held."""

    name = models.CharField(max_length=120, primary_key=True)
    holder = models.UUIDField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
