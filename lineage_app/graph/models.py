"""The graph's tables. Names can be of any length, so rows are found by `key`, a digest of the name."""

from collections.abc import Iterable
from typing import ClassVar

from django.conf import settings
from django.db import models
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast
from django.utils import timezone
from simple_history.models import HistoricalRecords

from lineage_app.core.database.fields import DigestField
from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.formats.events import SNAPSHOT_NAME, Tag
from lineage_app.graph.keys import run_key
from tieout_engine.names import Field, Name


class Keyed(BaseModel):
    key = DigestField(unique=True)

    class Meta:
        abstract = True


class Named(Keyed):
    namespace = models.TextField()
    name = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @property
    def full_name(self) -> Name:
        return Name(self.namespace, self.name)


class Dataset(HasPage, Named):
    """One name of a dataset, spelled as it was sent. See aliases.py."""

    folded_key = DigestField(blank=True, db_index=True)
    # Empty where it can have no other name.
    group = DigestField(blank=True, db_index=True)


class Alias(BaseModel):
    """Two names of one dataset. Tags pass through it, so no event takes it back. Only a correction does."""

    first = models.ForeignKey(Dataset, models.PROTECT, related_name="+", db_index=False)
    second = models.ForeignKey(Dataset, models.PROTECT, related_name="+")
    is_manual = models.BooleanField()
    holds = models.BooleanField()
    # A correction has undone this symlink, however often events state it; and when a correction last spoke of it.
    is_split = models.BooleanField(default=False)
    corrected_at = models.DateTimeField(null=True, db_column="mended_at")
    stated_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "aliases"
        constraints = [models.UniqueConstraint(fields=["first", "second", "is_manual"], name="one_alias_a_pair")]


class Job(HasPage, Named):
    retired_at = models.DateTimeField(null=True)
    # When it was last retired, or brought back.
    corrected_at = models.DateTimeField(null=True, db_column="mended_at")
    # When a job event last gave it the scope tag.
    scope_stated_at = models.DateTimeField(null=True)


class Column(HasPage, Keyed):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="columns")
    name = models.TextField()
    # Whether any schema has listed it. The others are known only from lineage.
    is_declared = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name


class Description(Keyed):
    """A schema and tags, as one run stated them for one dataset. Runs that say the same share the row."""

    schema = models.JSONField()
    stated_tags = models.JSONField()
    local_names = models.JSONField(default=list, help_text="What the run's own SQL may call the dataset.")
    lifecycle = models.CharField(max_length=6, blank=True, default="", help_text="ALTER, CREATE or DROP.")

    @property
    def fields(self) -> list[Field]:
        return [Field(*each) for each in self.schema]

    @property
    def tags(self) -> list[Tag]:
        return [Tag(*each) for each in self.stated_tags]


class StatedFact(BaseModel):
    """The latest that any event has said of a dataset on one topic: its schema, or one tag."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="facts", db_index=False)
    topic = models.CharField(max_length=64)
    description = models.ForeignKey(Description, models.PROTECT, related_name="+")
    stated_at = models.DateTimeField()
    stated_by = models.CharField(max_length=150)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "topic"], name="one_fact_a_topic")]


class ManualTag(BaseModel):
    """A tag set on the pages, for a pipeline that cannot send it, or one that was removed there."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="manual_tags")
    key = models.CharField(max_length=40)
    field = models.TextField(blank=True)
    value = models.TextField()
    set_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    set_at = models.DateTimeField(default=timezone.now)
    approved_by = models.TextField(blank=True)
    is_removal = models.BooleanField(default=False, help_text="The tag does not hold, whatever events say of it.")

    history = HistoricalRecords()

    @property
    def declarer(self) -> str:
        return f"{self.set_by.username}, approved by {self.approved_by}" if self.approved_by else self.set_by.username


class Script(Keyed):
    """SQL exactly as it was sent. Runs of one version can differ in layout, or in the period written into it."""

    sql = models.TextField()
    dialect = models.TextField(blank=True)


class TransformVersion(Keyed):
    job = models.ForeignKey(Job, models.CASCADE, related_name="versions")
    fingerprint = models.CharField(max_length=64)
    stated_lineage = models.CharField(max_length=64, blank=True, help_text="Its digest, where it stands in for SQL.")
    states_rule = models.BooleanField(db_default=False, help_text="Its runs' SQL says what their code is meant to do.")
    added_rule = models.JSONField(null=True, help_text="The rule that a correction has stated for its code.")
    corrected_at = models.DateTimeField(null=True, help_text="When a rule was last added, or revoked.")
    workbook = models.CharField(max_length=64, blank=True, db_default="", help_text="The digest of its logic.")
    parameters = models.JSONField()


class ColumnMap(Keyed):
    """A version's edges into one output. It can have several, since what `SELECT *` means follows the schema."""

    version = models.ForeignKey(TransformVersion, models.CASCADE, related_name="column_maps")
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    # What could not be worked out from the SQL, in sentences.
    unknown = models.JSONField(default=list)
    has_edges = models.BooleanField(default=False, help_text="False until its edges are derived, and in a rebuild.")


class ColumnEdge(BaseModel):
    class Origin(models.TextChoices):
        EVENT = "event", "Stated in the event"
        SQL = "sql", "Read from the SQL"
        WORKBOOK = "cells", "Read from the workbook"

    # Without constraints, which would be most of an edge's cost. The graph has one writer, and can be derived again.
    column_map = models.ForeignKey(ColumnMap, models.CASCADE, related_name="edges", db_constraint=False)
    source = models.ForeignKey(Column, models.PROTECT, related_name="edges_out", db_constraint=False, db_index=False)
    target = models.ForeignKey(Column, models.PROTECT, related_name="edges_in", db_constraint=False, db_index=False)
    is_direct = models.BooleanField()
    origin = models.CharField(max_length=5, choices=Origin)
    subtype = models.TextField(blank=True)
    expression = models.TextField(blank=True)

    class Meta:
        # A walk reads these alone, and steps over the edges of a job's other versions without fetching them.
        indexes = [
            models.Index(fields=["target", "column_map", "source", "is_direct"], name="edges_upstream"),
            models.Index(fields=["source", "column_map", "target", "is_direct"], name="edges_downstream"),
        ]


class RunState(models.TextChoices):
    RUNNING = "RUNNING", "Running"
    COMPLETE = "COMPLETE", "Complete"
    FAIL = "FAIL", "Failed"
    ABORT = "ABORT", "Aborted"


OUTCOME_UNKNOWN = "Outcome unknown"


def run_parameter(name: str, through: str = "") -> Cast:
    """Returns an expression for a run's parameter, as text. `through` is the path to the run, such as "run__"."""
    return Cast(KeyTextTransform(name, f"{through}parameters"), models.TextField())


class RunManager(models.Manager["Run"]):
    def named(self, run_ids: Iterable[str]) -> models.QuerySet["Run"]:
        """Returns the runs that go by these ids, or whose events were sent with them."""
        keys = list(map(run_key, run_ids))
        return self.filter(key__in=[*keys, *SentRunId.objects.filter(key__in=keys).values_list("run__key", flat=True)])


class Run(HasPage, Keyed):
    run_id = models.TextField()
    job = models.ForeignKey(Job, models.PROTECT, related_name="runs", db_index=False)
    version = models.ForeignKey(TransformVersion, models.PROTECT, related_name="runs")
    script = models.ForeignKey(Script, models.PROTECT, null=True, related_name="+", db_index=False)
    declared_version = models.TextField(blank=True)
    engine = models.TextField(blank=True, db_default="")
    parameters = models.JSONField()
    tags = models.JSONField()
    state = models.CharField(max_length=8, choices=RunState)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    first_event_at = models.DateTimeField(db_index=True)
    # When the event that gave it its state was received.
    received_at = models.DateTimeField()
    assumptions = models.JSONField()
    conflicts = models.JSONField()
    last_event_at = models.DateTimeField()
    parent_run_id = models.TextField(blank=True)
    parent_key = DigestField(blank=True, db_index=True)
    is_streaming = models.BooleanField(default=False)
    is_manual = models.BooleanField(default=False, help_text="A step that someone did by hand, and documented.")
    lacks_start = models.BooleanField(default=False)
    has_two_outcomes = models.BooleanField(default=False)
    error = models.TextField(blank=True)

    objects: ClassVar[RunManager] = RunManager()

    class Meta:
        indexes = [
            models.Index(fields=["job", "first_event_at"], name="runs_of_a_job"),
            models.Index(fields=["last_event_at"], name="runs_under_way", condition=models.Q(state="RUNNING")),
        ]

    def __str__(self) -> str:
        return self.run_id

    @property
    def is_silent(self) -> bool:
        """Returns whether it has no end, and has sent nothing for so long that it is unlikely to be running."""
        return self.state == RunState.RUNNING and self.last_event_at < timezone.now() - settings.TIEOUT_RUN_PATIENCE

    @property
    def state_in_words(self) -> str:
        return OUTCOME_UNKNOWN if self.is_silent else self.get_state_display()

    @property
    def column_edges(self) -> models.QuerySet[ColumnEdge]:
        edges = ColumnEdge.objects.filter(column_map__in=self.outputs.values("column_map"))
        return edges.select_related("source__dataset", "target__dataset").order_by("target__name", "-is_direct", "id")


class ExpiredRun(BaseModel):
    """Marks a run whose events were removed under retention. The graph keeps it, and nothing tests it again."""

    run = models.OneToOneField(Run, models.PROTECT, primary_key=True, related_name="expiry")
    # A plain number, because proposals are an app higher up.
    proposal_id = models.BigIntegerField()
    expired_at = models.DateTimeField(default=timezone.now)


class SentRunId(Keyed):
    """Another id for a run. dbt's events give one execution a new id each time that they are sent."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="sent_ids")
    sent_as = models.TextField()


class ItemEvidence(Keyed):
    """One pipeline's item records, which the items app, higher up, writes down for the run's traces."""

    run_key = models.CharField(max_length=64, db_index=True)
    records = models.JSONField()
    namespaces = models.JSONField(default=list, help_text="If there are any, it counts only for a job in one of them.")


class RunDataset(BaseModel):
    """A dataset as one run read or wrote it. For speed it has no constraints, as an edge has none."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="%(class)ss", db_index=False, db_constraint=False)
    version = models.TextField(blank=True)
    version_key = DigestField(max_length=32, blank=True, db_index=True)
    # Where the run gave a pointer. Once that is fetched, `version` is the snapshot that it held.
    pointer = models.TextField(blank=True, default="")
    pointer_key = DigestField(max_length=32, blank=True, default="", db_index=True)
    description = models.ForeignKey(Description, models.PROTECT, null=True, related_name="+", db_index=False)
    # Whether a run log gave the snapshot alone, so that the dataset was looked up from it.
    is_bare = models.BooleanField(default=False)

    class Meta:
        abstract = True

    @property
    def snapshot(self) -> str:
        """Returns the version if that is a snapshot's name, or else an empty string."""
        return self.version if SNAPSHOT_NAME.fullmatch(self.version) else ""


class RunInput(RunDataset):
    run = models.ForeignKey(Run, models.CASCADE, related_name="inputs", db_constraint=False)
    is_named_late = models.BooleanField(default=False, help_text="Its snapshot was first named after START.")
    read_at = models.DateTimeField(help_text="The run's first event, copied so that an index finds the latest reads.")

    class Meta:
        indexes = [models.Index(fields=["dataset", "read_at"], name="reads_of_a_dataset")]


class RunOutput(RunDataset):
    run = models.ForeignKey(Run, models.CASCADE, related_name="outputs", db_constraint=False)
    column_map = models.ForeignKey(ColumnMap, models.PROTECT, related_name="outputs", db_constraint=False)
    # Copied from the run, so that one index finds a dataset's last writer however long its history is.
    job = models.ForeignKey(Job, models.PROTECT, related_name="+", db_index=False, db_constraint=False)
    state = models.CharField(max_length=8, choices=RunState)
    written_at = models.DateTimeField(help_text="The run's end, or its start while it has none.")

    class Meta:
        indexes = [models.Index(fields=["dataset", "written_at"], name="writes_of_a_dataset")]


class Writer(BaseModel):
    """A job that has named a dataset as an output, with the column map that `map_in_force` picks for it."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="writes")
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="writers", db_index=False)
    column_map = models.ForeignKey(ColumnMap, models.SET_NULL, null=True, related_name="+")
    # By the latest job event, apart from any run.
    declared_map = models.ForeignKey(ColumnMap, models.PROTECT, null=True, related_name="+")
    declared_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "job"], name="one_writer_a_job_and_dataset")]


class Reader(BaseModel):
    """A job that has named a dataset as an input at some time. `flows` says whether it still does."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="reads", db_index=False, db_constraint=False)
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="readers", db_constraint=False)
    # Of the latest job event that named it.
    declared_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "dataset"], name="one_reader_a_job_and_dataset")]
