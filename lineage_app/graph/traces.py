"""Builds a trace from the database. It follows the runs that wrote and read each snapshot, not today's graph."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Min, QuerySet
from msgspec import convert, structs

from lineage_app.graph import aliases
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
from lineage_app.graph.tags import Known, known_about, overlaid
from lineage_app.snapshots.queries import presence
from tieout_engine.digests import digest_of
from tieout_engine.sql.fingerprint import ENTITY
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.traces import MAX_HOPS, Carried, Ending, Hop, ItemRecords, Read, Table, Trace

CLOCK_SKEW = timedelta(hours=1)


def successful_writes(dataset: Dataset) -> QuerySet[RunOutput]:
    """Latest first."""
    writes = RunOutput.objects.filter(dataset__in=aliases.ids_of(dataset), state=RunState.COMPLETE)
    writes = writes.order_by("-written_at", "-run__key", "dataset__key")
    return writes.select_related("dataset", "description", "run__job", "run__version", "run__script")


class EntityNaming:
    """Tells which runs leave out an entity that their job names elsewhere, as that was known when a filing was made."""

    def __init__(self, filed_at: datetime) -> None:
        self._filed_at = filed_at
        self._first_named: dict[int, datetime | None] = {}

    def is_left_out_by(self, run: Run) -> bool:
        """A run that arrived after the filing is compared with those that arrived before the run."""
        if ENTITY in run.parameters:
            return False
        if run.job_id not in self._first_named:
            naming = Run.objects.filter(job=run.job_id, parameters__has_key=ENTITY)
            self._first_named[run.job_id] = naming.aggregate(first=Min("received_at"))["first"]
        first = self._first_named[run.job_id]
        return first is not None and first <= max(self._filed_at, run.received_at)


class Tracer:
    """Builds one trace for any number of outputs, so that they share what they have in common."""

    def __init__(self, filed_at: datetime) -> None:
        self.trace, self._entities = Trace(), EntityNaming(filed_at)
        self._known: dict[int, Known] = {}
        self._unfinished: dict[str, Table] = {}

    def follow(self, output: RunOutput) -> str:
        """Adds all that is behind a run's output, and returns its key."""
        # Depth first without recursion: a daily incremental model is a chain as long as its history.
        stack = [] if _key(output) in self.trace.tables else [self._visit(output)]
        while stack:
            if earlier := next(stack[-1], None):
                stack.append(self._visit(earlier))
            else:
                stack.pop()
        return _key(output)

    def _visit(self, output: RunOutput) -> Iterator[RunOutput]:
        """Yields each write that has to be visited before this one can be finished."""
        run, hop = output.run, _hop(output.run)
        table = self._unfinished[_key(output)] = self._table(output)
        table.hop, hop.job_names_entities = hop, self._entities.is_left_out_by(run)
        inputs = list(run.inputs.select_related("dataset", "description").order_by("dataset__key"))
        for read in inputs:
            write, is_inferred = _writer(read, run)
            if write is None:
                hop.reads.append(self._end_at(read, None))
            elif _key(write) in self._unfinished:
                hop.reads.append(self._end_at(read, Ending.LOOP))
            elif _key(write) not in self.trace.tables and len(self.trace.tables) + len(self._unfinished) >= MAX_HOPS:
                hop.reads.append(self._end_at(read, Ending.TOO_LONG))
            else:
                if _key(write) not in self.trace.tables:
                    yield write
                hop.reads.append(Read(_key(write), is_inferred, _is_later(write.run, run)))
        if not hop.sql:
            hop.carried, hop.items = _carried(output, [read.dataset_id for read in inputs]), _items(run, table)
        self.trace.tables[_key(output)] = self._unfinished.pop(_key(output))

    def _end_at(self, read: RunDataset, ending: Ending | None) -> Read:
        table = self._table(read)
        table.ending = ending or _ending(table, read.dataset)
        # Confirming a source leaves its key alone, since files of rows name their tables by it.
        ends_as = Ending.SYSTEM_OF_RECORD if table.ending.is_source else table.ending
        key = digest_of(table.dataset_key, table.snapshot, ends_as)[:16]
        self.trace.tables.setdefault(key, table)
        return Read(key)

    def _table(self, port: RunDataset) -> Table:
        if port.dataset_id not in self._known:
            self._known[port.dataset_id] = known_about(port.dataset_id)
        return described(port.dataset, port.snapshot, port.description, self._known[port.dataset_id])


def described(dataset: Dataset, snapshot: str, stated: Description | None, known: Known | None = None) -> Table:
    """What a run said of the dataset comes first, and what is known of it otherwise fills in."""
    known = known or known_about(dataset.pk)
    declarers = {tag.key: tag.declared_by for tag in known.tags}
    own_tags = [HeldTag(*tag, declarers.get(tag.key, "")) for tag in stated.tags] if stated else []
    is_stored, has_expired, encoding = presence(snapshot)
    return Table(
        dataset_pk=dataset.pk,
        dataset_key=dataset.key,
        namespace=dataset.namespace,
        name=dataset.name,
        snapshot=snapshot,
        is_stored=is_stored,
        has_expired=has_expired,
        encoding=encoding,
        fields=(stated and stated.fields) or known.fields,
        tags=overlaid(known.without_removed(own_tags), known.tags),
        other_names=[each.name for each in aliases.other_names(dataset)] + (stated.local_names if stated else []),
    )


def trace_of_run(run: Run) -> Trace:
    """Its inputs, whoever wrote them, and then its outputs."""
    inputs = list(run.inputs.select_related("dataset", "description").order_by("dataset__key"))
    trace = Trace()
    for read in inputs:
        table = trace.tables[f"in{read.dataset_id}"] = described(read.dataset, read.snapshot, read.description)
        table.ending = Ending.UNCONFIRMED
    reads = list(map(Read, trace.tables))
    for write in run.outputs.select_related("dataset", "description").order_by("dataset__key"):
        table = trace.tables[f"out{write.dataset_id}"] = described(write.dataset, write.snapshot, write.description)
        table.hop = hop = _hop(run)
        hop.reads = reads
        if not hop.sql:
            hop.carried, hop.items = _carried(write, [read.dataset_id for read in inputs]), _items(run, table)
    return trace


def _key(output: RunOutput) -> str:
    return digest_of(output.dataset.key, output.run.key)[:16]


def _hop(run: Run) -> Hop:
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
        output_count=run.outputs.count(),
        conflicts=run.conflicts,
        is_manual=run.is_manual,
        engine=run.engine if run.script and run.engine.lower().startswith("duckdb ") else "",
    )


def _writer(read: RunDataset, reader: Run) -> tuple[RunOutput | None, bool]:
    """The write that a run read, and whether that is inferred."""
    writes = successful_writes(read.dataset).exclude(run=reader)
    before = writes.filter(written_at__lte=reader.started_at or reader.first_event_at)
    if read.snapshot:
        # The same bytes prove the link, even where clocks disagree about the order.
        same = before.filter(version_key=read.version_key).first() or writes.filter(version_key=read.version_key).last()
        if same:
            return same, False
    last = before.first()
    return (None, False) if last is None or (last.snapshot and read.snapshot) else (last, True)


def unproduced(run: Run) -> Iterator[RunInput]:
    """What it read of a dataset that a job writes, and that no successful run is known to have written."""
    written = aliases.has_a_writer("dataset")
    return (read for read in run.inputs.filter(written).select_related("dataset") if _writer(read, run)[0] is None)


def _is_later(writer: Run, reader: Run) -> bool:
    if writer.assumptions or reader.assumptions or reader.ended_at is None:
        return False  # a time that was assumed says nothing of the order
    return writer.first_event_at - reader.ended_at > CLOCK_SKEW


def _ending(table: Table, dataset: Dataset) -> Ending:
    if aliases.is_written(dataset):
        return Ending.GAP
    if table.tag(TagKey.EXPORT_OF):
        return Ending.EXPORT
    return Ending.SYSTEM_OF_RECORD if table.tag(TagKey.SYSTEM_OF_RECORD) else Ending.UNCONFIRMED


def _items(run: Run, output: Table) -> ItemRecords | None:
    """Of the run's pipelines, the one that wrote this output."""
    stated = ItemEvidence.objects.filter(run_key=run.key).order_by("key").values_list("records", "namespaces")
    every = [convert(each, ItemRecords) for each, within in stated if not within or run.job.namespace in within]
    own = [each for each in every if any(output.is_named(name or node) for node, name in each.sinks.items())] or every
    if len(own) > 1:
        return structs.replace(own[0], doubt="Several of the run's pipelines may have written it.")
    return own[0] if own else None


def _carried(output: RunOutput, input_datasets: list[int]) -> list[Carried]:
    edges = ColumnEdge.objects.filter(column_map=output.column_map_id, is_direct=True)
    stated = edges.values_list("source__dataset_id", "source__name", "target__name", "subtype")
    return [
        Carried(input_datasets.index(dataset) if dataset in input_datasets else -1, source, target, subtype)
        for dataset, source, target, subtype in sorted(set(stated), key=lambda edge: (edge[1:], edge[0]))
    ]
