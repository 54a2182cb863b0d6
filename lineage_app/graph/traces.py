"""Builds a trace from the database. It follows the runs that wrote and read each snapshot, not today's graph."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeVar

from django.db.models import Case, Count, Min, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce, Left, Replace
from msgspec import convert, structs

from lineage_app.core.batches import grouped
from lineage_app.graph import aliases, streams
from lineage_app.graph.models import (
    ColumnEdge,
    Dataset,
    Description,
    ItemEvidence,
    Run,
    RunDataset,
    RunInput,
    RunOutput,
    RunState,
    run_parameter,
)
from lineage_app.graph.streams import Stretch
from lineage_app.graph.tags import DatasetMetadata, merge_tags, metadata_of_each
from lineage_app.snapshots.queries import snapshot_status, snapshot_statuses
from tieout_engine.checks.periods import period_of
from tieout_engine.digests import digest_of
from tieout_engine.names import Field
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.traces import LINK_GRACE, MAX_HOPS, Carried, Ending, FoldedRun, Hop, ItemRecords, Read, Table, Trace

T = TypeVar("T")
# A part of the walk. It yields each part that has to be finished before it can go on.
_Step = Generator[Generator[Any, None, Any], None, T]

CLOCK_SKEW = timedelta(hours=1)
_LATEST_FIRST = ("-written_at", "-run__key", "dataset__key")
_WITH_A_WRITE = ("dataset", "description", "run__job", "run__version", "run__script")


def successful_writes(*datasets: Dataset) -> QuerySet[RunOutput]:
    """Returns their writes under any of their names, latest first."""
    writes = RunOutput.objects.filter(dataset__in=aliases.ids_of(*datasets), state=RunState.COMPLETE)
    return writes.order_by(*_LATEST_FIRST).select_related(*_WITH_A_WRITE)


def last_writes(datasets: Iterable[Dataset]) -> dict[int, RunOutput]:
    """Returns the last successful write under any name of each dataset that has one, by the dataset's id."""
    ids = aliases.ids_of_each(each.pk for each in datasets)
    last = RunOutput.objects.filter(dataset=OuterRef("pk"), state=RunState.COMPLETE).order_by(*_LATEST_FIRST)
    each_name = Dataset.objects.filter(pk__among=ids).values(write=Subquery(last.values("pk")[:1]))
    writes = RunOutput.objects.filter(pk__in=each_name).order_by(*_LATEST_FIRST).select_related(*_WITH_A_WRITE)
    return {pk: write for write in list(writes)[::-1] for pk in ids[write.dataset_id]}


class EntityNaming:
    """Tells which runs leave out an entity that their job names elsewhere, as that was known when a filing was made."""

    def __init__(self, filed_at: datetime) -> None:
        self._filed_at = filed_at
        self._first_named: dict[int, datetime | None] = {}

    def load(self, runs: Iterable[Run]) -> None:
        """Reads what `is_left_out_by` needs for all of these runs at once."""
        if jobs := {run.job_id for run in runs if ENTITY not in run.parameters} - self._first_named.keys():
            naming = Run.objects.filter(job__among=jobs, parameters__has_key=ENTITY)
            self._first_named |= dict.fromkeys(jobs) | dict(naming.values_list("job").annotate(Min("received_at")))

    def is_left_out_by(self, run: Run) -> bool:
        """Returns whether the run omits an entity that its job had named by the filing, or by the run's arrival."""
        self.load([run])
        first = None if ENTITY in run.parameters else self._first_named[run.job_id]
        return first is not None and first <= max(self._filed_at, run.received_at)


class Tracer:
    """Builds one trace for any number of outputs, so that they share what they have in common.

    It walks depth first, which fixes the order of the tables, and reads the database a whole level at a time.
    """

    def __init__(self, filed_at: datetime, outputs: Iterable[RunOutput] = (), *, has_history: bool = True) -> None:
        """Takes the `outputs` that it will follow, so that their levels are read together.

        Unless it `has_history`, a daily build is followed to the one before it, and no further.
        """
        self._has_history = has_history
        # The writes that a later run read as the earlier state of its own table.
        self._earlier_states: set[RunOutput] = set()
        self.trace, self._entities = Trace(), EntityNaming(filed_at)
        self._unfinished: set[str] = set()
        self._next_level = set(outputs)
        self._known: dict[int, DatasetMetadata] = {}
        self._written: dict[RunOutput, Table] = {}
        self._inputs: dict[int, list[RunInput]] = {}
        self._writers: dict[RunInput, _Writer] = {}
        # Each input as the table that the trace would end at.
        self._ends: dict[RunInput, Table] = {}
        # The datasets whose batches are being visited, and the reads that have been linked to batches.
        self._linking: list[Table] = []
        self._links: dict[object, Read] = {}
        # Links can share their inputs, so the tables alone do not bound the trace.
        self._stretch_count = 0

    def follow(self, output: RunOutput) -> str:
        """Adds all that is behind a run's output, and returns its key."""
        # Depth first without recursion: a daily incremental model is a chain as long as its history.
        stack = [] if _key(output) in self.trace.tables else [self._visit(output, _key(output), {})]
        while stack:
            if earlier := next(stack[-1], None):
                stack.append(earlier)
            else:
                stack.pop()
        return _key(output)

    def _visit(self, output: RunOutput, key: str, joint: Mapping[RunInput, Read]) -> _Step[None]:
        """Adds a write, after all that is behind it. `joint` has the inputs that are on the trace already."""
        if output not in self._written:
            # A trace that is going to be cut needs little of the rest of the level.
            self._load({output, *self._next_level} if len(self._written) < MAX_HOPS else {output})
        run, table = output.run, self._written[output]
        assert table.hop
        hop = structs.replace(table.hop, reads=[], job_names_entities=self._entities.is_left_out_by(run))
        self._unfinished.add(_key(output))
        for read in self._inputs[run.pk]:
            write, is_inferred = self._writers.get(read, (None, False))
            if read in joint:
                hop.reads.append(joint[read])
            elif self._is_linked(read):
                hop.reads.append((yield from self._link(self._ends[read], read, reads_itself=table)))
            elif write is None:
                hop.reads.append(self._end_at(read))
            elif _key(write) in self._unfinished:
                hop.reads.append(self._end_at(read, Ending.LOOP))
            elif _key(write) not in self.trace.tables and self._is_too_long():
                hop.reads.append(self._end_at(read, Ending.TOO_LONG))
            else:
                if _key(write) not in self.trace.tables:
                    yield self._visit(write, _key(write), {})
                hop.reads.append(Read(_key(write), is_inferred, _is_later(write.run, run)))
        self._unfinished.remove(_key(output))
        self.trace.tables[key] = structs.replace(table, hop=hop)

    def _is_too_long(self, more: int = 0) -> bool:
        return len(self.trace.tables) + len(self._unfinished) + self._stretch_count + more >= MAX_HOPS

    def _is_written(self, read: RunInput) -> bool:
        return self._ends[read].ending in (None, Ending.GAP)

    def _is_linked(self, read: RunInput) -> bool:
        """Returns whether an input's rows are linked by key. A reader cannot get out of that by denying the tag."""
        writer = self._writers.get(read)
        tagged = [self._ends[read].tags, (known := self._known[read.dataset_id]).tags]
        if writer and (stated := writer.write.description):
            tagged.append(known.without_removed(HeldTag(*tag, "") for tag in stated.tags if tag.is_set))
        return self._is_written(read) and any(tag.key == TagKey.APPEND_ONLY for tags in tagged for tag in tags)

    def _link(
        self,
        table: Table,
        read: RunInput,
        *,
        reads_itself: Table | None = None,
        files: Collection[str] | None = None,
        readers: str = "",
    ) -> _Step[Read]:
        """Adds a table as it was read, up to the input `read`, with the batches that its rows have to be in.

        Those are all that had begun by then, or only the writers of some `files`. `readers` tells apart equal reads.
        """
        run = read.run
        if any(each and each.is_same_dataset(table) for each in (reads_itself, *self._linking)):
            wanted = Q(written_at__lt=run.started_at or run.first_event_at)  # so that the walk goes back in time
        else:
            wanted = Q(run__first_event_at__lte=(run.ended_at or run.last_event_at) + LINK_GRACE)
        if (asked := (table.dataset_key, table.snapshot, wanted, readers)) not in self._links:
            stretches = streams.stretches_of(read.dataset, wanted, files)
            if isinstance(lasts := self._last_writes(stretches), Ending):
                return self._end(structs.replace(table, ending=lasts), readers)
            self._linking.append(table)
            self._stretch_count += len(lasts)
            reads = yield from self._visit_batches(lasts)
            self._linking.pop()
            order = streams.order_of(list(lasts.values()))
            self._links[asked] = self._add(table.linked_to(reads, order), reads, order, readers)
        return self._links[asked]

    def _last_writes(self, stretches: list[Stretch]) -> dict[RunOutput, Stretch] | Ending:
        """Loads the last write of each hop that the batches make, or returns why the trace has to end before them."""
        if not stretches or self._is_too_long(len(stretches)):
            return Ending.TOO_LONG if stretches else Ending.GAP
        by_pk = {each.batches[-1].write_pk: each for each in stretches}
        writes = RunOutput.objects.select_related(*_WITH_A_WRITE).in_bulk(by_pk)
        if any(_key(write) in self._unfinished for write in writes.values()):
            return Ending.LOOP
        if new := set(writes.values()) - self._written.keys():
            self._load(new)
        lasts = {writes[pk]: stretch for pk, stretch in by_pk.items()}
        if apart := {write for write, each in lasts.items() if each.is_folded and not self._can_fold(write)}:
            parts = (each.unfolded() if write in apart else [each] for write, each in lasts.items())
            return self._last_writes([part for some in parts for part in some])
        return lasts

    def _can_fold(self, write: RunOutput) -> bool:
        """Returns False if each run's input has to be followed on its own.

        That is an export, the table's earlier state, or a file whose writer has to be of the run's own period.
        """
        reads = self._inputs[write.run_id]
        if PERIOD in write.run.parameters and any(self._is_written(r) and not self._is_linked(r) for r in reads):
            return False
        inputs = (self._ends[read] for read in reads)
        return not any(each.ending is Ending.EXPORT or each.is_same_dataset(self._written[write]) for each in inputs)

    def _visit_batches(self, lasts: Mapping[RunOutput, Stretch]) -> _Step[list[Read]]:
        """Adds a hop for each stretch of batches. What they all read of one dataset is one table, linked as one."""
        reading: dict[object, list[tuple[RunInput, Stretch, int]]] = defaultdict(list)
        for write, stretch in lasts.items():
            for index, read in enumerate(self._inputs[write.run_id]):
                is_own = self._ends[read].is_same_dataset(self._written[write])
                if stretch.is_folded or (self._is_linked(read) and not is_own):
                    reading[read.dataset.group or read.dataset.key].append((read, stretch, index))
        joint: dict[RunInput, Read] = {}
        for readers in reading.values():
            joint |= yield from self._visit_reads(readers)
        added = []
        for write, stretch in lasts.items():
            own = {read: joint[read] for read in self._inputs[write.run_id] if read in joint}
            if stretch.is_folded:
                added.append(self._add_folded(write, stretch, list(own.values())))
                continue
            for read, batch in own.items():
                own[read] = self._add(self._ends[read].linked_to([batch], []), batch)
            key = digest_of(_key(write), list(own.values()))[:16] if own else _key(write)
            if key not in self.trace.tables:
                yield self._visit(write, key, own)
            added.append(Read(key))
        return added

    def _visit_reads(self, readers: Sequence[tuple[RunInput, Stretch, int]]) -> _Step[dict[RunInput, Read]]:
        """Adds all that some batches read of one dataset. Each stretch comes with its last read, and its index."""
        versions, firsts = list[str](), dict[RunInput, int]()
        for read, stretch, index in readers:
            firsts[read] = len(versions)
            versions += [batch.read[index] for batch in stretch.batches]
        last = max(readers, key=lambda each: each[1].batches[-1].position)[0]
        described = [self._ends[read].fields for read in firsts]
        table = structs.replace(self._ends[last], fields=list({f.name: f for some in described for f in some}.values()))
        # A later version may read a column more.
        is_changed = all(described) and any(len(each) != len(table.fields) for each in described)
        table = _of_batches(table, versions, table.fields if is_changed else ())
        ids = digest_of(
            self._linking[-1].dataset_key, [batch.run_id for _, each, _ in readers for batch in each.batches]
        )
        if self._is_written(last):
            whole = yield from self._link(
                table, last, files=None if self._is_linked(last) else set(versions), readers=ids
            )
        else:
            whole = self._end(table, ids)
        return {read: Read(whole.table, first_batch=first) for read, first in firsts.items()}

    def _add_folded(self, last: RunOutput, stretch: Stretch, reads: list[Read]) -> Read:
        table, runs = self._written[last], [FoldedRun(each.run_pk, each.run_id) for each in stretch.batches]
        assert table.hop
        last_to_arrive = Run.objects.filter(pk__among=[each.pk for each in runs]).latest("received_at")
        names_entities = self._entities.is_left_out_by(last_to_arrive)
        hop = structs.replace(table.hop, reads=reads, runs=runs, job_names_entities=names_entities)
        folded = _of_batches(structs.replace(table, hop=hop), [each.version for each in stretch.batches])
        return self._add(folded, [each.run_id for each in runs], reads)

    def _add(self, table: Table, *identity: object) -> Read:
        self.trace.tables.setdefault(key := digest_of(table.dataset_key, table.snapshot, *identity)[:16], table)
        return Read(key)

    def _load(self, outputs: Collection[RunOutput]) -> None:
        """Reads these outputs, their runs' inputs, and the writes behind those, which are the next level."""
        runs = {output.run for output in outputs}
        inputs = _inputs_of(runs)
        reads = [read for each in inputs.values() for read in each]
        writers = _writers_of(reads)
        history = self._history_behind(outputs, inputs, writers)
        tables = dict(zip([*reads, *outputs], describe_tables([*reads, *outputs], self._known), strict=True))
        _add_hops({output: tables[output] for output in outputs}, inputs)
        ends = [read for read in reads if read not in writers]
        written = Dataset.objects.filter(aliases.has_a_writer(), pk__among={read.dataset_id for read in ends})
        gaps = set(written.values_list("pk", flat=True)) if ends else set()
        for read in ends:
            tables[read].ending = Ending.GAP if read.dataset_id in gaps else _ending(tables[read])
        self._entities.load(runs)
        self._inputs |= inputs
        self._writers |= writers
        self._ends |= {read: tables[read] for read in reads}
        self._written |= {output: tables[output] for output in outputs}
        self._next_level = {each.write for each in writers.values() if each.write not in self._written}
        self._next_level |= history - self._written.keys()

    def _history_behind(
        self, outputs: Collection[RunOutput], inputs: dict[int, list[RunInput]], writers: dict[RunInput, "_Writer"]
    ) -> set[RunOutput]:
        """Returns the writes that daily builds are likely to lead to, since each day would otherwise be a level.

        Without history it returns none, and takes the days before yesterday out of the `writers`.
        """
        own = [
            (output, read, writers[read].write)
            for output in outputs
            for read in inputs[output.run_id]
            if read in writers and writers[read].write.dataset_id == output.dataset_id
        ]
        self._earlier_states.update(state for *_, state in own)
        earliest: dict[int, datetime] = {}
        for output, read, state in own:
            if output in self._earlier_states and not self._has_history:
                writers.pop(read, None)
            elif output in self._earlier_states and state not in outputs and state not in self._written:
                earliest[state.dataset_id] = min(state.written_at, earliest.get(state.dataset_id, state.written_at))
        writes = (
            RunOutput.objects.filter(state=RunState.COMPLETE).order_by(*_LATEST_FIRST).select_related(*_WITH_A_WRITE)
        )
        # More each time, so that a short history reads little else, and a long one takes few levels.
        count = 8 * len(self._earlier_states)
        return {each for pk, at in earliest.items() for each in writes.filter(dataset=pk, written_at__lte=at)[:count]}

    def _end_at(self, read: RunInput, ending: Ending | None = None) -> Read:
        return self._end(structs.replace(self._ends[read], ending=ending or self._ends[read].ending))

    def _end(self, table: Table, readers: str = "") -> Read:
        # Confirming a source leaves its key alone, since files of rows name their tables by it.
        ends_as = Ending.SYSTEM_OF_RECORD if table.ending and table.ending.is_source else table.ending
        return self._add(table, ends_as, *filter(None, [readers]))


def _of_batches(table: Table, versions: Sequence[str], columns: Iterable[Field] = ()) -> Table:
    """Returns the table with a snapshot that stands for all of these."""
    snapshot = streams.snapshot_of_batches(versions, columns)
    return structs.replace(table, snapshot=snapshot, **snapshot_status(snapshot)._asdict(), batches=len(versions))


class Mention(NamedTuple):
    """A dataset to describe, apart from any run's input or output."""

    dataset: Dataset
    snapshot: str = ""
    description: Description | None = None


def describe_tables(
    mentions: Sequence[RunDataset | Mention], known: dict[int, DatasetMetadata] | None = None
) -> list[Table]:
    """Returns a table for each. What a run said of the dataset comes first, and what is known otherwise fills in.

    `known` is by dataset id. What it lacks is read, and added to it.
    """
    known = {} if known is None else known
    if unknown := {each.dataset.pk for each in mentions} - known.keys():
        known |= metadata_of_each(unknown)
    other_names = aliases.other_names_of_each(each.dataset for each in mentions)
    presence = snapshot_statuses(each.snapshot for each in mentions)

    def table(dataset: Dataset, snapshot: str, stated: Description | None) -> Table:
        held = known[dataset.pk]
        declarers = {tag.key: tag.declared_by for tag in held.tags}
        own_tags = [HeldTag(*tag, declarers.get(tag.key, "")) for tag in stated.tags] if stated else []
        return Table(
            dataset_pk=dataset.pk,
            dataset_key=dataset.key,
            namespace=dataset.namespace,
            name=dataset.name,
            snapshot=snapshot,
            **presence[snapshot]._asdict(),
            fields=(stated and stated.fields) or held.fields,
            tags=merge_tags(held.without_removed(own_tags), held.tags),
            other_names=[each.name for each in other_names[dataset.pk]] + (stated.local_names if stated else []),
        )

    return [table(each.dataset, each.snapshot, each.description) for each in mentions]


def trace_of_run(run: Run) -> Trace:
    """Returns a trace of one run: its inputs, whoever wrote them, and then its outputs."""
    inputs = _inputs_of([run])
    reads, writes = inputs[run.pk], list(run.outputs.select_related("dataset", "description").order_by("dataset__key"))
    tables = describe_tables([*reads, *writes])
    ends = {f"in{each.dataset_pk}": structs.replace(each, ending=Ending.UNCONFIRMED) for each in tables[: len(reads)]}
    written = dict(zip(writes, tables[len(reads) :], strict=True))
    for hop in _add_hops(written, inputs):
        hop.reads = list(map(Read, ends))
    return Trace(ends | {f"out{each.dataset_pk}": each for each in written.values()})


def recent_trace(run: Run, dataset_pk: int) -> tuple[Trace, str]:
    """Returns what is behind one of a run's outputs, without the history of daily builds, and that output's key."""
    tracer = Tracer(run.received_at, has_history=False)
    return tracer.trace, tracer.follow(run.outputs.select_related(*_WITH_A_WRITE).get(dataset=dataset_pk))


def inputs_without_writer(run: Run) -> list[RunInput]:
    """Returns what it read of a dataset that a job writes, and that no successful run is known to have written.

    No one run writes what is read of a dataset that only grows. Its link tests that, row by row.
    """
    reads = list(run.inputs.filter(aliases.has_a_writer("dataset")).select_related("dataset"))
    writers = _writers_of(reads)
    reads = [read for read in reads if read not in writers]
    growing = streams.only_growing(read.dataset_id for read in reads) if reads else set()
    return [read for read in reads if read.dataset_id not in growing]


def _key(output: RunOutput) -> str:
    return digest_of(output.dataset.key, output.run.key)[:16]


def _inputs_of(runs: Collection[Run]) -> dict[int, list[RunInput]]:
    reads = RunInput.objects.filter(run__among=[run.pk for run in runs]).select_related("dataset", "description")
    by_run = grouped(reads.order_by("dataset__key"), attrgetter("run_id"))
    for run in runs:
        for read in by_run[run.pk]:
            read.run = run
    return {run.pk: by_run[run.pk] for run in runs}


def _add_hops(tables: dict[RunOutput, Table], inputs: dict[int, list[RunInput]]) -> list[Hop]:
    """Gives each output's table the hop that wrote it, as yet without its reads. Returns the hops."""
    counts = dict(RunOutput.objects.filter(run__among=inputs).values_list("run").annotate(Count("pk")))
    hops = {output: _hop(output.run, counts.get(output.run_id, 0)) for output in tables}
    without_sql = [output for output, hop in hops.items() if not hop.sql]
    direct = ColumnEdge.objects.filter(column_map__among={each.column_map_id for each in without_sql}, is_direct=True)
    stated = direct.values_list("column_map", "source__name", "target__name", "subtype", "source__dataset")
    records = ItemEvidence.objects.filter(run_key__among={each.run.key for each in without_sql}).order_by("key")
    edges, evidence = grouped(stated, itemgetter(0)), grouped(records, attrgetter("run_key"))
    for output, hop in hops.items():
        tables[output].hop = hop
        if not hop.sql:
            hop.carried = _carried(edges[output.column_map_id], [read.dataset_id for read in inputs[output.run_id]])
            hop.items = _items(evidence[output.run.key], output.run, tables[output])
    return list(hops.values())


def _hop(run: Run, output_count: int) -> Hop:
    return Hop(
        run_pk=run.pk,
        run_id=run.run_id,
        job_pk=run.job_id,
        job_namespace=run.job.namespace,
        job=run.job.name,
        declared_version=run.declared_version,
        fingerprint=run.version.fingerprint,
        parameters=dict(sorted(run.parameters.items())),
        sql=run.script.sql if run.script else "",
        dialect=run.script.dialect if run.script else "",
        started_at=run.started_at,
        ended_at=run.ended_at,
        output_count=output_count,
        conflicts=run.conflicts,
        is_manual=run.is_manual,
        engine=run.engine if run.script and run.engine.lower().startswith("duckdb ") else "",
    )


class _Writer(NamedTuple):
    write: RunOutput
    is_inferred: bool


class _Candidates(NamedTuple):
    """The ids of the writes that an input may have read."""

    # The nearest of the same snapshot.
    same: int | None
    # The last before the reading run that is for its period, and for its entity if there is one. Any snapshot.
    own: int | None
    # The last before the reading run.
    last: int | None


def _writers_of(reads: Collection[RunInput]) -> dict[RunInput, _Writer]:
    """Returns the write that each input read, for those that have one."""
    other_names = aliases.other_names_of_each(read.dataset for read in reads)
    aliased = [read for read in reads if other_names[read.dataset_id]]
    # Apart, since an index has the writes of one name in order, and those of several have to be sorted.
    found = _likely_writes(set(reads).difference(aliased), Q(dataset=OuterRef("dataset")))
    found |= _likely_writes(aliased, Q(dataset__group=OuterRef("dataset__group")))
    ids = {pk for each in found.values() for pk in (each.same or each.last, each.own) if pk}
    writes = RunOutput.objects.filter(pk__among=ids).select_related(*_WITH_A_WRITE).in_bulk() if ids else {}
    writers = {}
    for read in reads:
        same, own, last = map(writes.get, found.get(read.pk, (None, None, None)))
        if same:
            writers[read] = _Writer(own if own and _serves_for(own, same, read.run) else same, is_inferred=False)
        elif last and not (last.snapshot and read.snapshot):
            writers[read] = _Writer(last, is_inferred=True)
    return writers


def _likely_writes(reads: Collection[RunInput], of_its_dataset: Q) -> dict[int, _Candidates]:
    """Returns the candidates by the input's id."""
    if not reads:
        return {}
    period, entity = (run_parameter(name, "run__") for name in (PERIOD, ENTITY))
    stated = {"day": Left(Replace(period, Value("-"), output_field=TextField()), 8), "entity": entity}
    by_others = RunOutput.objects.filter(of_its_dataset, ~Q(run=OuterRef("run")), state=RunState.COMPLETE)
    writes = by_others.order_by(*_LATEST_FIRST).values("pk")
    before = writes.filter(written_at__lte=Coalesce(OuterRef("run__started_at"), OuterRef("run__first_event_at")))
    # The same bytes prove the link, even where clocks disagree about the order.
    is_alike = Q(version_key=OuterRef("version_key"))
    same = Coalesce(Subquery(before.filter(is_alike)[:1]), Subquery(writes.filter(is_alike).reverse()[:1]))
    # Nothing before the first write of these bytes can serve, which keeps the search from reading all of history.
    first = RunOutput.objects.filter(is_alike).values("version_key").annotate(at=Min("written_at")).values("at")
    recent = before.alias(**stated).filter(written_at__gte=OuterRef("first_written_at"))
    for_period = recent.filter(Q(day=OuterRef("day")) | Q(day__isnull=True))
    own = Coalesce(Subquery(for_period.filter(Q(entity=OuterRef("entity")))[:1]), Subquery(for_period[:1]))
    has_snapshot = Q(pk__among=[read.pk for read in reads if read.snapshot])
    rows = RunInput.objects.filter(pk__among=[read.pk for read in reads])
    rows = rows.alias(**stated, first_written_at=Subquery(first))
    ids = rows.values_list("pk", *(Case(When(has_snapshot, then=each)) for each in (same, own)), Subquery(before[:1]))
    return {pk: _Candidates(*candidates) for pk, *candidates in ids}


def _serves_for(own: RunOutput, nearest: RunOutput, reader: Run) -> bool:
    """Returns whether the period's own last write may be linked in place of the nearest of the same snapshot.

    A table that does not change from one quarter to the next has been written by the runs of both. But if the period's
    last run wrote other rows, the reader did get the wrong ones. Nor may the link move to a third entity, or to a run
    that leaves out the period or the entity, which would fit any reader.
    """
    stated = ((period_of(run.parameters), run.parameters.get(ENTITY)) for run in (own.run, nearest.run, reader))
    return own.version_key == nearest.version_key and all(
        new == old or (old and new and new == wanted) for new, old, wanted in zip(*stated, strict=True)
    )


def _is_later(writer: Run, reader: Run) -> bool:
    if writer.assumptions or reader.assumptions or reader.ended_at is None:
        return False  # a time that was assumed says nothing of the order
    return writer.first_event_at - reader.ended_at > CLOCK_SKEW


def _ending(table: Table) -> Ending:
    if table.tag(TagKey.EXPORT_OF):
        return Ending.EXPORT
    return Ending.SYSTEM_OF_RECORD if table.tag(TagKey.SYSTEM_OF_RECORD) else Ending.UNCONFIRMED


def _items(evidence: list[ItemEvidence], run: Run, output: Table) -> ItemRecords | None:
    """Returns the records of the run's pipeline that wrote this output."""
    counting = (each for each in evidence if not each.namespaces or run.job.namespace in each.namespaces)
    every = [convert(each.records, ItemRecords) for each in counting]
    own = [each for each in every if any(output.is_named(name or node) for node, name in each.sinks.items())] or every
    if len(own) > 1:
        return structs.replace(own[0], doubt="Several of the run's pipelines may have written it.")
    return own[0] if own else None


def _carried(edges: list[tuple[int, str, str, str, int]], input_datasets: list[int]) -> list[Carried]:
    return [
        Carried(input_datasets.index(dataset) if dataset in input_datasets else -1, source, target, subtype)
        for _, source, target, subtype, dataset in sorted(set(edges))
    ]
