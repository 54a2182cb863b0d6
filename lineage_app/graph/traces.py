"""Builds a trace from the database. It follows the runs that wrote and read each snapshot, not today's graph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import NamedTuple

from django.db.models import Count, Q
from msgspec import UNSET, convert, structs

from lineage_app.core.batches import grouped
from lineage_app.graph import aliases
from lineage_app.graph.first_builds import empty_starts
from lineage_app.graph.links import Linker, Step, key_of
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
)
from lineage_app.graph.tags import DatasetMetadata, merge_tags, metadata_of_each
from lineage_app.graph.workbooks import workbook_outputs
from lineage_app.graph.writers import LATEST_FIRST, WITH_A_WRITE, EntityNaming, Writer, is_later, writers_of
from lineage_app.snapshots.queries import snapshot_statuses
from tieout_engine.digests import digest_of
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.traces import MAX_HOPS, Carried, Ending, Hop, ItemRecords, Read, Rule, Table, Trace, Workbook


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
        self.trace, self.entities = Trace(), EntityNaming(filed_at)
        self.unfinished: set[str] = set()
        self._next_level = set(outputs)
        self._known: dict[int, DatasetMetadata] = {}
        self.written: dict[RunOutput, Table] = {}
        self.inputs: dict[int, list[RunInput]] = {}
        self._writers: dict[RunInput, Writer] = {}
        # Each input as the table that the trace would end at.
        self.ends: dict[RunInput, Table] = {}
        self._linker = Linker(self)

    def follow(self, output: RunOutput) -> str:
        """Adds all that is behind a run's output, and returns its key."""
        # Depth first without recursion: a daily incremental model is a chain as long as its history.
        stack = [] if key_of(output) in self.trace.tables else [self.visit(output, key_of(output), {})]
        while stack:
            if earlier := next(stack[-1], None):
                stack.append(earlier)
            else:
                stack.pop()
        return key_of(output)

    def visit(self, output: RunOutput, key: str, joint: Mapping[RunInput, Read]) -> Step[None]:
        """Adds a write, after all that is behind it. `joint` has the inputs that are on the trace already."""
        if output not in self.written:
            # A trace that is going to be cut needs little of the rest of the level.
            self.load({output, *self._next_level} if len(self.written) < MAX_HOPS else {output})
        run, table = output.run, self.written[output]
        assert table.hop
        hop = structs.replace(table.hop, reads=[], job_names_entities=self.entities.is_left_out_by(run))
        self.unfinished.add(key_of(output))
        for read in self.inputs[run.pk]:
            write, is_inferred = self._writers.get(read, (None, False))
            if read in joint:
                hop.reads.append(joint[read])
            elif self.is_linked(read):
                hop.reads.append((yield from self._linker.link(self.ends[read], read, reads_itself=table)))
            elif write is None:
                hop.reads.append(self._end_at(read))
            elif key_of(write) in self.unfinished:
                hop.reads.append(self._end_at(read, Ending.LOOP))
            elif key_of(write) not in self.trace.tables and self.is_too_long():
                hop.reads.append(self._end_at(read, Ending.TOO_LONG))
            else:
                if key_of(write) not in self.trace.tables:
                    yield self.visit(write, key_of(write), {})
                hop.reads.append(Read(key_of(write), is_inferred, is_later(write.run, run)))
        self.unfinished.remove(key_of(output))
        self.trace.tables[key] = structs.replace(table, hop=hop)

    def is_too_long(self, more: int = 0) -> bool:
        return len(self.trace.tables) + len(self.unfinished) + self._linker.input_count + more >= MAX_HOPS

    def is_written(self, read: RunInput) -> bool:
        """Returns whether any job writes an input's dataset."""
        return self.ends[read].ending in (None, Ending.GAP)

    def is_linked(self, read: RunInput) -> bool:
        """Returns whether an input's rows are linked by key. A reader cannot get out of that by denying the tag."""
        writer = self._writers.get(read)
        tagged = [self.ends[read].tags, (known := self._known[read.dataset_id]).tags]
        if writer and (stated := writer.write.description):
            tagged.append(known.without_removed(HeldTag(*tag, "") for tag in stated.tags if tag.is_set))
        return self.is_written(read) and any(tag.key == TagKey.APPEND_ONLY for tags in tagged for tag in tags)

    def add(self, table: Table, *identity: object) -> Read:
        self.trace.tables.setdefault(key := digest_of(table.dataset_key, table.snapshot, *identity)[:16], table)
        return Read(key)

    def load(self, outputs: Collection[RunOutput]) -> None:
        """Reads these outputs, their runs' inputs, and the writes behind those, which are the next level."""
        runs = {output.run for output in outputs}
        inputs = _inputs_of(runs)
        reads = [read for each in inputs.values() for read in each]
        writers = writers_of(reads)
        history = self._history_behind(outputs, inputs, writers)
        tables = dict(zip([*reads, *outputs], describe_tables([*reads, *outputs], self._known), strict=True))
        _add_hops({output: tables[output] for output in outputs}, inputs)
        ends = [read for read in reads if read not in writers]
        written = Dataset.objects.filter(aliases.has_a_writer(), pk__among={read.dataset_id for read in ends})
        gaps = set(written.values_list("pk", flat=True)) if ends else set()
        for read in ends:
            tables[read].ending = Ending.GAP if read.dataset_id in gaps else _ending(tables[read])
        # A later build that leaves the table empty writes the same bytes as the first one read.
        later = [read for read, each in writers.items() if each.write.written_at > read.run.last_event_at]
        unwritten = [read for read in ends if read.dataset_id in gaps]
        for read in empty_starts({read: tables[read] for read in (*unwritten, *later)}):
            tables[read].ending = Ending.EMPTY
            writers.pop(read, None)
        self.entities.load(runs)
        self.inputs |= inputs
        self._writers |= writers
        self.ends |= {read: tables[read] for read in reads}
        self.written |= {output: tables[output] for output in outputs}
        self._next_level = {each.write for each in writers.values() if each.write not in self.written}
        self._next_level |= history - self.written.keys()

    def _history_behind(
        self, outputs: Collection[RunOutput], inputs: dict[int, list[RunInput]], writers: dict[RunInput, Writer]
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
            elif output in self._earlier_states and state not in outputs and state not in self.written:
                earliest[state.dataset_id] = min(state.written_at, earliest.get(state.dataset_id, state.written_at))
        writes = RunOutput.objects.filter(state=RunState.COMPLETE).order_by(*LATEST_FIRST).select_related(*WITH_A_WRITE)
        # More each time, so that a short history reads little else, and a long one takes few levels.
        count = 8 * len(self._earlier_states)
        return {each for pk, at in earliest.items() for each in writes.filter(dataset=pk, written_at__lte=at)[:count]}

    def _end_at(self, read: RunInput, ending: Ending | None = None) -> Read:
        return self.end(structs.replace(self.ends[read], ending=ending or self.ends[read].ending))

    def end(self, table: Table, readers: str = "") -> Read:
        # Confirming a source leaves its key alone, since files of rows name their tables by it.
        ends_as = Ending.SYSTEM_OF_RECORD if table.ending and table.ending.is_source else table.ending
        return self.add(table, ends_as, *filter(None, [readers]))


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
    return tracer.trace, tracer.follow(run.outputs.select_related(*WITH_A_WRITE).get(dataset=dataset_pk))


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
    own = ColumnEdge.objects.filter(column_map__among={each.column_map_id for each in without_sql})
    used = own.filter(Q(is_direct=True) | Q(subtype="filter"))
    stated = used.values_list("column_map", "source__name", "target__name", "subtype", "source__dataset", "is_direct")
    records = ItemEvidence.objects.filter(run_key__among={each.run.key for each in without_sql}).order_by("key")
    edges, evidence = grouped(stated, itemgetter(0)), grouped(records, attrgetter("run_key"))
    workbooks = set(workbook_outputs().filter(pk__among=[each.pk for each in without_sql if each.run.version.workbook]))
    for output, hop in hops.items():
        tables[output].hop = hop
        if output in workbooks:
            hop.workbook = Workbook(output.snapshot, hop.parameters.get(PERIOD, ""))
        if not hop.sql:
            direct = [edge[:-1] for edge in edges[output.column_map_id] if edge[-1]]
            hop.filters = len(direct) < len(edges[output.column_map_id]) or UNSET
            hop.carried = _carried(direct, [read.dataset_id for read in inputs[output.run_id]])
            hop.items = _items(evidence[output.run.key], output.run, tables[output])
    return list(hops.values())


def _hop(run: Run, output_count: int) -> Hop:
    hop = Hop(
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
        rule=Rule() if run.version.states_rule else UNSET,
    )
    if added := run.version.added_rule:
        hop.sql, hop.dialect = added["sql"], added["dialect"]
        hop.rule = Rule(added["proposal_id"], added["approved_by"])
    return structs.replace(hop, engine="") if hop.rule else hop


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
