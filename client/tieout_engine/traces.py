"""Defines a trace, the runs behind a line, as plain data. Signatures bind to it, so no field is ever renamed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Literal, NamedTuple

from msgspec import UNSET, Struct, UnsetType, structs

from tieout_engine.names import Field
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.sql.halves import Halves
from tieout_engine.sql.parser import folded
from tieout_engine.tags import CSV_ENCODING, HeldTag, TagKey

# Seven years of daily builds, with dozens of tables for each day.
MAX_HOPS = 100_000
# What a `Hop` stores as its run and its job where it has neither: a reconciliation, a link, or proposed logic.
NO_RECORD = 0
# A read is linked to the batches that began up to this long after it ended. That allows for clocks, and gives a
# consumer the time to finish a producer's batch. No later batch can change a trace.
LINK_GRACE = timedelta(minutes=5)


class Ending(StrEnum):
    SYSTEM_OF_RECORD = "system_of_record"
    EXPORT = "export"  # stands in for an original that it has not been reconciled with
    UNCONFIRMED = "unconfirmed"  # no job writes it, and nobody has called it a system of record
    EMPTY = "empty"  # the table as its first build found it, with no rows
    GAP = "gap"  # it has a writer, and no run of it is known to have written this
    LOOP = "loop"
    TOO_LONG = "too_long"

    @property
    def is_source(self) -> bool:
        """Returns whether nothing is known to lie behind the table, so that its rows are listed as source rows."""
        return self in (Ending.SYSTEM_OF_RECORD, Ending.EXPORT, Ending.UNCONFIRMED, Ending.EMPTY)


class Read(Struct):
    table: str
    # Linked by time, for want of a snapshot on one side.
    is_inferred: bool = False
    # The same bytes, from a run that cannot be the one that was read.
    is_written_later: bool = False
    # Where the table has `batches`: the one that the hop's first run read. Each later run read the next.
    first_batch: int | UnsetType = UNSET


class Carried(Struct):
    """Holds a direct column edge that a run without SQL stated."""

    input: int
    source: str
    target: str
    subtype: str

    @property
    def is_copy(self) -> bool:
        return self.subtype in ("", "identity")


class ItemRecords(Struct):
    """Names the files and the nodes by which a run without SQL accounts for each item."""

    pipeline_pk: int
    pipeline_id: str
    files: list[str]
    # Each node, with the dataset that it names, if any.
    sources: dict[str, str]
    sinks: dict[str, str]
    node_count: int
    # Then a row that they lack is a contradiction. Otherwise they may be a sample.
    is_said_to_be_whole: bool
    # Why they cannot prove anything.
    doubt: str


class Declared(Struct, frozen=True):
    """Holds a premise that a second person has approved.

    It is something unusual that a version does on purpose, or a parent that lets a run read a subsidiary's.
    """

    kind: Literal["constant", "period", "entity", "parent"]
    # A constant's SQL, the `dataset_key` of the input that is of another period or entity, or a subsidiary.
    subject: str
    # A constant's name, the other period's relation to the reader's, the other entity, or the subsidiary's parent.
    value: str
    reason: str
    proposal_id: int
    approved_by: str
    # The day from which it is the parent. Left out of the other kinds, so that older traces keep their digests.
    as_of: date | UnsetType = UNSET


class FoldedRun(Struct, array_like=True, frozen=True, gc=False):
    """Names one of the runs that a hop stands for. A hop can have tens of thousands, so it is stored as an array."""

    pk: int
    run_id: str


class Link(Struct):
    """Says that no run made a table: it is what was read of a dataset, and the hop's inputs are what was written."""

    # For each batch that was written, oldest first: the input that has it. Each input has its own in that order.
    order: list[int]
    # The day of the last batch that is left out, since its run has expired.
    expired_until: date | UnsetType = UNSET


class Rule(Struct, frozen=True, omit_defaults=True):
    """Says that a hop's SQL did not run: it states what the job's code is meant to do."""

    # Where the run's events do not state it: the correction that added it, and who approved that.
    proposal_id: int | None = None
    approved_by: str = ""
    # Only in a trace of what would have been: how the code was found to round.
    halves: Halves | None = None


class Workbook(Struct):
    """Names a stored workbook whose logic a hop runs."""

    snapshot: str
    # The reporting date that it was saved for. Where that is typed in it, the hop's own takes its place.
    period: str = ""


class Hop(Struct):
    """Holds the run that wrote a table: its job, its logic and what it read.

    A folded hop stands for the batches of one version of a job without SQL. Its other fields are those of the last.
    """

    run_pk: int
    run_id: str
    job_pk: int
    job_namespace: str
    job: str
    declared_version: str
    fingerprint: str
    parameters: dict[str, str]
    sql: str
    dialect: str
    started_at: datetime | None
    ended_at: datetime | None
    output_count: int
    reads: list[Read] = []
    carried: list[Carried] = []
    conflicts: list[str] = []
    is_manual: bool = False
    items: ItemRecords | None = None
    declared: list[Declared] = []
    # Set on a run that names no entity, where another run of its job does.
    job_names_entities: bool = False
    # The DuckDB that ran its SQL, as in "DuckDB 1.4.1", where the run says so.
    engine: str = ""
    # On a subsidiary's run: the nearest parent, up to the one that read its table, that writes the dataset too.
    read_in_place_of: str | UnsetType = UNSET
    # On a folded hop: all of its runs, oldest first.
    runs: list[FoldedRun] | UnsetType = UNSET
    link: Link | UnsetType = UNSET
    # Set to run a workbook other than the table's snapshot. A run without SQL that wrote a workbook needs none.
    workbook: Workbook | UnsetType = UNSET
    rule: Rule | UnsetType = UNSET
    # Set where a run without SQL states in its column lineage that it filters its input.
    filters: bool | UnsetType = UNSET

    @property
    def every_run(self) -> list[FoldedRun]:
        """Returns the runs that it stands for, whether it is folded or not."""
        return self.runs or [FoldedRun(self.run_pk, self.run_id)]

    @property
    def run_pks(self) -> list[int]:
        return [run.pk for run in self.every_run]

    @property
    def proposal_ids(self) -> set[int]:
        """Returns the approved proposals that its proof rests on: declarations, and a rule that was added to it."""
        added = [self.rule.proposal_id] if self.rule and self.rule.proposal_id else []
        return {*added, *(each.proposal_id for each in self.declared)}

    @property
    def record_files(self) -> list[str]:
        return self.items.files if self.items else []

    @property
    def parents(self) -> dict[str, Declared]:
        """Returns, by subsidiary, the parents that its reads rest on, as of the end of the filing's period."""
        return {each.subject: each for each in self.declared if each.kind == "parent"}

    def declaration_of(self, constant: str) -> Declared | None:
        """Returns the approved declaration of a constant, given the constant's SQL."""
        return next((each for each in self.declared if (each.kind, each.subject) == ("constant", constant)), None)


class ReconciliationHop(NamedTuple):
    """The step from an original to its export. No run made it: the two snapshots were compared by key."""

    pk: int
    # The original's key in the trace.
    original: str
    fingerprint: str
    started_at: datetime | None
    ended_at: datetime | None
    carried: list[Carried]
    conflicts: list[str]


class Table(Struct):
    """Holds a dataset at one moment, with the hop that wrote it or else the reason why the trace ends there."""

    dataset_pk: int
    dataset_key: str
    namespace: str
    name: str
    snapshot: str
    is_stored: bool
    fields: list[Field]
    tags: list[HeldTag]
    hop: Hop | None = None
    ending: Ending | None = None
    # On a source, the reconciliation that bears on it. With a hop, ask `run`, `link` or `reconciliation` its kind.
    reconciliation_pk: int | None = None
    # On a source, what reconciling it showed, or why that cannot be done.
    completeness: str = ""
    other_names: list[str] = []
    # Why it is not stored, where it once was.
    has_expired: bool = False
    # A CSV's, as chosen when it was stored. Left out where there is none, so that older traces keep their digests.
    encoding: str | UnsetType = UNSET
    # Set where the snapshot is a list that Tieout made, with an entry for each run that wrote or read it: how many.
    batches: int | UnsetType = UNSET

    @property
    def run(self) -> Hop | None:
        """Returns the hop that wrote the table, unless it is a source, a reconciled export or a link."""
        return None if self.reconciliation_pk or self.link else self.hop

    @property
    def link(self) -> Link | None:
        return (self.hop.link or None) if self.hop else None

    @property
    def is_streamed(self) -> bool:
        """Returns whether its rows are matched across batches: its hop is a link, or is folded."""
        return bool(self.hop and (self.hop.link or self.hop.runs))

    @property
    def reconciliation(self) -> ReconciliationHop | None:
        """Returns the step from the original, if the table is a reconciled export."""
        if not ((hop := self.hop) and (pk := self.reconciliation_pk)):
            return None
        original = hop.reads[0].table
        return ReconciliationHop(
            pk, original, hop.fingerprint, hop.started_at, hop.ended_at, hop.carried, hop.conflicts
        )

    def reconciled_by(self, step: ReconciliationHop) -> "Table":
        """Returns this export with the step from its original, in the form of a `Hop`, as signed traces store it."""
        hop = structs.replace(
            self._hop_of_no_run(f"Reconciliation of {self.name}", [Read(step.original)]),
            run_id=f"reconciliation-{step.pk}",
            fingerprint=step.fingerprint,
            started_at=step.started_at,
            ended_at=step.ended_at,
            carried=step.carried,
            conflicts=step.conflicts,
        )
        return structs.replace(self, hop=hop, ending=None, reconciliation_pk=step.pk)

    def linked_to(self, reads: list[Read], order: list[int], expired_until: date | None = None) -> "Table":
        """Returns this table, as it was read, with the link to the tables that its rows are in."""
        link = Link(order, expired_until or UNSET)
        hop = structs.replace(self._hop_of_no_run(f"Batches of {self.name}", reads), link=link)
        return structs.replace(self, hop=hop, ending=None)

    def _hop_of_no_run(self, title: str, reads: list[Read]) -> Hop:
        return Hop(
            run_pk=NO_RECORD,
            run_id="",
            job_pk=NO_RECORD,
            job_namespace=self.namespace,
            job=title,
            declared_version="",
            fingerprint="",
            parameters={},
            sql="",
            dialect="",
            started_at=None,
            ended_at=None,
            output_count=1,
            reads=reads,
        )

    @property
    def csv_encoding(self) -> str:
        """Returns the encoding that a tag declares, or else the stored one."""
        return next((tag.value for tag in self.tags if tag.key == CSV_ENCODING), self.encoding or "")

    def tag(self, key: TagKey) -> HeldTag | None:
        return next((tag for tag in self.tags if tag.key == key), None)

    def is_named(self, name: str) -> bool:
        """Returns whether a pipeline's name means this table. It may leave out the schema, or add the namespace."""
        names = [self.name, *self.other_names, f"{self.namespace}/{self.name}"]
        return any(each == name or each.endswith(f".{name}") for each in names)

    def is_same_dataset(self, other: "Table") -> bool:
        is_alias = self.name in other.other_names and other.name in self.other_names
        return self.dataset_key == other.dataset_key or is_alias

    def is_personal(self, column: str) -> bool:
        """Returns whether a column holds personal data. A `pii` tag that names no column covers them all."""
        return any(tag.key == TagKey.PII and folded(tag.field) in ("", folded(column)) for tag in self.tags)

    def tagged(self, key: TagKey) -> set[str]:
        """Returns the folded names of the columns with this tag."""
        return {folded(tag.field) for tag in self.tags if tag.key == key and tag.field}

    def is_keyed_among(self, columns: Iterable[str]) -> bool:
        """Returns whether rows with these columns go by their key: one is declared, is there, and is not personal."""
        declared = self.tagged(TagKey.ROW_KEY)
        return bool(declared) and declared <= set(map(folded, columns)) and not any(map(self.is_personal, declared))


class Trace(Struct):
    # Each table comes after those that it was made from.
    tables: dict[str, Table] = {}

    @property
    def run_pks(self) -> set[int]:
        return {pk for table in self.tables.values() if table.run for pk in table.run.run_pks}

    @property
    def folded_run_pks(self) -> set[int]:
        """Returns the runs that are on it only within folded hops, whose last runs stand for them."""
        return self.run_pks - {table.run.run_pk for table in self.tables.values() if table.run}

    def batch_readers(self, key: str) -> list[tuple[int, str]]:
        """Returns the tables that were made from some of this one's batches, in order, each with its first batch."""
        reads = ((each, read) for each, table in self.tables.items() if table.hop for read in table.hop.reads)
        return sorted(
            (read.first_batch, each) for each, read in reads if read.table == key and read.first_batch is not UNSET
        )

    def runs_by_batch(self, key: str) -> list[tuple[int, str]]:
        """Returns the numbers of a table's batches, each with the id of the run that wrote or else read it."""
        firsts = [(0, key)] if self.tables[key].run else self.batch_readers(key)
        hops = ((first, hop) for first, each in firsts if (hop := self.tables[each].run))
        return [(number, run.run_id) for first, hop in hops for number, run in enumerate(hop.every_run, first)]

    def read_for(self) -> dict[str, str]:
        """Returns the period and entity that each table was read for. Empty unless its dataset is there twice."""
        datasets = [each.dataset_key for each in self.tables.values()]
        if len(set(datasets)) == len(datasets):  # each line's bridge asks
            return dict.fromkeys(self.tables, "")
        counts, stated = Counter(datasets), defaultdict(list)
        repeated = {key for key, each in self.tables.items() if counts[each.dataset_key] > 1}
        for hop in (each.hop for each in self.tables.values() if each.hop):
            for read in (read for read in hop.reads if read.table in repeated):
                stated[read.table].append(hop.parameters)
        return dict.fromkeys(self.tables, "") | {
            key: ", ".join(dict.fromkeys(each[name] for name in (PERIOD, ENTITY) for each in some if name in each))
            for key, some in stated.items()
        }

    def behind(self, root: str) -> "Trace":
        """Returns the part of the trace that leads to one table."""
        wanted = {root}
        for key, table in reversed(self.tables.items()):
            if key in wanted and table.hop:
                wanted.update(read.table for read in table.hop.reads)
        return Trace({key: table for key, table in self.tables.items() if key in wanted})
