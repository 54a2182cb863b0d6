"""Defines what an event or a run log says, whichever form it came in. None means that it is silent on the point."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from lineage_app.formats.catalog import Note
from tieout_engine.digests import digest_of_set
from tieout_engine.formats.assertions import Assertion
from tieout_engine.formats.pointers import pointer_of
from tieout_engine.names import Field, Name
from tieout_engine.tags import STATED_RULE, TagKey

SNAPSHOT_NAME = re.compile(r"sha256:[0-9a-f]{64}")
SCOPE_TAG = TagKey.SCOPE.value
# On a dbt seed. Its value is dbt's checksum of the file.
SEED_TAG = "dbt_seed"


class Tag(NamedTuple):
    key: str
    field: str
    value: str

    @property
    def is_set(self) -> bool:
        return self.value.strip().lower() not in ("false", "no", "0")

    @property
    def puts_in_scope(self) -> bool:
        return self.key == SCOPE_TAG and self.is_set

    @property
    def states_rule(self) -> bool:
        return self.key == STATED_RULE and self.is_set


class Edge(NamedTuple):
    """Links an input's column to a column of an output, or to all of them where `target` is None."""

    source: Name
    source_field: str
    target: str | None
    is_direct: bool
    # "identity", "aggregation", "filter", "join" and so on, or empty.
    subtype: str
    expression: str


class Edges(tuple[Edge, ...]):
    """Holds edges with their digest, so that runs which state the same lineage share the cost of it."""

    @cached_property
    def digest(self) -> str:
        return digest_of_set(self)


def digest_of_edges(edges: tuple[Edge, ...]) -> str:
    return edges.digest if isinstance(edges, Edges) else digest_of_set(edges)


class Lifecycle(NamedTuple):
    # ALTER, CREATE, DROP, OVERWRITE, RENAME or TRUNCATE.
    change: str
    previous_name: Name | None = None
    # Whether its statistics count any rows written.
    has_rows: bool = False


@dataclass(slots=True)
class DatasetMention:
    # None for a run log's bare snapshot.
    name: Name | None
    version: str | None = None
    fields: tuple[Field, ...] | None = None
    tags: tuple[Tag, ...] | None = None
    edges: tuple[Edge, ...] | None = None
    other_names: tuple[Name, ...] = ()
    # Fields within its columns, such as party.city.
    nested: tuple[str, ...] = ()
    # Those of its other names that hold only within the job.
    local_names: tuple[Name, ...] = ()
    lifecycle: Lifecycle | None = None
    # Its owners and definitions, and its columns'.
    notes: tuple[Note, ...] = ()

    @property
    def pointer(self) -> str:
        return pointer_of(self.name, self.version or "")

    @property
    def aliases(self) -> list[Name]:
        """Returns those of the dataset's other names that hold outside the job too."""
        return [name for name in self.other_names if name not in self.local_names]


class Script(NamedTuple):
    sql: str
    dialect: str


@dataclass(slots=True)
class Event:
    time: datetime
    # START, RUNNING, COMPLETE, ABORT, FAIL or OTHER; or RUN_LOG, JOB, DATASET or MEND.
    type: str
    run_id: str | None = None
    job: Name | None = None
    inputs: list[DatasetMention] = field(default_factory=list)
    outputs: list[DatasetMention] = field(default_factory=list)
    script: Script | None = None
    declared_version: str | None = None
    # The name and version of what ran it, as in "DuckDB 1.4.1".
    engine: str | None = None
    parameters: dict[str, str] | None = None
    job_tags: tuple[Tag, ...] | None = None
    run_tags: tuple[Tag, ...] | None = None
    job_notes: tuple[Note, ...] = ()
    started_at: datetime | None = None
    assumptions: list[str] = field(default_factory=list)
    # The id that it was sent with, where that is not the one that the run goes by.
    sent_run_id: str | None = None
    parent_run_id: str | None = None
    is_streaming: bool = False
    error: str | None = None
    # What the emitter could not work out, in sentences.
    unknown: list[str] = field(default_factory=list)
    # The parts of its facets that could not be read, in sentences.
    left_out: list[str] = field(default_factory=list)
    # Its sender, and its number among that sender's events.
    sequence: tuple[str, int] | None = None
    # From dbt's artifacts. They know a model's inputs and columns better than its events do, and its names less well.
    is_from_artifacts: bool = False
    assertions: list[Assertion] = field(default_factory=list)
    # The run that was to write what it tests, where that is known.
    tested_run_id: str | None = None
    # The namespaces of the token that sent it, if that was limited.
    limited_to: tuple[str, ...] = ()
    # Only a correction says these.
    joins: tuple[Name, Name] | None = None
    splits: tuple[Name, Name] | None = None
    retires: bool = False
    # A version's fingerprint, and the rule that is stated for its code.
    adds_rule: tuple[str, dict[str, object]] | None = None
    is_manual: bool = False
    is_undone: bool = False

    @property
    def mentions(self) -> list[DatasetMention]:
        return self.inputs + self.outputs
