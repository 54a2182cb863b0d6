"""Records a producer or a consumer that handles records one by one, as a run for each batch."""

import hashlib
import os
import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Self

from tieout_client.emit import batches
from tieout_client.emit.batches import BECAME, END, STORED, Batch, IsStored
from tieout_client.emit.outbox import Destination
from tieout_client.emit.record_lines import line_of
from tieout_client.emit.runs import JobSpec, column_lineage
from tieout_client.emit.snapshots import Snapshot, without_copy

# How often an open batch is flushed to the disk, and an idle stream's age is checked.
TICK_SECONDS = 1

Record = Mapping[str, object]


@dataclass(frozen=True)
class BatchLimits:
    rows: int
    size: float
    seconds: float


class Stream:
    """Cuts records into batches, and spools each as a run. Threads can share it, and processes cannot."""

    def __init__(
        self,
        destination: Destination,
        logic: JobSpec,
        reads: Snapshot,
        writes: Snapshot,
        limits: BatchLimits,
        is_stored: IsStored | None,
    ) -> None:
        writes = _completed(writes, reads)
        lineage = column_lineage(writes, [reads])
        # A trace ends at a system of record, so there is no batch to look for.
        reads = replace(reads, append_only=reads.append_only or not reads.system_of_record)
        read, written = without_copy(reads).mention(), without_copy(writes).mention(columnLineage=lineage)
        self._event = logic.event("COMPLETE", "", [read], [written])
        self._name = hashlib.sha256(line_of([logic.namespace, logic.job, writes.namespace, writes.name])).hexdigest()
        self._destination, self._limits, self._is_stored = destination, limits, is_stored
        self._read, self._written, self._key = list(reads.fields or ()), list(writes.fields or ()), reads._key
        self._origins = _origins(writes, reads)
        self._lock, self._closed = threading.RLock(), threading.Event()
        # Empty between batches. With an id and no batch, the file could not be written.
        self._run_id = ""
        self._batch: Batch | None = None
        self._rows = self._size = 0
        self._due_at = 0.0
        self._is_in_transaction = self._is_in_doubt = False
        self._transaction = _Transaction(self)
        self._recover()
        threading.Thread(target=self._keep_time, name="tieout-stream", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def add(self, record: Record, written: Record | None = None) -> None:
        """Records that a record was read, and stored as it is or as `written`. A field that it lacks is NULL."""
        for column in self._key:
            if column not in record:
                raise ValueError(f"The record lacks {column!r}, which is its row_key.")
        line = line_of(map(record.get, self._read))
        if written is not None:
            line += BECAME + line_of(map(written.get, self._written))
        elif self._origins != self._read:
            line += BECAME + line_of(map(record.get, self._origins))
        with self._lock:
            if not self._run_id:
                self._begin()
            self._rows += 1
            self._size += len(line)
            if self._is_in_transaction:
                self._is_in_doubt = True
                self._write(line + END)
            else:
                self._write(line + END + STORED)
                self._cut_if_due()

    def transaction(self) -> "_Transaction":
        """Returns a `with` block to put around the store's own transaction, which gives the run's id.

        Its records count once it ends. If it raises or the process dies first, `is_stored` is asked about each.
        """
        if self._is_stored is None:
            raise ValueError("Give the stream `is_stored`, to say what became of a transaction that is interrupted.")
        return self._transaction

    def cut(self) -> None:
        """Ends the batch now, as at a period's close."""
        with self._lock:
            if self._is_in_transaction:
                raise RuntimeError("A batch cannot end inside a transaction.")
            if batch := self._take_batch():
                try:
                    with closing(batch):
                        batch.spool(self._destination.outbox)
                except OSError as error:
                    self._destination.outbox.note_loss(error)

    def close(self) -> None:
        with self._lock:
            self.cut()
            self._closed.set()
            self._recover()

    def _begin(self) -> None:
        if self._closed.is_set():
            raise RuntimeError("The stream is closed. Ask the client for another.")
        self._recover()
        self._run_id, self._rows, self._size = str(uuid.uuid4()), 0, 0
        self._due_at = time.monotonic() + self._limits.seconds
        with suppress(OSError):  # it shows as a gap once a record is lost
            self._batch = Batch.begin(self._destination.outbox.spool, self._name, self._run_id, self._event)

    def _write(self, content: bytes) -> None:
        try:
            if self._batch is None:
                raise OSError(f"{self._destination.folder} cannot be written")
            self._batch.write(content)
        except OSError as error:
            self._abandon()  # nothing may follow a record that was cut short
            self._destination.outbox.note_loss(error)

    def _cut_if_due(self) -> None:
        if self._rows >= self._limits.rows or self._size >= self._limits.size or time.monotonic() >= self._due_at:
            self.cut()

    def _take_batch(self) -> Batch | None:
        batch, self._batch, self._run_id, self._is_in_doubt = self._batch, None, "", False
        return batch

    def _abandon(self) -> None:
        """Leaves the batch as a killed process would, to be recovered before the next one begins."""
        if batch := self._take_batch():
            batch.close()

    def _recover(self) -> None:
        # Never from the timer, since `is_stored` may use a connection that belongs to the caller's thread.
        batches.recover(self._destination.outbox, self._name, self._is_stored)

    def _keep_time(self) -> None:
        while not self._closed.wait(min(TICK_SECONDS, self._limits.seconds)):
            if batch := self._batch:
                with suppress(OSError), batch.path.open("rb") as file:
                    os.fsync(file.fileno())
            # A stream that is busy checks the age itself.
            if self._lock.acquire(blocking=False):
                try:
                    self._cut_if_due()
                finally:
                    self._lock.release()


class _Transaction:
    """Holds a stream's lock, and keeps its batch open. It is a class because `contextmanager` costs a microsecond."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def __enter__(self) -> str:
        stream = self._stream
        stream._lock.acquire()
        try:
            if stream._is_in_transaction:
                raise RuntimeError("A stream has one transaction at a time.")
            if not stream._run_id:
                stream._begin()
        except BaseException:
            stream._lock.release()
            raise
        stream._is_in_transaction = True
        return stream._run_id

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        stream = self._stream
        try:
            stream._is_in_transaction = False
            if stream._is_in_doubt and kind:
                stream._abandon()  # a commit that raises may still have happened
            elif stream._is_in_doubt:
                stream._is_in_doubt = False
                stream._write(STORED)
            stream._cut_if_due()
        finally:
            stream._lock.release()


def _completed(writes: Snapshot, reads: Snapshot) -> Snapshot:
    """Returns the output with the input's columns and key, unless it has its own. Raises ValueError for a fault."""
    carries = dict(writes.carries or {})
    names = {origin.removeprefix(f"{reads.name}."): column for column, origin in carries.items()}
    fields = writes.fields or {names.get(column, column): kind for column, kind in (reads.fields or {}).items()}
    key = writes._key or [names.get(column, column) for column in reads._key]
    copies = {column: f"{reads.name}.{column}" for column in fields if carries and column in (reads.fields or ())}
    writes = replace(writes, fields=fields, row_key=key, append_only=True, carries=copies | carries)
    for each in (reads, writes):
        if each.source is not None or each.csv_encoding:
            raise ValueError(f"A stream writes the snapshots of {each.name} itself. Give it no source or encoding.")
        if not (each.fields and each._key and set(each._key) <= set(each.fields)):
            raise ValueError(f"A stream needs the `fields` of {each.name}, and a `row_key` that is among them.")
    return writes


def _origins(writes: Snapshot, reads: Snapshot) -> list[str]:
    """Returns the field of a record that each written column is taken from."""
    carried = {column: origin.removeprefix(f"{reads.name}.") for column, origin in (writes.carries or {}).items()}
    return [carried.get(column, column) for column in writes.fields or ()]
