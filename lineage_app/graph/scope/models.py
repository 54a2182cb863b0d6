"""What is in scope. Datasets are named by key, since a line can point at one that no event has named yet."""

from django.db import models
from django.utils import timezone

from lineage_app.core.database.models import BaseModel
from lineage_app.graph.models import Job, Run


class Root(models.Model):
    """A report's line and the dataset that it points at, as the report is defined now."""

    dataset_key = models.CharField(max_length=64, db_index=True)
    # The report's page. Reports are an app higher up.
    address = models.TextField(db_index=True)
    description = models.TextField()

    def __str__(self) -> str:
        return self.description


class ScopedDataset(BaseModel):
    """A dataset in scope, which puts every run that writes it in scope. Nothing leaves scope by itself."""

    dataset_key = models.CharField(max_length=64, primary_key=True)
    feeds_a_line = models.BooleanField(help_text="Or else it is only tagged, which does not spread upstream.")
    # The next step on the way by which it entered: a job that read it, and what that job wrote.
    read_by = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+", db_index=False)
    feeds = models.CharField(max_length=64, blank=True)


class ScopedJob(BaseModel):
    """A job that has the tag. A later run cannot take it out of scope by leaving the tag off."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    tagged_by = models.CharField(max_length=150, blank=True, help_text="Empty where a run had the tag.")


class ScopedRun(BaseModel):
    """A run in scope, which it never leaves. Change control, an app higher up, writes down how it is approved."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="scoped")
    # As it was when the run was last checked. Empty until then.
    fingerprint = models.CharField(max_length=64, blank=True)
    proposal_id = models.BigIntegerField(null=True)
    approved_by = models.TextField(blank=True)
    approved_at = models.DateTimeField(null=True)
    is_ratified = models.BooleanField(default=False, help_text="The approval was given after the run.")

    class Meta:
        indexes = [models.Index(fields=["run"], condition=models.Q(proposal_id=None), name="unapproved_runs")]


class Departure(BaseModel):
    """Records that a dataset or a job was taken out of scope. Only later evidence brings it back."""

    class Kind(models.TextChoices):
        DATASET = "dataset"
        JOB = "job"

    kind = models.CharField(max_length=7, choices=Kind)
    key = models.CharField(max_length=64)
    left_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="the_last_departure_counts")]


class Survey(BaseModel):
    """The scope task's position, in one row: the last write that it has looked at."""

    last_write = models.BigIntegerField(default=0)
