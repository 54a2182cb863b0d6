"""Links what runs read of a topic, or of a table that only grows, to the batches that were written to it."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from django.db.models import Q
from msgspec import structs

from lineage_app.graph import streams
from lineage_app.graph.models import RunInput, RunOutput
from lineage_app.graph.streams import BatchGroup
from lineage_app.graph.writers import WITH_A_WRITE, EntityNaming
from tieout_engine.digests import digest_of
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.traces import LINK_GRACE, Ending, FoldedRun, Read, Table, Trace

T = TypeVar("T")
# A part of the walk. It yields each part that has to be finished before it can go on.
Step = Generator[Generator[Any, None, Any], None, T]


def key_of(output: RunOutput) -> str:
    """Returns the key of a run's output in a trace."""
    return digest_of(output.dataset.key, output.run.key)[:16]


class Walker(Protocol):
    """What a linker needs of the tracer that it works for."""

    trace: Trace
    entities: EntityNaming
    unfinished: set[str]
    written: dict[RunOutput, Table]
    inputs: dict[int, list[RunInput]]
    ends: dict[RunInput, Table]

    def load(self, outputs: Collection[RunOutput]) -> None: ...
    def visit(self, output: RunOutput, key: str, joint: Mapping[RunInput, Read]) -> Step[None]: ...
    def add(self, table: Table, *identity: object) -> Read: ...
    def end(self, table: Table, readers: str = "") -> Read: ...
    def is_too_long(self, more: int = 0) -> bool: ...
    def is_written(self, read: RunInput) -> bool: ...
    def is_linked(self, read: RunInput) -> bool: ...


class _Reader(NamedTuple):
    """What a group of batches read of one dataset."""

    # That of the group's last run.
    read: RunInput
    group: BatchGroup
    # The snapshot that each of its runs read.
    versions: list[str]


class Linker:
    """Adds links to a tracer's trace, and a hop for each group of batches. The tracer follows what lies behind."""

    def __init__(self, tracer: Walker) -> None:
        self._tracer = tracer
        # The datasets whose batches are being visited, and the reads that have been linked to batches.
        self._linking: list[Table] = []
        self._links: dict[object, Read] = {}
        # Of all links. They can share their inputs, so the tables alone do not bound the trace.
        self.input_count = 0

    def link(
        self,
        table: Table,
        read: RunInput,
        *,
        reads_itself: Table | None = None,
        files: Collection[str] | None = None,
        readers: str = "",
    ) -> Step[Read]:
        """Adds a table as it was read, up to the input `read`, with the batches that its rows have to be in.

        Those are all that had begun by then, or only the writers of some `files`. `readers` tells apart equal reads.
        """
        run = read.run
        if any(each and each.is_same_dataset(table) for each in (reads_itself, *self._linking)):
            wanted = Q(written_at__lt=run.started_at or run.first_event_at)  # so that the walk goes back in time
        else:
            wanted = Q(run__first_event_at__lte=(run.ended_at or run.last_event_at) + LINK_GRACE)
        if (asked := (table.dataset_key, table.snapshot, wanted, readers)) not in self._links:
            if expired_until := streams.expired_until(read.dataset, wanted) if files is None else None:
                wanted &= Q(run__expiry=None)
            groups = self._hops_of(streams.batch_groups(read.dataset, wanted, files))
            if isinstance(groups, Ending):
                return self._tracer.end(structs.replace(table, ending=groups), readers)
            self._linking.append(table)
            self.input_count += len(groups)
            reads = yield from self._visit_batches(groups)
            self._linking.pop()
            order = streams.order_of(list(groups.values()))
            self._links[asked] = self._tracer.add(table.linked_to(reads, order, expired_until), reads, order, readers)
        return self._links[asked]

    def _hops_of(self, groups: list[BatchGroup]) -> dict[RunOutput, BatchGroup] | Ending:
        """Returns a group for each hop, by its last write, or else why the trace has to end before them."""
        if not groups:
            return Ending.GAP
        if self._tracer.is_too_long(len(groups)):
            return Ending.TOO_LONG
        hops = self._by_last_write(groups)
        if apart := {write for write, group in hops.items() if group.is_folded and not self._can_fold(write)}:
            groups = [one for write, each in hops.items() for one in (each.unfolded() if write in apart else [each])]
            if self._tracer.is_too_long(len(groups)):
                return Ending.TOO_LONG
            hops = self._by_last_write(groups)
        return Ending.LOOP if any(key_of(write) in self._tracer.unfinished for write in hops) else hops

    def _by_last_write(self, groups: Iterable[BatchGroup]) -> dict[RunOutput, BatchGroup]:
        by_pk = {each.batches[-1].write_pk: each for each in groups}
        writes = RunOutput.objects.select_related(*WITH_A_WRITE).in_bulk(by_pk)
        if new := set(writes.values()) - self._tracer.written.keys():
            self._tracer.load(new)
        return {writes[pk]: group for pk, group in by_pk.items()}

    def _can_fold(self, write: RunOutput) -> bool:
        """Returns False if each run's input has to be followed on its own.

        That is an export, the table's earlier state, or a file whose writer has to be of the run's own period.
        """
        tracer = self._tracer
        reads = tracer.inputs[write.run_id]
        if PERIOD in write.run.parameters and any(tracer.is_written(r) and not tracer.is_linked(r) for r in reads):
            return False
        inputs = (tracer.ends[read] for read in reads)
        return not any(each.ending is Ending.EXPORT or each.is_same_dataset(tracer.written[write]) for each in inputs)

    def _visit_batches(self, groups: Mapping[RunOutput, BatchGroup]) -> Step[list[Read]]:
        """Adds a hop for each group of batches. What they all read of one dataset is one table, linked as one."""
        tracer = self._tracer
        reading: dict[object, list[_Reader]] = defaultdict(list)
        for write, group in groups.items():
            for index, read in enumerate(tracer.inputs[write.run_id]):
                is_own = tracer.ends[read].is_same_dataset(tracer.written[write])
                if group.is_folded or (tracer.is_linked(read) and not is_own):
                    versions = [batch.read[index] for batch in group.batches]
                    reading[read.dataset.group or read.dataset.key].append(_Reader(read, group, versions))
        joint: dict[RunInput, Read] = {}
        for readers in reading.values():
            joint |= yield from self._visit_reads(readers)
        folded = {write: [each.version for each in group.batches] for write, group in groups.items() if group.is_folded}
        snapshots = dict(zip(folded, streams.snapshots_of_batches(list(folded.values())), strict=True))
        added = []
        for write, group in groups.items():
            own = {read: joint[read] for read in tracer.inputs[write.run_id] if read in joint}
            if group.is_folded:
                added.append(self._add_folded(write, group, snapshots[write], list(own.values())))
                continue
            for read, batch in own.items():
                own[read] = tracer.add(tracer.ends[read].linked_to([batch], []), batch)
            key = digest_of(key_of(write), list(own.values()))[:16] if own else key_of(write)
            if key not in tracer.trace.tables:
                yield tracer.visit(write, key, own)
            added.append(Read(key))
        return added

    def _visit_reads(self, readers: Sequence[_Reader]) -> Step[dict[RunInput, Read]]:
        """Adds all that some batches read of one dataset, and returns where in it each reader's batches are."""
        tracer, versions, firsts = self._tracer, list[str](), dict[RunInput, int]()
        for reader in readers:
            firsts[reader.read] = len(versions)
            versions += reader.versions
        last = max(readers, key=lambda each: each.group.batches[-1].position).read
        described = [tracer.ends[read].fields for read in firsts]
        fields = list({field.name: field for some in described for field in some}.values())
        # A later version may read a column more.
        is_changed = all(described) and any(len(each) != len(fields) for each in described)
        [snapshot] = streams.snapshots_of_batches([versions], fields if is_changed else ())
        table = structs.replace(snapshot.of(tracer.ends[last]), fields=fields)
        run_ids = [batch.run_id for each in readers for batch in each.group.batches]
        ids = digest_of(self._linking[-1].dataset_key, run_ids)
        if tracer.is_written(last):
            files = None if tracer.is_linked(last) else set(versions)
            whole = yield from self.link(table, last, files=files, readers=ids)
        else:
            whole = tracer.end(table, ids)
        return {read: Read(whole.table, first_batch=first) for read, first in firsts.items()}

    def _add_folded(self, last: RunOutput, group: BatchGroup, snapshot: streams.BatchList, reads: list[Read]) -> Read:
        table, runs = self._tracer.written[last], [FoldedRun(each.run_pk, each.run_id) for each in group.batches]
        assert table.hop
        names_entities = self._tracer.entities.is_left_out_by(last.run, [each.pk for each in runs])
        hop = structs.replace(table.hop, reads=reads, runs=runs, job_names_entities=names_entities)
        return self._tracer.add(structs.replace(snapshot.of(table), hop=hop), [each.run_id for each in runs], reads)
