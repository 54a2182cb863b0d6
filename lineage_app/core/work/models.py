"""Pending work, and the leases that workers hold."""

from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel


class Work(models.Model):
    """Something that a worker has yet to do. The row goes when it is done."""

    kind = models.CharField(max_length=50)
    key = models.CharField(max_length=64)
    detail = models.JSONField(null=True)
    # New at every request, so that a request made while the work is under way is not lost with the row.
    request_id = models.UUIDField()
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    failures = models.PositiveIntegerField(default=0)
    # The failures that were not an outage of the database or the store. Only these use up its tries.
    own_failures = models.PositiveIntegerField(default=0, db_default=0)
    # The cause of the last failure. Every role reads it, so it never quotes a row.
    problem = models.TextField(blank=True, default="", db_default="")
    # Set when it has used up its tries. It then waits until someone retries it, or it is requested again.
    stopped_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="work_is_queued_once")]
        indexes = [models.Index(fields=["id"], condition=models.Q(stopped_at__isnull=False), name="stopped_work")]

    def __str__(self) -> str:
        return f"{self.kind}:{self.key}"


class Lease(BaseModel):
    """A lock across processes that a crash cannot leave held."""

    name = models.CharField(max_length=120, primary_key=True)
    holder = models.UUIDField()
    expires_at = models.DateTimeField()


class Deaths(BaseModel):
    """How many holders of a lease have died in a row without getting further."""

    lease = models.CharField(max_length=120, primary_key=True)
    count = models.PositiveIntegerField()
